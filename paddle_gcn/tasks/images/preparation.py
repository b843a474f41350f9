"""From any picture to what an image network sees. Training, evaluate and predict all use it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from ...checks import as_array
from ...data.pictures import as_rgba, from_array, picture_size, read_picture, resized
from ...data.reading import MAX_SIDE
from .handwriting.digits import SHAPE, WORKING_SIDE, is_prepared, prepare_digit


def prepare_picture(
    picture: Any, shape: Sequence[int] = SHAPE, *, digit: bool = True, white: float | None = None
) -> np.ndarray:
    """A picture as the `[H, W, C]` bytes that a network was trained on. It needs no Paddle.

    An export stores the options as its "preparation". `as_signal` then gives the input.

    Args:
        picture: a path, a PIL image, or an array of `[H, W]` or `[H, W, C]`.
        shape: (H, W, C), with 1 or 3 channels.
        digit: find one digit and prepare it as in MNIST. Otherwise stretch the whole picture.
        white: the value of white in a 16-bit or float file. By default each file decides.

    >>> prepare_picture("seven.png").shape
    (28, 28, 1)
    """
    (height, width, channels), longest = shape, WORKING_SIDE if digit else MAX_SIDE
    if digit and tuple(shape) != SHAPE:
        raise ValueError(f"a digit is prepared as {SHAPE}, not as {tuple(shape)}")
    is_bytes = isinstance(picture, np.ndarray) and picture.dtype == np.uint8
    if is_bytes and picture.shape == tuple(shape) and (not digit or is_prepared(picture)):
        return picture
    image, name, _ = opened(picture, longest, white)
    if channels not in (1, 3):
        raise ValueError(f"the network takes arrays of {list(shape)} bytes, and {name} is none")
    if not digit:
        return resized(image, (height, width, channels))
    if image.size == SHAPE[:2] and is_prepared(as_is := resized(image, SHAPE)):
        return as_is
    return prepare_digit(image, name)


def opened(
    picture: Any, longest: int, white: float | None = None
) -> tuple[Image.Image, str, tuple[int, int]]:
    """The upright RGBA picture, how a message calls it, and its full (height, width)."""
    if isinstance(picture, str | os.PathLike):
        path = Path(picture).expanduser()
        return read_picture(path, longest, white), str(picture), picture_size(path)
    image = picture if isinstance(picture, Image.Image) else from_array(as_array(picture))
    image = ImageOps.exif_transpose(image)
    return as_rgba(image, longest, "the picture", white), "the picture", image.size[::-1]
