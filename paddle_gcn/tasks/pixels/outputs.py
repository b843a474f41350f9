"""The maps that a run writes, of its own scenes and of new ones."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ...data.reading import Reading
from ...files import expanded, require_writable
from ...notices import note
from ...objectives.base import Prediction
from ...runs.folder import SAMPLES
from ...runs.predict_options import PredictOptions
from ...runs.records import Metrics
from .data import SceneData
from .io.maps import map_suffix
from .results import Overview, class_table, write_map

if TYPE_CHECKING:
    from .task import Pixels

TABLE = "classes.csv"
FILES = (
    "predictions.tif",
    "predictions.tif.aux.xml",
    "predictions.png",
    "confidence.tif",
    "confidence.png",
    TABLE,
    "map.png",
)
PREDICT_OPTIONS = ("threshold", "out", "overwrite")


def write_run_maps(task: Pixels, data: SceneData, metrics: Metrics) -> None:
    mapper = task.mapper(task.trained(), data.scene, task.objective)
    folder = task.run.folder
    suffix, overview = map_suffix(data.scene, task.objective.has_classes), Overview(mapper)
    paths = folder / f"predictions{suffix}", folder / f"confidence{suffix}"
    table = write_map(mapper, task.config.legend, *paths, task.progress, overview)
    task.run.write(TABLE, class_table(table, metrics.results))
    task.run.write_arrays(SAMPLES, task.run.read_arrays(SAMPLES) | overview.arrays())
    metrics.results["map"] = paths[0].name


def predict(task: Pixels, inputs: Any, given: Reading, options: PredictOptions) -> list[Prediction]:
    path = None if options.out is None else expanded(options.out)
    protected = task.run.inputs()
    if isinstance(inputs, SceneData):
        protected += task.input_paths(inputs)
    if path is not None:
        require_writable([path], options.overwrite, protected)
    scene = task.open_scene(inputs.scene if isinstance(inputs, SceneData) else inputs)
    mapper = task.mapper(task.network, scene, task.objective_for(options))
    if mapper.known is not None:
        note(f"{scene.name} is the scene that was labelled, so its labels are spread too")
    if path is None:
        note("no map is written; for one, pass out=")
    return write_map(
        mapper,
        task.config.legend,
        path,
        None,
        task.progress,
        overwrite=options.overwrite,
        inputs=protected,
    )
