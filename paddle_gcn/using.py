"""Load a stored run of any task, and predict, evaluate or export with it."""

import os
from pathlib import Path
from typing import Any

from .checks import PathLike
from .data.cells import Decimal
from .data.reading import Reading
from .notices import collected, some_of
from .runs.exporting import export_run
from .runs.folder import METRICS, Run
from .runs.networks import in_units
from .runs.predict_options import PredictOptions
from .runs.task import Task
from .tasks import task_of


def open_run(folder: PathLike, network: Any = None) -> Task:
    """The `Task` of the run in a folder."""
    run = Run(folder).whole()
    return task_of(run).open(run, network)


def load_model(run: PathLike, *, network: Any = None) -> Any:
    """The trained network of a run folder, in eval mode, with its `class_names`.

    An image network takes `[B, H·W, C]` floats in 0..1. A node or graph network is called as
    `network(features, graph=graph)`. All return logits or, for regression, values in your own
    units. It reads only JSON and safetensors, so it runs no code from the folder.

    Args:
        run: the run folder.
        network: for a run of your own network, one of the same shape, or a function that builds
            it. It receives the stored weights.

    >>> network = load_model(run)
    >>> tuple(network(paddle.rand([2, 784, 1])).shape), network.class_names[3]
    ((2, 10), '3')
    """
    task = open_run(run, network)
    return in_units(task.network, task.objective.scaling)


def predict(
    run: PathLike,
    paths: Any,
    *,
    top_classes: int | None = None,
    threshold: float | None = None,
    out: PathLike | None = None,
    probabilities: PathLike | None = None,
    confidence: PathLike | None = None,
    overwrite: bool = False,
    digits: bool = False,
    save_inputs: PathLike | None = None,
    save_answers: PathLike | None = None,
    network: Any = None,
    data_dir: PathLike | None = None,
    offline: bool = False,
    encoding: str | None = None,
    decimal: Decimal | None = None,
) -> list[dict[str, Any]]:
    """Predict for images, the nodes of a graph, a set of graphs, or the pixels of scenes.

    It returns a dict for each image with its "file", or for each node or graph with its "id". For
    classification the dict has the "label" and its "confidence". For regression it has a "value",
    which is a number or a list of numbers. For multi-label classification it has the "labels" with
    a probability above 0.5, and all "confidences" by name.

    A semantic segmentation run writes a map, and returns the "label", "value", "pixels", "share"
    and "area" in square metres of each class. A regression target has its "mean".
    "out_of_range_pixels" counts the pixels whose bands lie far outside the training range, and
    "out_of_range_share" is their share of the whole scene. For a folder of scenes, each row also
    has its "file" and its "map", and a bad file has one row with its "file" and an "error".

    Images are prepared by `prepare_picture`, as in training. An unreadable or blank image has None
    as its prediction, and an "error". Features are matched to those of the run by name.

    Args:
        run: the run folder.
        paths: for an image run, one or a list of files, folders, tables of pixels, PIL images or
            arrays. Otherwise `NodeData` or `GraphData`, or its name or path, with or without
            labels. A graph run also takes `(x, graph)`, or a list of such pairs. A segmentation
            run takes one scene, as a file, its bands' files or an `[H, W, C]` array, or a folder
            of scenes.
        top_classes: add "probabilities", which has that many classes or labels by name, the most
            probable first. With `digits`, each digit has them. Not for regression or a scene.
        threshold: for "multilabel", the probability that a label must exceed, instead of 0.5.
        out: for a scene, the map's .tif or .png file. For a folder of scenes, this and the next
            two are folders.
        probabilities: for a scene, a .tif file that receives a band for each class.
        confidence: for a scene, a .tif or .png file that receives each pixel's confidence.
        overwrite: replace those files if they exist.
        digits: read rows of separate digits. The "label" is then all of them in reading order, and
            the "confidence" is the lowest. "rows" has the text of each row, and "digits" has the
            "label", "confidence", "row" and "box" (left, top, right, bottom) of each.
        save_answers: with `digits`, a folder that receives each image with its predictions on it.
        save_inputs: a folder that receives the images as the network gets them.
        network: as in `load_model`.
        data_dir, offline, encoding, decimal: as in `load_nodes`.

    >>> predict(run, "seven.png")[0]["label"]
    '7'
    """
    options = PredictOptions(
        top_classes=top_classes,
        threshold=threshold,
        out=out,
        probabilities=probabilities,
        confidence=confidence,
        overwrite=overwrite,
        digits=digits,
        save_inputs=save_inputs,
        save_answers=save_answers,
    )
    with collected():
        task = open_run(run, network)
        task.require_suitable(options)
        reading = Reading(data_dir=data_dir, offline=offline, encoding=encoding, decimal=decimal)
        return task.predict(paths, reading, options)


