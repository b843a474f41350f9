"""The data of semantic segmentation: scenes, with labels for some of their pixels."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from ...checks import PathLike, refuse
from ...data.rasters.formats import is_path
from ...data.reading import one_or_more
from ...notices import collected, note, some_of
from ...objectives import DEFAULT, objective_named
from .examples import scene_numbers
from .inputs import SceneInputs, given_labels, open_scenes, require_georeferenced
from .io.bands import BandSchema
from .io.opening import open_scene
from .io.scene import Scene
from .io.several import limit_open_scenes
from .labels.labelled import LabelledPixels
from .labels.legends import Legend
from .labels.reading import with_test
from .labels.several import LabelFiles, LabelInput
from .schema import Inferred, Labels, Scenes, SceneSchema, infer_schema


class SceneData:
    """A scene with sparse labels, for semantic segmentation by `train_pixels`.

    By default, 0 and negative values mean unlabelled, and a note says what was assumed. Only the
    labelled pixels are stored: `pixels` has their indices, row · W + column, and `targets`,
    `shapes` and `is_test` have one entry for each. Data from a folder has several `scenes`, and
    `scene_of` has the scene index of each labelled pixel.

    Args:
        name: shown in the run's summary.
        bands: an `[H, W, C]` array. A pixel that is NaN or masked in any band is left out.
        labels: an `[H, W]` array of integer classes. For other targets, see `objective`.
        class_names: optional, a name for each class value, in ascending order.
        test_labels: optional, like `labels`. They are used only for the test score.
        unlabelled: the value of unlabelled pixels. With −1, 0 is a class.
        nodata: as in `load_scene`.
        objective: "classification", "regression" or "multilabel". For the last two, the labels are
            `[H, W, K]` numbers, NaN is a missing target, and `class_names` names the K targets.
        source, read_with, notes: the path, the options and the notes of the reader, which a run
            stores.

    >>> labels = np.array([[1, 0, 0], [0, 0, 2]])
    >>> SceneData("mine", np.ones((2, 3, 4)), labels, ["water", "wood"]).pixels.tolist()
    [0, 5]
    """

    def __init__(
        self,
        name: str,
        bands: ArrayLike | Scene,
        labels: ArrayLike,
        class_names: Sequence[str] | None = None,
        *,
        test_labels: ArrayLike | None = None,
        unlabelled: float | None = None,
        nodata: float | None = None,
        objective: str = DEFAULT,
        source: str | None = None,
        read_with: dict[str, Any] | None = None,
        notes: Sequence[str] = (),
    ) -> None:
        names = None if class_names is None else tuple(map(str, class_names))
        if labels is None:
            raise ValueError(f"{name} needs labels, as an array of its scene's size")
        train = LabelInput(_snapshot(labels), "labels", names, unlabelled)
        test = LabelInput(_snapshot(test_labels), "test_labels", None, unlabelled)
        self._read([SceneInputs(bands, train, test)], objective, nodata)
        self.name = name
        self.source = source
        self.read_with = dict(read_with or {})
        self.notes: list[str] = list(dict.fromkeys([*notes, *self.notes]))

    @classmethod
    def of_parts(
        cls,
        parts: list[SceneInputs],
        objective: str,
        nodata: float | None,
        inferred: Inferred | None,
    ) -> "SceneData":
        """Read several scenes together, so that they share their bands and their classes."""
        data = cls.__new__(cls)
        data._read(parts, objective, nodata, inferred)
        return data

    def _read(
        self,
        parts: list[SceneInputs],
        objective: str,
        nodata: float | None,
        inferred: Inferred | None = None,
    ) -> None:
        kind = objective_named(objective)
        self.objective = objective
        self.source = None
        self.read_with = {}
        self.legend: Legend | None = None
        self._parts = parts
        self._has_blank = False
        band_schema = None
        known_names: Sequence[str] = ()
        known_legend = None
        if inferred is not None:
            band_schema, known_names, known_legend = inferred
        with collected() as notes:
            scenes = limit_open_scenes(open_scenes(parts, nodata, band_schema))
            given = [part.labels for part in parts]
            files = LabelFiles(scenes, given, kind, known_names, known_legend)
            if kind.has_classes:
                labels, self.class_names, self.legend, self._has_blank = files.classes()
            else:
                labels, self.class_names = files.measured()
            tests = [part.test_labels for part in parts]
            if any(each.source is not None for each in tests):
                files = LabelFiles(scenes, tests, kind, self.class_names, self.legend)
                for number, test in files.numbered().items():
                    no_labels = test.where(np.zeros(0, int))
                    train = labels.get(number, no_labels)
                    labels[number] = with_test(train, test, tests[number].name)
        self.scenes = scenes
        self.notes = notes
        self.name = _name_of(scenes)
        self.scene_of, examples = _concatenated(labels, len(scenes))
        self.pixels, self.targets, self.shapes = examples
        self.is_test = self.shapes < 0

    @property
    def scene(self) -> Scene:
        """The scene, if the data has only one."""
        if len(self.scenes) > 1:
            raise ValueError(
                f"{self.name} has {len(self.scenes):,} scenes; use .scenes, not .scene"
            )
        return self.scenes[0]

    @property
    def label_files(self) -> list[PathLike]:
        sources = [each.source for part in self._parts for each in (part.labels, part.test_labels)]
        return list(dict.fromkeys(filter(is_path, sources)))

    def require_two_classes(self) -> None:
        if self.legend is None or len(self.class_names) > 1:
            return
        files = [part.labels.name for part in self._parts if part.labels.source is not None]
        files = list(dict.fromkeys(files))
        verb = "have" if len(files) > 1 else "has"
        message = (
            f"{some_of(files, 3)} {verb} only the class {self.class_names[0]}, but segmentation "
            "needs at least two; label the background too"
        )
        if self._has_blank:
            message += ", or pass unlabelled=-1 if it is a class"
        raise ValueError(message)

    def __repr__(self) -> str:
        if len(self.scenes) > 1:
            size = f"{len(self.scenes):,} scenes"
        else:
            size = str([*self.scene.shape, self.scene.num_bands])
        return f"SceneData({self.name!r}, {size}, {len(self.pixels):,} labelled pixels)"


def joined(several: Sequence[SceneData]) -> SceneData:
    """Combine data sets. Their labels are read again, so that a value means the same in all."""
    first, *others = several
    if not others:
        return first
    parts = []
    for data in several:
        if data.objective != first.objective:
            raise ValueError(
                f"{data.name} has objective={data.objective}, and {first.name} has "
                f"objective={first.objective}; give all scenes the same objective"
            )
        for part, scene in zip(data._parts, data.scenes, strict=True):
            name = scene.name if len(data.scenes) > 1 else data.name
            labels = _named(part.labels, name)
            tests = _named(part.test_labels, name)
            parts.append(SceneInputs(scene, labels, tests, name))
    result = SceneData.of_parts(parts, first.objective, nodata=None, inferred=None)
    schemas = [msgspec.convert(data.read_with, SceneSchema) for data in several]
    options = [
        msgspec.structs.replace(each, scene=[], labels="", test_labels=None) for each in schemas
    ]
    are_files = all(each.scene for each in schemas)
    are_read_alike = all(each == options[0] for each in options)
    if are_files and are_read_alike:  # Then the run can read them again by itself.
        test_files = [part.test_labels.source for part in parts]
        result.source = first.source
        result.read_with = msgspec.structs.replace(
            options[0],
            scene=[files for each in schemas for files in each.scenes],
            labels=[part.labels.source for part in parts],
            test_labels=test_files if any(test_files) else None,
        ).as_dict()
    return result


def load_scene(
    scene: Scenes | None = None,
    labels: Labels | None = None,
    *,
    test_labels: Labels | None = None,
    label_column: str | Sequence[str] | None = None,
    unlabelled: float | None = None,
    nodata: float | None = None,
    objective: str = DEFAULT,
    encoding: str | None = None,
) -> SceneData:
    """Read one or several scenes and their labels for semantic segmentation.

    Without arguments, it returns a small copy of Indian Pines.

    Args:
        scene: a raster, an image, a `.npy` or `.mat` file, or a list of files that are its bands.
            Several scenes are a folder, or a list with a list of files for each.
        labels: such a file too, or shapes in a Shapefile, a GeoPackage, GeoJSON or LabelMe JSON.
            For several scenes, a list, a folder whose files have the scenes' stems, or one file
            of shapes for all.
        test_labels: optional, like `labels`. They are used only for the test score.
        label_column: the attribute column with the shapes' classes, or the columns with targets.
        unlabelled: the value of unlabelled pixels. By default it is inferred, usually as 0, and a
            note reports it.
        nodata: a stored value that marks the scene's gaps, if its files do not declare it. NaN
            says that a value such as −9999 is data.
        objective: "classification", "regression" or "multilabel".
        encoding: the text encoding of a Shapefile that does not declare one.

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


