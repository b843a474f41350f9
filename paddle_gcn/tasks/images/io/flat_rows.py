"""Convert arrays with any order of axes, and flattened images, to `[n, H, W, C]`."""

import math
from typing import Literal

import numpy as np

from ....data.pictures import as_bands
from ....notices import note
from .schema import ImageSchema

_COMPARED_IMAGES = 200


def is_square(count: int, channels: tuple[int, ...] = (1, 3)) -> bool:
    """Whether `count` values form a square image with one of those numbers of channels."""
    return any(each * math.isqrt(count // each) ** 2 == count for each in channels)


def are_colour_rows(pixels: np.ndarray) -> bool:
    is_flat = pixels.ndim == 2 and pixels.size > 0 and pixels.dtype.kind in "biuf"
    return is_flat and is_square(pixels.shape[1], channels=(3,))


def infer_pixel_order(source: object, rows: np.ndarray) -> Literal["interleaved", "planar"]:
    """Choose the smoother reading. In the wrong order, neighbours differ about twice as much."""
    sample = rows[:: 1 + len(rows) // _COMPARED_IMAGES].astype(float)

    def total_variation(order: str) -> float:
        images = _in_colour(sample, order)
        return sum(abs(np.diff(images, axis=axis)).sum() for axis in (1, 2))

    message = "{}: the colours are taken as {}; if they are not, pass pixel_order={}"
    if total_variation("planar") < 0.8 * total_variation("interleaved"):
        note(message.format(source, "planar", "interleaved"))
        return "planar"
    note(message.format(source, "interleaved", "planar"))
    return "interleaved"


def as_images(source: object, pixels: np.ndarray, schema: ImageSchema) -> np.ndarray:
    """From `[n, H, W, C]`, `[n, C, H, W]`, `[n, H, W]` or the flat rows of square images."""
    if pixels.ndim not in (2, 3, 4) or not pixels.size or pixels.dtype.kind not in "biuf":
        shape = f"{list(pixels.shape)} of {pixels.dtype}"
        raise ValueError(f"{source} needs [n, H, W] or [n, H, W, C] numbers, got {shape}")
    if pixels.ndim == 4:
        return as_bands(pixels, schema.bands)
    if pixels.ndim == 3:
        return pixels[..., None]
    if are_colour_rows(pixels):
        return np.ascontiguousarray(_in_colour(pixels, schema.pixel_order))
    count = pixels.shape[1]
    if not is_square(count):
        raise ValueError(f"{source}: {count} pixels make no square; use a .npz of [n, H, W]")
    side = math.isqrt(count)
    return pixels.reshape(-1, side, side, 1)


def _in_colour(rows: np.ndarray, order: str | None) -> np.ndarray:
    side = math.isqrt(rows.shape[1] // 3)
    if order == "planar":
        return rows.reshape(-1, 3, side, side).transpose(0, 2, 3, 1)
    return rows.reshape(-1, side, side, 3)
