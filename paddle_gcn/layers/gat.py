"""Graph attention, of Veličković et al."""

from typing import Any

import numpy as np
import paddle
from paddle import Tensor

from .. import ops
from ..graph.graph import Graph
from ..graph.matrices import require_count
from ..graph.normalize import with_self_loops
from .base import Activation, GraphLayer, second_attr


class GATLayer(GraphLayer):
    """yᵢ = σ(Σⱼ αᵢⱼ hⱼ + b), αᵢⱼ = softmaxⱼ LeakyReLU(a₀·hᵢ + a₁·hⱼ), h = x W (Veličković 2018).

    Maps `[..., N, C]` to `[..., N, F]`. j runs over i and its neighbours, whatever the edge
    weights. `heads` such maps, each of width D = F / heads, are concatenated. `weight` is
    `[C, F]` and `attention` is `[2, heads, D]`. `attention_dropout` acts on α in training.
    Other arguments are as in `GCNLayer`.

    >>> layer = GATLayer(pg.grid_graph(4, 4), 1, 8, heads=2)
    >>> tuple(layer(paddle.rand([16, 1])).shape)
    (16, 8)
    """

    def __init__(
        self,
        graph: Graph | None,
        num_signals: int,
        num_filters: int,
        *,
        heads: int = 1,
        attention_dropout: float = 0.0,
        negative_slope: float = 0.2,
        activation: Activation = "relu",
        weight_attr: Any = None,
        bias_attr: Any = None,
    ) -> None:
        super().__init__(graph, num_signals, num_filters, activation)
        self.heads, self.negative_slope = require_count("heads", heads), float(negative_slope)
        if num_filters % heads:
            raise ValueError(f"num_filters={num_filters} must be a multiple of heads={heads}")
        self.attention_dropout = ops.require_rate("attention_dropout", attention_dropout)
        self.weight = self._create_weight([num_signals, num_filters], weight_attr)
        shape = [2, heads, num_filters // heads]
        self.attention = self._create_weight(shape, second_attr(weight_attr), fan_in=heads)
        self.bias = self._create_bias(bias_attr)

    def attention_weights(self, x: Tensor, *, graph: Any = None) -> tuple[np.ndarray, Tensor]:
        """The `[2, E]` edges, self-loops included, and their `[..., E, heads]` α before dropout.

        >>> layer = GATLayer(pg.grid_graph(1, 2), 1, 4)
        >>> edges, alpha = layer.attention_weights(paddle.ones([2, 1]))
        >>> edges.tolist(), alpha.flatten().tolist()
        ([[0, 1, 0, 1], [0, 0, 1, 1]], [0.5, 0.5, 0.5, 0.5])
        """
        batch, graph = self._checked(x, graph)
        edges = _edges(graph)
        alpha = self._alpha(edges, batch, ops.dense(batch, self.weight))
        pairs = np.array([edges.sources, edges.targets], np.int64)
        return pairs, alpha if x.ndim == 3 else alpha.squeeze(0)

    def _convolve(self, x: Tensor, graph: Graph, relu: bool) -> Tensor:
        edges, h = _edges(graph), ops.dense(x, self.weight)
        alpha = ops.dropout(self._alpha(edges, x, h), self.attention_dropout, self.training)
        return ops.aggregate(edges, h, alpha, self.bias, relu)

    def _alpha(self, edges: ops.Operator, x: Tensor, h: Tensor) -> Tensor:
        own_head = paddle.eye(self.heads, dtype=x.dtype).reshape([self.heads, 1, 1, self.heads])
        a = self.attention.transpose([1, 2, 0]).unsqueeze(-1) * own_head
        a = a.reshape([self.num_filters, 2 * self.heads])
        if self.num_signals < self.num_filters:  # (x W) a = x (W a), so read the narrower one.
            h, a = x, paddle.matmul(self.weight, a)
        return ops.edge_softmax(edges, ops.dense(h, a), self.negative_slope)


def _edges(graph: Graph) -> ops.Operator:
    return graph._cached("self-loops", lambda: ops.Operator(with_self_loops(graph.adjacency)))
