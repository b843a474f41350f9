"""A run infers the schema of its bands once, and follows it."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from raster_files import Case
from scene_files import BANDS, LABELS, geotiff, grid, rasterio, said, whole

import paddle_gcn as pg
from paddle_gcn.data.reading import Reading
from paddle_gcn.runs.folder import Run
from paddle_gcn.runs.migrations import migrated
from paddle_gcn.tasks.pixels.io.bands import BandSchema
from paddle_gcn.tasks.pixels.io.opening import open_like, open_scene
from paddle_gcn.tasks.pixels.task import Pixels

pytestmark = pytest.mark.usefixtures("no_figures")

QUICK = {"model": "pixel", "epochs": 1, "progress": False}


def like(source, trained):
    return open_like(source, trained.schema, trained.band_names, trained.num_bands)


def test_the_finest_grid_is_taken():
    coarse = geotiff("B1.tif", BANDS[:12, :20, 0], transform=grid(60))
    scene = open_scene([coarse, geotiff("B2.tif", BANDS[..., 1])])
    expected = np.dstack([np.kron(BANDS[:12, :20, 0], np.ones((2, 2))), BANDS[..., 1]])
    assert_array_equal(whole(scene), expected)
    assert open_scene([coarse, "B2.tif"], schema=BandSchema(grid="first")).shape == (12, 20)


def test_an_empty_band_is_left_out_of_later_scenes_too():
    values = BANDS.astype(float)
    values[..., 2] = np.nan
    data = pg.SceneData("a", values, LABELS)
    assert said(data, "left out: band 3")
    for source in (values, BANDS, BANDS[..., [0, 1, 3, 4]]):
        assert_array_equal(whole(like(source, data.scene)), BANDS[..., [0, 1, 3, 4]])
    with pytest.raises(ValueError, match="no data in band 3"):
        like(values, open_scene(BANDS))


def test_an_undeclared_fill_value_is_refused_until_it_is_settled():
    values = BANDS.astype(float)
    values[:2] = -9999
    expected = np.where(values < 0, np.nan, values)
    with pytest.raises(ValueError, match="nodata=-9999"):
        pg.SceneData("a", values, LABELS)
    assert_array_equal(whole(pg.SceneData("a", values, LABELS, nodata=-9999).scene), expected)
    assert_array_equal(whole(like(values, open_scene(BANDS))), expected)
    assert_array_equal(whole(like(values, open_scene(values, nodata=np.nan))), values)


def test_other_units_are_refused_and_a_darker_scene_is_not():
    trained = open_scene(BANDS.astype(np.uint8))
    for values in (BANDS / 255, BANDS * 257, BANDS * 16):
        with pytest.raises(ValueError, match="units differ"):
            like(values, trained)
    for values in (BANDS / 4, (BANDS // 20).astype(np.uint8), 0 * BANDS):
        assert_array_equal(whole(like(values, trained)), values)


def test_names_that_match_in_part_or_not_at_all_say_what_to_do():
    def files(date, names):
        return [geotiff(f"{date}_B{n}.tif", BANDS[..., n]) for n in names]

    with pytest.raises(ValueError, match="missing bands: B3"):
        like(files("june", [1, 2, 4]), open_scene(files("may", [1, 2, 3])))
    trained = open_scene(geotiff("a.tif", BANDS[..., :2], ["may_1", "may_2"]))
    with pytest.raises(ValueError, match="rename them"):
        like(geotiff("b.tif", BANDS[..., :2], ["june_1", "june_2"]), trained)


def test_a_run_keeps_its_schema_for_predicting_resuming_and_fine_tuning():
    values = BANDS.copy()
    values[..., 1] = values[0] = 7
    np.save("a.npy", values)
    np.save("labels.npy", LABELS)
    data = pg.load_scene("a.npy", "labels.npy", nodata=7)
    pg.train_pixels(data, "run", **QUICK)
    pg.train_pixels(data, "tuned", init="run", **QUICK)
    has_data = (values[..., [0, 2, 3, 4]] != 7).all(axis=2)
    for run in ("run", "tuned"):
        assert sum(row["pixels"] for row in pg.predict(run, values)) == has_data.sum()
        task = Pixels.open(Run(run))
        assert task.is_unchanged(task.matched(task.load(None, Reading())))
    with pytest.raises(ValueError, match="units differ"):
        pg.predict("run", values / 1000)


def test_a_migrated_run_reads_stored_values():
    heights = 100 * LABELS.astype(np.uint16) + BANDS[..., 0]
    files = geotiff("a.tif", BANDS), geotiff("heights.tif", heights)
    pg.train_pixels(pg.load_scene(*files, objective="regression"), "run", **QUICK)
    before = pg.predict("run", "a.tif")
    config = json.loads(Path("run/config.json").read_text())
    del config["bands"]
    config = migrated(config | {"format_version": 3}) | {"format_version": 4}
    Path("run/config.json").write_text(json.dumps(config))
    for path in files:
        with rasterio().open(path, "r+") as file:
            file.scales = [0.01] * file.count
    assert pg.predict("run", "a.tif") == before
    task = Pixels.open(Run("run"))
    assert task.is_unchanged(task.load(None, Reading()))
    pg.train_pixels(pg.load_scene(*files, objective="regression"), "run", resume=True, **QUICK)


def test_a_shallow_schema_keeps_the_high_byte_of_a_colour():
    deep = BANDS[..., :3] * 256 + 9
    path = Case("deep png", deep).write("a")
    for source in (path, open_scene(path)):
        scene = open_like(source, BandSchema(shallow=True), None, 3)
        assert_array_equal(whole(scene), BANDS[..., :3])
