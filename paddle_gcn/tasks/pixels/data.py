"""A scene, with labels for some of its pixels."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...checks import PathLike, refuse
from ...data.rasters.base import Shape, Wanted
from ...data.rasters.formats import is_path, local_file, open_raster
from ...data.reading import one_or_more
from ...notices import collected, note
from ...objectives import DEFAULT, objective_named
from .io.scene import Scene, open_scene
from .labels.legends import Legend
from .labels.reading import open_sheet, read_classes, read_known, read_measured, with_test
from .labels.shapes import is_vector

__all__ = ["SceneData", "load_scene"]


class SceneData:
    """A scene, and labels for some of its pixels.

    By default 0 and negative values are no label, and a note says what was chosen. The labels are
    kept sparse: `pixels` has their places as row · W + column, and `targets`, `shapes` and
    `is_test` have an entry for each.

    Args:
        name: shown in the run's summary.
        bands: an `[H, W, C]` array. A pixel that is NaN or masked in any band is left out.
        labels: an `[H, W]` array of whole numbers, or see `objective`.
        class_names: optional, a name for each value that is a class, from the lowest up.
        test_labels: optional, like `labels`. They reach nothing but the score.
        unlabelled: the value that is no label. With −1, 0 is a class.
        objective: "classification", "regression" or "multilabel". For the last two, the labels are
            `[H, W, K]` numbers, NaN is a missing one, and `class_names` names the K bands.
        source, read_with, notes: the path, the options and the guesses of a reader. A run keeps
            them.

    >>> labels = np.array([[1, 0, 0], [0, 0, 2]])
    >>> SceneData("mine", np.ones((2, 3, 4)), labels, ["water", "wood"]).pixels.tolist()
    [0, 5]
    """

    def __init__(
        self,
        name: str,
        bands: Any,
        labels: Any,
        class_names: Sequence[str] | None = None,
        *,
        test_labels: Any = None,
        unlabelled: float | None = None,
        objective: str = DEFAULT,
        source: str | None = None,
        read_with: dict[str, Any] | None = None,
        notes: Sequence[str] = (),
    ) -> None:
        self.name, self.objective, self.source = name, objective, source
        self.read_with, kind = dict(read_with or {}), objective_named(objective)
        self.legend: Legend | None = None
        with collected() as found:
            self.scene = scene = _scene_for(bands, labels)
            sheet = open_sheet(labels, "labels", scene, kind, unlabelled)
            if kind.has_classes:
                own, self.class_names, self.legend = read_classes(
                    sheet, scene, class_names, unlabelled
                )
            else:
                names = sheet.names if class_names is None else list(map(str, class_names))
                own, self.class_names = read_measured(sheet, scene, kind, names)
            if test_labels is not None:
                sheet = open_sheet(test_labels, "test_labels", scene, kind, unlabelled)
                test = read_known(sheet, scene, self.class_names, self.legend, kind, unlabelled)
                own = with_test(own, test, sheet.name)
        self.pixels, self.targets, self.shapes = own
        self.is_test, self.notes = self.shapes < 0, list(dict.fromkeys([*notes, *found]))

    def __repr__(self) -> str:
        size = [*self.scene.shape, self.scene.num_bands]
        return f"SceneData({self.name!r}, {size}, {len(self.pixels):,} labelled pixels)"


def load_scene(
    scene: PathLike | Sequence[PathLike] | None = None,
    labels: PathLike | None = None,
    *,
    test_labels: PathLike | None = None,
    label_column: str | Sequence[str] | None = None,
    unlabelled: float | None = None,
    objective: str = DEFAULT,
    encoding: str | None = None,
) -> SceneData:
    """Read a scene and its labels. With no arguments, a small copy of Indian Pines.

    Args:
        scene: a raster, a picture, a `.npy` or `.mat` file, or a list of files that are its bands.
        labels: such a file too, or shapes in a Shapefile, a GeoPackage or GeoJSON.
        test_labels: optional, like `labels`. They reach nothing but the score.
        label_column: the shapes' column with the class, or their columns with the targets.
        unlabelled: the value that is no label. By default it is usually 0, and a note says it.
        objective: "classification", "regression" or "multilabel".
        encoding: of the text of a Shapefile that does not say it.

    >>> load_scene().scene.shape
    (145, 145)
    """
    kind, column = objective_named(objective), one_or_more(label_column)
    if scene is None and labels is None:
        options = {"test_labels": test_labels, "label_column": column, "unlabelled": unlabelled}
        options |= {"encoding": encoding, "objective": None if objective == DEFAULT else objective}
        refuse(options, "needs your own scene= and labels=")
        return _indian_pines()
    if scene is None or labels is None:
        raise ValueError("pass both scene= and labels=, or neither for Indian Pines")
    files = [_absolute(each) for each in (scene if isinstance(scene, list | tuple) else [scene])]
    paths = [None if each is None else _absolute(each) for each in (labels, test_labels)]
    if not any(map(is_vector, paths)):
        refuse({"label_column": column, "encoding": encoding}, "is only for labels that are shapes")
    with collected() as notes:
        opened = _scene_for(files, paths[0])
        own, test = (
            path and open_sheet(path, path, opened, kind, unlabelled, column, encoding)
            for path in paths
        )
    read_with: dict[str, Any] = {"scene": files, "labels": paths[0], "test_labels": paths[1]}
    read_with |= {"label_column": column, "objective": objective, "encoding": encoding}
    read_with["unlabelled"] = None if unlabelled is None else np.asarray(unlabelled).item()
    return SceneData(
        opened.name,
        opened,
        own,
        test_labels=test,
        unlabelled=unlabelled,
        objective=objective,
        source=str(opened.files[0]),
        read_with={key: value for key, value in read_with.items() if value is not None},
        notes=notes,
    )


def _indian_pines() -> SceneData:
    with np.load(Path(__file__).with_name("indian_pines.npz")) as file:
        bands = file["low"] + file["step"] * file["bands"].transpose(1, 2, 0)
        labels, names = file["labels"], file["class_names"].tolist()
    with collected() as notes:
        note(
            f"this copy of Indian Pines has every pixel and label, but {bands.shape[2]} bands in "
            "place of 200: each is the mean of adjacent ones, rounded to 256 levels"
        )
    return SceneData("indian-pines", bands, labels, names, unlabelled=0, notes=notes)


def _absolute(source: Any) -> str:
    if not is_path(source):
        raise ValueError("load_scene takes paths; for arrays, use SceneData")
    path, part = local_file(source)
    return f"{path}:{part}" if part else str(path)


def _scene_for(bands: Any, labels: Any) -> Scene:
    shape: Shape | None = None
    if not (isinstance(bands, Scene) or is_vector(labels)):
        # What is wrong with the labels is said when they are read in earnest.
        with contextlib.suppress(ValueError), collected(quiet=True):
            shape = open_raster(labels, Wanted(is_labels=True)).shape
    return open_scene(bands, shape)
