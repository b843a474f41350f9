"""One legend for the labels of several scenes."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from ....data.labels import class_names_of, tidy_labels
from ....data.rasters.base import Colour
from ....notices import note, some_of
from .legends import Legend, legend_for, named
from .sheets import Sheet
from .values import Census, infer_no_label, known_no_label

Names = dict[int, str]  # Of the values of one sheet.


class Found(NamedTuple):
    """What one scene's labels hold, and what the user has said of them."""

    census: Census
    class_names: tuple[str, ...] | None
    unlabelled: float | None


def have_unlike_palettes(files: Sequence[Found]) -> bool:
    """Whether only the colours tell the classes, as after a program has shrunk each PNG."""
    censuses = [each.census for each in files if each.census.sheet.colours]
    indexed = [each for each in censuses if each.sheet.texts is None]
    if not indexed or len(censuses) < 2:
        return False
    if len(indexed) < len(censuses):
        return True
    used = [{value: each.sheet.colours.get(value) for value in each.counts} for each in indexed]
    if any(len(set(each.values())) < len(each) for each in used):
        return False
    pairs = {pair for each in used for pair in each.items()}
    if len({colour for _, colour in pairs}) < len(pairs):
        return True
    # Beside its background, a file with one class has it at the index 1 whatever its colour.
    return len({value for value, _ in pairs}) < len(pairs) and min(map(len, used)) <= 2


def no_labels(
    files: Sequence[Found], by_colour: bool, known: Sequence[str], legend: Legend | None
) -> list[set[float]]:
    """For each file, the values that are no label."""
    if by_colour:
        return [infer_no_label([each.census], each.unlabelled) for each in files]
    if legend:
        return [known_no_label(each.census, each.unlabelled, known, legend) for each in files]
    marks = {
        given: infer_no_label([each.census for each in files if each.unlabelled == given], given)
        for given in dict.fromkeys(each.unlabelled for each in files)
    }
    return [marks[each.unlabelled] for each in files]


def value_names(files: Sequence[Found], values: list[list[int]], by_colour: bool) -> list[Names]:
    """The class of each of the `values` of each file."""
    shared: dict[tuple[str, ...] | None, Names] = {}
    for given in dict.fromkeys(each.class_names for each in files):
        alike = [
            number
            for number, each in enumerate(files)
            if each.class_names == given and each.census.sheet.texts is None
        ]
        union = sorted({value for number in alike for value in values[number]})
        if union:
            sheet = files[alike[0]].census.sheet
            shared[given] = dict(zip(union, named(sheet, union, given), strict=True))
    for given, table in shared.items():  # A name that one scene gives a value holds for the others.
        if given is not None and None in shared:
            shared[None] |= table

    names = []
    for file, own in zip(files, values, strict=True):
        sheet = file.census.sheet
        if sheet.texts is not None:
            texts = named(sheet, own, file.class_names)
        elif by_colour and sheet.colours and file.class_names is None:
            texts = ["#" + bytes(sheet.colours[value]).hex() for value in own]
        else:
            texts = [shared[file.class_names][value] for value in own]
        names.append(dict(zip(own, texts, strict=True)))
    if len(files) > 1:
        _require_one_kind(files, names)
    return names


def _require_one_kind(files: Sequence[Found], names: list[Names]) -> None:
    """Nothing says which number is which colour or which word."""
    kinds: dict[str, str] = {}
    for file, table in zip(files, names, strict=True):
        sheet = file.census.sheet
        if not table:
            continue
        kind = "names"
        if all(name.startswith("#") for name in table.values()):
            kind = "colours"
        elif all(name.isdecimal() for name in table.values()):
            kind = "numbers"
        kinds.setdefault(kind, f"{sheet.name} has the {kind} {some_of([*table.values()])}")
    are_all_shapes = all(each.census.sheet.column for each in files)
    if len(kinds) > 1 and not are_all_shapes and not all(each.class_names for each in files):
        raise ValueError(
            f"{', and '.join(kinds.values())}, so their classes cannot be joined; label all scenes "
            "in the same way"
        )


def one_spelling(sheets: Sequence[Sheet], names: list[Names], known: Sequence[str]) -> list[Names]:
    """Each file of shapes is tidy in itself, but two may spell a class differently."""
    if sum(bool(sheet.column) for sheet in sheets) < 2:
        return names
    texts = [name for table in names for name in table.values()]
    source = some_of(list(dict.fromkeys(sheet.name for sheet in sheets)), 3)
    usual = dict(zip(texts, tidy_labels(source, texts, known, texts), strict=True))
    return [{value: usual[name] or name for value, name in table.items()} for table in names]


def joined_legend(
    sheets: Sequence[Sheet], names: list[Names], largest: int
) -> tuple[list[str], Legend]:
    """From the names of the values that are used. The files' values are kept if they agree."""
    if len(sheets) == 1:
        classes = list(names[0].values())
        return classes, legend_for(sheets[0], list(names[0]), classes, largest)
    colours: dict[str, Colour] = {}
    for sheet, table in zip(sheets, names, strict=True):
        for value in table.keys() & sheet.colours.keys():
            colours.setdefault(table[value], sheet.colours[value])
    pairs = sorted({pair for table in names for pair in table.items()})
    name_of = dict(pairs)
    are_values = all(sheet.texts is None for sheet in sheets)
    keeps_values = are_values and len(pairs) == len(name_of) == len(set(name_of.values()))
    if not keeps_values:
        name_of = dict(enumerate(class_names_of(sheets[0].name, (name for _, name in pairs))))
    joined = dataclasses.replace(
        sheets[0],
        texts=None if keeps_values else name_of,
        colours={value: colours[name] for value, name in name_of.items() if name in colours},
    )
    classes = list(name_of.values())
    return classes, legend_for(joined, list(name_of), classes, largest)


def note_lost(sheets: Sequence[Sheet], names: list[Names], classes: list[str]) -> None:
    lost = [name for table in names for name in table.values() if name not in classes]
    if lost:
        source = some_of(list(dict.fromkeys(sheet.name for sheet in sheets)), 3)
        lost = list(dict.fromkeys(lost))
        note(f"{source}: these classes have no usable pixel, and are left out: {some_of(lost)}")
