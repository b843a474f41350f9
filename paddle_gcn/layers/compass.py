"""MoNet with four fixed Gaussians, which all layers on a graph can share."""

from typing import Any

import numpy as np
import paddle
from paddle import Tensor

from .. import ops
from ..graph.graph import Graph, edges_of
from ..graph.operator import Edges, Operator
from ..ops import native
from .activations import Activation
from .adjacency import adjacency
from .base import GraphLayer, of_primitives
from .parameters import create_bias, create_weight

MEANS = np.array([[-1, 0], [1, 0], [0, -1], [0, 1]], np.float32)
WIDTH = 0.7
_TINY = 1e-6


class CompassLayer(GraphLayer):
    """yᵢ = σ(xᵢ W₀ + Σₖ Σⱼ wₖᵢⱼ xⱼ Wₖ + b), for the neighbours above, below, left and right.

    wₖᵢⱼ is a Gaussian of the offset pⱼ − pᵢ, divided by its sum over j. The graph's 2-D positions
    should put a near neighbour at a distance of about 1. `weight` is `[5, C, F]`.
    """

    def __init__(
        self,
        graph: Graph | None,
        num_signals: int,
        num_filters: int,
        *,
        activation: Activation = "relu",
        bias_attr: Any = None,
    ) -> None:
        super().__init__(graph, num_signals, num_filters, activation)
        self.weight = create_weight(self, [1 + len(MEANS), num_signals, num_filters], None)
        self.bias = create_bias(self, bias_attr)

    @of_primitives()
    def convolve(self, x: Tensor, graph: Graph, relu: bool = False) -> Tensor:
        if graph.positions is None or graph.positions.shape[1] != 2:
            raise ValueError("this network needs a graph with 2-D positions")
        a = adjacency(graph, x)
        if operator := a.precomputed("compass", _by_direction, graph):
            return ops.convolve(operator, x, self.weight, self.bias, relu)
        edges, (own, *others) = a.edges, paddle.unstack(self.weight)
        weights = a.cached("compass", _traced_weights, edges, graph.positions)
        sums = ops.propagate_heads(edges, ops.dense(x, paddle.concat(others, axis=1)), weights)
        y = ops.dense(x, own) + sums.reshape([0, 0, len(MEANS), self.num_filters]).sum(axis=2)
        return native.activate(y, self.bias, relu)


def gaussians(rows: np.ndarray, columns: np.ndarray) -> list[np.ndarray]:
    """Each Gaussian's value at the offsets."""
    return [np.exp(((rows - y) ** 2 + (columns - x) ** 2) * (-0.5 / WIDTH**2)) for y, x in MEANS]


def _by_direction(graph: Graph) -> Operator:
    """The five terms: the identity, and the four weighted means."""
    edges, nodes = edges_of(graph), graph.num_nodes
    sources, targets = edges.sources.astype(np.intp), edges.targets.astype(np.intp)
    offsets = (axis[sources] - axis[targets] for axis in np.array(graph.positions, "f4").T.copy())
    means = [w / (np.bincount(targets, w, nodes) + _TINY)[targets] for w in gaussians(*offsets)]
    return Operator.stacked([None, *(Operator(edges, mean) for mean in means)])


def _traced_weights(edges: Edges, positions: Tensor) -> Tensor:
    positions = positions.unsqueeze(0)
    offsets = ops.gather(edges.reversed(), positions) - ops.gather(edges, positions)
    away = offsets.unsqueeze(2) - native.constant(MEANS[None, None], positions)
    weights = paddle.exp((away * away).sum(axis=3) * native.constant(-0.5 / WIDTH**2, positions))
    return weights / ops.gather(edges, ops.sum_messages(edges, weights) + _TINY)
