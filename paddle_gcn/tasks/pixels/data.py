"""Scenes, with labels for some of their pixels."""

import contextlib
import copy
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from ...checks import PathLike, refuse
from ...data.rasters.base import Shape, Wanted
from ...data.rasters.formats import is_path, open_raster
from ...data.reading import one_or_more
from ...notices import collected, note, some_of
from ...objectives import DEFAULT, objective_named
from .examples import scene_numbers
from .io.bands import BandSchema
from .io.opening import open_like, open_scene
from .io.scene import Scene
from .io.several import few_open, title_of
from .labels.labelled import Labelled
from .labels.legends import Legend
from .labels.reading import with_test
from .labels.several import Given, LabelFiles
from .labels.shapes import is_vector
from .pairing import Paired, folders_in, for_each, paired, require_labels, scene_groups
from .schema import Inferred, SceneSchema

Scenes = PathLike | Sequence[PathLike | Sequence[PathLike]]
Labels = PathLike | Sequence[PathLike | None]


class SceneInputs(NamedTuple):
    """What is given for one scene."""

    bands: Any
    labels: Given
    test_labels: Given
    name: str | None = None  # If not that of its file.


class SceneData:
    """A scene, and labels for some of its pixels.

    By default 0 and negative values are no label, and a note says what was chosen. The labels are
    kept sparse: `pixels` has their places as row · W + column, and `targets`, `shapes` and
    `is_test` have an entry for each. That of a folder has several `scenes`, and `scene_of` has
    the number of each pixel's scene.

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
    ) -> None:
        names = None if class_names is None else tuple(map(str, class_names))
        if labels is None:
            raise ValueError(f"{name} needs labels, as an array of its scene's size")
        own = Given(_unchanging(labels), "labels", names, unlabelled)
        test = Given(_unchanging(test_labels), "test_labels", None, unlabelled)
        self._read([SceneInputs(bands, own, test)], objective, nodata)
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
        with collected() as notes:
            self.scenes = scenes = few_open(_opened(parts, nodata, inferred and inferred.bands))
            run = (inferred.class_names, inferred.legend) if inferred else ((), None)
            files = LabelFiles(scenes, [part.labels for part in parts], kind, *run)
            if kind.has_classes:
                labels, self.class_names, self.legend, self._has_blank = files.classes()
            else:
                labels, self.class_names = files.measured()
            tests = [part.test_labels for part in parts]
            if any(each.source is not None for each in tests):
                files = LabelFiles(scenes, tests, kind, self.class_names, self.legend)
                for number, test in files.numbered().items():
                    own = labels.get(number, test.where(np.zeros(0, int)))
                    labels[number] = with_test(own, test, tests[number].name)
        self.notes = notes
        self.name = _name_of(scenes)
        self.scene_of, (self.pixels, self.targets, self.shapes) = _in_one(labels, len(scenes))
        self.is_test = self.shapes < 0

    @property
    def scene(self) -> Scene:
        """The only one."""
        if len(self.scenes) > 1:
            raise ValueError(f"{self.name} has {len(self.scenes):,} scenes, where one is needed")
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
        raise ValueError(
            f"{some_of(files, 3)} {'have' if files[1:] else 'has'} only the class "
            f"{self.class_names[0]}, and a map needs two; label the background too"
            + (", or pass unlabelled=-1 if it is a class" if self._has_blank else "")
        )

    def __repr__(self) -> str:
        first = self.scenes[0]
        size = (
            f"{len(self.scenes):,} scenes" if self.scenes[1:] else [*first.shape, first.num_bands]
        )
        return f"SceneData({self.name!r}, {size}, {len(self.pixels):,} labelled pixels)"


def joined(several: Sequence[SceneData]) -> SceneData:
    """Their labels are read again, so that a value means the same in all of them."""
    first, *others = several
    if not others:
        return first
    parts = []
    for data in several:
        if data.objective != first.objective:
            raise ValueError(
                f"{data.name} has objective={data.objective}, and {first.name} has "
                f"objective={first.objective}; give all scenes the same"
            )
        for part, scene in zip(data._parts, data.scenes, strict=True):
            name = scene.name if data.scenes[1:] else data.name
            labels, tests = (_named(each, name) for each in (part.labels, part.test_labels))
            parts.append(SceneInputs(scene, labels, tests, name))
    result = SceneData.of_parts(parts, first.objective, None, None)
    schemas = [msgspec.convert(data.read_with, SceneSchema) for data in several]
    options = [
        msgspec.structs.replace(each, scene=[], labels="", test_labels=None) for each in schemas
    ]
    if all(each.scene for each in schemas) and all(each == options[0] for each in options):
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
    """Read one or several scenes and their labels. With no arguments, a small copy of Indian Pines.

    Args:
        scene: a raster, a picture, a `.npy` or `.mat` file, or a list of files that are its bands.
            Several scenes are a folder, or a list with a list of files for each.
        labels: such a file too, or shapes in a Shapefile, a GeoPackage, GeoJSON or LabelMe JSON.
            For several scenes, a list, a folder whose files have the scenes' stems, or one file
            of shapes for all.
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
    scene: Scenes | None = None,
    labels: Labels | None = None,
    *,
    test_labels: Labels | None = None,
    label_column: str | Sequence[str] | None = None,
    unlabelled: float | None = None,
    objective: str = DEFAULT,
    encoding: str | None = None,
    raw_labels: bool = False,
) -> SceneSchema:
    """The checked options of `load_scene`, with absolute paths."""
    if labels is None:  # LabelMe saves beside the pictures.
        labels = folders_in(scene) or None
    if scene is None or labels is None:
        raise ValueError("pass both scene= and labels=, or neither for Indian Pines")
    groups = scene_groups(scene, labels)
    scenes = [files for group in groups for files in group]
    own = paired(groups, labels)
    test = None if test_labels is None else paired(groups, test_labels)
    require_labels(scenes, own, test)
    for name, files in (("labels", own), ("test_labels", test)):
        if isinstance(files, list) and not any(files):
            raise ValueError(f"{name}= names no file of labels")
    is_one = len(scenes) == 1
    schema = SceneSchema(
        scene=[*scenes[0]] if is_one else [*scenes],
        labels=str(for_each(own, 1)[0]) if is_one else own,
        test_labels=for_each(test, 1)[0] if is_one else test,
        label_column=one_or_more(label_column),
        unlabelled=None if unlabelled is None else np.asarray(unlabelled).item(),
        objective=objective,
        encoding=encoding,
        raw_labels=raw_labels,
    )
    if not any(map(is_vector, schema.label_files)):
        options = {"label_column": schema.label_column, "encoding": encoding}
        refuse(options, "is only for labels that are shapes")
    return schema


