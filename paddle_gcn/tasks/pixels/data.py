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
from .io.bands import BandSchema
from .io.opening import open_scene
from .io.scene import Scene
from .labels.legends import Legend
from .labels.reading import open_sheet, read_classes, read_known, read_measured, with_test
from .labels.shapes import is_vector
from .schema import Inferred, SceneSchema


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
        nodata: as in `load_scene`.
        objective: "classification", "regression" or "multilabel". For the last two, the labels are
            `[H, W, K]` numbers, NaN is a missing one, and `class_names` names the K bands.
        source, read_with, notes: the path, the options and the guesses of a reader. A run keeps
            them.
        inferred: what a run that resumes has kept of its first reading.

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
        nodata: float | None = None,
        objective: str = DEFAULT,
        source: str | None = None,
        read_with: dict[str, Any] | None = None,
        notes: Sequence[str] = (),
        inferred: Inferred | None = None,
    ) -> None:
        self.name = name
        self.objective = objective
        self.source = source
        self.read_with = dict(read_with or {})
        kind = objective_named(objective)
        self.legend: Legend | None = None
        known = inferred.class_names if inferred else ()
        with collected() as found:
            self.scene = scene = _scene_for(bands, labels, nodata, inferred and inferred.bands)
            sheet = open_sheet(labels, "labels", scene, kind, unlabelled)
            if kind.has_classes:
                own, self.class_names, self.legend = read_classes(
                    sheet, scene, class_names, unlabelled, known, inferred and inferred.legend
                )
            else:
                names = None if class_names is None else list(map(str, class_names))
                own, self.class_names = read_measured(sheet, scene, kind, names, known)
            if test_labels is not None:
                sheet = open_sheet(test_labels, "test_labels", scene, kind, unlabelled)
                test = read_known(sheet, scene, self.class_names, self.legend, kind, unlabelled)
                own = with_test(own, test, sheet.name)
        self.pixels, self.targets, self.shapes = own
        self.is_test = self.shapes < 0
        self.notes = list(dict.fromkeys([*notes, *found]))

    @property
    def scenes(self) -> list[Scene]:
        return [self.scene]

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
    nodata: float | None = None,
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
        nodata: a stored value that marks the scene's gaps, if its files do not declare it. NaN
            says that a value such as −9999 is data.
        objective: "classification", "regression" or "multilabel".
        encoding: of the text of a Shapefile that does not say it.

    >>> load_scene().scene.shape
    (145, 145)
    """
    if scene is None and labels is None:
        options = {
            "test_labels": test_labels,
            "label_column": one_or_more(label_column),
            "unlabelled": unlabelled,
            "nodata": nodata,
            "encoding": encoding,
            "objective": None if objective == DEFAULT else objective,
        }
        refuse(options, "needs your own scene= and labels=")
        return _indian_pines()
    schema = infer_schema(
        scene,
        labels,
        test_labels=test_labels,
        label_column=label_column,
        unlabelled=unlabelled,
        objective=objective,
        encoding=encoding,
    )
    return read(schema, nodata)


def infer_schema(
    scene: PathLike | Sequence[PathLike] | None = None,
    labels: PathLike | None = None,
    *,
    test_labels: PathLike | None = None,
    label_column: str | Sequence[str] | None = None,
    unlabelled: float | None = None,
    objective: str = DEFAULT,
    encoding: str | None = None,
    raw_labels: bool = False,
) -> SceneSchema:
    """The checked options of `load_scene`, with absolute paths."""
    if scene is None or labels is None:
        raise ValueError("pass both scene= and labels=, or neither for Indian Pines")
    files = scene if isinstance(scene, list | tuple) else [scene]
    schema = SceneSchema(
        scene=[_absolute(each) for each in files],
        labels=_absolute(labels),
        test_labels=None if test_labels is None else _absolute(test_labels),
        label_column=one_or_more(label_column),
        unlabelled=None if unlabelled is None else np.asarray(unlabelled).item(),
        objective=objective,
        encoding=encoding,
        raw_labels=raw_labels,
    )
    if not (is_vector(schema.labels) or is_vector(schema.test_labels)):
        options = {"label_column": schema.label_column, "encoding": encoding}
        refuse(options, "is only for labels that are shapes")
    return schema


def read(
    schema: SceneSchema, nodata: float | None = None, inferred: Inferred | None = None
) -> SceneData:
    """The first reading infers what the values mean, and later ones follow `inferred`."""
    objective = schema.objective or DEFAULT
    kind = objective_named(objective)
    with collected() as notes:
        scene = _scene_for(schema.scene, schema.labels, nodata, inferred and inferred.bands)
        own, test = (
            path
            and open_sheet(
                path,
                path,
                scene,
                kind,
                schema.unlabelled,
                schema.label_column,
                schema.encoding,
                raw=schema.raw_labels,
            )
            for path in (schema.labels, schema.test_labels)
        )
    return SceneData(
        scene.name,
        scene,
        own,
        test_labels=test,
        unlabelled=schema.unlabelled,
        objective=objective,
        source=str(scene.files[0]),
        read_with=schema.as_dict(),
        notes=notes,
        inferred=inferred,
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


def _scene_for(
    bands: object, labels: object, nodata: float | None, schema: BandSchema | None
) -> Scene:
    shape: Shape | None = None
    if not (isinstance(bands, Scene) or is_vector(labels)):
        # What is wrong with the labels is said when they are read in earnest.
        with contextlib.suppress(ValueError), collected(quiet=True):
            shape = open_raster(labels, Wanted(is_labels=True)).shape
    return open_scene(bands, shape, nodata, schema)
