"""Each class's area on the ground, against the formula for a zone of the ellipsoid."""

import numpy as np
import pytest
from PIL import Image
from scene_files import BANDS, HEIGHT, LABELS, WIDTH, geotiff, grid, rasterio

import paddle_gcn as pg
from paddle_gcn.data.rasters.base import Georeference
from paddle_gcn.runs import figures
from paddle_gcn.tasks.pixels import areas, mapping

MAJOR, MINOR = 6_378_137.0, 6_356_752.314245


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("areas") / "run"
    data = pg.SceneData("s", BANDS + 200 * LABELS[..., None], LABELS)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(figures, "draw_run", lambda *_: [])
        pg.train_pixels(data, out, model="pixel", epochs=5, progress=False)
    return out


def cell_areas(crs, transform, height):
    """Of one pixel in each row of a cylindrical projection."""
    rows = np.arange(height + 1)
    x = transform.c + transform.a * (rows > 0)
    y = transform.f + transform.e * rows
    longitude, latitude = np.radians(
        pytest.importorskip("rasterio.warp").transform(crs, "EPSG:4326", x, y)
    )
    e = np.sqrt(1 - (MINOR / MAJOR) ** 2)
    sine = np.sin(latitude)
    zone = MINOR**2 / 2 * (sine / (1 - (e * sine) ** 2) + np.arctanh(e * sine) / e)
    return -np.diff(zone) * (longitude[1] - longitude[0])


@pytest.mark.parametrize(
    ("crs", "size", "north"),
    [
        ("EPSG:4087", 30, 6.68e6),
        ("EPSG:3857", 50_000, 9e6),
        ("EPSG:6933", 1000, 6e6),
        ("EPSG:4326", 1, 90),
        ("+proj=eqc +datum=WGS84 +units=ft", 100, -2e7),
    ],
)
def test_each_class_has_its_own_ground_area(crs, size, north, run, monkeypatch):
    monkeypatch.setattr(mapping, "tile_side", lambda channels: 32)
    transform = grid(size, 0, north)
    bands = (BANDS + 200 * LABELS[..., None])[::-1]
    rows = pg.predict(run, geotiff("a.tif", bands, crs=crs, transform=transform), out="map.png")
    classes = np.array(Image.open("map.png"))
    cells = cell_areas(crs, transform, HEIGHT)
    expected = [cells @ (classes == row["value"]).sum(axis=1) for row in rows]
    assert min(expected) > 0
    assert [row["area"] for row in rows] == pytest.approx(expected, rel=1e-4)


def test_interpolated_areas_add_up_to_the_earth():
    georeference = Georeference(rasterio().crs.CRS.from_epsg(4326), grid(0.5, -180, 90))
    total = areas.ground_areas(georeference, range(360), range(720)).sum()
    assert total == pytest.approx(510_065_622e6, rel=5e-4)


@pytest.mark.parametrize("crs", [None, "EPSG:4326", 'LOCAL_CS["site",UNIT["metre",1]]'])
def test_a_scene_that_is_nowhere_on_earth_has_no_areas(crs, run):
    rows = pg.predict(run, geotiff("a.tif", BANDS, crs=crs))  # Its coordinates are no degrees.
    assert [row["area"] for row in rows] == [None, None]
    assert sum(row["pixels"] for row in rows) == HEIGHT * WIDTH
