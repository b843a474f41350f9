"""What is inferred once for a whole image data set: the white level, the bands and the size."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...data.pictures import Decoding, decided, picture_size, to_bytes
from ...data.reading import MAX_SIDE

# One `[n, H, W, C]` array, or a list of files, PIL images and `[H, W, C]` arrays.
Pictures = np.ndarray | list[Any]

_DEFAULT_SIDE = 64
_SAMPLED_SIZES = 200


def infer_decoding(source: object, groups: Sequence[Pictures], given: Decoding) -> Decoding:
    """Fill in the white level and the bands, if `given` does not state them."""
    pictures = []
    for group in groups:
        if isinstance(group, list):
            pictures.extend(group)
        else:
            pictures.append(group)
    return decided(source, pictures, given)


def in_bytes(pictures: Pictures, decoding: Decoding) -> Pictures:
    """Convert arrays to uint8. Files and PIL images are decoded later, by `Preparation`."""
    if isinstance(pictures, np.ndarray):
        return to_bytes(pictures, decoding)
    return [to_bytes(each, decoding) if isinstance(each, np.ndarray) else each for each in pictures]


def infer_shape(
    source: object, pictures: Pictures, longer_side: int | None, decoding: Decoding
) -> tuple[int, int, int]:
    """The network's (H, W, C). Arrays keep their size, and files get their median shape."""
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
    longer_side = longer_side or max(size)
    height, width = (max(1, round(side * longer_side / max(size))) for side in size)
    return height, width, decoding.bands or channels


def _sizes(pictures: list[Any], decoding: Decoding) -> list[tuple[int, int]]:
    sizes = []
    for picture in pictures[:: max(1, len(pictures) // _SAMPLED_SIZES)]:
        with contextlib.suppress(ValueError):  # A bad file is reported when it is prepared.
            sizes.append(picture_size(picture, decoding))
    return sizes or [picture_size(pictures[0], decoding)]
