"""Depth, range, bands and orientation, from every source."""

import json
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
import tifffile
from helpers import close
from PIL import Image, ImageOps

import paddle_gcn as pg
from paddle_gcn.data.rasters.base import RasterRequest
from paddle_gcn.data.rasters.formats import open_raster

pytestmark = pytest.mark.usefixtures("no_figures")

Y = np.arange(12) % 2
_WAVES = (
    np.random.default_rng(0).uniform(0, 6, (12, 1, 1, 5)) + np.indices((6, 8)).sum(0)[..., None] / 3
)
X = np.rint(127.5 + 127.5 * np.sin(_WAVES)).astype(np.uint8)  # [12, 6, 8, 5]
RGB = X[..., :3]


def assert_holds(data, images):
    found = np.concatenate([data.train_images, data.test_images]).astype(int)
    assert found.shape == images.shape
    distances = abs(found[:, None] - images).max(axis=(2, 3, 4))
    assert distances.min(axis=0).max() <= 1


def png_of_16_bits(path, image):
    def chunk(content):
        return (
            (len(content) - 4).to_bytes(4, "big") + content + zlib.crc32(content).to_bytes(4, "big")
        )

    rows = np.pad(image.astype(">u2").view(np.uint8).reshape(len(image), -1), [(0, 0), (1, 0)])
    head = b"IHDR" + struct.pack(">2I5B", *image.shape[1::-1], 16, 2, 0, 0, 0)
    chunks = head, b"IDAT" + zlib.compress(rows.tobytes()), b"IEND"
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks)))


def saved(images, kind, **options):
    if kind == "pairs":
        return list(zip(images, Y, strict=True))
    if kind == "npz":
        np.savez("set.npz", x=images, y=Y)
        return "set.npz"
    for number, image in enumerate(images):
        path = Path(f"set/{Y[number]}/{number}.{kind}")
        path.parent.mkdir(parents=True, exist_ok=True)
        if kind == "png":
            png_of_16_bits(path, image)
        else:
            tifffile.imwrite(path, image.squeeze(), **{"photometric": "rgb"} | options)
    return "set"


def in_depth(images, white):
    return np.rint(images / 255 * white).astype(np.uint16)


@pytest.mark.parametrize("kind", ["npz", "pairs", "png", "tif"])
@pytest.mark.parametrize("white", [1023, 4095, 65535])
def test_every_depth_has_its_brightness(kind, white):
    assert_holds(pg.load_images(saved(in_depth(RGB, white), kind)), RGB)


@pytest.mark.parametrize("kind", ["npz", "pairs", "tif"])
@pytest.mark.parametrize("white", [1, 255])
def test_an_overshoot_is_clipped(kind, white):
    values = np.float32(RGB / 255 * 1.1 - 0.04)
    data = pg.load_images(saved(values * white, kind))
    assert_holds(data, np.rint(values.clip(0, 1) * 255))
    assert any("clipped" in note for note in data.notes)


def test_an_unclear_range_asks_for_white():
    with pytest.raises(ValueError, match="white="):
        pg.load_images(saved(RGB / 51, "npz"))
    assert_holds(pg.load_images("set.npz", white=5), RGB)


def test_a_run_keeps_the_white_of_arrays():
    pg.train_images(saved(in_depth(RGB, 4095), "npz"), "run", epochs=1, progress=False)
    pg.predict("run", [np.full((6, 8, 3), 200), np.full((6, 8, 3), 0.2)], save_inputs="saw")
    assert sorted(np.max(Image.open(each)) for each in Path("saw").iterdir()) == [12, 51]


@pytest.mark.parametrize("kind", ["npz", "pairs", "tif"])
@pytest.mark.parametrize("count", [4, 5])
def test_further_bands_are_kept(kind, count):
    source = saved(X[..., :count], kind, extrasamples=[0] * (count - 3), planarconfig="contig")
    assert_holds(pg.load_images(source), X[..., :count])


def test_a_run_of_four_bands_takes_four():
    pg.train_images(saved(X[..., :4], "tif"), "run", epochs=1, progress=False)
    file, array, poor = pg.predict("run", ["set/0/0.tif", X[0, ..., :4], RGB[0]])
    close(file["confidence"], array["confidence"])
    assert "3 bands" in poor["error"] and np.sum(pg.evaluate("run")["confusion"]) == 2


def test_true_transparency_is_laid_on_white_unless_it_is_asked_for():
    alpha = 255 * (X[..., 3:4] > 60).astype(np.uint8)
    clear = np.concatenate([RGB, alpha], axis=3)
    source = saved(clear, "npz")
    assert_holds(pg.load_images(source), np.where(alpha, RGB, 255))
    assert_holds(pg.load_images(source, bands=4), clear)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(("count", "white"), [(1, 255), (3, 255), (3, 4095)])
def test_a_tiff_is_upright(orientation, count, white):
    def shown(image):
        picture = Image.fromarray(image.squeeze())
        picture.getexif()[274] = orientation
        return np.atleast_3d(ImageOps.exif_transpose(picture))

    images = X[..., :count]
    stored = images if white == 255 else in_depth(images, white)
    tags = {"extratags": [(274, "H", 1, orientation)], "photometric": 1 + (count > 1)}
    assert_holds(pg.load_images(saved(stored, "tif", **tags)), np.array(list(map(shown, images))))


def test_the_order_of_flat_colours_is_found_or_given(cli):
    square = RGB[:, :, :6]
    rows = square.transpose(0, 3, 1, 2).reshape(12, -1)
    assert_holds(pg.load_images(saved(square.reshape(12, -1), "npz")), square)
    assert_holds(pg.load_images(saved(rows, "npz")), square)
    assert_holds(pg.load_images("set.npz", pixel_order="interleaved"), rows.reshape(square.shape))
    flags = "--pixel-order=interleaved", "--white=200", "--bands=1"
    assert cli("train", "--dataset=set.npz", "--epochs=1", "--out=run", *flags)[0] == 0
    stored = json.loads(Path("run/config.json").read_bytes())["read_with"]
    assert stored == {"layout": "npz", "pixel_order": "interleaved", "white": 200, "bands": 1}


def test_a_run_of_format_2_reads_its_data_as_it_did():
    deep = in_depth(RGB, 1023)
    np.savez("set.npz", x_train=deep, y_train=Y, x_val=deep[:4], y_val=Y[:4])
    dark = pg.load_images(list(zip(deep, Y, strict=True)), white=65535)
    metrics = pg.train_images(dark, "run", epochs=1, progress=False)
    config = json.loads(Path("run/config.json").read_bytes())
    config |= {"format_version": 2, "read_with": {}, "data_source": str(Path("set.npz").resolve())}
    Path("run/config.json").write_text(json.dumps(config))
    for data in ("set.npz", pg.load_images("set.npz")):
        assert pg.train_images(data, "run", resume=True) == metrics
        assert np.sum(pg.evaluate("run", data)["confusion"]) == 2
    pg.predict("run", deep[0], save_inputs="saw")
    assert np.max(Image.open(next(Path("saw").iterdir()))) == 4


def test_a_turned_scene_keeps_its_depth_and_bands():
    deep = in_depth(X[0, ..., :4], 4095)
    tags = [(274, "H", 1, 6)]
    tifffile.imwrite("a.tif", np.rot90(deep), photometric="rgb", extrasamples=[0], extratags=tags)
    np.testing.assert_array_equal(open_raster("a.tif", RasterRequest()).whole(), deep)
