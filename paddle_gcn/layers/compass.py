"""MoNet with four fixed Gaussians, which all layers on a graph can share."""

import numpy as np
import paddle
from paddle import Tensor

from .. import ops
from ..graph.graph import Graph, edges_of
from ..graph.operator import Edges, Operator
from ..ops import native
from .activations import Activation
from .adjacency import adjacency
from .base import GraphLayer, only_primitives
from .parameters import Attr, create_bias, create_weight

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
        bias_attr: Attr = None,
    ) -> None:
        super().__init__(graph, num_signals, num_filters, activation)
        self.weight = create_weight(self, [1 + len(MEANS), num_signals, num_filters], None)
        self.bias = create_bias(self, bias_attr)

    @only_primitives()
    def convolve(self, x: Tensor, graph: Graph, relu: bool = False) -> Tensor:
        if graph.positions is None or graph.positions.shape[1] != 2:
            raise ValueError("this network needs a graph with 2-D positions")
        a = adjacency(graph, x)
        operator = a.precomputed("compass", _by_direction, graph)
        if operator is not None:
            return ops.convolve(operator, x, self.weight, self.bias, relu)
        # The graph is traced, so the edge weights are computed from tensors.
        root_weight, *direction_weights = paddle.unstack(self.weight)
        edge_weights = a.cached("compass", _traced_weights, a.edges, graph.positions)
        h = ops.dense(x, paddle.concat(direction_weights, axis=1))
        sums = ops.propagate_heads(a.edges, h, edge_weights)
        y = ops.dense(x, root_weight) + sums.reshape([0, 0, len(MEANS), self.num_filters]).sum(
            axis=2
        )
        return native.activate(y, self.bias, relu)


def gaussians(rows: np.ndarray, columns: np.ndarray) -> list[np.ndarray]:
    """Each Gaussian's value at the offsets."""
    return [np.exp(((rows - y) ** 2 + (columns - x) ** 2) * (-0.5 / WIDTH**2)) for y, x in MEANS]


def _by_direction(graph: Graph) -> Operator:
    """The five terms: the identity, and the four weighted means."""
    edges = edges_of(graph)
    sources = edges.sources.astype(np.intp)
    targets = edges.targets.astype(np.intp)
    rows, columns = np.array(graph.positions, np.float32).T.copy()
    means = []
    for weights in gaussians(rows[sources] - rows[targets], columns[sources] - columns[targets]):
        totals = np.bincount(targets, weights, graph.num_nodes) + _TINY
        means.append(weights / totals[targets])
    return Operator.stacked([None, *(Operator(edges, mean) for mean in means)])


def _traced_weights(edges: Edges, positions: Tensor) -> Tensor:
    positions = positions.unsqueeze(0)
    offsets = ops.gather(edges.reversed(), positions) - ops.gather(edges, positions)
    differences = offsets.unsqueeze(2) - native.constant(MEANS[None, None], positions)
    weights = paddle.exp(
        (differences * differences).sum(axis=3) * native.constant(-0.5 / WIDTH**2, positions)
    )
    return weights / ops.gather(edges, ops.sum_messages(edges, weights) + _TINY)
