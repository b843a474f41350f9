"""Turn scribbles that were painted in colours into classes."""

import itertools

import numpy as np

from ....data.rasters.base import Colour, Raster
from ....data.reading import MAX_PIXELS
from ....notices import note, some_of

# In this file, a colour is packed into one integer, 0xRRGGBB.
_BLACK = 0
_WHITE = 0xFFFFFF
_TRANSPARENT = -1
_MAX_COLOURS = 64
_MAX_CANDIDATES = 256
_SAME = 16  # Colours that are closer than this in RGB count as the same.
_RINGING = 48  # How far in RGB resampling or compression can move a colour.


def scribble_classes(
    raster: Raster, unlabelled: float | None
) -> tuple[np.ma.MaskedArray, dict[int, Colour]]:
    """The `[H, W]` class values, and the colour of each value.

    A greyscale mask that was saved as RGB keeps its values, and has no colours.
    """
    if raster.shape[0] * raster.shape[1] > MAX_PIXELS:
        raise ValueError(f"{raster.name} has colours on over {MAX_PIXELS:,} pixels; use one band")
    whole = raster.whole()
    channels = whole.data
    is_transparent = np.ma.getmaskarray(whole).all(axis=2)
    has_soft_alpha = False
    if raster.has_alpha:
        alpha = channels[..., -1]
        channels = channels[..., :-1]
        is_transparent |= alpha <= alpha.max() // 2
        has_soft_alpha = len(np.unique(alpha)) > 2
    is_grey = (channels == channels[..., :1]).all(axis=2)
    if not has_soft_alpha and (is_grey | is_transparent).all():
        return np.ma.MaskedArray(channels[..., 0], is_transparent), {}

    packed = np.zeros(raster.shape, np.int32)
    for channel in range(3):
        packed = packed << 8 | channels[..., channel % channels.shape[2]]
    packed[is_transparent] = _TRANSPARENT
    found, counts = np.unique(packed[~is_transparent], return_counts=True)
    is_soft = has_soft_alpha or len(found) > _MAX_COLOURS
    main = _main_colours(packed, found, counts, is_soft)
    nearest = _nearest_main(found, main)
    blends = counts[nearest == 0].sum()
    if len(main) > _MAX_COLOURS or blends > counts.sum() / 2:
        raise ValueError(
            f"{raster.name} has {len(found):,} colours, as a photo has; paint the labels in a few "
            "flat colours on a transparent layer, and save that layer alone as PNG"
        )
    if blends:
        note(f"{raster.name}: {blends:,} anti-aliased pixels blend two colours, and are left out")

    sizes = dict(zip(main, np.bincount(nearest, counts)[1:], strict=True))
    num_transparent = int(is_transparent.sum())
    background = _background(sizes, num_transparent, unlabelled)
    classes = sorted(set(main) - {background})
    ignored = [f"#{colour:06x}" for colour in main if colour == background]
    if num_transparent:
        ignored.append("transparent")
    _note_classes(raster.name, classes, ignored)

    class_of = {colour: value for value, colour in enumerate(classes, 1)}
    value_of = np.array([0, *(class_of.get(colour, 0) for colour in main)], np.uint8)
    values = np.zeros(raster.shape, np.uint8)
    values[~is_transparent] = value_of[nearest][np.searchsorted(found, packed[~is_transparent])]
    colours = {value: _unpacked(colour) for colour, value in class_of.items()}
    return np.ma.masked_equal(values, 0), colours


def _nearest_main(found: np.ndarray, main: list[int]) -> np.ndarray:
    """For each colour, the number from 1 of the nearest main colour, or 0 if none is near."""
    nearest = np.zeros(len(found), np.int16)
    least = np.full(len(found), float(_SAME))
    for number, colour in enumerate(main, 1):
        distances = np.linalg.norm(_rgb(found) - _rgb(colour), axis=1)
        nearest[distances < least] = number
        least = np.minimum(least, distances)
    return nearest


