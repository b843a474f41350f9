"""GraphSAGE, of Hamilton et al."""

import paddle
from paddle import Tensor

from .. import ops
from ..checks import require_choice
from ..graph.graph import Graph
from ..graph.operator import Operator
from .activations import Activation
from .adjacency import adjacency
from .base import GraphLayer, only_primitives
from .messages import propagate
from .parameters import Attr, create_bias, create_weight


class SAGELayer(GraphLayer):
    """yᵢ = σ(xᵢ W₀ + agg({xⱼ}) W₁ + b), over the neighbours j of i (Hamilton et al. 2017).

    Maps `[..., N, C]` to `[..., N, F]`. `weight` is `[2, C, F]`: W₀ and W₁. A node without
    neighbours aggregates 0.

    Args:
        graph, num_signals, num_filters: a `Graph` or None, C and F, as in `GraphLayer`.
        aggregate: "mean", weighted by the edges, or "max", which ignores their weights.
        activation, weight_attr, bias_attr: as in `GCNLayer`.

    >>> layer = SAGELayer(pg.grid_graph(4, 4), 1, 8, aggregate="max")
    >>> tuple(layer(paddle.rand([16, 1])).shape)
    (16, 8)
    """

    def __init__(
        self,
        graph: Graph | None,
        num_signals: int,
        num_filters: int,
        *,
        aggregate: str = "mean",
        activation: Activation = "relu",
        weight_attr: Attr = None,
        bias_attr: Attr = None,
    ) -> None:
        super().__init__(graph, num_signals, num_filters, activation)
        require_choice("aggregate", aggregate, ("mean", "max"))
        self.aggregate = aggregate
        self.weight = create_weight(self, [2, num_signals, num_filters], weight_attr)
        self.bias = create_bias(self, bias_attr)

    @only_primitives(lambda layer, _: layer.aggregate == "mean")
    def convolve(
        self, x: Tensor, graph: Graph, edge_weights: Tensor | None = None, relu: bool = False
    ) -> Tensor:
        if self.aggregate == "mean":
            a = adjacency(graph, x, edge_weights)
            both = a.cached("sage", lambda: self_and_mean(a))
            return ops.convolve(both, x, self.weight, self.bias, relu)
        if edge_weights is not None:
            raise ValueError('SAGELayer takes no edge_weights= with "max": its formula has none')
        joined = paddle.concat([x, propagate(x, graph, reduce="max")], axis=2)
        return ops.dense(joined, self.weight.reshape([-1, self.num_filters]), self.bias, relu)


def self_and_mean(a: Operator) -> Operator:
    """I and D⁻¹A. A sampled A is `[targets, sources]`, and its first sources are the targets."""
    return a.row_mean().after_identity()
