"""Which values of a label file are classes, and how a map shows them."""

import colorsys
import re
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, NamedTuple

import msgspec
import numpy as np

from ....data.labels import tidy_labels
from ....data.rasters.base import Colour, Shape, strips
from ....data.reading import MAX_CLASSES
from ....notices import note, some_of
from .sheets import Sheet

Byte = Annotated[int, msgspec.Meta(ge=0, le=255)]
Value = Annotated[int, msgspec.Meta(ge=0, lt=2**32)]

_PALETTE = (
    "0072b2 e69f00 009e73 d55e00 cc79a7 56b4e9 f0e442 6a3d9a 8c564b b2df8a "
    "e7298a 17becf 666666 fdbf6f 1b5e20 cab2d6 a50f15 999933 08306b fb9a99"
)
# A reader of a map takes blue for water, whatever its legend says.
_EXPECTED = {
    "water|lake|river|水体": "0072b2",
    "forest|wood|tree|林地": "1b5e20",
    "urban|built": "d55e00",
}
_PAPERS = (0, 0, 0), (255, 255, 255)
_MOST_GREYS = 32


class Legend(msgspec.Struct, frozen=True):
    """A value and a colour for each class of a map, and a value that is no class."""

    values: Annotated[tuple[Value, ...], msgspec.Meta(min_length=1, max_length=MAX_CLASSES)]
    colours: tuple[tuple[Byte, Byte, Byte], ...]
    nodata: Value

    def __post_init__(self) -> None:
        if not len({*self.values, self.nodata}) - 1 == len(self.values) == len(self.colours):
            raise ValueError("a legend needs a colour for each class, and values that all differ")


class Census(NamedTuple):
    counts: dict[int, int]  # The pixels of each value from 0 up, in order.
    gaps: int  # Those that the file itself marks as missing.
    negative: int


def census(sheet: Sheet, shape: Shape) -> Census:
    counts, gaps, negative = Counter[int](), 0, 0
    for rows in strips(shape):
        strip = sheet.read(rows)
        values = strip.compressed()
        gaps, negative = gaps + strip.size - values.size, negative + int((values < 0).sum())
        counts[0] += int((values == 0).sum())
        found, sizes = np.unique(values[values > 0], return_counts=True)
        fractions = found[found % 1 != 0] if found.dtype.kind == "f" else []
        if not len(fractions):
            counts.update(
                dict(zip(map(int, found[: MAX_CLASSES + 1]), sizes.tolist(), strict=False))
            )
        if len(fractions) or len(counts) > MAX_CLASSES:
            problem = f"the value {fractions[0]:g}" if len(fractions) else "too many values"
            raise ValueError(
                f"{sheet.name} has {problem}, but classes are up to {MAX_CLASSES:,} whole numbers; "
                "resample labels with the nearest value, or for measurements pass "
                "objective=regression"
            )
    return Census(dict(sorted((+counts).items())), gaps, negative)


def class_values(
    sheet: Sheet, found: Census, unlabelled: float | None, known: Legend | None = None
) -> list[int]:
    """The values that are labels. `known` is the legend of the labels that were trained on."""
    counts = found.counts
    if sheet.texts is not None:
        return list(counts)
    if sheet.is_picture and not sheet.colours and sum(v > 64 for v in counts) > _MOST_GREYS:
        raise ValueError(
            f"{sheet.name} has {len(counts)} shades of grey, as soft edges have; paint with a hard "
            "brush or in colours, or for measurements pass objective=regression"
        )
    if unlabelled is not None:
        blank = unlabelled
    elif known:
        blank = -1 if 0 in known.values else 0
    else:
        blank = _usual_blank(sheet, found)
    values = [value for value in counts if value != blank]
    if unlabelled is None:
        marks = [f"{blank}"] * (blank in counts) + ["a negative value"] * bool(found.negative)
        marks += ["nodata"] * bool(found.gaps)
        said = f"{' or '.join(marks)} is taken as no label" if marks else "every pixel has a label"
        kept = "".join(f", and {value} is a class" for value in (0, 255) if value in values)
        note(f"{sheet.name}: {said}{kept}; to set the value that is no label, pass unlabelled=")
    elif found.negative and unlabelled >= 0:
        note(f"{sheet.name}: negative values are taken as no label too")
    return values


