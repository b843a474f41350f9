"""A file shows the same values as a picture and as a scene, and one pixel sets no scale."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from raster_files import CONTAINERS, cases

import paddle_gcn as pg
from paddle_gcn.data.pictures import Decoding, read_picture, resized
from paddle_gcn.tasks.pixels.io.opening import open_scene

PICTURE_SUFFIXES = (".tif", ".png", ".bmp", ".ppm")
LABELS = np.arange(12) % 2


@pytest.mark.parametrize(
    "container", [name for name, each in CONTAINERS.items() if each.suffix in PICTURE_SUFFIXES]
)
@settings(max_examples=10)
@given(data=st.data())
def test_a_picture_is_its_scene_in_bytes(container, data):
    case = data.draw(cases(container))
    shown = case.shown()
    is_bytes = case.stored.dtype == np.uint8 and not case.scale
    white = 255.0 if is_bytes else float(np.nanmax(shown))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path = case.write(Path(folder, "a"))
        picture = pg.prepare_picture(path, shown.shape, digit=False, white=white)
        scene = open_scene(path).read(slice(None), slice(None))
    expected = np.nan_to_num(scene / white * 255).clip(0, 255)
    np.testing.assert_allclose(picture, expected, atol=0.51)


def folder_of(images, **options):
    for number, image in enumerate(images):
        path = Path("set", str(LABELS[number]), f"{number}.tif")
        path.parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(path, image, **options)
    return pg.load_images("set")


@pytest.mark.parametrize("compression", ["zlib", "lzw", "zstd"])
def test_a_fourth_band_that_varies_is_data_under_any_compression(compression, rng):
    images = rng.integers(20, 120, (12, 8, 8, 4), np.uint8)
    data = folder_of(images, photometric="rgb", extrasamples=[2], compression=compression)
    assert {each.tobytes() for each in data.train_images} < {each.tobytes() for each in images}


def test_the_pages_of_a_picture_are_its_bands(rng):
    images = rng.integers(256, size=(12, 2, 8, 8), dtype=np.uint8)
    data = folder_of(images, imagej=True, metadata={"axes": "CYX"})
    np.testing.assert_array_equal(data.train_images[0], images[0].transpose(1, 2, 0))


@pytest.mark.parametrize("values", ["stored", "pillow"])
def test_a_stored_schema_wins_over_what_a_picture_declares(values, rng):
    pages = rng.integers(256, size=(3, 8, 8), dtype=np.uint8)
    tifffile.imwrite("pages.tif", pages, imagej=True, metadata={"axes": "CYX"})
    tifffile.imwrite("negative.tif", pages[0] * np.uint16(257), photometric="miniswhite")
    for name in ("pages.tif", "negative.tif"):
        picture, _ = read_picture(Path(name), 8, Decoding(bands=1, white=65535, values=values))
        np.testing.assert_array_equal(resized(picture, (8, 8, 1))[..., 0], pages[0])


@pytest.mark.parametrize(("high", "hot"), [(1000, 65535), (1.0, 4000.0), (250, 9999)])
@pytest.mark.parametrize("pictures", [slice(3, 4), slice(None)], ids=["one", "each"])
def test_a_hot_pixel_does_not_set_the_white(high, hot, pictures, rng):
    images = (rng.random((12, 16, 16)) * high).astype(type(high))
    clean = pg.load_images(list(zip(images, LABELS, strict=True))).train_images
    images[pictures, 0, 0] = hot
    found = pg.load_images(list(zip(images, LABELS, strict=True))).train_images
    np.testing.assert_array_equal(found[:, 1:], clean[:, 1:])


def test_small_bright_objects_are_not_clipped(rng):
    images = rng.integers(100, size=(12, 16, 16))
    images[:, :2, :2] = 4000
    data = pg.load_images(list(zip(images, LABELS, strict=True)))
    assert data.train_images.max() == round(4000 / 4095 * 255)
