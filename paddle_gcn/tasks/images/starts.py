"""What a run keeps of its first weights, so that a figure can show what training changed."""

from typing import Any

import numpy as np
import paddle

from ...layers.base import GraphLayer
from ...runs.folder import Arrays
from .network import ImageClassifier

MOVED, START, UNITS = "moved", "start/", "units"
_SHOWN_UNITS = 10


def kept_of(network: paddle.nn.Layer, start: Arrays) -> Arrays:
    """How far each layer moved, and the start of the graph layers and of some dense units."""
    kept, moved = {}, []
    for name, layer in weighted_layers(network).items():
        first = start[f"{name}.weight".lstrip(".")]
        change = layer.weight.numpy() - first
        moved.append(np.linalg.norm(change) / (np.linalg.norm(first) + 1e-12))
        if isinstance(layer, GraphLayer):
            for own, _ in layer.named_parameters(include_sublayers=False):
                kept[f"{START}{name}.{own}"] = start[f"{name}.{own}".lstrip(".")]
        elif isinstance(network, ImageClassifier) and layer is head_of(network):
            kept[UNITS] = np.argsort(-np.linalg.norm(change, axis=0))[:_SHOWN_UNITS]
            kept[START + UNITS] = unit_maps(network, first, kept[UNITS])
    return kept | {MOVED: np.array(moved, float)}


def weighted_layers(network: paddle.nn.Layer) -> dict[str, Any]:
    """Those with a matrix of their own, in their order."""
    layers = dict(network.named_sublayers(include_self=True))
    weights = {name: each for name, each in network.named_parameters() if each.ndim > 1}
    return {name: each for name, each in layers.items() if f"{name}.weight".lstrip(".") in weights}


def head_of(network: ImageClassifier) -> Any:
    """The dense layer that reads the last grid, if it does so place by place."""
    return None if network.spec.residual else network.hidden or network.output


def unit_maps(network: ImageClassifier, weight: np.ndarray, units: np.ndarray) -> np.ndarray:
    return weight.T[units].reshape(len(units), *network.feature_grid, -1).sum(axis=3)