def read(
    schema: SceneSchema, nodata: float | None = None, inferred: Inferred | None = None
) -> SceneData:
    """The first reading infers what the values mean, and later ones follow `inferred`."""
    scenes = schema.scenes
    labels = given_labels(schema, schema.labels, len(scenes))
    tests = given_labels(schema, schema.test_labels, len(scenes))
    parts = [SceneInputs(*each) for each in zip(scenes, labels, tests, strict=True)]
    for shared in (schema.labels, schema.test_labels) if scenes[1:] else ():
        require_placed(shared, (open_scene(files, schema=BandSchema()) for files in scenes))
    data = SceneData.of_parts(parts, schema.objective or DEFAULT, nodata, inferred)
    data.source = str(data.scenes[0].files[0])
    data.read_with = schema.as_dict()
    return data


def given_labels(schema: SceneSchema, files: Paired | None, count: int) -> list[Given]:
    """For each of so many scenes."""
    options = schema.unlabelled, schema.label_column, schema.encoding, schema.raw_labels
    return [
        Given(file, str(file) if is_path(file) else "labels", None, *options)
        for file in for_each(files, count)
    ]


def require_placed(labels: Paired | None, scenes: Iterable[Scene]) -> None:
    """Only their places on the ground say which of one file's labels belong to which scene."""
    if not isinstance(labels, str):
        return
    with collected(quiet=True):
        lacking = next((scene for scene in scenes if not scene.is_georeferenced), None)
    if lacking:
        raise ValueError(
            f"{labels} is given for several scenes, but {title_of(lacking)} is not georeferenced; "
            "give each scene its own labels"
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


def _unchanging(labels: Any) -> Any:
    """`joined` reads them again, when the user may have painted other labels into the array."""
    is_writable = isinstance(labels, np.ndarray) and labels.flags.writeable
    return labels.copy() if is_writable and not isinstance(labels, np.memmap) else labels


def _named(given: Given, scene: str) -> Given:
    return given if is_path(given.source) else given._replace(name=f"{scene}'s {given.name}")


def _name_of(scenes: list[Scene]) -> str:
    if len(scenes) == 1:
        return scenes[0].name
    folders = {scene.files[0].parent.name if scene.files else "" for scene in scenes}
    return folders.pop() if len(folders) == 1 and all(folders) else "scenes"


def _in_one(labels: dict[int, Labelled], count: int) -> tuple[np.ndarray, Labelled]:
    """The scene of each example, and all examples. Test labels keep the shape −1."""
    parts = []
    start = 0
    for number in sorted(labels):
        own = labels[number]
        parts.append(own._replace(shapes=np.where(own.shapes < 0, -1, own.shapes + start)))
        start += int(own.shapes.max()) + 1
    sizes = [len(labels[number].pixels) if number in labels else 0 for number in range(count)]
    return scene_numbers(sizes), Labelled(*map(np.concatenate, zip(*parts, strict=True)))


def _opened(
    parts: list[SceneInputs], nodata: float | None, schema: BandSchema | None
) -> Iterator[tuple[Scene, object]]:
    """The first scene gives the bands. Each gets a name of its own, which suits a file."""
    first = _scene_for(parts[0].bands, parts[0].labels.source, nodata, schema)
    if len(parts) == 1:
        yield first, parts[0].bands
        return
    taken: set[str] = set()
    for part in parts:
        scene = _like(first, part) if taken else copy.copy(first)
        stem = re.sub(r'[\\/:*?"<>|]', "_", part.name or scene.name)
        scene.name = stem
        count = 1
        while scene.name.casefold() in taken:
            count += 1
            scene.name = f"{stem}-{count}"
        taken.add(scene.name.casefold())
        if len(taken) == 1:
            first = scene
        yield scene, part.bands


def _like(first: Scene, part: SceneInputs) -> Scene:
    try:
        return open_like(part.bands, first.schema, first.band_names, first.num_bands)
    except ValueError as error:
        title = part.name or part.bands[0]
        raise ValueError(
            f"{title} cannot join a run whose bands are those of {title_of(first)}: {error}"
        ) from error


def _scene_for(
    bands: object, labels: object, nodata: float | None, schema: BandSchema | None
) -> Scene:
    shape: Shape | None = None
    if not (labels is None or isinstance(bands, Scene) or is_vector(labels)):
        # What is wrong with the labels is said when they are read in earnest.
        with contextlib.suppress(ValueError), collected(quiet=True):
            shape = open_raster(labels, Wanted(is_labels=True)).shape
    return open_scene(bands, shape, nodata, schema)
