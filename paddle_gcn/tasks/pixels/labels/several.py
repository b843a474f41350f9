"""Read the labels of all scenes of a run, one file at a time."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ....data.rasters.files import is_path
from ....notices import note, some_of
from ....objectives import Objective
from ..io.scene import Scene
from ..io.several import title_of
from . import joining
from .columns import has_columns, infer_column
from .labelled import Labelled, NoLabels, class_pixels
from .legends import Legend
from .rasterizing import note_missed
from .reading import Shapes, on_scene, open_sheet, read_known, read_measured
from .shapes import is_vector
from .sheets import Sheet
from .values import census, class_values

Result = TypeVar("Result")


class Given(NamedTuple):
    """One scene's labels as a path or an array, with the options to read them."""

    source: Any  # None if the scene has none.
    name: str  # Of an array, for messages.
    class_names: tuple[str, ...] | None = None
    unlabelled: float | None = None
    column: str | Sequence[str] | None = None
    encoding: str | None = None
    raw: bool = False


class Classes(NamedTuple):
    labels: dict[int, Labelled]  # By the scene's number.
    names: list[str]
    legend: Legend
    has_blank: bool  # Whether a value or a colour was taken as no label.


class LabelFiles:
    """The labels of each of some scenes. `known` and `legend` are those of a run.

    Among several scenes, one whose file labels nothing is passed over with a note.
    """

    def __init__(
        self,
        scenes: Sequence[Scene],
        given: Sequence[Given],
        kind: type[Objective],
        known: Sequence[str] = (),
        legend: Legend | None = None,
    ) -> None:
        self._scenes = scenes
        self._kind = kind
        self._known = known
        self._legend = legend
        self._given = {number: each for number, each in enumerate(given) if each.source is not None}
        self._has_one = len(self._given) == 1
        self._shapes: dict[str, Shapes] = {}
        self._last: tuple[int, Sheet] | None = None
        list(self._each(self._read_shapes))
        self._choose_column()

    def classes(self) -> Classes:
        """The first pass infers what the values mean, and the second gathers the pixels."""
        found = dict(self._each(self._census))
        self._note_missed()
        files = list(found.values())
        by_colour = joining.have_unlike_palettes(files)
        if by_colour:
            note("the labels' palettes differ, so their classes are joined by colour")
        marks = joining.no_labels(files, by_colour, self._known, self._legend)
        censuses = [each.census for each in files]
        values = [class_values(*pair, self._legend) for pair in zip(censuses, marks, strict=True)]
        values_of = dict(zip(found, values, strict=True))

        def gathered(number: int) -> Labelled:
            counts = found[number].census.counts
            sizes = {value: counts[value] for value in values_of[number]}
            return class_pixels(self._sheet(number), self._scenes[number], sizes)

        labels = dict(self._each(gathered))
        sheets = [each.sheet for each in censuses]
        names = joining.value_names(files, values, by_colour)
        names = joining.one_spelling(sheets, names, self._known)
        name_of = dict(zip(found, names, strict=True))
        kept = {number: np.unique(own.values).astype(np.int64) for number, own in labels.items()}
        used = [{value: name_of[n][value] for value in kept[n].tolist()} for n in labels]
        is_placed = all(scene.is_georeferenced for scene in self._scenes)
        classes, legend = joining.joined_legend(
            [found[number].census.sheet for number in labels],
            used,
            2 ** (32 if is_placed else 16) - 1,
        )
        # Shapes that hit no pixel have a class too.
        declared = [(sheet.texts or {}) | table for sheet, table in zip(sheets, names, strict=True)]
        joining.note_lost(sheets, declared, classes)
        number_of = {name: number for number, name in enumerate(classes)}
        for (number, own), table in zip(list(labels.items()), used, strict=True):
            numbers = np.array([number_of[name] for name in table.values()], np.int64)
            places = np.searchsorted(kept[number], own.values[:, 0])
            labels[number] = own._replace(values=numbers[places])
        has_blank = any(
            each.sheet.colours or len(own) < len(each.counts)
            for each, own in zip(censuses, values, strict=True)
        )
        return Classes(labels, classes, legend, has_blank)

    def measured(self) -> tuple[dict[int, Labelled], list[str]]:
        """The targets are those of the first scene, and the others are matched to them by name."""
        names: list[str] = []

        def read(number: int) -> Labelled:
            sheet = self._sheet(number, names)
            given = self._given[number].class_names
            scene = self._scenes[number]
            own, found = read_measured(sheet, scene, self._kind, given, self._known or names)
            if not names:
                names.extend(found)
                return own
            return own._replace(values=self._kind(names).matched(sheet.name, own.values, found))

        labels = dict(self._each(read))
        self._note_missed()
        return labels, names

    def numbered(self) -> dict[int, Labelled]:
        """As the labels of the run are."""

        def read(number: int) -> Labelled:
            run = self._known, self._legend, self._kind
            unlabelled = self._given[number].unlabelled
            return read_known(self._sheet(number), self._scenes[number], *run, unlabelled)

        labels = dict(self._each(read))
        self._note_missed()
        return labels

    def _each(self, read: Callable[[int], Result]) -> Iterator[tuple[int, Result]]:
        names = [self._name(number) for number in self._given]
        for number in list(self._given):
            title = title_of(self._scenes[number])
            try:
                yield number, read(number)
            except NoLabels:
                if self._has_one:
                    raise
                note(f"{self._name(number)} labels no pixel of {title}")
                del self._given[number]
            except ValueError as error:
                if len(self._scenes) == 1:
                    raise
                raise ValueError(f"the labels of {title}: {error}") from error
        if not self._given:
            source = some_of(list(dict.fromkeys(names)), 3)
            raise ValueError(f"no pixel of any scene is labelled by {source}; check their CRS")

    def _name(self, number: int) -> str:
        given = self._given[number]
        return str(given.source) if is_path(given.source) else given.name

    def _opened(self, number: int) -> Sheet | Shapes:
        source, name, _, unlabelled, column, encoding, raw = self._given[number]
        scene = self._scenes[number]
        return open_sheet(source, name, scene, self._kind, unlabelled, column, encoding, raw)

    def _read_shapes(self, number: int) -> None:
        name = self._name(number)
        if name in self._shapes:
            self._shapes[name].file.hits = []
        elif is_vector(self._given[number].source):
            shapes = self._opened(number)
            assert isinstance(shapes, Shapes)
            self._shapes[name] = shapes

    def _choose_column(self) -> None:
        """One for all files, unless the user or the run has chosen."""
        stored = [self._legend.column] if self._legend else self._known
        unclear = {
            name: shapes
            for name, shapes in self._shapes.items()
            if not shapes.columns and not has_columns(shapes.file, stored)
        }
        column = infer_column([each.file for each in unclear.values()]) if unclear else None
        if column is not None:
            self._shapes |= {
                name: each._replace(columns=[column]) for name, each in unclear.items()
            }

    def _sheet(self, number: int, names: Sequence[str] = ()) -> Sheet:
        if self._last is None or self._last[0] != number:
            labels = self._shapes.get(self._name(number)) or self._opened(number)
            sheet = on_scene(labels, self._scenes[number], self._known or names, self._legend)
            sheet.share = 1 / len(self._scenes)
            self._last = number, sheet
        return self._last[1]

    def _census(self, number: int) -> joining.Found:
        """Without the pixels, which the second pass reads again."""
        sheet = self._sheet(number)
        found = census(sheet, self._scenes[number].shape)
        bare = dataclasses.replace(sheet, read=_unread, shapes=None)
        given = self._given[number]
        return joining.Found(found._replace(sheet=bare), given.class_names, given.unlabelled)

    def _note_missed(self) -> None:
        for shapes in self._shapes.values():
            if shapes.file.hits:
                note_missed(shapes.name, np.any(shapes.file.hits, axis=0))


def _unread(rows: slice) -> np.ma.MaskedArray:
    raise AssertionError("a census keeps no pixels")
