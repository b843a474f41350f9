"""Read and rasterize LabelMe's shapes. They are in pixel coordinates, so they need no GDAL."""

import base64
import io
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from skimage import draw

_IGNORED = "__ignore__"
_MIN_POINTS = {
    "polygon": 3, "rectangle": 2, "oriented_rectangle": 4, "circle": 2, "line": 2, "linestrip": 2,
    "point": 1, "points": 1, "mask": 1,
}  # fmt: skip
_FARTHEST = 1e6  # No image is this wide, so a larger coordinate is an error.


class Drawing(NamedTuple):
    kind: str
    points: np.ndarray  # [n, 2] of x and y, from the image's top left corner.
    mask: np.ndarray | None = None  # Its top left corner is the first point.


def read_labelme(
    content: dict[str, Any],
) -> tuple[list[object], list[Drawing], tuple[int, int] | None]:
    """The label and the geometry of each shape, and the image's height and width."""
    shapes = content["shapes"]
    labels = [None if shape["label"] == _IGNORED else shape["label"] for shape in shapes]
    drawn_size = None
    if content.get("imageHeight") and content.get("imageWidth"):
        drawn_size = int(content["imageHeight"]), int(content["imageWidth"])
    return labels, list(map(_drawing, shapes)), drawn_size


def _drawing(shape: dict[str, Any]) -> Drawing:
    kind = shape.get("shape_type") or "polygon"
    if kind not in _MIN_POINTS:
        raise ValueError(f"it has a shape of the unknown type {kind!r}")
    points = np.array(shape["points"], float).reshape(len(shape["points"]), 2)
    if not (abs(points) < _FARTHEST).all():
        raise ValueError(f"a point of {shape['label']!r} lies far outside the image")
    if kind != "mask":
        return Drawing(kind, points)
    try:
        with Image.open(io.BytesIO(base64.b64decode(shape["mask"])), formats=["PNG"]) as image:
            return Drawing(kind, points, np.asarray(image.convert("L")) > 0)
    except (OSError, Image.DecompressionBombError) as error:
        raise ValueError(f"the mask of {shape['label']!r} is damaged") from error


def topmost(drawings: Sequence[Drawing], rows: slice, width: int) -> np.ndarray:
    """The index of the shape on each pixel, or −1. As in LabelMe, later ones cover earlier ones."""
    indices = np.full((rows.stop - rows.start, width), -1, np.int32)
    for index, drawing in enumerate(drawings):
        if len(drawing.points) < _MIN_POINTS[drawing.kind]:
            continue
        low, high = _bounds(drawing)
        y = np.arange(max(low[1], rows.start), min(high[1], rows.stop))
        x = np.arange(max(low[0], 0), min(high[0], width))
        if len(x) and len(y):
            window = indices[y[0] - rows.start :, x[0] :][: len(y), : len(x)]
            window[_covered(drawing, x, y)] = index
    return indices


def _bounds(drawing: Drawing) -> tuple[np.ndarray, np.ndarray]:
    """The bounding box: its first column and row, and those just past its last."""
    points = drawing.points
    if drawing.mask is not None:
        corner = points[0].astype(int)
        return corner, corner + drawing.mask.shape[::-1]
    if drawing.kind == "circle":
        radius = np.linalg.norm(points[1] - points[0])
        points = np.array([points[0] - radius, points[0] + radius])
    pixels = np.floor(points).astype(int)
    return pixels.min(axis=0), pixels.max(axis=0) + 1


def _covered(drawing: Drawing, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """A mask over the rows `y` and columns `x`. An area covers a pixel if it holds its centre."""
    points = drawing.points
    if drawing.mask is not None:
        left, top = points[0].astype(int)
        return drawing.mask[np.ix_(y - top, x - left)]
    if drawing.kind == "circle":
        distances = np.hypot(x + 0.5 - points[0, 0], y[:, None] + 0.5 - points[0, 1])
        return distances <= np.linalg.norm(points[1] - points[0])
    if drawing.kind == "rectangle":
        left, top = points.min(axis=0)
        right, bottom = points.max(axis=0)
        points = np.array([(left, top), (right, top), (right, bottom), (left, bottom)])
    if drawing.kind.startswith(("line", "point")):
        return _on_line(drawing, x, y)
    return _in_polygon(points, x, y)


def _on_line(drawing: Drawing, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    starts = np.floor(drawing.points).astype(int) - (x[0], y[0])
    ends = starts[1:] if drawing.kind.startswith("line") else starts
    is_covered = np.zeros((len(y), len(x)), bool)
    for start, end in zip(starts, ends, strict=False):
        columns, rows = draw.line(*start, *end)
        is_inside = (columns >= 0) & (columns < len(x)) & (rows >= 0) & (rows < len(y))
        is_covered[rows[is_inside], columns[is_inside]] = True
    return is_covered


def _in_polygon(points: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The even-odd rule, row by row. scikit-image would test each pixel against every edge."""
    starts = points - (x[0] + 0.5, y[0] + 0.5)
    ends = np.roll(starts, -1, axis=0)
    heights = np.arange(len(y))[:, None]
    rows, edges = np.nonzero((starts[:, 1] <= heights) != (ends[:, 1] <= heights))
    steps = (ends - starts)[edges]
    crossings = starts[edges, 0] + (rows - starts[edges, 1]) * steps[:, 0] / steps[:, 1]
    flips = np.zeros((len(y), len(x) + 1), bool)
    np.logical_xor.at(flips, (rows, np.ceil(crossings).clip(0, len(x)).astype(int)), True)
    return np.logical_xor.accumulate(flips, axis=1)[:, :-1]
