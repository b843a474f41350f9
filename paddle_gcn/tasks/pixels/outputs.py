"""The maps and the table of classes that a run writes for its training scenes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import replace

from ...runs.folder import CONFIG, SAMPLES
from ...runs.records import Metrics
from .data import SceneData
from .figures import MAX_SCENES, key_of
from .io.folders import distinct
from .io.maps import map_suffix
from .mapping import Mapper
from .ranges import RANGE, training_range
from .results import MapPaths, MapWriter, Overview
from .tables import Totals, class_table

if TYPE_CHECKING:
    from .task import Pixels

TABLE = "classes.csv"
FILES: tuple[str, ...] = (
    "predictions.tif",
    "predictions.tif.aux.xml",
    "predictions.png",
    "confidence.tif",
    "confidence.png",
    TABLE,
    "map.png",
)
PREDICT_OPTIONS: tuple[str, ...] = ("threshold", "out", "probabilities", "confidence", "overwrite")


def write_run_maps(task: Pixels, data: SceneData, metrics: Metrics) -> None:
    def mappers() -> Iterator[Mapper]:
        return (task.mapper(network, scene, task.objective) for scene in data.scenes)

    network = task.trained()
    run = task.run
    endings = _endings(data, task.objective.has_classes)
    maps = [f"predictions{ending}" for ending in endings]
    confidences = [f"confidence{ending}" for ending in endings]
    has_confidence = not task.objective.is_continuous
    if len(maps) > 1:
        files = maps + confidences if has_confidence else maps
        _declare(task, files)

    band_range = training_range(mappers(), len(maps))
    writer = MapWriter(task.config.legend, band_range, task.progress)
    totals = Totals(task.objective, task.config.legend)
    arrays = {RANGE: np.stack(band_range)}
    for number, mapper in enumerate(mappers()):
        confidence = run.folder / confidences[number] if has_confidence else None
        overview = Overview(mapper) if number < MAX_SCENES else None
        paths = MapPaths(run.folder / maps[number], confidence=confidence)
        writer.write(mapper, paths, totals, overview)
        if overview:
            arrays |= {key_of(name, number): each for name, each in overview.arrays().items()}
    run.write(TABLE, class_table(totals.rows(), metrics.results))
    run.write_arrays(SAMPLES, run.read_arrays(SAMPLES) | arrays)
    metrics.results["map"] = maps[0]
    if len(maps) > 1:
        metrics.results["maps"] = maps


def _endings(data: SceneData, has_classes: bool) -> list[str]:
    """What follows "predictions" and "confidence" in the names of each scene's files."""
    suffixes = [map_suffix(scene, has_classes) for scene in data.scenes]
    if len(suffixes) == 1:
        return suffixes
    # A run's record of its files takes only these characters.
    stems = distinct([re.sub(r"[^\w.-]", "_", f"-{scene.name}") for scene in data.scenes])
    return [stem + suffix for stem, suffix in zip(stems, suffixes, strict=True)]


def _declare(task: Pixels, files: list[str]) -> None:
    """List these files in the config instead of a single scene's, before any is written."""
    task.run.require_own(files)
    others = [
        name for name in task.config.files if not name.startswith(("predictions", "confidence"))
    ]
    task.run.write_record(CONFIG, replace(task.config, files=(*others, *files)))
