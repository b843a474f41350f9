"""Merge the classes of several scenes' labels into one legend."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from ....data.labels import class_names_of, tidy_labels
from ....data.rasters.base import Colour
from ....notices import note, some_of
from .grids import LabelGrid
from .legends import Legend, legend_for, named
from .values import ValueHistogram, infer_no_label, known_no_label

Names = dict[int, str]  # The class name of each value in one label file.


class CountedLabels(NamedTuple):
    """The value counts of one scene's labels, with the user's options for them."""

    histogram: ValueHistogram
    class_names: tuple[str, ...] | None
    unlabelled: float | None


def have_unlike_palettes(files: Sequence[CountedLabels]) -> bool:
    """Whether classes must be matched by colour, because the palettes' indices disagree.

    A PNG optimizer causes this, since it gives each file a palette of its own.
    """
    histograms = [each.histogram for each in files if each.histogram.grid.colours]
    indexed = [each for each in histograms if each.grid.texts is None]
    if not indexed or len(histograms) < 2:
        return False
    if len(indexed) < len(histograms):
        return True
    used = [{value: each.grid.colours.get(value) for value in each.counts} for each in indexed]
    if any(len(set(each.values())) < len(each) for each in used):
        return False
    pairs = {pair for each in used for pair in each.items()}
    if len({colour for _, colour in pairs}) < len(pairs):
        return True
    # In a file with only a background and one class, the class has index 1 whatever its colour.
    return len({value for value, _ in pairs}) < len(pairs) and min(map(len, used)) <= 2


def no_labels(
    files: Sequence[CountedLabels], by_colour: bool, known: Sequence[str], legend: Legend | None
) -> list[set[float]]:
    """For each file, the values that mean unlabelled."""
    if by_colour:
        return [infer_no_label([each.histogram], each.unlabelled) for each in files]
    if legend:
        return [known_no_label(each.histogram, each.unlabelled, known, legend) for each in files]
    marks = {
        given: infer_no_label([each.histogram for each in files if each.unlabelled == given], given)
        for given in dict.fromkeys(each.unlabelled for each in files)
    }
    return [marks[each.unlabelled] for each in files]


def value_names(
    files: Sequence[CountedLabels], values: list[list[int]], by_colour: bool
) -> list[Names]:
    """For each file, the class name of each of its `values`."""
    shared: dict[tuple[str, ...] | None, Names] = {}
    for given in dict.fromkeys(each.class_names for each in files):
        alike = [
            number
            for number, each in enumerate(files)
            if each.class_names == given and each.histogram.grid.texts is None
        ]
        union = sorted({value for number in alike for value in values[number]})
        if union:
            grid = files[alike[0]].histogram.grid
            shared[given] = dict(zip(union, named(grid, union, given), strict=True))
    for given, table in shared.items():  # Scenes without class names use those of the others.
        if given is not None and None in shared:
            shared[None] |= table

    names = []
    for file, own in zip(files, values, strict=True):
        grid = file.histogram.grid
        if grid.texts is not None:
            texts = named(grid, own, file.class_names)
        elif by_colour and grid.colours and file.class_names is None:
            texts = ["#" + bytes(grid.colours[value]).hex() for value in own]
        else:
            texts = [shared[file.class_names][value] for value in own]
        names.append(dict(zip(own, texts, strict=True)))
    if len(files) > 1:
        _require_one_kind(files, names)
    return names


def _require_one_kind(files: Sequence[CountedLabels], names: list[Names]) -> None:
    """Refuse a mix of numbers, colours and names, since nothing says how they correspond."""
    kinds: dict[str, str] = {}
    for file, table in zip(files, names, strict=True):
        grid = file.histogram.grid
        if not table:
            continue
        kind = "names"
        if all(name.startswith("#") for name in table.values()):
            kind = "colours"
        elif all(name.isdecimal() for name in table.values()):
            kind = "numbers"
        kinds.setdefault(kind, f"{grid.name} has the {kind} {some_of([*table.values()])}")
    are_all_shapes = all(each.histogram.grid.column for each in files)
    if len(kinds) > 1 and not are_all_shapes and not all(each.class_names for each in files):
        raise ValueError(
            f"{', and '.join(kinds.values())}, so their classes cannot be joined; label all scenes "
            "in the same way"
        )


def one_spelling(
    grids: Sequence[LabelGrid], names: list[Names], known: Sequence[str]
) -> list[Names]:
    """Unify the spelling of class names across vector files. Each is already consistent."""
    if sum(bool(grid.column) for grid in grids) < 2:
        return names
    texts = [name for table in names for name in table.values()]
    source = some_of(list(dict.fromkeys(grid.name for grid in grids)), 3)
    usual = dict(zip(texts, tidy_labels(source, texts, known, texts), strict=True))
    return [{value: usual[name] or name for value, name in table.items()} for table in names]


def joined_legend(
    grids: Sequence[LabelGrid], names: list[Names], largest: int
) -> tuple[list[str], Legend]:
    """The class names and their legend. The files' values are kept if all files agree on them."""
    if len(grids) == 1:
        classes = list(names[0].values())
        return classes, legend_for(grids[0], list(names[0]), classes, largest)
    colours: dict[str, Colour] = {}
    for grid, table in zip(grids, names, strict=True):
        for value in table.keys() & grid.colours.keys():
            colours.setdefault(table[value], grid.colours[value])
    pairs = sorted({pair for table in names for pair in table.items()})
    name_of = dict(pairs)
    are_values = all(grid.texts is None for grid in grids)
    is_one_to_one = len(pairs) == len(name_of) == len(set(name_of.values()))
    keeps_values = are_values and is_one_to_one
    texts = None
    if not keeps_values:
        name_of = dict(enumerate(class_names_of(grids[0].name, (name for _, name in pairs))))
        texts = name_of
    joined = dataclasses.replace(
        grids[0],
        texts=texts,
        colours={value: colours[name] for value, name in name_of.items() if name in colours},
    )
    classes = list(name_of.values())
    return classes, legend_for(joined, list(name_of), classes, largest)


def note_lost(grids: Sequence[LabelGrid], names: list[Names], classes: list[str]) -> None:
    lost = [name for table in names for name in table.values() if name not in classes]
    if lost:
        source = some_of(list(dict.fromkeys(grid.name for grid in grids)), 3)
        lost = list(dict.fromkeys(lost))
        note(f"{source}: these classes have no usable pixel, and are left out: {some_of(lost)}")
