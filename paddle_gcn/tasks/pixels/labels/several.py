"""Read the labels of all scenes of a run, one file at a time."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from ....data.rasters.files import is_path
from ....notices import note, some_of
from ....objectives import Objective
from ..io.scene import Scene
from ..io.several import title_of
from . import joining
from .columns import has_columns, infer_column
from .grids import LabelGrid
from .labelled import LabelledPixels, NoLabels, class_pixels
from .legends import Legend
from .rasterizing import note_missed
from .reading import VectorLabels, on_scene, open_labels, read_known, read_measured
from .shapes import is_vector
from .values import class_values, value_histogram

Result = TypeVar("Result")


class LabelInput(NamedTuple):
    """One scene's labels as a path or an array, with the options to read them."""

    source: object  # None if the scene has no labels.
    name: str  # How messages refer to an array.
    class_names: tuple[str, ...] | None = None
    unlabelled: float | None = None
    column: str | Sequence[str] | None = None
    encoding: str | None = None
    raw: bool = False


class ClassLabels(NamedTuple):
    labels: dict[int, LabelledPixels]  # By the index of the scene.
    names: list[str]
    legend: Legend
    has_blank: bool  # Whether some value or colour was treated as unlabelled.


class LabelFiles:
    """Reads the labels of several scenes.

    `known` and `legend` are the class or target names and the legend of an existing run. If there
    are several label files, one that labels no pixel is skipped with a note.
    """

    def __init__(
        self,
        scenes: Sequence[Scene],
        given: Sequence[LabelInput],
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
        self._shapes: dict[str, VectorLabels] = {}
        self._last: tuple[int, LabelGrid] | None = None
        list(self._each(self._read_shapes))
        self._choose_column()

    def classes(self) -> ClassLabels:
        """The labels for classification.

        The files are read twice: first to infer what their values mean, and then to collect the
        pixels.
        """
        found = dict(self._each(self._histogram))
        self._note_missed()
        files = list(found.values())
        by_colour = joining.have_unlike_palettes(files)
        if by_colour:
            note("the labels' palettes differ, so their classes are joined by colour")
        marks = joining.no_labels(files, by_colour, self._known, self._legend)
        histograms = [each.histogram for each in files]
        values = [
            class_values(each, no_label, self._legend)
            for each, no_label in zip(histograms, marks, strict=True)
        ]
        values_of = dict(zip(found, values, strict=True))

        def gathered(number: int) -> LabelledPixels:
            counts = found[number].histogram.counts
            sizes = {value: counts[value] for value in values_of[number]}
            return class_pixels(self._grid(number), self._scenes[number], sizes)

        labels = dict(self._each(gathered))
        grids = [each.grid for each in histograms]
        names = joining.value_names(files, values, by_colour)
        names = joining.one_spelling(grids, names, self._known)
        name_of = dict(zip(found, names, strict=True))
        kept = {number: np.unique(own.values).astype(np.int64) for number, own in labels.items()}
        used = [{value: name_of[n][value] for value in kept[n].tolist()} for n in labels]
        # The map is a GeoTIFF of up to 32 bits, or else a PNG of up to 16.
        bits = 32 if all(scene.is_georeferenced for scene in self._scenes) else 16
        used_grids = [found[number].histogram.grid for number in labels]
        classes, legend = joining.joined_legend(used_grids, used, largest=2**bits - 1)
        # Include the classes of shapes that cover no pixel, so that the note lists them.
        declared = [(grid.texts or {}) | table for grid, table in zip(grids, names, strict=True)]
        joining.note_lost(grids, declared, classes)
        number_of = {name: number for number, name in enumerate(classes)}
        for (number, own), table in zip(list(labels.items()), used, strict=True):
            numbers = np.array([number_of[name] for name in table.values()], np.int64)
            indices = np.searchsorted(kept[number], own.values[:, 0])
            labels[number] = own._replace(values=numbers[indices])
        has_blank = any(
            each.grid.colours or len(own) < len(each.counts)
            for each, own in zip(histograms, values, strict=True)
        )
        return ClassLabels(labels, classes, legend, has_blank)

    def measured(self) -> tuple[dict[int, LabelledPixels], list[str]]:
        """The labels and the target names for regression or multi-label classification.

        The first scene defines the targets, and those of the others are matched to them by name.
        """
        names: list[str] = []

        def read(number: int) -> LabelledPixels:
            grid = self._grid(number, names)
            given = self._given[number].class_names
            scene = self._scenes[number]
            own, found = read_measured(grid, scene, self._kind, given, self._known or names)
            if not names:
                names.extend(found)
                return own
            return own._replace(values=self._kind(names).matched(grid.name, own.values, found))

        labels = dict(self._each(read))
        self._note_missed()
        return labels, names

    def numbered(self) -> dict[int, LabelledPixels]:
        """The labels, with the class indices or the order of targets that the run has."""

        def read(number: int) -> LabelledPixels:
            return read_known(
                self._grid(number),
                self._scenes[number],
                class_names=self._known,
                legend=self._legend,
                kind=self._kind,
                unlabelled=self._given[number].unlabelled,
            )

        labels = dict(self._each(read))
        self._note_missed()
        return labels

    def _each(self, read: Callable[[int], Result]) -> Iterator[tuple[int, Result]]:
        """Call `read` for each labelled scene, and name the scene in errors."""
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

    def _opened(self, number: int) -> LabelGrid | VectorLabels:
        given = self._given[number]
        return open_labels(
            given.source,
            given.name,
            self._scenes[number],
            self._kind,
            unlabelled=given.unlabelled,
            column=given.column,
            encoding=given.encoding,
            raw=given.raw,
        )

    def _read_shapes(self, number: int) -> None:
        """Read a vector file once, even if it labels several scenes."""
        name = self._name(number)
        if name in self._shapes:
            self._shapes[name].file.hits = []
        elif is_vector(self._given[number].source):
            shapes = self._opened(number)
            assert isinstance(shapes, VectorLabels)
            self._shapes[name] = shapes

    def _choose_column(self) -> None:
        """Infer one label column for all vector files, unless the user or the run names it."""
        stored = [self._legend.column] if self._legend else self._known
        unclear = {
            name: shapes
            for name, shapes in self._shapes.items()
            if not shapes.columns and not has_columns(shapes.file, stored)
        }
        if not unclear:
            return
        column = infer_column([each.file for each in unclear.values()])
        if column is not None:
            self._shapes |= {
                name: each._replace(columns=[column]) for name, each in unclear.items()
            }

    def _grid(self, number: int, names: Sequence[str] = ()) -> LabelGrid:
        """The labels on a scene's grid. Only the latest scene's are cached."""
        if self._last is None or self._last[0] != number:
            labels = self._shapes.get(self._name(number)) or self._opened(number)
            grid = on_scene(labels, self._scenes[number], self._known or names, self._legend)
            grid.share = 1 / len(self._scenes)
            self._last = number, grid
        return self._last[1]

    def _histogram(self, number: int) -> joining.CountedLabels:
        """Count the label values. The pixels are dropped, since the second pass rereads them."""
        grid = self._grid(number)
        found = value_histogram(grid, self._scenes[number].shape)
        bare = dataclasses.replace(grid, read=_unread, shapes=None)
        given = self._given[number]
        return joining.CountedLabels(found._replace(grid=bare), given.class_names, given.unlabelled)

    def _note_missed(self) -> None:
        for shapes in self._shapes.values():
            if shapes.file.hits:
                note_missed(shapes.name, np.any(shapes.file.hits, axis=0))


def _unread(rows: slice) -> np.ma.MaskedArray:
    raise AssertionError("a histogram keeps no pixels")
