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
from .grids import LabelGrid

Byte = Annotated[int, msgspec.Meta(ge=0, le=255)]
Value = Annotated[int, msgspec.Meta(ge=0, lt=2**32)]

_PALETTE = (
    "0072b2 e69f00 009e73 d55e00 cc79a7 56b4e9 f0e442 6a3d9a 8c564b b2df8a "
    "e7298a 17becf 666666 fdbf6f 1b5e20 cab2d6 a50f15 999933 08306b fb9a99"
)
# Conventional colours for some class names, since readers of a map assume that blue is water.
_EXPECTED = {
    "water|lake|river|水体": "0072b2",
    "forest|wood|tree|林地": "1b5e20",
    "urban|built": "d55e00",
}


class Legend(msgspec.Struct, frozen=True):
    """The pixel value and the colour of each class in a map, and the map's nodata value."""

    values: Annotated[tuple[Value, ...], msgspec.Meta(min_length=1, max_length=MAX_CLASSES)]
    colours: tuple[tuple[Byte, Byte, Byte], ...]
    nodata: Value
    column: str = ""  # For vector labels, the attribute column that held the classes.

    def __post_init__(self) -> None:
        are_distinct = len({*self.values, self.nodata}) == len(self.values) + 1
        if not are_distinct or len(self.colours) != len(self.values):
            raise ValueError("a legend needs a colour for each class, and values that all differ")


def named(grid: LabelGrid, values: list[int], class_names: Sequence[str] | None) -> list[str]:
    """The class name of each value, from `class_names`, the file, or the value itself."""
    if class_names is None:
        if grid.texts:
            return [grid.texts[value] for value in values]
        return list(map(str, values))
    names = list(map(str, class_names))
    first = 0 if 0 in values else 1
    if len(set(names)) == len(names) == len(values):
        return names
    if len(set(names)) < len(names) or max(values, default=0) - first >= len(names):
        raise ValueError(
            f"class_names needs a distinct name for each of the values "
            f"{some_of(list(map(str, values)))} of {grid.name}; got {some_of(names)}"
        )
    chosen = [names[value - first] for value in values]
    unused = some_of([name for name in names if name not in chosen])
    note(f"class_names names the values from {first} up, and no pixel is labelled {unused}")
    return chosen


def legend_for(grid: LabelGrid, values: list[int], names: list[str], largest: int) -> Legend:
    """The legend of these classes. `largest` is the highest value that the map's format holds."""
    colours = [grid.colours[value] for value in values if value in grid.colours]
    if len(set(colours)) < len(values):
        colours = _default_colours(names)
    if grid.texts:
        texts = [grid.texts[value] for value in values]
        are_numbers = all(text.isdecimal() and str(int(text)) == text for text in texts)
        values = list(range(1, len(values) + 1))
        if are_numbers:
            values = list(map(int, texts))
    if max(values) >= largest:
        note(
            f"{grid.name}: a map cannot hold the value {max(values)}, so its classes are "
            "numbered from 1"
        )
        values = list(range(1, len(values) + 1))
    nodata = 0
    if 0 in values:
        nodata = next(value for value in (255, 65535, largest) if value > max(values))
    return Legend(tuple(values), tuple(colours), nodata, grid.column)


def _default_colours(names: list[str]) -> list[Colour]:
    chosen = {}
    for words, code in _EXPECTED.items():
        matches = [name for name in names if re.match(f"(?i)({words})s?$", name)]
        if matches:
            chosen[matches[0]] = code
    codes = [code for code in _PALETTE.split() if code not in chosen.values()]
    for index in range(len(names)):  # More colours, in case the palette runs out.
        hue = index * 0.618034 % 1  # Steps of the golden ratio never repeat a hue.
        saturation = 0.45 + index % 2 * 0.4
        brightness = 1 - index % 3 / 5
        shade = colorsys.hsv_to_rgb(hue, saturation, brightness)
        codes.append(bytes(round(255 * each) for each in shade).hex())
    unused = iter(codes)
    triples = (bytes.fromhex(chosen.get(name) or next(unused)) for name in names)
    return [(red, green, blue) for red, green, blue in triples]


def numbers_in(
    grid: LabelGrid, values: list[int], class_names: Sequence[str], legend: Legend
) -> dict[int, int]:
    """Match the values to the training classes by colour, name or value.

    The result has each value's class index. Values that match no class are left out.
    """
    texts = tidy_labels(grid.name, named(grid, values, None), class_names)
    by_name = {name: number for number, name in enumerate(class_names)}
    by_value = {str(value): number for number, value in enumerate(legend.values)}
    by_colour = {tuple(colour): number for number, colour in enumerate(legend.colours)}
    numbers = [by_colour.get(grid.colours.get(value, ()), -1) for value in values]
    if -1 in numbers or len(set(numbers)) < len(numbers):
        # Use the table that matches more values. On a tie, the first wins.
        tables = (by_name, by_value) if grid.texts else (by_value, by_name)
        choices = ([table.get(text, -1) for text in texts] for table in tables)
        numbers = min(choices, key=lambda each: each.count(-1))
    pairs = [(text, class_names[k]) for text, k in zip(texts, numbers, strict=True) if k >= 0]
    if not pairs:
        raise ValueError(
            f"{grid.name} has the classes {some_of(texts) or 'none'} on the scene, and the "
            f"training labels {some_of(class_names)}; give both the same values or names"
        )
    renamed = [f"{text} as {name}" for text, name in pairs if text != name]
    if renamed:
        note(f"{grid.name}: the map's values and colours are used to read {some_of(renamed)}")
    unknown = [text for text, k in zip(texts, numbers, strict=True) if k < 0]
    if unknown:
        note(
            f"{grid.name}: these classes are left out, since no training pixel has them: "
            f"{some_of(unknown)}"
        )
    return {value: k for value, k in zip(values, numbers, strict=True) if k >= 0}
