"""Reading labels onto the pixels of a scene.

What the values and the columns mean is inferred for the training labels, in values.py and
columns.py. A run's other labels, and its own when it resumes, are read by its legend.
"""

from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ....data.labels import Written
from ....data.reading import column_names
from ....notices import note, some_of
from ....objectives import Objective
from ..io.scene import Scene
from .columns import has_columns, infer_column
from .labelled import Labelled, NoLabels, class_pixels, measured_pixels
from .legends import Legend, numbers_in
from .rasterizing import vector_sheet
from .shapes import ShapeFile, is_vector, read_shapes
from .sheets import Sheet, raster_sheet
from .values import census, class_values, known_no_label, refuse_fill


class Shapes(NamedTuple):
    """A file of shapes with the user's options, before its columns are read."""

    file: ShapeFile
    objective: type[Objective]
    columns: list[str]
    unlabelled: float | None
    names: None = None  # Of the targets, which only the columns give.

    @property
    def name(self) -> str:
        return self.file.name


def open_sheet(
    source: Any,
    name: str,
    scene: Scene,
    kind: type[Objective],
    unlabelled: float | None,
    column: Any = None,
    encoding: str | None = None,
    raw: bool = False,
) -> Sheet | Shapes:
    if not isinstance(unlabelled, Real | None):
        raise ValueError(f"unlabelled= must be a number, got {unlabelled!r}")
    if is_vector(source):
        columns = column_names(column or ())
        file = read_shapes(source, columns, encoding)
        if not any(each is not None for each in file.geometries):
            raise NoLabels(f"{file.name} holds no shapes")
        return Shapes(file, kind, columns, unlabelled)
    return raster_sheet(source, name, scene, kind.has_classes, unlabelled, raw)


def on_scene(
    labels: Sheet | Shapes, scene: Scene, known: Sequence[str] = (), legend: Legend | None = None
) -> Sheet:
    """`known` are the classes or the targets of a run."""
    if isinstance(labels, Sheet):
        return labels
    file = labels.file
    stored = [legend.column] if legend else known
    columns = labels.columns or (stored if has_columns(file, stored) else [])
    if not columns:
        column = infer_column([file])
        if column is None:
            remedy = "pass label_column= to choose"
            if known:
                remedy = "name the labels' column as in training, or label; it is unclear"
            present = some_of(list(file.columns)) or "none"
            raise ValueError(f"{remedy} among the columns of {file.name}: {present}")
        columns = [column]
    return vector_sheet(file, scene, labels.objective, columns, labels.unlabelled, known)


def read_measured(
    sheet: Sheet,
    scene: Scene,
    kind: type[Objective],
    names: Sequence[str] | None,
    known: Sequence[str] = (),
) -> tuple[Labelled, list[str]]:
    """`names` replace those that the file gives its targets, and `known` are those of a run."""
    own = measured_pixels(sheet, scene)
    refuse_fill(sheet, own.values, has_option=not known)
    written = Written(sheet.name, own.values, sheet.names if names is None else names)
    targets, names = kind.read(written, known)
    return own._replace(values=targets), names


def read_known(
    sheet: Sheet,
    scene: Scene,
    class_names: Sequence[str],
    legend: Legend | None,
    kind: type[Objective],
    unlabelled: float | None,
) -> Labelled:
    """Labels that are numbered as those of a run are."""
    if legend is None:
        own, names = read_measured(sheet, scene, kind, sheet.names, class_names)
        own = own._replace(values=kind(class_names).matched(sheet.name, own.values, names))
        return own.where(~np.isnan(own.values).all(axis=1))
    found = census(sheet, scene.shape)
    no_label = known_no_label(found, unlabelled, class_names, legend)
    values = class_values(found, no_label, legend)
    blanks = [str(value) for value in found.counts if value not in values]
    if blanks and not values:
        raise NoLabels(
            f"{sheet.name} has only the values {some_of(blanks)}, and the training labels "
            f"{some_of(class_names)}; give both the same values or names"
        )
    if blanks and unlabelled is None:
        note(f"{sheet.name}: {' or '.join(blanks)} is no class of the run, so it is no label")
    if not values:
        raise NoLabels(f"{sheet.name} labels no pixel of the scene")
    numbers = numbers_in(sheet, values, class_names, legend)
    own = class_pixels(sheet, scene, {value: found.counts[value] for value in numbers})
    places = np.searchsorted(list(numbers), own.values[:, 0])
    return own._replace(values=np.array(list(numbers.values()), np.int64)[places])


def with_test(own: Labelled, test: Labelled, name: str) -> Labelled:
    is_shared = np.isin(test.pixels, own.pixels)
    if is_shared.all():
        raise ValueError(f"every pixel of {name} has a training label too, so none is left to test")
    if is_shared.any():
        note(f"{name}: {is_shared.sum():,} pixels have a training label too, and are not tested")
    test = test._replace(shapes=np.full(len(is_shared), -1)).where(~is_shared)
    both = Labelled(*map(np.concatenate, zip(own, test, strict=True)))
    return both.where(np.argsort(both.pixels))
