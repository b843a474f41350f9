"""The initial weights that a run stores, so that a figure can show what training changed."""

from typing import Any

import numpy as np
import paddle

from ...layers.base import GraphLayer
from ...layers.dense import DenseLayer
from ...runs.folder import Arrays
from .network import ImageClassifier

# Keys in the run's samples.
RELATIVE_CHANGES = "moved"  # ‖W − W₀‖ / ‖W₀‖ for each layer.
INITIAL_PREFIX = "start/"
UNITS = "units"  # The units of the first dense layer that changed most.

_SHOWN_UNITS = 10


def initial_weight_samples(network: paddle.nn.Layer, initial_weights: Arrays) -> Arrays:
    """Each layer's relative change, and the initial graph layers and some initial dense units."""
    samples = {}
    relative_changes = []
    for name, layer in weighted_layers(network).items():
        initial = initial_weights[f"{name}.weight".lstrip(".")]
        change = layer.weight.numpy() - initial
        relative_changes.append(np.linalg.norm(change) / (np.linalg.norm(initial) + 1e-12))
        if isinstance(layer, GraphLayer):
            for parameter, _ in layer.named_parameters(include_sublayers=False):
                key = f"{name}.{parameter}"
                samples[INITIAL_PREFIX + key] = initial_weights[key.lstrip(".")]
        elif isinstance(network, ImageClassifier) and layer is first_dense_layer(network):
            units = np.argsort(-np.linalg.norm(change, axis=0))[:_SHOWN_UNITS]
            samples[UNITS] = units
            samples[INITIAL_PREFIX + UNITS] = unit_maps(network, initial, units)
    return samples | {RELATIVE_CHANGES: np.array(relative_changes, float)}


def weighted_layers(network: paddle.nn.Layer) -> dict[str, Any]:
    """The layers that have a weight matrix, by name and in order."""
    layers = dict(network.named_sublayers(include_self=True))
    weights = {name: each for name, each in network.named_parameters() if each.ndim > 1}
    return {name: each for name, each in layers.items() if f"{name}.weight".lstrip(".") in weights}


def first_dense_layer(network: ImageClassifier) -> DenseLayer | None:
    """The layer that has a weight for each position of the last grid. A residual net has none."""
    if network.spec.residual:
        return None
    return network.hidden or network.output


def unit_maps(network: ImageClassifier, weight: np.ndarray, units: np.ndarray) -> np.ndarray:
    """`[units, H, W]`: the input weights of those dense units, summed over the channels."""
    return weight.T[units].reshape(len(units), *network.feature_grid, -1).sum(axis=3)
