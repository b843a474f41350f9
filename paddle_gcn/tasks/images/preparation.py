"""Preprocessing, from any image to a network's input. Training, evaluate and predict share it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from PIL import Image

from ...checks import as_array
from ...data.pictures import Decoding, Size, as_bands, read_picture, resized
from ...data.reading import MAX_SIDE
from .handwriting.digits import SHAPE, WORKING_SIDE, is_prepared, prepare_digit

_UNDECIDED = Decoding()


class Preparation(NamedTuple):
    """A run's preprocessing. Call it with an image to get `[H, W, C]` uint8."""

    shape: tuple[int, int, int]
    digit: bool  # Whether to crop and centre one digit as in MNIST, instead of resizing.
    decoding: Decoding

    def __call__(self, picture: Any) -> np.ndarray:
        shape, digit, decoding = self
        is_bytes = isinstance(picture, np.ndarray) and picture.dtype == np.uint8
        if is_bytes and picture.shape == shape and (not digit or is_prepared(picture)):
            return picture
        longest = WORKING_SIDE if digit else MAX_SIDE
        image, name, _ = opened(picture, longest, replace(decoding, bands=shape[2]))
        if not digit:
            return resized(image, shape)
        if image.size == SHAPE[:2]:
            unchanged = resized(image, SHAPE)
            if is_prepared(unchanged):
                return unchanged
        return prepare_digit(image, name)


def prepare_picture(
    picture: Any, shape: Sequence[int] = SHAPE, *, digit: bool = True, white: float | None = None
) -> np.ndarray:
    """Preprocess an image into the `[H, W, C]` uint8 that a network takes. It needs no Paddle.

    An export stores the options as its "preparation". `as_signal` then gives the input.

    Args:
        picture: a path, a PIL image, or an array of `[H, W]` or `[H, W, C]`.
        shape: (H, W, C), with 1 or 3 channels, or as many as the image has bands.
        digit: find one digit and prepare it as in MNIST. Otherwise resize the whole image.
        white: the white level of an image that is not uint8. By default it is inferred.

    >>> prepare_picture("seven.png").shape
    (28, 28, 1)
    """
    height, width, channels = shape
    if digit and tuple(shape) != SHAPE:
        raise ValueError(f"a digit is prepared as {SHAPE}, not as {tuple(shape)}")
    return Preparation((height, width, channels), digit, Decoding(white=white))(picture)


def opened(picture: Any, longest: int, how: Decoding = _UNDECIDED) -> tuple[Any, str, Size]:
    """The decoded image, its name for messages, and its full (height, width)."""
    name = "the image"
    if isinstance(picture, str | os.PathLike):
        name = str(picture)
        picture = Path(picture).expanduser()
    elif not isinstance(picture, Image.Image):
        picture = as_bands(as_array(picture), how.bands)
    if isinstance(picture, np.ndarray) and picture.ndim > 3:
        raise ValueError(f"an image must be [H, W] or [H, W, C], got {list(picture.shape)}")
    image, size = read_picture(picture, longest, how)
    if isinstance(image, np.ndarray) and image.shape[2] != how.bands:
        raise ValueError(
            f"{name} has {image.shape[2]} bands, and the network takes {how.bands or 1}"
        )
    return image, name, size
