"""From any picture to what an image network sees. Training, evaluate and predict all use it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from PIL import Image

from ...checks import as_array
from ...data.pictures import Decoding, as_bands, read_picture, resized
from ...data.reading import MAX_SIDE
from .handwriting.digits import SHAPE, WORKING_SIDE, is_prepared, prepare_digit

_UNDECIDED = Decoding()


class Preparation(NamedTuple):
    shape: tuple[int, int, int]
    digit: bool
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
        if image.size == SHAPE[:2] and is_prepared(as_is := resized(image, SHAPE)):
            return as_is
        return prepare_digit(image, name)


def prepare_picture(
    picture: Any, shape: Sequence[int] = SHAPE, *, digit: bool = True, white: float | None = None
) -> np.ndarray:
    """A picture as the `[H, W, C]` bytes that a network was trained on. It needs no Paddle.

    An export stores the options as its "preparation". `as_signal` then gives the input.

    Args:
        picture: a path, a PIL image, or an array of `[H, W]` or `[H, W, C]`.
        shape: (H, W, C), with 1 or 3 channels, or as many as the picture has bands.
        digit: find one digit and prepare it as in MNIST. Otherwise stretch the whole picture.
        white: the value of white in a picture that is not of bytes. By default it decides.

    >>> prepare_picture("seven.png").shape
    (28, 28, 1)
    """
    height, width, channels = shape
    if digit and tuple(shape) != SHAPE:
        raise ValueError(f"a digit is prepared as {SHAPE}, not as {tuple(shape)}")
    return Preparation((height, width, channels), digit, Decoding(white=white))(picture)


def opened(picture: Any, longest: int, how: Decoding = _UNDECIDED) -> tuple[Any, str, Any]:
    """What `read_picture` gives, with how a message calls the picture in between."""
    name = "the picture"
    if isinstance(picture, str | os.PathLike):
        name, picture = str(picture), Path(picture).expanduser()
    elif not isinstance(picture, Image.Image):
        picture = as_bands(as_array(picture), how.bands)
    if isinstance(picture, np.ndarray) and picture.ndim > 3:
        raise ValueError(f"a picture must be [H, W] or [H, W, C], got {list(picture.shape)}")
    image, size = read_picture(picture, longest, how)
    if isinstance(image, np.ndarray) and image.shape[2] != how.bands:
        raise ValueError(
            f"{name} has {image.shape[2]} bands, and the network takes {how.bands or 1}"
        )
    return image, name, size