def _background(
    sizes: dict[int, int], num_transparent: int, unlabelled: float | None
) -> int | None:
    """The colour that means unlabelled. `sizes` has the pixel count of each main colour.

    By default it is black or white, if that covers more pixels than transparency does.
    """
    if unlabelled is not None:
        return int(unlabelled) * 0x010101  # The grey of that value.
    candidates = [
        colour
        for colour, size in sizes.items()
        if colour in (_BLACK, _WHITE) and size > num_transparent
    ]
    return max(candidates, key=sizes.__getitem__, default=None)


def _note_classes(name: str, classes: list[int], ignored: list[str]) -> None:
    codes = [f"#{colour:06x}" for colour in classes]
    text = f"{name}: the classes are the colours {some_of(codes)}"
    if ignored:
        text += f", and {' or '.join(ignored)} pixels are unlabelled"
    note(text)


def _unpacked(colour: int) -> Colour:
    return colour >> 16, colour >> 8 & 255, colour & 255


def _rgb(packed: np.ndarray | int) -> np.ndarray:
    return (np.asarray(packed)[..., None] >> [16, 8, 0] & 255).astype(np.float32)


def _main_colours(
    packed: np.ndarray, found: np.ndarray, counts: np.ndarray, is_soft: bool
) -> list[int]:
    """The colours that the user painted with, as opposed to the blends at anti-aliased edges.

    A colour qualifies if it fills solid areas, or if it is not a blend of other main colours.
    """
    solid = _solid_colours(packed, found, counts, is_soft)
    tolerance = _RINGING if is_soft else _SAME
    most_frequent = found[np.argsort(-counts, kind="stable")[:_MAX_CANDIDATES]]
    main: list[int] = []
    for colour in most_frequent.tolist():
        if len(main) > _MAX_COLOURS:
            return main
        is_shade = is_soft and any(_is_blend(colour, [other], _SAME) for other in main)
        if not is_shade and (colour in solid or not _is_blend(colour, main, tolerance)):
            main.append(colour)
    # The edge of a thin line can have more pixels than its core, so a blend may have come first.
    for colour in main[::-1]:
        others = [other for other in main if other != colour]
        if colour not in solid and _is_blend(colour, others, tolerance):
            main.remove(colour)
    return main


def _solid_colours(
    packed: np.ndarray, found: np.ndarray, counts: np.ndarray, is_soft: bool
) -> set[int]:
    """The colours of which a quarter of the pixels have four neighbours of the same colour."""
    num_transparent = packed.size - counts.sum()
    background = _TRANSPARENT if num_transparent >= counts.max() else found[counts.argmax()]
    centre = packed[1:-1, 1:-1]
    is_inner = centre != _TRANSPARENT
    for neighbour in (packed[:-2, 1:-1], packed[2:, 1:-1], packed[1:-1, :-2], packed[1:-1, 2:]):
        is_alike = neighbour == centre
        # A hard brush can draw a line one pixel wide. With anti-aliasing, such a line is noise.
        if not is_soft:
            is_alike |= neighbour == background
        is_inner &= is_alike
    inner = np.bincount(np.searchsorted(found, centre[is_inner]), minlength=len(found))
    return set(found[inner >= counts / 4].tolist())


def _is_blend(colour: int, others: list[int], tolerance: float) -> bool:
    """Whether a colour lies near the line segment in RGB between any two of the others."""
    if not others:
        return False
    pairs = _rgb(np.array(list(itertools.combinations_with_replacement(others, 2))))
    along = pairs[:, 1] - pairs[:, 0]
    offset = _rgb(colour) - pairs[:, 0]
    share = ((along * offset).sum(axis=1) / np.maximum((along**2).sum(axis=1), 1)).clip(0, 1)
    distances = np.linalg.norm(offset - share[:, None] * along, axis=1)
    return bool(distances.min() <= tolerance)
