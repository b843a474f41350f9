"""Small scenes and labels, in the files that people bring."""

import struct

import numpy as np
import pytest
from PIL import Image

HEIGHT, WIDTH, UTM = 24, 40, "EPSG:32615"
WEST, NORTH = 462_000, 1_741_000
BANDS = np.random.default_rng(0).integers(1, 250, (HEIGHT, WIDTH, 5)).astype(np.uint16)
BOXES = [
    (1, 2, 3, 8, 12),
    (2, 12, 20, 20, 30),
    (1, 14, 2, 20, 8),
]  # Class, top, left, bottom, right.
LABELS = np.zeros((HEIGHT, WIDTH), np.uint8)
for value, top, left, bottom, right in BOXES:
    LABELS[top:bottom, left:right] = value


def rasterio():
    return pytest.importorskip("rasterio")


def grid(size=30, west=WEST, north=NORTH):
    return rasterio().Affine(size, 0, west, 0, -size, north)


def geotiff(path, values, names=None, **profile):
    values = np.atleast_3d(values).transpose(2, 0, 1)
    sizes = dict(zip(("count", "height", "width"), values.shape, strict=True))
    profile = {"driver": "GTiff", "crs": UTM, "transform": grid()} | sizes | profile
    with rasterio().open(path, "w", dtype=values.dtype, **profile) as file:
        file.write(values)
        if names:
            file.descriptions = names
    return path


def picture(path, values, palette=None, **options):
    image = Image.fromarray(values)
    if palette:
        image.putpalette(palette)
    image.save(path, **options)
    return path


def ground(points):
    """From (column, row) pairs."""
    return [(WEST + 30 * x, NORTH - 30 * y) for x, y in points]


def ring(top, left, bottom, right):
    return ground([(left, top), (right, top), (right, bottom), (left, bottom), (left, top)])


def wkb(code, points):
    counts = {1: [], 2: [len(points)], 3: [1, len(points)]}[code]
    return struct.pack(f"<BI{len(counts)}I", 1, code, *counts) + np.array(points, "<f8").tobytes()


def vector(path, shapes=None, columns=None, crs=UTM, **options):
    shapes = shapes or [wkb(3, ring(*box[1:])) for box in BOXES]
    columns = columns or {"crop": ["corn", "rye", "corn"], "code": [1, 2, 1]}
    cells = [np.array(c, object if isinstance(c[0], str) else None) for c in columns.values()]
    pytest.importorskip("pyogrio.raw").write(
        path,
        np.array(shapes, object),
        cells,
        list(columns),
        crs=crs,
        geometry_type="Unknown",
        **options,
    )
    return path


def whole(scene):
    return scene.read(slice(None), slice(None))


def dense(data):
    """The labels as the values of the map, with 0 elsewhere."""
    result = np.zeros(data.scene.shape, int)
    result.flat[data.pixels] = np.array(data.legend.values)[data.targets]
    return result


def said(data, words):
    return any(words in note for note in data.notes)
