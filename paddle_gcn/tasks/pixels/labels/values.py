"""Decide which values of a label raster are classes, and which mean unlabelled."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from ....data.rasters.base import Shape, strips
from ....data.rasters.values import fill_value
from ....data.reading import MAX_CLASSES
from ....notices import note, some_of
from .grids import LabelGrid
from .legends import Legend

_IGNORE = 255  # The ignore index of PaddleSeg and Pascal VOC.
_BLACK_AND_WHITE = (0, 0, 0), (255, 255, 255)
_SMALL = 64  # A value up to this is a class index, since it is too dark for a visible grey.
_MAX_GREYS = 32
_NOISE = 16  # How far JPEG compression can move a grey level.
_MIN_SHADES = 3


class ValueHistogram(NamedTuple):
    """How often each value occurs in one scene's labels."""

    grid: LabelGrid
    counts: dict[int, int]  # The pixel count of each value from 0 up, sorted by value.
    num_nodata: int  # The pixels that the file itself marks as missing.
    num_negative: int
    shades: list[int]  # Grey levels that look like noise: most lie beside a slightly different one.


def value_histogram(grid: LabelGrid, shape: Shape) -> ValueHistogram:
    counts = Counter[int]()
    num_nodata = 0
    num_negative = 0
    beside_similar = np.zeros(256, np.int64)
    for rows in strips(shape):
        strip = grid.read(rows)
        values = strip.compressed()
        num_nodata += strip.size - values.size
        num_negative += int((values < 0).sum())
        counts[0] += int((values == 0).sum())
        found, sizes = np.unique(values[values > 0], return_counts=True)
        if found.dtype.kind == "f" and (found % 1).any():
            raise _no_classes(grid, f"the value {found[found % 1 != 0][0]:g}")
        counts.update(dict(zip(map(int, found[: MAX_CLASSES + 2]), sizes.tolist(), strict=False)))
        if len(counts) > MAX_CLASSES + 2:  # 0 and one more value may mean unlabelled.
            raise _no_classes(grid, "too many values")
        if grid.is_grey and (found > _SMALL).any():
            beside_similar += _beside_similar(strip.filled(0)[..., 0])
    counts = +counts  # This drops the value 0 if no pixel has it.
    greys = [value for value in counts if _SMALL < value < len(beside_similar)]
    shades = [value for value in greys if beside_similar[value] > counts[value] / 2]
    return ValueHistogram(grid, dict(sorted(counts.items())), num_nodata, num_negative, shades)


def _beside_similar(greys: np.ndarray) -> np.ndarray:
    """For each grey level, how many pixels differ slightly from a horizontal neighbour."""
    steps = abs(np.diff(greys.astype(np.int16), axis=1))
    is_slight = np.pad((steps > 0) & (steps <= _NOISE), ((0, 0), (1, 1)))
    return np.bincount(greys[is_slight[:, :-1] | is_slight[:, 1:]], minlength=256)


def _no_classes(grid: LabelGrid, problem: str) -> ValueError:
    return ValueError(
        f"{grid.name} has {problem}, but classes must be integers, and at most {MAX_CLASSES:,} "
        "different ones; resample labels by nearest neighbour, or pass objective=regression for "
        "continuous targets"
    )


def infer_no_label(files: Sequence[ValueHistogram], unlabelled: float | None) -> set[float]:
    """The values that mean unlabelled in files that share a legend. A note reports them."""
    files = [each for each in files if each.grid.texts is None]
    if not files:
        return set()
    source = some_of([each.grid.name for each in files], 3)
    has_negative = any(each.num_negative for each in files)
    if unlabelled is not None:
        if has_negative and unlabelled >= 0:
            note(f"{source}: negative values are also treated as unlabelled")
        return {unlabelled}
    counts = sum((Counter(each.counts) for each in files), Counter[int]())
    blank = _default_unlabelled(files, counts)
    marks = [str(blank)] if blank in counts else []
    if has_negative:
        marks.append("a negative value")
    if any(each.num_nodata for each in files):
        marks.append("nodata")
    said = "every pixel has a label"
    if marks:
        said = f"{' or '.join(marks)} is treated as unlabelled"
    kept = [value for value in (0, _IGNORE) if value in counts and value != blank]
    said += "".join(f", and {value} is a class" for value in kept)
    note(f"{source}: {said}; to choose the value to ignore, pass unlabelled=")
    return set() if blank is None else {blank}


