import os
from pathlib import Path

import numpy as np
import pytest
from full_disk import file_size_limit
from numpy.testing import assert_array_equal
from PIL import Image
from scene_files import BANDS, LABELS, UTM, geotiff, grid, rasterio

from paddle_gcn.tasks.pixels.io.maps import map_file, map_suffix
from paddle_gcn.tasks.pixels.io.opening import open_scene
from paddle_gcn.tasks.pixels.labels.legends import Legend

pytestmark = pytest.mark.filterwarnings("ignore:Dataset has no geotransform")

NAMES, COLOURS = ["rye & <oats>", "水稻"], ((1, 2, 3), (200, 100, 0))
CLASSES, LEGEND = LABELS.astype(int) - 1, Legend((3, 7), COLOURS, 0)


def write_tiles(path, scene, values, names=NAMES, legend=LEGEND, kind="classes"):
    with map_file(path, scene, names, legend, kind) as write:
        for top in range(0, 24, 16):
            for left in range(0, 40, 16):
                write(top, left, values[top : top + 16, left : left + 16])


@pytest.fixture(params=["georeferenced", "plain"])
def scene(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return open_scene(geotiff("a.tif", BANDS) if request.param == "georeferenced" else BANDS)


@pytest.mark.parametrize(("values", "nodata"), [((3, 7), 0), ((0, 300), 65535), ((1, 70_000), 0)])
def test_a_tiff_keeps_values_colours_names_and_georeference(scene, values, nodata):
    write_tiles("map.TIF", scene, CLASSES, legend=Legend(values, COLOURS, nodata))
    with rasterio().open("map.TIF") as file:
        assert_array_equal(file.read(1), np.array([nodata, *values])[LABELS])
        assert file.nodata == nodata and [file.tags(1)[f"CLASS_{v}"] for v in values] == NAMES
        assert values[1] > 65535 or tuple(file.colormap(1)[v][:3] for v in values) == COLOURS
        assert (file.crs == UTM and file.transform == grid()) == scene.is_georeferenced


def test_gdal_finds_the_names_of_the_categories_and_no_stale_ones():
    scene = open_scene(geotiff("a.tif", BANDS))
    write_tiles("map.tif", scene, CLASSES)
    pytest.importorskip("rasterio.shutil").copy("map.tif", "map.vrt", driver="VRT")
    assert "<Category>水稻</Category>" in Path("map.vrt").read_text("utf-8")
    write_tiles("map.tif", scene, BANDS[..., :2], kind="values")
    assert not Path("map.tif.aux.xml").exists()


@pytest.mark.parametrize(
    ("kind", "gap"), [("values", np.nan), ("confidence", np.nan), ("flags", 255)]
)
def test_each_target_is_a_named_band(scene, kind, gap):
    values, names = np.where(LABELS[..., None], BANDS[..., :4] % 2, np.nan), [*NAMES, "c", "d"]
    write_tiles("map.tif", scene, values, names, None, kind)
    with rasterio().open("map.tif") as file:
        assert_array_equal(file.read().transpose(1, 2, 0), np.nan_to_num(values, nan=gap))
        assert_array_equal(file.read_masks(4) > 0, LABELS > 0)
        assert list(file.descriptions) == names and file.colorinterp[3].name != "alpha"


def test_a_png_has_a_palette_or_16_bits():
    scene = open_scene(BANDS)
    assert (map_suffix(scene, True), map_suffix(scene, False)) == (".png", ".tif")
    write_tiles("a.png", scene, CLASSES)
    write_tiles("b.png", scene, CLASSES, legend=Legend((3, 700), COLOURS, 0))
    write_tiles("c.png", scene, np.array([np.nan, 0, 1])[LABELS, None], ["c"], None, "confidence")
    for name, values in (("a.png", (0, 3, 7)), ("b.png", (0, 3, 700)), ("c.png", (0, 1, 255))):
        assert_array_equal(Image.open(name), np.array(values)[LABELS])
    shown = np.array([(0, 0, 0, 0), *((*colour, 255) for colour in COLOURS)])[LABELS]
    assert_array_equal(Image.open("a.png").convert("RGBA"), shown)


@pytest.mark.parametrize("name", ["map.tif", "map.png"])
def test_a_stopped_write_keeps_the_older_map(scene, name):
    write_tiles(name, scene, CLASSES)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(KeyboardInterrupt), map_file(name, scene, NAMES, LEGEND) as write:
        write(0, 0, CLASSES[:5] * 0)
        raise KeyboardInterrupt
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_an_unsuitable_file_is_refused():
    scene = open_scene(geotiff("a.tif", BANDS))
    for name, kind, cause in (
        ("a.tif", "classes", "is an input"),
        ("missing/../a.tif", "classes", "is an input"),
        ("b.jpg", "classes", ".tif or .png"),
        ("b.png", "values", "use .tif"),
    ):
        with pytest.raises(ValueError, match=cause):
            write_tiles(name, scene, CLASSES, kind=kind)
    assert os.listdir() == ["a.tif"] and map_suffix(scene, True) == ".tif"


def test_a_scene_is_not_removed_as_a_stale_overview():
    scene = open_scene(geotiff("map.tif.ovr", BANDS))
    with pytest.raises(ValueError, match="map.tif.ovr is an input"):
        write_tiles("map.tif", scene, CLASSES)


ROTATED_POLE = "+proj=ob_tran +o_proj=longlat +o_lon_p=0 +o_lat_p=40 +lon_0=10 +datum=WGS84"


@pytest.mark.parametrize("crs", [UTM, "EPSG:4326", "EPSG:8857", ROTATED_POLE])
@pytest.mark.parametrize("name", ["map.tif", "map.png"])
@pytest.mark.parametrize("kind", ["classes", "confidence"])
def test_a_map_lies_where_its_scene_does(crs, name, kind):
    scene = open_scene(geotiff("a.tif", BANDS, crs=crs, transform=grid(0.1, 3, 5)))
    values = CLASSES if kind == "classes" else np.ones((*CLASSES.shape, 1))
    write_tiles(name, scene, values, NAMES if kind == "classes" else ["c"], kind=kind)
    with rasterio().open("a.tif") as source, rasterio().open(name) as written:
        assert source.crs and written.crs == source.crs
        assert written.transform == source.transform


def test_a_new_map_has_no_old_sidecars(scene):
    write_tiles("map.tif", scene, CLASSES)
    expected = {*os.listdir(), "map.aux", "other.tif.ovr"}
    for name in ("map.tif.OVR", "map.tif.msk", "map.tif.vat.dbf", "map.aux", "other.tif.ovr"):
        Path(name).write_text("old")
    write_tiles("map.tif", scene, CLASSES)
    assert set(os.listdir()) == expected


def test_erdas_overviews_go_with_their_map():
    scene = open_scene(geotiff("a.tif", BANDS))
    write_tiles("map.tif", scene, CLASSES)
    with rasterio().Env(USE_RRD=True), rasterio().open("map.tif", "r+") as file:
        file.build_overviews([2])
    assert Path("map.aux").exists()
    write_tiles("map.tif", scene, CLASSES)
    assert not Path("map.aux").exists()


@pytest.mark.parametrize("name", ["map.tif", "map.png"])
def test_a_full_disk_names_the_map(scene, name):
    with pytest.raises((OSError, ValueError), match=f"cannot write {name}"), file_size_limit(100):
        write_tiles(name, scene, CLASSES)
    assert set(os.listdir()) <= {"a.tif"}