def read(
    schema: SceneSchema, nodata: float | None = None, inferred: Inferred | None = None
) -> SceneData:
    """Read the schema's files. What their values mean is inferred, unless `inferred` gives it."""
    scenes = schema.scenes
    labels = given_labels(schema, schema.labels, len(scenes))
    tests = given_labels(schema, schema.test_labels, len(scenes))
    parts = [SceneInputs(*each) for each in zip(scenes, labels, tests, strict=True)]
    if len(scenes) > 1:
        for shared in (schema.labels, schema.test_labels):
            opened = (open_scene(files, schema=BandSchema()) for files in scenes)
            require_georeferenced(shared, opened)
    data = SceneData.of_parts(parts, schema.objective or DEFAULT, nodata, inferred)
    data.source = str(data.scenes[0].files[0])
    data.read_with = schema.as_dict()
    return data


def _indian_pines() -> SceneData:
    with np.load(Path(__file__).with_name("indian_pines.npz")) as file:
        bands = file["low"] + file["step"] * file["bands"].transpose(1, 2, 0)
        labels = file["labels"]
        names = file["class_names"].tolist()
    with collected() as notes:
        note(
            f"this copy of Indian Pines has every pixel and label, but {bands.shape[2]} bands in "
            "place of 200: each is the mean of adjacent ones, rounded to 256 levels"
        )
    return SceneData("indian-pines", bands, labels, names, unlabelled=0, notes=notes)