def _default_unlabelled(files: Sequence[ValueHistogram], counts: Counter[int]) -> int | None:
    """The value that means unlabelled by default, by the table in docs/scene-labels.md."""
    if not counts or set(counts) == {0, _IGNORE}:
        return None
    if all(each.grid.declares_nodata for each in files):
        return None
    # Resampling also leaves nodata outside the labels' extent, which says nothing about 0.
    num_nodata = sum(each.num_nodata for each in files if not each.grid.is_resampled)
    if num_nodata > counts[0] > 0:
        return None
    commonest = max(sorted(counts), key=counts.__getitem__)
    others = set(counts) - {_IGNORE}
    if _IGNORE in counts and len(others) > 1:
        are_class_indices = max(others) < min(max(_SMALL, 2 * len(others)), _IGNORE - 1)
        if are_class_indices or commonest == _IGNORE:
            return _IGNORE
    # A PNG optimizer reorders the palette, so a black or white background can have any index.
    is_background = (
        all(_is_black_or_white(each.grid, commonest) for each in files) and not num_nodata
    )
    if is_background and counts[commonest] > counts.total() / 2:
        return commonest
    return 0


def _is_black_or_white(grid: LabelGrid, value: int) -> bool:
    return grid.is_picture and grid.colours.get(value) in _BLACK_AND_WHITE


def known_no_label(
    found: ValueHistogram, unlabelled: float | None, class_names: Sequence[str], legend: Legend
) -> set[float]:
    """The values that mean unlabelled for an existing run.

    They are 0, 255 and a palette's black or white, unless the run has them as classes.
    """
    if unlabelled is not None:
        return {unlabelled}
    colours = found.grid.colours
    uses = Counter(colours.get(value) for value in found.counts)
    marks: set[float] = set()
    for value in found.counts:
        is_class = value in legend.values or str(value) in class_names
        # Another file's palette may have a class at any index.
        has_class_colour = colours.get(value) in legend.colours and uses[colours[value]] == 1
        is_usual_mark = value == _IGNORE or _is_black_or_white(found.grid, value)
        if not is_class and (value == 0 or (is_usual_mark and not has_class_colour)):
            marks.add(value)
    return marks


def class_values(
    found: ValueHistogram, no_label: Collection[float], known: Legend | None
) -> list[int]:
    """The values that are classes. `known` is the legend of an existing run."""
    if found.grid.texts is not None:
        return list(found.counts)
    values = [value for value in found.counts if value not in no_label]
    if len(values) > MAX_CLASSES:
        raise _no_classes(found.grid, "too many values")
    _refuse_shades(found, set(values) - set(known.values if known else ()))
    return values


def _refuse_shades(found: ValueHistogram, values: set[int]) -> None:
    """Refuse a greyscale mask with anti-aliasing or JPEG noise. Each shade would be a class."""
    grid = found.grid
    is_soft = grid.is_picture and sum(value > _SMALL for value in values) > _MAX_GREYS
    # Land cover has codes such as 241, 242 and 243 side by side, but none so near to white.
    may_be_mask = grid.is_picture or _IGNORE - 1 in values
    is_noisy = may_be_mask and len(values.intersection(found.shades)) >= _MIN_SHADES
    if grid.is_grey and (is_soft or is_noisy):
        raise ValueError(
            f"{grid.name} has {len(found.counts)} shades of grey, probably from anti-aliasing or "
            "JPEG artifacts; threshold the mask, paint with a hard brush or in colours, or pass "
            "objective=regression for continuous targets"
        )


def refuse_fill(grid: LabelGrid, targets: np.ndarray, has_option: bool) -> None:
    """Refuse an undeclared fill value among the `[n, K]` targets.

    `has_option` says whether the command takes `unlabelled=`, so that the message can suggest it.
    """
    if not grid.may_have_fill:
        return
    for band, values in enumerate(targets.T):
        if grid.scaling:
            values = np.round((values - grid.scaling.offsets[band]) / grid.scaling.scales[band])
        fill = fill_value(values)
        if fill is not None:
            option = f", or pass unlabelled={fill:.0f}" if has_option else ""
            raise ValueError(
                f"{grid.name}, band {band + 1}: {fill:.0f} is far from all other targets, so it "
                f"looks like a fill value; declare it as the file's nodata{option}"
            )
