"""Reading labels onto the pixels of a scene."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from ....data.labels import Written
from ....data.reading import column_names
from ....notices import note, some_of
from ....objectives import Objective, objective_named
from ..io.scene import Scene
from .labelled import Labelled, class_pixels, measured_pixels
from .legends import Legend, census, class_values, legend_for, named, numbers_in
from .rasterizing import vector_sheet
from .shapes import is_vector
from .sheets import Sheet, raster_sheet


def read_truth(
    source: Any,
    scene: Scene,
    class_names: Sequence[str],
    legend: Legend | None,
    objective: str,
    *,
    label_column: str | Sequence[str] | None = None,
    unlabelled: float | None = None,
    encoding: str | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The pixels and targets of a file or an array of labels, numbered as a run's are."""
    kind = objective_named(objective)
    sheet = open_sheet(source, "labels", scene, kind, unlabelled, label_column, encoding)
    truth = read_known(sheet, scene, class_names, legend, kind, unlabelled)
    return truth.pixels, truth.values


def open_sheet(
    source: Any,
    name: str,
    scene: Scene,
    kind: type[Objective],
    unlabelled: float | None,
    column: Any = None,
    encoding: str | None = None,
) -> Sheet:
    if not isinstance(unlabelled, Real | None):
        raise ValueError(f"unlabelled= must be a number, got {unlabelled!r}")
    if isinstance(source, Sheet):
        return source
    if is_vector(source):
        columns = column_names(column or ())
        return vector_sheet(source, scene, kind.has_classes, columns, unlabelled, encoding)
    return raster_sheet(source, name, scene, kind.has_classes, unlabelled)


def read_classes(
    sheet: Sheet, scene: Scene, class_names: Sequence[str] | None, unlabelled: float | None
) -> tuple[Labelled, list[str], Legend]:
    found = census(sheet, scene.shape)
    values = class_values(sheet, found, unlabelled)
    own = class_pixels(sheet, scene, {value: found.counts[value] for value in values})
    name_of = dict(zip(values, named(sheet, values, class_names), strict=True))
    kept, numbers = np.unique(own.values[:, 0].astype(np.int64), return_inverse=True)
    names = [name_of[value] for value in kept.tolist()]
    if lost := [name for name in (sheet.texts or name_of).values() if name not in names]:
        note(f"{sheet.name}: these classes have no usable pixel, and are left out: {some_of(lost)}")
    if len(names) < 2:
        has_blank = bool(sheet.colours) or len(values) < len(found.counts)
        raise ValueError(
            f"{sheet.name} has only the class {names[0]}, and a map needs two; label the "
            "background too" + (", or pass unlabelled=-1 if it is a class" if has_blank else "")
        )
    largest = 2**32 - 1 if scene.is_georeferenced else 2**16 - 1
    return own._replace(values=numbers), names, legend_for(sheet, kept.tolist(), names, largest)


def read_measured(
    sheet: Sheet,
    scene: Scene,
    kind: type[Objective],
    names: Sequence[str] | None,
    known: Sequence[str] = (),
) -> tuple[Labelled, list[str]]:
    own = measured_pixels(sheet, scene)
    targets, names = kind.read(Written(sheet.name, own.values, names), known)
    return own._replace(values=targets), names


def read_known(
    sheet: Sheet,
    scene: Scene,
    class_names: Sequence[str],
    legend: Legend | None,
    kind: type[Objective],
    unlabelled: float | None,
) -> Labelled:
    if legend is None:
        own, names = read_measured(sheet, scene, kind, sheet.names, class_names)
        own = own._replace(values=kind(class_names).matched(sheet.name, own.values, names))
        return own.where(~np.isnan(own.values).all(axis=1))
    found = census(sheet, scene.shape)
    numbers = numbers_in(sheet, class_values(sheet, found, unlabelled, legend), class_names, legend)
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
