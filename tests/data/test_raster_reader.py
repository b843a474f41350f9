import sys
import tempfile
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from PIL import Image
from raster_files import CONTAINERS, PALETTE, Case, cases
from scene_files import BANDS, LABELS, geotiff, grid, rasterio, whole

from paddle_gcn.data.rasters import RasterRequest, fill_value, open_raster
from paddle_gcn.tasks.pixels.io.opening import open_scene

PICTURE = RasterRequest(is_picture=True)
FIRST = BANDS.transpose(2, 0, 1)


@pytest.mark.parametrize("container", CONTAINERS)
@settings(max_examples=12, derandomize=True, deadline=None)
@given(data=st.data())
def test_every_container_gives_the_same_values(container, data):
    case = data.draw(cases(container))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path = case.write(Path(folder, "a"))
        assert_array_equal(whole(open_scene(path)), case.shown())
        if path.suffix in (".tif", ".png", ".ppm"):
            values = open_raster(path, PICTURE).whole()
            assert_array_equal(values.astype(float).filled(np.nan), case.shown())


def test_raw_values_and_labels_are_as_stored():
    scaled = Case("tiff samples", BANDS, scale=(2, 1)).write("a")
    assert_array_equal(open_raster(scaled, RasterRequest(raw=True)).whole(), BANDS)
    assert_array_equal(open_raster(scaled, RasterRequest(is_labels=True)).whole(), 2 * BANDS + 1)
    coloured = Case("tiff samples", LABELS[..., None], has_palette=True).write("b")
    for wanted in (RasterRequest(raw=True), RasterRequest(is_labels=True)):
        raster = open_raster(coloured, wanted)
        assert_array_equal(raster.whole()[..., 0], LABELS)
        assert raster.palette[2] == tuple(PALETTE[2])


def test_a_geotiff_is_a_picture_without_gdal_or_a_look_at_its_folder(monkeypatch):
    with rasterio().open(geotiff("a.tif", BANDS, list("abcde"), compress="lzw"), "r+") as file:
        file.scales = [1, 2, 3, 4, 5]
        file.write_mask(LABELS != 2)
    monkeypatch.setitem(sys.modules, "rasterio", None)
    monkeypatch.delattr(Path, "glob")
    monkeypatch.delattr(Path, "iterdir")
    raster = open_raster("a.tif", PICTURE)
    expected = np.where(LABELS[..., None] == 2, -1.0, BANDS * [1, 2, 3, 4, 5])
    assert_array_equal(raster.whole().filled(-1), expected)
    assert raster.names == list("abcde")


def test_pages_are_bands_beside_a_world_file():
    rasterio()
    tifffile.imwrite("a.tif", FIRST, photometric="minisblack")
    Path("a.tfw").write_text("2\n0\n0\n-2\n101\n499\n")
    raster = open_raster("a.tif", RasterRequest())
    assert_array_equal(raster.whole(), BANDS)
    assert raster.georeference.transform == grid(2, 100, 500)
    assert open_raster("a.tif", RasterRequest(shallow=True)).count == 1


@pytest.mark.parametrize(("axis", "expected"), [("Z", "Z"), ("T", "T"), ("C", None)])
def test_declared_axes_hold_with_more_pages_than_rows(axis, expected):
    tifffile.imwrite(
        "a.tif", np.tile(FIRST, (9, 1, 1)), imagej=True, metadata={"axes": axis + "YX"}
    )
    raster = open_raster("a.tif", RasterRequest())
    assert (raster.shape, raster.count, raster.stack_axis) == (LABELS.shape, 45, expected)


def test_channels_have_their_names():
    names = ["DAPI", "CD3"]
    tifffile.imwrite("a.ome.tif", FIRST[:2], metadata={"axes": "CYX", "Channel": {"Name": names}})
    tifffile.imwrite("b.tif", FIRST[:2], imagej=True, metadata={"axes": "CYX", "Labels": names})
    assert (
        open_raster("a.ome.tif", RasterRequest()).names
        == open_raster("b.tif", RasterRequest()).names
        == names
    )


def test_colours_that_are_not_rgb_become_it():
    photo = Image.fromarray(BANDS[..., :3].astype(np.uint8))
    photo.convert("CMYK").save("a.tif")
    assert_array_equal(open_raster("a.tif", PICTURE).whole(), photo)
    tifffile.imwrite("b.tif", LABELS > 0, photometric="miniswhite")
    assert_array_equal(open_raster("b.tif", PICTURE).whole()[..., 0], 255 * (LABELS == 0))


def test_deep_grey_keeps_its_alpha_and_a_plain_ppm_its_white():
    deep = np.ascontiguousarray(200 * BANDS[..., :2])
    Path("a.png").write_bytes(imagecodecs.png_encode(deep))
    raster = open_raster("a.png", PICTURE)
    assert raster.has_alpha and np.array_equal(raster.whole(), deep)
    Path("a.ppm").write_text("P3 1 1 1023\n0 341 # note\n1023\n")
    assert open_raster("a.ppm", PICTURE).whole().tolist() == [[[0, 21845, 65535]]]


@pytest.mark.parametrize("container", ["tiff samples", "deep png", "ppm"])
def test_a_short_file_is_refused_by_name(container):
    path = Case(container, BANDS[..., :3], "lzw").write("a")
    path.write_bytes(path.read_bytes()[:-900])
    with pytest.raises(ValueError, match=f"cannot read .*{path}"):
        open_raster(path, PICTURE)


def test_the_offset_of_an_envi_header_counts_towards_the_length():
    rasterio()
    header = "ENVI\nsamples = 40\nlines = 24\nbands = 5\nheader offset = 64\ndata type = 12\n"
    Path("a.hdr").write_text(header + "interleave = bip\nbyte order = 0\nbbl = {1, 0, 1, 1, 0.0}\n")
    Path("a.img").write_bytes(bytes(64) + BANDS.astype("<u2").tobytes())
    assert open_raster("a.hdr", RasterRequest()).bad_bands == (1, 4)
    Path("a.img").write_bytes(BANDS.tobytes())
    with pytest.raises(ValueError, match="shorter"):
        open_raster("a.hdr", RasterRequest())


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([-9999, 0, 10_000, np.nan], -9999),
        ([-9999, -9500, -20], None),  # The floor of an ocean.
        ([65535, 10, 20, 30], 65535),
        ([65535, 0, 0], None),  # A mask.
        ([65535, *range(500)], None),  # A hot pixel.
    ],
)
def test_a_fill_value_lies_far_from_the_others(values, expected):
    assert fill_value(np.array(values)) == expected
