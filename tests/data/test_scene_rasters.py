import importlib.util
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
from helpers import python
from numpy.testing import assert_array_equal
from PIL import Image
from scene_files import (
    BANDS,
    LABELS,
    NORTH,
    WEST,
    dense,
    geotiff,
    grid,
    picture,
    rasterio,
    said,
    whole,
)
from scipy import io

from paddle_gcn.data.rasters import geo
from paddle_gcn.tasks.pixels.data import SceneData, load_scene
from paddle_gcn.tasks.pixels.io import opening
from paddle_gcn.tasks.pixels.io.bands import BandSchema
from paddle_gcn.tasks.pixels.io.opening import open_scene

RGB = BANDS[..., :3].astype(np.uint8)


def open_like(source, names, count):
    return opening.open_like(source, BandSchema(), names, count)


@pytest.fixture
def without_geo(monkeypatch):
    find = importlib.util.find_spec
    hidden = ("rasterio", "pyogrio")
    monkeypatch.setattr(
        "importlib.util.find_spec", lambda n, *a: None if n in hidden else find(n, *a)
    )


@pytest.mark.parametrize(
    ("dtype", "nodata", "gap"),
    [("i2", -9999, -9999), ("f4", -9999, np.nan), ("f4", -9e18, -9e18), ("f8", None, -1e308)],
)
def test_a_gap_in_one_band_takes_the_pixel_and_its_label_out(dtype, nodata, gap):
    values, expected = BANDS.astype(dtype), BANDS.astype(float)
    values[3, 4, 2], expected[3, 4] = gap, np.nan
    data = SceneData("a", geotiff("a.tif", values, nodata=nodata), LABELS)
    assert_array_equal(whole(data.scene), expected)
    assert len(data.pixels) == np.count_nonzero(LABELS) - 1 and said(data, "1 labelled pixels")


def test_a_mask_hides_pixels():
    with rasterio().open(geotiff("a.tif", BANDS), "r+") as file:
        file.write_mask(LABELS != 2)
    masked = np.ma.masked_where(np.dstack([LABELS == 2, *[LABELS > 9] * 4]), BANDS)
    for source in ("a.tif", masked):
        assert_array_equal(np.isnan(whole(open_scene(source))).all(axis=2), LABELS == 2)


@pytest.mark.parametrize("step", [1, 3])
def test_windows_are_those_of_the_array(step):
    np.save("a.npy", BANDS)
    for source in (BANDS, "a.npy", geotiff("a.tif", BANDS)):
        window = open_scene(source).read(slice(5, 99), slice(7, 30), step)
        assert_array_equal(window, BANDS[5::step, 7:30:step].astype("f4"), strict=True)


def test_files_of_bands_take_one_grid(capsys, monkeypatch):
    monkeypatch.setattr(geo, "_WINDOW_SIDE", 16)
    files = [
        geotiff("june_B2.tif", BANDS[..., 0]),
        geotiff("june_B5.tif", BANDS[:12, :20, 1] / 2, transform=grid(60)),
        geotiff("june_B8.tif", BANDS[2:, 3:, 2], transform=grid(30, WEST + 90, NORTH - 60)),
    ]
    coarse = np.kron(BANDS[:12, :20, 1] / 2, np.ones((2, 2)))
    expected = np.dstack([BANDS[..., 0], coarse, BANDS[..., 2]])
    expected[:2] = expected[:, :3] = np.nan
    scene = open_scene(files)
    assert_array_equal(whole(scene), expected)
    assert_array_equal(scene.read(slice(3, 20), slice(5, 33), 2), expected[3:20:2, 5:33:2])
    assert scene.pixel_area == 900 and "june_B5.tif has another grid" in capsys.readouterr().err


def matlab_73(path, **arrays):
    with h5py.File(path, "w", userblock_size=512) as file:
        file.update({name: array.T for name, array in arrays.items()})


@pytest.mark.parametrize("save", [lambda path, **arrays: io.savemat(path, arrays), matlab_73])
@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 0, 1)])
def test_the_labels_choose_the_variable_and_its_axes(save, axes):
    cube = np.tile(BANDS, 10)  # More bands than rows or columns.
    save("a.MAT", x=cube.transpose(axes), other=BANDS[:9], gt=LABELS, waves=np.ones((1, 50)))
    data = load_scene("a.MAT", "a.MAT")
    assert_array_equal(whole(data.scene), cube)
    assert_array_equal(dense(data), LABELS)


def test_variables_that_fit_alike_are_listed_and_can_be_named():
    io.savemat("a.mat", {"x": BANDS, "train": LABELS, "test": 2 * LABELS})
    with pytest.raises(ValueError, match=r"train \[24, 40\], test .* a.mat:NAME"):
        load_scene("a.mat", "a.mat")
    assert load_scene(**load_scene("a.mat", "a.mat:test").read_with).legend.values == (2, 4)


@pytest.mark.parametrize("name", ["a.img", "a.hdr"])
def test_envi_opens_by_either_file(name):
    values = np.dstack([BANDS, 0 * BANDS[..., 0]])
    geotiff("a.img", values, driver="ENVI", interleave="bil")
    assert_array_equal(whole(open_scene(name)), values)
    Path("a.img").write_bytes(Path("a.img").read_bytes()[:-100])
    with pytest.raises(ValueError, match="shorter"):
        open_scene(name)


