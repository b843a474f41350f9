"""Score a stored run on labelled data."""

from pathlib import Path
from typing import Any

import numpy as np
import paddle

from ..checks import PathLike
from ..data.images import known_name, load_images, read_parts, reshaped
from ..data.labels import numbered
from ..data.nodes import load_nodes
from .images import image_logits
from .loading import load_model
from .run import CONFIG, METRICS, Run
from .scores import confusion_matrix

Scored = tuple[list[str], np.ndarray]  # The true class names, and the logits.


def evaluate(
    run: PathLike,
    dataset: PathLike | None = None,
    *,
    data_dir: PathLike | None = None,
    offline: bool = False,
) -> dict[str, Any]:
    """The "dataset", "accuracy", "class_names" and "confusion" matrix, with true classes as rows.

    It scores the test part of `dataset`, by default the run's own. Other images that have no
    test part are all scored, resized as in training. A run on whole graphs gives its folds' result.

    >>> evaluate(run)["dataset"]
    'mnist-5k'
    """
    stored = Run(run)
    config, network = stored.read_config(), load_model(run)
    with stored.reading(CONFIG):
        own = config.get("data_source") or config["dataset"]
    chosen = own if dataset is None else dataset
    if config["task"] == "graphs":
        if dataset is not None:
            raise ValueError(f"{run} was scored by cross-validation; drop --dataset")
        with stored.reading(METRICS):
            matrix = np.array(stored.read_json(METRICS)["confusion"])
    else:
        if config["task"] == "images":
            texts, logits = _images(network, chosen, own, data_dir, offline)
        else:
            texts, logits = _nodes(
                network, chosen, config.get("directed", False), data_dir, offline
            )
        labels = numbered(texts, network.class_names)
        if labels.min() < 0:
            unknown = texts[labels.argmin()]
            raise ValueError(f"{chosen} has the class {unknown!r}, which {run} was not trained on")
        matrix = confusion_matrix(labels, logits.argmax(axis=1), len(network.class_names))
    return {
        "dataset": str(chosen),
        "accuracy": float(matrix.trace() / matrix.sum()),
        "class_names": network.class_names,
        "confusion": matrix.tolist(),
    }


def _images(
    network: Any, dataset: PathLike, own: str, data_dir: PathLike | None, offline: bool
) -> Scored:
    path = Path(dataset).expanduser()
    if known_name(dataset) or str(path.resolve()) == own:
        size = None if known_name(dataset) else max(network.shape[:2])
        data = load_images(dataset, data_dir=data_dir, offline=offline, image_size=size)
        images, texts = data.test_images, [data.class_names[label] for label in data.test_labels]
    else:
        images, texts = read_parts(path, size=network.shape[:2])[-1]
    if not texts:
        raise ValueError(f"{dataset} has no image that can be read")
    return texts, image_logits(network, reshaped(images, network.shape))


def _nodes(
    network: Any, dataset: PathLike, directed: bool, data_dir: PathLike | None, offline: bool
) -> Scored:
    data = load_nodes(dataset, data_dir=data_dir, offline=offline, directed=directed)
    if not len(data.test):
        raise ValueError(f"{dataset} has no test nodes; label more")
    with paddle.no_grad():
        logits = network(paddle.to_tensor(data.features), graph=data.graph).numpy()
    return [data.class_names[label] for label in data.labels[data.test]], logits[data.test]
