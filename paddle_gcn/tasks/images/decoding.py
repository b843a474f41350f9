"""What is decided once for a set of pictures: their white, their bands and their size."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...data.pictures import Decoding, decided, picture_size, to_bytes
from ...data.reading import MAX_SIDE

Pictures = np.ndarray | list[Any]  # `[n, H, W, C]`, or files, PIL images and `[H, W, C]` arrays.

_DEFAULT_SIDE = 64
_SAMPLED_SIZES = 200


def infer_decoding(source: object, groups: Sequence[Pictures], given: Decoding) -> Decoding:
    """`given`, with the white and the bands that it leaves open. Its other fields are kept."""
    pictures = [
        each for group in groups for each in (group if isinstance(group, list) else [group])
    ]
    return decided(source, pictures, given)


def in_bytes(pictures: Pictures, decoding: Decoding) -> Pictures:
    """Arrays become bytes. Files and PIL images are decoded when they are prepared."""
    if isinstance(pictures, np.ndarray):
        return to_bytes(pictures, decoding)
    return [to_bytes(each, decoding) if isinstance(each, np.ndarray) else each for each in pictures]


def infer_shape(
    source: object, pictures: Pictures, longer_side: int | None, decoding: Decoding
) -> tuple[int, int, int]:
    """Arrays keep their size, and files get their median shape."""
    if isinstance(pictures, np.ndarray):
        size = list(pictures.shape[1:3])
        channels = 3 if pictures.shape[3] > 2 else 1
        if longer_side is None and max(size) > MAX_SIDE:
            raise ValueError(
                f"{source} has images of {size[0]}×{size[1]}; pass image_size={MAX_SIDE} or less"
            )
    else:
        size = np.median(_sizes(pictures, decoding), axis=0).astype(int).tolist()
        channels = 3
        longer_side = longer_side or min(max(size), _DEFAULT_SIDE)
    height, width = (max(1, round(side * (longer_side or max(size)) / max(size))) for side in size)
    return height, width, decoding.bands or channels


def _sizes(pictures: list[Any], decoding: Decoding) -> list[tuple[int, int]]:
    sizes = []
    for picture in pictures[:: max(1, len(pictures) // _SAMPLED_SIZES)]:
        with contextlib.suppress(ValueError):  # It is named when the picture is prepared.
            sizes.append(picture_size(picture, decoding))
    return sizes or [picture_size(pictures[0], decoding)]
