"""The names, values and colours of the classes, and how other labels are matched to them."""

import colorsys
import re
from collections.abc import Sequence
from typing import Annotated

import msgspec

from ....data.labels import tidy_labels
from ....data.rasters.base import Colour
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


class Legend(msgspec.Struct, frozen=True):
    """A value and a colour for each class of a map, and a value that is no class."""

    values: Annotated[tuple[Value, ...], msgspec.Meta(min_length=1, max_length=MAX_CLASSES)]
    colours: tuple[tuple[Byte, Byte, Byte], ...]
    nodata: Value
    column: str = ""  # Where the labels were shapes, the column that held the classes.

    def __post_init__(self) -> None:
        if not len({*self.values, self.nodata}) - 1 == len(self.values) == len(self.colours):
            raise ValueError("a legend needs a colour for each class, and values that all differ")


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
    return Legend(tuple(values), tuple(colours), nodata, sheet.column)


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