def _snapshot(labels: ArrayLike | None) -> ArrayLike | None:
    """Copy a writable array: `joined` reads it again, and the user may have changed it by then."""
    is_mapped = isinstance(labels, np.memmap)
    if isinstance(labels, np.ndarray) and labels.flags.writeable and not is_mapped:
        return labels.copy()
    return labels


def _named(given: LabelInput, scene: str) -> LabelInput:
    """Add the scene's name to that of an array, so that messages tell the arrays apart."""
    if is_path(given.source):
        return given
    return given._replace(name=f"{scene}'s {given.name}")


def _name_of(scenes: list[Scene]) -> str:
    """The name of the only scene, or of the folder that has all of them."""
    if len(scenes) == 1:
        return scenes[0].name
    if all(scene.files for scene in scenes):
        folders = {scene.files[0].parent.name for scene in scenes}
        if len(folders) == 1:
            return folders.pop() or "scenes"
    return "scenes"


def _concatenated(
    labels: dict[int, LabelledPixels], count: int
) -> tuple[np.ndarray, LabelledPixels]:
    """The scene index of each example, and the examples of all `count` scenes.

    Shape indices become unique across scenes. Test labels keep the shape index −1.
    """
    parts = []
    sizes = [0] * count
    offset = 0
    for number in sorted(labels):
        part = labels[number]
        parts.append(part._replace(shapes=np.where(part.shapes < 0, -1, part.shapes + offset)))
        sizes[number] = len(part.pixels)
        offset += int(part.shapes.max()) + 1
    return scene_numbers(sizes), LabelledPixels(*map(np.concatenate, zip(*parts, strict=True)))