def _usual_blank(sheet: Sheet, found: Census) -> int:
    """0, unless something else is plainly the background. −1 is no value."""
    counts = found.counts
    commonest = max(counts, key=counts.__getitem__, default=0)
    if set(counts) == {0, 255} or found.gaps > counts.get(0, 0) > 0:
        return -1
    if len(counts) > 2 and commonest == 255:
        return 255
    # Programs that shrink a PNG put its palette in any order.
    is_paper = sheet.is_picture and sheet.colours.get(commonest) in _PAPERS and not found.gaps
    return commonest if is_paper and counts[commonest] > sum(counts.values()) / 2 else 0


def named(sheet: Sheet, values: list[int], class_names: Sequence[str] | None) -> list[str]:
    if class_names is None:
        return [sheet.texts[value] if sheet.texts else str(value) for value in values]
    names, first = list(map(str, class_names)), int(0 not in values)
    if len(set(names)) == len(names) == len(values):
        return names
    if len(set(names)) < len(names) or max(values, default=0) - first >= len(names):
        raise ValueError(
            f"class_names needs a name of its own for each of the values "
            f"{some_of(list(map(str, values)))} of {sheet.name}; got {some_of(names)}"
        )
    chosen = [names[value - first] for value in values]
    unused = some_of([name for name in names if name not in chosen])
    note(f"class_names names the values from {first} up, and no pixel is labelled {unused}")
    return chosen


def legend_for(sheet: Sheet, values: list[int], names: list[str], largest: int) -> Legend:
    """`largest` is the highest value that the map's format can hold."""
    colours = [sheet.colours[value] for value in values if value in sheet.colours]
    if len(set(colours)) < len(values):
        colours = _default_colours(names)
    if sheet.texts:
        texts = [sheet.texts[value] for value in values]
        are_numbers = all(text.isdecimal() and str(int(text)) == text for text in texts)
        values = list(map(int, texts)) if are_numbers else list(range(1, len(values) + 1))
    if max(values) >= largest:
        note(f"{sheet.name}: a map cannot hold the value {max(values)}, so it counts from 1")
        values = list(range(1, len(values) + 1))
    nodata = 0 if 0 not in values else next(v for v in (255, 65535, largest) if v > max(values))
    return Legend(tuple(values), tuple(colours), nodata)


def _default_colours(names: list[str]) -> list[Colour]:
    chosen = {}
    for words, code in _EXPECTED.items():
        if name := next((name for name in names if re.match(f"(?i)({words})s?$", name)), None):
            chosen[name] = code
    codes = [code for code in _PALETTE.split() if code not in chosen.values()]
    for place in range(len(names)):  # Steps of the golden angle never come back to a hue.
        shade = colorsys.hsv_to_rgb(place * 0.618034 % 1, 0.45 + place % 2 * 0.4, 1 - place % 3 / 5)
        codes.append(bytes(round(255 * each) for each in shade).hex())
    unused = iter(codes)
    triples = (bytes.fromhex(chosen.get(name) or next(unused)) for name in names)
    return [(red, green, blue) for red, green, blue in triples]


def numbers_in(
    sheet: Sheet, values: list[int], class_names: Sequence[str], legend: Legend
) -> dict[int, int]:
    """The number of each value among the classes of other labels. Unknown ones are left out."""
    texts = tidy_labels(sheet.name, named(sheet, values, None), class_names)
    by_name = {name: number for number, name in enumerate(class_names)}
    by_value = {str(value): number for number, value in enumerate(legend.values)}
    by_colour = {tuple(colour): number for number, colour in enumerate(legend.colours)}
    numbers = [by_colour.get(sheet.colours.get(value, ()), -1) for value in values]
    if -1 in numbers or len(set(numbers)) < len(numbers):
        tables = (by_name, by_value) if sheet.texts else (by_value, by_name)
        choices = ([table.get(text, -1) for text in texts] for table in tables)
        numbers = min(choices, key=lambda each: each.count(-1))
    pairs = [(text, class_names[k]) for text, k in zip(texts, numbers, strict=True) if k >= 0]
    if not pairs:
        raise ValueError(
            f"{sheet.name} has the classes {some_of(texts) or 'none'} on the scene, and the "
            f"training labels {some_of(class_names)}; give both the same values or names"
        )
    if renamed := [f"{text} as {name}" for text, name in pairs if text != name]:
        note(f"{sheet.name}: by the map's values and colours, it takes {some_of(renamed)}")
    if unknown := [text for text, k in zip(texts, numbers, strict=True) if k < 0]:
        note(f"{sheet.name}: left out, since no training pixel has them: {some_of(unknown)}")
    return {value: k for value, k in zip(values, numbers, strict=True) if k >= 0}
