"""Read one label file onto the pixels of a scene.

values.py and columns.py infer what the training labels' values and columns mean. Test labels, and
the training labels of a resumed run, are read by the run's legend instead.
"""

from collections.abc import Sequence
from numbers import Real
from typing import NamedTuple

import numpy as np

from ....data.labels import Written
from ....data.reading import column_names
from ....notices import note, some_of
from ....objectives import Objective
from ..io.scene import Scene
from .columns import has_columns, infer_column
from .grids import LabelGrid, raster_labels
from .labelled import LabelledPixels, NoLabels, class_pixels, measured_pixels
from .legends import Legend, numbers_in
from .rasterizing import vector_labels
from .shapes import ShapeFile, is_vector, read_shapes
from .values import class_values, known_no_label, refuse_fill, value_histogram


class VectorLabels(NamedTuple):
    """A vector file with the user's options, before its label columns are read."""

    file: ShapeFile
    objective: type[Objective]
    columns: list[str]
    unlabelled: float | None
    names: None = None  # The target names are unknown until the columns are read.

    @property
    def name(self) -> str:
        return self.file.name


def open_labels(
    source: object,
    name: str,
    scene: Scene,
    kind: type[Objective],
    unlabelled: float | None,
    column: str | Sequence[str] | None = None,
    encoding: str | None = None,
    raw: bool = False,
) -> LabelGrid | VectorLabels:
    """Open a label raster on the scene's grid, or a vector file that `on_scene` rasterizes."""
    if not isinstance(unlabelled, Real | None):
        raise ValueError(f"unlabelled= must be a number, got {unlabelled!r}")
    if is_vector(source):
        columns = column_names(column or ())
        file = read_shapes(str(source), columns, encoding)
        if not any(each is not None for each in file.geometries):
            raise NoLabels(f"{file.name} holds no shapes")
        return VectorLabels(file, kind, columns, unlabelled)
    return raster_labels(source, name, scene, kind.has_classes, unlabelled, raw)


def on_scene(
    labels: LabelGrid | VectorLabels,
    scene: Scene,
    known: Sequence[str] = (),
    legend: Legend | None = None,
) -> LabelGrid:
    """The labels on the scene's grid. `known` has the class or target names of a run."""
    if isinstance(labels, LabelGrid):
        return labels
    file = labels.file
    stored = [legend.column] if legend else known
    columns: Sequence[str] = labels.columns
    if not columns and has_columns(file, stored):
        columns = stored
    if not columns:
        column = infer_column([file])
        if column is None:
            remedy = "pass label_column= to choose"
            if known:
                remedy = 'name the label column as in training, or "label"; it is unclear'
            present = some_of(list(file.columns)) or "none"
            raise ValueError(f"{remedy} among the columns of {file.name}: {present}")
        columns = [column]
    return vector_labels(file, scene, labels.objective, columns, labels.unlabelled, known)


def read_measured(
    grid: LabelGrid,
    scene: Scene,
    kind: type[Objective],
    names: Sequence[str] | None,
    known: Sequence[str] = (),
) -> tuple[LabelledPixels, list[str]]:
    """The labels and the target names for regression or multi-label classification.

    `names` replaces the file's own target names. `known` has those of an existing run.
    """
    own = measured_pixels(grid, scene)
    refuse_fill(grid, own.values, has_option=not known)
    if names is None:
        names = grid.names
    written = Written(grid.name, own.values, names)
    targets, names = kind.read(written, known)
    return own._replace(values=targets), names


def read_known(
    grid: LabelGrid,
    scene: Scene,
    class_names: Sequence[str],
    legend: Legend | None,
    kind: type[Objective],
    unlabelled: float | None,
) -> LabelledPixels:
    """The labels, with the class indices or the order of targets that an existing run has."""
    if legend is None:
        own, names = read_measured(grid, scene, kind, grid.names, class_names)
        own = own._replace(values=kind(class_names).matched(grid.name, own.values, names))
        return own.where(~np.isnan(own.values).all(axis=1))
    found = value_histogram(grid, scene.shape)
    no_label = known_no_label(found, unlabelled, class_names, legend)
    values = class_values(found, no_label, legend)
    blanks = [str(value) for value in found.counts if value not in values]
    if blanks and not values:
        raise NoLabels(
            f"{grid.name} has only the values {some_of(blanks)}, and the training labels "
            f"{some_of(class_names)}; give both the same values or names"
        )
    if blanks and unlabelled is None:
        ignored = " or ".join(blanks)
        note(f"{grid.name}: {ignored} is not a class of the run, so it is treated as unlabelled")
    if not values:
        raise NoLabels(f"{grid.name} labels no pixel of the scene")
    numbers = numbers_in(grid, values, class_names, legend)
    own = class_pixels(grid, scene, {value: found.counts[value] for value in numbers})
    indices = np.searchsorted(list(numbers), own.values[:, 0])
    return own._replace(values=np.array(list(numbers.values()), np.int64)[indices])


def with_test(own: LabelledPixels, test: LabelledPixels, name: str) -> LabelledPixels:
    """Merge the training labels with the test labels, whose shape index becomes −1."""
    is_shared = np.isin(test.pixels, own.pixels)
    if is_shared.all():
        raise ValueError(f"every pixel of {name} has a training label too, so none is left to test")
    if is_shared.any():
        note(f"{name}: {is_shared.sum():,} pixels have a training label too, and are not tested")
    test = test._replace(shapes=np.full(len(is_shared), -1)).where(~is_shared)
    both = LabelledPixels(*map(np.concatenate, zip(own, test, strict=True)))
    return both.where(np.argsort(both.pixels))
