"""GraphSAGE, of Hamilton et al."""

from typing import Any

import paddle
from paddle import Tensor
from scipy import sparse

from .. import ops
from ..graph.graph import Graph
from ..graph.matrices import require_choice
from ..graph.normalize import row_mean
from .base import Activation, GraphLayer


class SAGELayer(GraphLayer):
    """yᵢ = σ(xᵢ W₀ + agg({xⱼ}) W₁ + b), over the neighbours j of i (Hamilton et al. 2017).

    Maps `[..., N, C]` to `[..., N, F]`. `weight` is `[2, C, F]`: W₀ and W₁. `aggregate` is
    "mean", weighted by the edges, or "max", which ignores their weights. A node without
    neighbours aggregates 0. Other arguments are as in `GCNLayer`.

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
        weight_attr: Any = None,
        bias_attr: Any = None,
    ) -> None:
        super().__init__(graph, num_signals, num_filters, activation)
        require_choice("aggregate", aggregate, ("mean", "max"))
        self.aggregate = aggregate
        self.weight = self._create_weight([2, num_signals, num_filters], weight_attr)
        self.bias = self._create_bias(bias_attr)

    def _convolve(self, x: Tensor, graph: Graph, relu: bool) -> Tensor:
        if self.aggregate == "mean":
            both = graph._cached("sage", lambda: own_and_mean(graph.adjacency))
            return ops.convolve(both, x, self.weight, self.bias, relu)
        neighbours = graph._cached("adjacency", lambda: ops.Operator(graph.adjacency))
        joined = paddle.concat([x, ops.gather_max(neighbours, x)], axis=2)
        return ops.dense(joined, self.weight.reshape([-1, self.num_filters]), self.bias, relu)


def own_and_mean(adjacency: sparse.csr_array) -> ops.Operator:
    """I and D⁻¹A. A sampled adjacency is `[targets, sources]`, with the targets first."""
    return ops.Operator(sparse.eye_array(*adjacency.shape, format="csr"), row_mean(adjacency))
