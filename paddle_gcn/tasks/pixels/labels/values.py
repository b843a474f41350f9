"""Which values of a raster are labels, and which mean "no label"."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from ....data.rasters.base import Shape, strips
from ....data.rasters.values import fill_value
from ....data.reading import MAX_CLASSES
from ....notices import note, some_of
from .legends import Legend
from .sheets import Sheet

_IGNORE = 255  # As in PaddleSeg and Pascal VOC.
_PAPERS = (0, 0, 0), (255, 255, 255)
_SMALL = 64  # Up to here, a value is a class number and no visible grey.
_MOST_GREYS = 32
_NOISE = 16  # How far compression moves a grey.
_FEWEST_SHADES = 3


class Census(NamedTuple):
    sheet: Sheet
    counts: dict[int, int]  # The pixels of each value from 0 up, in order.
    gaps: int  # Those that the file itself marks as missing.
    negative: int
    shades: list[int]  # The greys that mostly lie beside a slightly different one.


def census(sheet: Sheet, shape: Shape) -> Census:
    counts = Counter[int]()
    gaps = negative = 0
    beside_similar = np.zeros(256, np.int64)
    for rows in strips(shape):
        strip = sheet.read(rows)
        values = strip.compressed()
        gaps += strip.size - values.size
        negative += int((values < 0).sum())
        counts[0] += int((values == 0).sum())
        found, sizes = np.unique(values[values > 0], return_counts=True)
        if found.dtype.kind == "f" and (found % 1).any():
            raise _no_classes(sheet, f"the value {found[found % 1 != 0][0]:g}")
        counts.update(dict(zip(map(int, found[: MAX_CLASSES + 2]), sizes.tolist(), strict=False)))
        if len(counts) > MAX_CLASSES + 2:  # 0 and one more may be no label.
            raise _no_classes(sheet, "too many values")
        if sheet.is_grey and (found > _SMALL).any():
            beside_similar += _beside_similar(strip.filled(0)[..., 0])
    counts = +counts
    greys = [value for value in counts if _SMALL < value < len(beside_similar)]
    shades = [value for value in greys if beside_similar[value] > counts[value] / 2]
    return Census(sheet, dict(sorted(counts.items())), gaps, negative, shades)


def _beside_similar(greys: np.ndarray) -> np.ndarray:
    """For each grey, its pixels that differ slightly from the left or the right neighbour."""
    steps = abs(np.diff(greys.astype(np.int16), axis=1))
    is_slight = np.pad((steps > 0) & (steps <= _NOISE), ((0, 0), (1, 1)))
    return np.bincount(greys[is_slight[:, :-1] | is_slight[:, 1:]], minlength=256)


def _no_classes(sheet: Sheet, problem: str) -> ValueError:
    return ValueError(
        f"{sheet.name} has {problem}, but classes are up to {MAX_CLASSES:,} whole numbers; "
        "resample labels with the nearest value, or for measurements pass objective=regression"
    )


def infer_no_label(files: Sequence[Census], unlabelled: float | None) -> set[float]:
    """The values that are no label in files that share a legend. A note says what was chosen."""
    files = [each for each in files if each.sheet.texts is None]
    if not files:
        return set()
    source = some_of([each.sheet.name for each in files], 3)
    has_negative = any(each.negative for each in files)
    if unlabelled is not None:
        if has_negative and unlabelled >= 0:
            note(f"{source}: negative values are taken as no label too")
        return {unlabelled}
    counts = sum((Counter(each.counts) for each in files), Counter[int]())
    blank = _usual_blank(files, counts)
    marks = [str(blank)] if blank in counts else []
    if has_negative:
        marks.append("a negative value")
    if any(each.gaps for each in files):
        marks.append("nodata")
    said = f"{' or '.join(marks)} is taken as no label" if marks else "every pixel has a label"
    kept = [value for value in (0, _IGNORE) if value in counts and value != blank]
    said += "".join(f", and {value} is a class" for value in kept)
    note(f"{source}: {said}; to set the value that is no label, pass unlabelled=")
    return set() if blank is None else {blank}


def _usual_blank(files: Sequence[Census], counts: Counter[int]) -> int | None:
    """0, unless the files say otherwise or something else is plainly the background."""
    if not counts or set(counts) == {0, _IGNORE}:
        return None
    if all(each.sheet.declares_nodata for each in files):
        return None
    # Resampling also makes gaps where the labels end, which say nothing of their values.
    gaps = sum(each.gaps for each in files if not each.sheet.is_resampled)
    if gaps > counts[0] > 0:
        return None
    commonest = max(sorted(counts), key=counts.__getitem__)
    others = set(counts) - {_IGNORE}
    if _IGNORE in counts and len(others) > 1:
        are_numbers = max(others) < min(max(_SMALL, 2 * len(others)), _IGNORE - 1)
        if are_numbers or commonest == _IGNORE:
            return _IGNORE
    # Programs that shrink a PNG put its palette in any order.
    is_paper = all(_is_paper(each.sheet, commonest) for each in files) and not gaps
    return commonest if is_paper and counts[commonest] > counts.total() / 2 else 0


def _is_paper(sheet: Sheet, value: int) -> bool:
    return sheet.is_picture and sheet.colours.get(value) in _PAPERS


def known_no_label(
    found: Census, unlabelled: float | None, class_names: Sequence[str], legend: Legend
) -> set[float]:
    """The values that are no label for a run: the usual marks, unless they are its classes."""
    if unlabelled is not None:
        return {unlabelled}
    colours = found.sheet.colours
    uses = Counter(colours.get(value) for value in found.counts)
    marks: set[float] = set()
    for value in found.counts:
        is_class = value in legend.values or str(value) in class_names
        # Another file's palette may have a class at any index.
        has_class_colour = colours.get(value) in legend.colours and uses[colours[value]] == 1
        is_usual_mark = value == _IGNORE or _is_paper(found.sheet, value)
        if not is_class and (value == 0 or (is_usual_mark and not has_class_colour)):
            marks.add(value)
    return marks


def class_values(found: Census, no_label: Collection[float], known: Legend | None) -> list[int]:
    """The values that are labels. `known` is the legend of a run."""
    if found.sheet.texts is not None:
        return list(found.counts)
    values = [value for value in found.counts if value not in no_label]
    if len(values) > MAX_CLASSES:
        raise _no_classes(found.sheet, "too many values")
    _refuse_shades(found, set(values) - set(known.values if known else ()))
    return values


def _refuse_shades(found: Census, values: set[int]) -> None:
    sheet = found.sheet
    is_soft = sheet.is_picture and sum(value > _SMALL for value in values) > _MOST_GREYS
    # Land cover has codes such as 241, 242 and 243 side by side, but none so near to white.
    may_be_mask = sheet.is_picture or _IGNORE - 1 in values
    is_noisy = may_be_mask and len(values.intersection(found.shades)) >= _FEWEST_SHADES
    if sheet.is_grey and (is_soft or is_noisy):
        raise ValueError(
            f"{sheet.name} has {len(found.counts)} shades of grey, as soft edges and the noise of "
            "a JPEG have; threshold the mask, paint with a hard brush or in colours, or for "
            "measurements pass objective=regression"
        )


def refuse_fill(sheet: Sheet, targets: np.ndarray, has_option: bool) -> None:
    """`targets` are `[n, K]`. `has_option` says whether the command takes unlabelled=."""
    if not sheet.may_have_fill:
        return
    for band, values in enumerate(targets.T):
        if sheet.scaling:
            values = np.round((values - sheet.scaling.offsets[band]) / sheet.scaling.scales[band])
        fill = fill_value(values)
        if fill is not None:
            option = f", or pass unlabelled={fill:.0f}" if has_option else ""
            raise ValueError(
                f"{sheet.name}, band {band + 1}: {fill:.0f} is far from all other targets, as a "
                f"fill value is; declare it as the file's nodata{option}"
            )