def test_an_alpha_band_is_data_if_it_varies(capsys):
    values = BANDS[..., :4].astype(np.uint8)
    values[0, 0, 3] = 0
    assert_array_equal(whole(open_scene(geotiff("a.tif", values))), values)
    assert "read as data" in capsys.readouterr().err
    values[..., 3] = 255 * (LABELS == 0)
    for path in (geotiff("b.tif", values), picture("b.png", values)):
        assert_array_equal(whole(open_scene(path)), np.where(LABELS[..., None], np.nan, RGB))
        assert "left out" in capsys.readouterr().err


def test_bands_are_matched_by_name_or_else_by_count():
    geotiff("a.tif", BANDS, ["Red", "nir", "qa", "B02", "x"])
    assert_array_equal(whole(open_like("a.tif", ["b2", "red"], 2)), BANDS[..., [3, 0]])
    assert open_like(BANDS.transpose(2, 0, 1), list("abcde"), 5).shape == LABELS.shape
    for names, count in ((list("abcde"), 5), (None, 4)):
        with pytest.raises(ValueError, match="was trained on"):
            open_like("a.tif", names, count)


def test_names_of_files_order_the_bands_of_another_date(capsys):
    def files(date, names):
        return [geotiff(f"L8_{date}_B{n}.tif", BANDS[..., n]) for n in names]

    names = open_scene(files("0601", [1, 2, 3])).band_names
    assert_array_equal(whole(open_like(files("0704", [3, 1, 2]), names, 3)), BANDS[..., 1:4])
    with pytest.raises(ValueError, match="B4"):
        open_like(files("0805", [2, 3, 4]), names, 3)
    open_like(geotiff("stack.tif", RGB, ["red", "green", "blue"]), names, 3)
    assert "by position" in capsys.readouterr().err


@pytest.mark.parametrize("has_geo", [True, False])
def test_plain_tiffs_need_no_extra(request, has_geo):
    if not has_geo:
        request.getfixturevalue("without_geo")
    first = BANDS.transpose(2, 0, 1)
    tifffile.imwrite("a.tif", BANDS, photometric="minisblack", planarconfig="contig")
    tifffile.imwrite("b.TIFF", first, imagej=True, compression="zlib")
    tifffile.imwrite("c.tif", first, photometric="minisblack", planarconfig="separate")
    tifffile.imwrite("d.tif", BANDS)
    for name in ("a.tif", "b.TIFF", "c.tif", "d.tif"):
        assert_array_equal(whole(open_scene(name)), BANDS)
    photo = open_scene(picture("e.tif", RGB, compression="tiff_lzw"))
    assert np.array_equal(whole(photo), RGB)
    assert_array_equal(dense(load_scene("a.tif", picture("f.tif", LABELS, [9] * 9))), LABELS)


def test_a_georeferenced_file_names_the_extra(without_geo):
    tifffile.imwrite("a.tif", LABELS, extratags=[(33550, "d", 3, (30, 30, 0))])
    with pytest.raises(ValueError, match=r'pip install ".\[geo\]"'):
        open_scene("a.tif")


def test_a_world_file_georeferences_an_image():
    rasterio()
    Path("a.pgw").write_text("2\n0\n0\n-2\n101\n499\n")
    scene = open_scene(picture("a.png", RGB))
    assert scene.georeference.transform == grid(2, 100, 500)


def test_a_photo_is_read_upright():
    (exif := Image.Exif())[274] = 6
    picture("a.jpg", np.rot90(RGB), exif=exif)
    assert_array_equal(dense(load_scene("a.jpg", picture("b.png", LABELS))), LABELS)
    with pytest.raises(ValueError, match="rotated"):
        load_scene("a.jpg", picture("c.png", np.rot90(LABELS)))


def test_a_scene_beyond_the_limit_is_refused_from_its_header():
    profile = {"crs": "EPSG:4326", "transform": grid(), "tiled": True, "sparse_ok": True}
    rasterio().open("a.tif", "w", "GTiff", 20_000, 20_000, 1, dtype="uint8", **profile).close()
    with pytest.raises(ValueError, match="256,000,000 pixels"):
        open_scene("a.tif")


@pytest.mark.parametrize("name", ["a.tif", "a.vrt", "a.npy", "a.mat", "a.png", "b.tif.MSK"])
def test_a_file_that_points_to_another_is_not_followed(name):
    geotiff("b.tif", LABELS)
    Path(name).write_text(
        '<VRTDataset rasterXSize="40" rasterYSize="24"><VRTRasterBand dataType="Byte" band="1">'
        "<SimpleSource><SourceFilename>b.tif</SourceFilename></SimpleSource>"
        "</VRTRasterBand></VRTDataset>"
    )
    with pytest.raises(ValueError, match=name):
        open_scene(name.removesuffix(".MSK"))


def test_only_plain_local_data_is_read():
    np.save("a.npy", np.full((3, 4), None))
    with pytest.raises(ValueError, match="cannot read"):
        open_scene("a.npy")
    with pytest.raises(FileNotFoundError, match="local"):
        open_scene("/vsimem/a.tif")


def test_reading_loads_neither_paddle_nor_gdal():
    code = (
        "import sys, paddle_gcn.tasks.pixels.io.maps, paddle_gcn.tasks.pixels.data as d\n"
        "d.load_scene(); print({'paddle', 'rasterio', 'pyogrio', 'h5py'} & set(sys.modules))"
    )
    assert python("-c", code).stdout == "set()\n"
