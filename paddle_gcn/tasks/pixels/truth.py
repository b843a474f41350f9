"""Read the scenes and the labels that a finished run is scored on."""

from collections.abc import Callable
from typing import Any

import numpy as np
from msgspec.structs import replace

from ...data.rasters.files import is_path
from ...data.reading import Reading
from ...objectives import objective_named
from .examples import GroundTruth, scene_numbers
from .inputs import given_labels, require_georeferenced
from .io.scene import Scene
from .io.several import limit_open_scenes
from .labels.several import LabelFiles
from .pairing import paired, require_labels, scene_groups
from .schema import Inferred, SceneSchema


def read_truth(
    source: object,
    labels: Any,
    open_scene: Callable[[object], Scene],
    schema: SceneSchema,
    inferred: Inferred,
    objective: str,
    given: Reading,
) -> GroundTruth:
    """`source` and `labels` are as `load_scene` takes them, or arrays of one scene."""
    sources: list[Any] = [source]
    if _are_paths(source) and _are_paths(labels):
        groups = scene_groups(source, labels)
        sources = [files for group in groups for files in group]
        labels = paired(groups, labels)
        require_labels(sources, labels)
    elif _are_paths(source) and sum(map(len, scene_groups(source))) > 1:
        raise ValueError("an array labels one scene; for several, pass a list of SceneData")
    else:
        labels = [labels]
    scenes = limit_open_scenes((open_scene(each), each) for each in sources)
    if len(scenes) > 1:
        require_georeferenced(labels, scenes)

    files = []
    for each in given_labels(replace(schema, encoding=given.encoding), labels, len(scenes)):
        if is_path(each.source) and each.source in schema.label_files:
            each = each._replace(encoding=given.encoding or schema.encoding)
        files.append(each)
    kind = objective_named(objective)
    found = LabelFiles(scenes, files, kind, inferred.class_names, inferred.legend).numbered()
    sizes = [0] * len(scenes)
    for number, labelled in found.items():
        sizes[number] = len(labelled.pixels)
    name = scenes[0].name if len(scenes) == 1 else f"{len(scenes):,} scenes"
    return GroundTruth(
        name,
        scenes,
        scene_of=scene_numbers(sizes),
        pixels=np.concatenate([each.pixels for each in found.values()]),
        targets=np.concatenate([each.values for each in found.values()]),
    )


def _are_paths(source: object) -> bool:
    if isinstance(source, list | tuple):
        return all(map(_are_paths, source))
    return is_path(source)
