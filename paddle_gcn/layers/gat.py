"""Graph attention, of Veličković et al."""

import numpy as np
import paddle
from paddle import Tensor

from .. import ops
from ..checks import require_count, require_rate
from ..graph.graph import Graph, edges_of
from ..graph.operator import Edges
from ..ops import native
from .activations import Activation
from .adjacency import choose_graph, require_untraced
from .base import GraphLayer, checked_input, only_primitives
from .parameters import Attr, create_bias, create_weight, second_attr


class GATLayer(GraphLayer):
    """yᵢ = σ(Σⱼ αᵢⱼ hⱼ + b), αᵢⱼ = softmaxⱼ LeakyReLU(a₀·hᵢ + a₁·hⱼ), h = x W (Veličković 2018).

    Maps `[..., N, C]` to `[..., N, F]`. j runs over i and its neighbours, whatever the edge
    weights. `weight` is `[C, F]` and `attention` is `[2, heads, D]`.

    Args:
        graph, num_signals, num_filters: a `Graph` or None, C and F, as in `GraphLayer`.
        heads: the number of heads, whose outputs of width D = F / heads are concatenated.
        attention_dropout: the dropout rate of α in training.
        negative_slope: of the LeakyReLU.
        activation, weight_attr, bias_attr: as in `GCNLayer`.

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
        weight_attr: Attr = None,
        bias_attr: Attr = None,
    ) -> None:
        super().__init__(graph, num_signals, num_filters, activation)
        self.heads = require_count("heads", heads)
        self.negative_slope = float(negative_slope)
        if num_filters % heads:
            raise ValueError(f"num_filters={num_filters} must be a multiple of heads={heads}")
        self.attention_dropout = require_rate("attention_dropout", attention_dropout)
        self.weight = create_weight(self, [num_signals, num_filters], weight_attr)
        shape = [2, heads, num_filters // heads]
        self.attention = create_weight(self, shape, second_attr(weight_attr), fan_in=heads)
        self.bias = create_bias(self, bias_attr)

    def attention_weights(
        self, x: Tensor, *, graph: Graph | None = None
    ) -> tuple[np.ndarray, Tensor]:
        """The `[2, E]` edges, self-loops included, and their `[..., E, heads]` α before dropout.

        These edges are sorted by target, and then by source.

        Args:
            x: `[..., N, C]`.
            graph: in place of the layer's own.

        >>> layer = GATLayer(pg.grid_graph(1, 2), 1, 4)
        >>> edges, alpha = layer.attention_weights(paddle.ones([2, 1]))
        >>> edges.tolist(), alpha.flatten().tolist()
        ([[0, 1, 0, 1], [0, 0, 1, 1]], [0.5, 0.5, 0.5, 0.5])
        """
        graph = require_untraced(self.attention_weights, choose_graph(self, graph))
        signal = checked_input(self, x, graph.num_nodes)
        edges = edges_of(graph).with_single_loops()
        batch = signal.batch
        alpha = _alpha(self, edges, batch, ops.dense(batch, self.weight))
        order = np.lexsort((edges.sources, edges.targets))
        pairs = np.array([edges.sources[order], edges.targets[order]], np.int64)
        alpha = paddle.index_select(alpha, native.constant(order, alpha, paddle.int64), axis=1)
        return pairs, signal.restore(alpha)

    @only_primitives()
    def convolve(self, x: Tensor, graph: Graph, relu: bool = False) -> Tensor:
        edges = edges_of(graph).with_single_loops()
        h = ops.dense(x, self.weight)
        alpha = ops.dropout(_alpha(self, edges, x, h), self.attention_dropout, self.training)
        return ops.propagate_heads(edges, h, alpha, self.bias, relu)


def _alpha(layer: GATLayer, edges: Edges, x: Tensor, h: Tensor) -> Tensor:
    if layer.num_signals < layer.num_filters:  # (x W) a = x (W a), so read the narrower one.
        return ops.attention(edges, x, layer.weight, layer.attention, layer.negative_slope)
    return ops.attention(edges, h, None, layer.attention, layer.negative_slope)
