"""Rules that a run of an older format keeps, and that its stored predictions do not show."""

import json

import numpy as np
import pytest
from helpers import ROOT
from scene_files import geotiff, grid, rasterio

import paddle_gcn as pg

FIXTURES = ROOT / "tests/fixtures"


@pytest.mark.parametrize("name", ["nodes-stopped", "graphs-stopped"])
def test_a_stopped_run_of_format_2_is_not_taken_for_a_finished_one(name):
    run = FIXTURES / "format_2" / name
    assert (run / "model.safetensors").exists()  # The best of only the first trials.
    with pytest.raises(ValueError, match="resume"):
        pg.load_model(run)


def test_a_scene_run_of_format_3_maps_on_the_grid_of_the_first_band(rng):
    run = FIXTURES / "format_3/pixels-run"
    num_bands = json.loads((run / "config.json").read_bytes())["architecture"]["num_bands"]
    coarse = geotiff("coarse.tif", rng.random((6, 8), np.float32), transform=grid(60))
    fine = geotiff("fine.tif", rng.random((12, 16, num_bands - 1), np.float32))
    pg.predict(run, [coarse, fine], out="map.tif")
    with rasterio().open("map.tif") as file:
        assert file.shape == (6, 8)
