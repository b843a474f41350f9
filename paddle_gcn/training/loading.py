"""Rebuild a network from its run folder."""

from typing import Any

from ..checks import PathLike
from ..models.image import ImageClassifier
from ..models.node import NodeClassifier
from ..models.whole_graph import GraphClassifier
from .run import CONFIG, MODEL, Run, load_weights

_CLASSIFIERS: dict[str, Any] = {
    "images": ImageClassifier,
    "nodes": NodeClassifier,
    "graphs": GraphClassifier,
}


def load_model(run: PathLike) -> Any:
    """The trained network of a run folder, in eval mode, with its `class_names`.

    An image network takes `[B, H·W, C]` floats in 0..1. A node or graph network is called as
    `network(features, graph=graph)`. All return logits. It reads JSON and safetensors only,
    so it runs no code from the folder.

    >>> network = load_model(run)
    >>> tuple(network(paddle.rand([2, 784, 1])).shape), network.class_names[3]
    ((2, 10), '3')
    """
    stored = Run(run)
    network = build_network(stored, stored.read_config())
    load_weights(network, stored.read_arrays(MODEL), stored.folder / MODEL)
    network.eval()
    return network


def build_network(run: Run, config: dict[str, Any]) -> Any:
    """The untrained network that a config describes."""
    with run.reading(CONFIG):
        network = _CLASSIFIERS[config["task"]]._from_architecture(config["architecture"])
        network.class_names = list(config["class_names"])
        if len(network.class_names) != config["architecture"]["num_classes"]:
            raise ValueError("the class names do not match the architecture")
    return network
