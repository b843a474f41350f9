"""The classes of labels that were painted in colours."""

import itertools

import numpy as np

from ....data.rasters.base import Colour, Raster
from ....data.reading import MAX_PIXELS
from ....notices import note, some_of

_BLACK, _WHITE = 0, 0xFFFFFF
_MOST_COLOURS, _MOST_CANDIDATES = 64, 256
# Distances in RGB: within one colour, and as far as resampling or compression may stray.
_SAME, _RINGING = 16, 48


def stroke_classes(
    raster: Raster, unlabelled: float | None
) -> tuple[np.ma.MaskedArray, dict[int, Colour]]:
    """The `[H, W]` values, and the colour of each. Grey that was saved as RGB keeps its values."""
    if raster.shape[0] * raster.shape[1] > MAX_PIXELS:
        raise ValueError(f"{raster.name} has colours on over {MAX_PIXELS:,} pixels; use one band")
    whole = raster.whole()
    channels, is_clear = whole.data, np.ma.getmaskarray(whole).all(axis=2)
    is_soft = False
    if raster.has_alpha:
        channels, alpha = channels[..., :-1], channels[..., -1]
        is_clear |= alpha <= alpha.max() // 2
        is_soft = len(np.unique(alpha)) > 2
    if not is_soft and ((channels == channels[..., :1]).all(axis=2) | is_clear).all():
        return np.ma.MaskedArray(channels[..., 0], is_clear), {}
    packed = np.zeros(raster.shape, np.int32)
    for channel in range(3):
        packed = packed << 8 | channels[..., channel % channels.shape[2]]
    packed[is_clear] = -1
    found, counts = np.unique(packed[~is_clear], return_counts=True)
    main = _main_colours(packed, found, counts, is_soft or len(found) > _MOST_COLOURS)
    # Each colour's place in `main`, from 1.
    numbers, least = np.zeros(len(found), np.int16), np.full(len(found), float(_SAME))
    for number, colour in enumerate(main, 1):
        distances = np.linalg.norm(_rgb(found) - _rgb(colour), axis=1)
        numbers[distances < least], least = number, np.minimum(least, distances)
    blends = counts[numbers == 0].sum()
    if len(main) > _MOST_COLOURS or blends > counts.sum() / 2:
        raise ValueError(
            f"{raster.name} has {len(found):,} colours, as a photo has; paint the labels in a few "
            "flat colours on a clear layer, and save that layer alone as PNG"
        )
    if blends:
        note(f"{raster.name}: {blends:,} pixels of soft edges blend two colours, and are left out")
    if unlabelled is not None:
        paper = [int(unlabelled) * 0x010101]
    else:
        sizes = dict(zip(main, np.bincount(numbers, counts)[1:], strict=True))
        plain = [colour for colour in main if colour in (_BLACK, _WHITE)]
        paper = [max(plain, key=sizes.__getitem__)] if plain else []
        paper = [colour for colour in paper if sizes[colour] > is_clear.sum()]
    classes = sorted(set(main) - set(paper))
    blank = [f"#{colour:06x}" for colour in paper if colour in main] + ["clear"] * int(
        is_clear.any()
    )
    note(
        f"{raster.name}: the classes are the colours {some_of([f'#{c:06x}' for c in classes])}"
        + (f", and what is {' or '.join(blank)} has no label" if blank else "")
    )
    value_of = np.array([0, *(classes.index(c) + 1 if c in classes else 0 for c in main)], np.uint8)
    values = np.zeros(raster.shape, np.uint8)
    values[~is_clear] = value_of[numbers][np.searchsorted(found, packed[~is_clear])]
    colours = {k: (c >> 16, c >> 8 & 255, c & 255) for k, c in enumerate(classes, 1)}
    return np.ma.masked_equal(values, 0), colours


def _rgb(packed: np.ndarray | int) -> np.ndarray:
    return (np.asarray(packed)[..., None] >> [16, 8, 0] & 255).astype(np.float32)


def _main_colours(
    packed: np.ndarray, found: np.ndarray, counts: np.ndarray, is_soft: bool
) -> list[int]:
    """Those that stand by themselves, and those that are no blend of others."""
    centre = packed[1:-1, 1:-1]
    background = -1 if packed.size - counts.sum() >= counts.max() else found[counts.argmax()]
    is_inner = centre >= 0
    for other in (packed[:-2, 1:-1], packed[2:, 1:-1], packed[1:-1, :-2], packed[1:-1, 2:]):
        # A hard brush may draw lines of one pixel. Among soft edges, such specks are noise.
        is_inner &= (other == centre) if is_soft else (other == centre) | (other == background)
    inner = np.bincount(np.searchsorted(found, centre[is_inner]), minlength=len(found))
    solid, reach = set(found[inner >= counts / 4].tolist()), _RINGING if is_soft else _SAME
    main: list[int] = []
    for colour in found[np.argsort(-counts, kind="stable")[:_MOST_CANDIDATES]].tolist():
        if len(main) > _MOST_COLOURS:
            return main
        is_shade = is_soft and any(_is_blend(colour, [other], _SAME) for other in main)
        if not is_shade and (colour in solid or not _is_blend(colour, main, reach)):
            main.append(colour)
    for colour in main[::-1]:  # The edge of a thin line can outnumber its core, and so come first.
        if colour not in solid and _is_blend(colour, [c for c in main if c != colour], reach):
            main.remove(colour)
    return main


def _is_blend(colour: int, others: list[int], reach: float) -> bool:
    if not others:
        return False
    pairs = _rgb(np.array(list(itertools.combinations_with_replacement(others, 2))))
    along, offset = pairs[:, 1] - pairs[:, 0], _rgb(colour) - pairs[:, 0]
    share = ((along * offset).sum(axis=1) / np.maximum((along**2).sum(axis=1), 1)).clip(0, 1)
    return bool(np.linalg.norm(offset - share[:, None] * along, axis=1).min() <= reach)