def evaluate(
    run: PathLike,
    dataset: Any = None,
    *,
    data_dir: PathLike | None = None,
    offline: bool = False,
    encoding: str | None = None,
    decimal: Decimal | None = None,
    network: Any = None,
) -> dict[str, Any]:
    """Score a run's predictions, as `predict` gives them, on test data.

    For classification it returns the "dataset", the "accuracy", the "class_names" and the
    "confusion" matrix, whose rows are the true classes. Semantic segmentation adds "mean_iou", each
    class's "iou", and "kappa". Regression has "rmse", "mae" and "r2" instead, and multi-label
    classification has "f1" and "auc". "by_name" then has these scores for each target.

    Examples that the run was trained or validated on are never scored, also if they have been
    moved or renamed. "left_out" is their number.

    Args:
        run: the run folder.
        dataset: a name, a path or loaded data, whose test split is scored. Graphs, and images
            without a test split, are all scored. The default is the run's own test split, or for
            graph classification the result of its cross-validation. A segmentation run takes
            `SceneData` or a list of them, labels for its own scenes, or a list of another scene's
            files and then its labels. Those two may be folders.
        data_dir, offline, encoding, decimal: as in `load_images`.
        network: as in `load_model`.

    >>> evaluate(run)["dataset"]
    'mnist-5k'
    """
    task = open_run(run, network)
    task.network  # noqa: B018  Load it now, to report a damaged run before the data is read.
    objective = task.objective
    reading = Reading(data_dir=data_dir, offline=offline, encoding=encoding, decimal=decimal)
    tested = task.tested(dataset, reading)
    if tested is None:
        results = task.run.read_metrics().results
        if results[f"test_{objective.score}"] is None:
            reason = results.get("no_test_reason", "it held nothing out")
            raise ValueError(f"{run} has no test data of its own ({reason}); give dataset=")
    else:
        scores, details = objective.tested(tested.batches)
        results = {f"test_{name}": score for name, score in scores.items()} | details
    about = {
        "dataset": _dataset_name(task, dataset),
        "class_names": list(task.config.class_names),
        "left_out": tested.left_out if tested else 0,
    }
    with task.run.reading(METRICS):
        return about | task.evaluation(results)


def _dataset_name(task: Task, dataset: object) -> str:
    if dataset is None:
        return task.config.data
    if task.takes_scene and isinstance(dataset, list | tuple):
        are_files = not hasattr(dataset[-1], "scenes")
        if are_files:  # A scene's files are followed by its labels, which name the data set.
            return _name_of(dataset[-1])
    return _name_of(dataset)


def _name_of(dataset: object) -> str:
    if isinstance(dataset, str | os.PathLike):
        return str(dataset)
    if isinstance(dataset, list | tuple):
        return some_of(list(map(_name_of, dataset)), 3)
    return str(getattr(dataset, "name", type(dataset).__name__))


def export(
    run: PathLike,
    out: PathLike,
    *,
    format: str | None = None,
    overwrite: bool = False,
    network: Any = None,
) -> list[Path]:
    """Write OUT.json and OUT.pdiparams, or for "onnx" OUT.onnx, and return their paths.

    An image export takes `x`, `[B, H·W, C]` floats in 0..1. A node or graph export takes what
    `collate` gives, for any graphs. Both return what the network of `load_model` does. A scene
    export takes `[H, W, C]` raw bands, and returns `[H, W, K]` smoothed probabilities or values.
    Under the key "paddle_gcn", OUT.json or the ONNX metadata holds the class names and describes
    the inputs. Nothing is written unless it gives the outputs of `predict`.

    Args:
        run: the run folder.
        out: the path, with or without its suffix.
        format: "paddle" or "onnx". By default it is ONNX if `out` ends in .onnx.
        overwrite: replace files that exist.
        network: as in `load_model`.

    >>> [path.name for path in export(run, "digits")]
    ['digits.json', 'digits.pdiparams']
    """
    return export_run(open_run(run, network), out, format, overwrite)[0]
