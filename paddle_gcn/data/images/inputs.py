"""The pictures in whatever a user hands to `predict`."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ...checks import as_array
from ..reading import Reading
from .files import read_table
from .folders import note_unread, picture_files
from .loading import TABLES


def pictures_in(
    inputs: Any, shape: tuple[int, int, int], reading: Reading
) -> Iterator[tuple[dict[str, Any], Any]]:
    """Each picture with where it is from: its "file", and in a table its "row" from 1."""
    if isinstance(inputs, str | os.PathLike):
        path = Path(inputs).expanduser()
        if path.suffix.lower() in TABLES and path.is_file():
            ((images, _),) = read_table(path, reading._replace(needs_labels=False))
            yield from (({"file": str(path), "row": n}, each) for n, each in enumerate(images, 1))
            return
        if files := picture_files(path) if path.is_dir() else []:
            note_unread(path, files, [])
        yield from (({"file": str(file)}, file) for file in files or [path])
    elif isinstance(inputs, Image.Image):
        yield {"file": None}, inputs
    elif hasattr(inputs, "shape"):
        yield from (({"file": None}, each) for each in _unstacked(as_array(inputs), shape))
    elif hasattr(inputs, "__iter__"):
        for each in inputs:
            yield from pictures_in(each, shape, reading)
    else:
        raise TypeError(f"expected paths, PIL images or arrays, got {type(inputs).__name__}")


def _unstacked(array: np.ndarray, shape: tuple[int, int, int]) -> Any:
    """The pictures of an array, which may also be the signals of `as_signal`."""
    height, width, channels = shape
    if array.ndim in (2, 3) and array.shape[-2:] == (height * width, channels):
        return array.reshape(-1, *shape)
    if array.ndim == 2 and array.shape[1] == height * width * channels > 4 * len(array):
        raise ValueError(
            f"an array of {list(array.shape)} may be one picture or flat rows; give it as "
            f"[H, W, 1] or as [n, {height}, {width}, {channels}]"
        )
    is_stack = array.ndim == 3 and array.shape[2] > 4
    if is_stack and len(array) == 3:
        is_stack = channels == 1  # Three grey pictures, or else the planes of a colour one.
    return array if array.ndim == 4 or is_stack else [array]
