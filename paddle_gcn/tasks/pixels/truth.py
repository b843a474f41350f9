"""Read the scenes and the labels that a finished run is scored on."""

from collections.abc import Callable
from typing import Any

import numpy as np
from msgspec.structs import replace

from ...data.rasters.files import is_path
from ...data.reading import Reading
from ...objectives import objective_named
from .data import given_labels, require_placed
from .examples import Truth, scene_numbers
from .io.scene import Scene
from .io.several import few_open
from .labels.several import LabelFiles
from .pairing import paired, require_labels, scene_groups
from .schema import Inferred, SceneSchema


def read_truth(
    source: Any,
    labels: Any,
    open_scene: Callable[[object], Scene],
    schema: SceneSchema,
    run: Inferred,
    objective: str,
    given: Reading,
) -> Truth:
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
    scenes = few_open((open_scene(each), each) for each in sources)
    if len(scenes) > 1:
        require_placed(labels, scenes)

    files = []
    for each in given_labels(replace(schema, encoding=given.encoding), labels, len(scenes)):
        if is_path(each.source) and each.source in schema.label_files:
            each = each._replace(encoding=given.encoding or schema.encoding)
        files.append(each)
    kind = objective_named(objective)
    found = LabelFiles(scenes, files, kind, run.class_names, run.legend).numbered()
    sizes = [len(found[k].pixels) if k in found else 0 for k in range(len(scenes))]
    return Truth(
        scenes[0].name if len(scenes) == 1 else f"{len(scenes):,} scenes",
        scenes,
        scene_numbers(sizes),
        np.concatenate([each.pixels for each in found.values()]),
        np.concatenate([each.values for each in found.values()]),
    )


def _are_paths(source: object) -> bool:
    return all(map(_are_paths, source)) if isinstance(source, list | tuple) else is_path(source)
