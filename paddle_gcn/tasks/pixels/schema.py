"""How a run's scene and labels are read."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from ...checks import PathLike, refuse
from ...data.reading import one_or_more
from ...objectives import DEFAULT
from .io.bands import BandSchema
from .labels.legends import Legend
from .labels.shapes import is_vector
from .pairing import folders_in, for_each, paired, require_labels, scene_groups

Scenes = PathLike | Sequence[PathLike | Sequence[PathLike]]
Labels = PathLike | Sequence[PathLike | None]


class SceneSchema(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The files and the options of `load_scene`. A run stores it as `read_with`.

    Several scenes are a list of files each. Their labels are one file for all, or a list.
    """

    scene: list[str | list[str]] = []
    labels: str | list[str | None] = ""
    test_labels: str | list[str | None] | None = None
    label_column: str | list[str] | None = None
    unlabelled: int | float | None = None
    objective: str | None = None
    encoding: str | None = None
    raw_labels: bool = False  # Whether a raster of labels gives its stored values.

    @property
    def scenes(self) -> list[list[str]]:
        """The files of each scene."""
        bands = [each for each in self.scene if isinstance(each, str)]
        if bands:
            return [bands]
        return [each for each in self.scene if isinstance(each, list)]

    @property
    def label_files(self) -> list[str]:
        files: list[str | None] = []
        for entry in (self.labels, self.test_labels):
            if isinstance(entry, list):
                files += entry
            else:
                files.append(entry)
        return list(dict.fromkeys(filter(None, files)))

    def as_dict(self) -> dict[str, Any]:
        return msgspec.to_builtins(self)


class Inferred(NamedTuple):
    """What was inferred when a run first read its data. The config stores it, even for arrays."""

    bands: BandSchema
    class_names: Sequence[str]
    legend: Legend | None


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
    """Check the options of `load_scene`, pair scenes with labels, and make the paths absolute."""
    if labels is None:  # LabelMe saves its labels beside the images.
        labels = folders_in(scene) or None
    if scene is None or labels is None:
        raise ValueError("pass both scene= and labels=, or neither for Indian Pines")
    groups = scene_groups(scene, labels)
    scenes = [files for group in groups for files in group]
    train = paired(groups, labels)
    test = None if test_labels is None else paired(groups, test_labels)
    require_labels(scenes, train, test)
    for name, files in (("labels", train), ("test_labels", test)):
        if isinstance(files, list) and not any(files):
            raise ValueError(f"{name}= names no label file")
    scene_files: list[str | list[str]] = [*scenes]
    if len(scenes) == 1:  # One scene is stored without the outer lists.
        scene_files = [*scenes[0]]
        train = str(for_each(train, 1)[0])
        test = for_each(test, 1)[0]
    if unlabelled is not None:
        unlabelled = np.asarray(unlabelled).item()
    schema = SceneSchema(
        scene=scene_files,
        labels=train,
        test_labels=test,
        label_column=one_or_more(label_column),
        unlabelled=unlabelled,
        objective=objective,
        encoding=encoding,
        raw_labels=raw_labels,
    )
    if not any(map(is_vector, schema.label_files)):
        options = {"label_column": schema.label_column, "encoding": encoding}
        refuse(options, "is only for vector labels, such as a Shapefile")
    return schema
