"""The graph isomorphism network of Xu et al."""

import paddle
from paddle import Tensor

from .. import ops
from ..checks import require_count
from ..graph.graph import Graph
from .activations import Activation
from .adjacency import adjacency
from .base import GraphLayer, only_primitives
from .dense import DenseLayer, apply_dense, is_plain_linear
from .parameters import Attr, create_epsilon, create_weight, second_attr


class GINLayer(GraphLayer):
    """yᵢ = σ(MLP((1 + ε) xᵢ + Σⱼ Aᵢⱼ xⱼ)), MLP(z) = ReLU(z W + b) W' + b' (Xu et al. 2019).

    Maps `[..., N, C]` to `[..., N, F]`. `weight`, W, is `[C, hidden]`, and `output` holds W' and
    b'.

    Args:
        graph, num_signals, num_filters: a `Graph` or None, C and F, as in `GraphLayer`.
        hidden: the width inside the MLP, by default F.
        epsilon: ε.
        learn_epsilon: make ε a parameter that starts at `epsilon`.
        activation, weight_attr, bias_attr: as in `GCNLayer`.

    >>> layer = GINLayer(pg.grid_graph(4, 4), 1, 8, learn_epsilon=True)
    >>> tuple(layer(paddle.rand([16, 1])).shape)
    (16, 8)
    """

    def __init__(
        self,
        graph: Graph | None,
        num_signals: int,
        num_filters: int,
        *,
        hidden: int | None = None,
        epsilon: float = 0.0,
        learn_epsilon: bool = False,
        activation: Activation = "relu",
        weight_attr: Attr = None,
        bias_attr: Attr = None,
    ) -> None:
        super().__init__(graph, num_signals, num_filters, activation)
        if hidden is None:
            hidden = num_filters
        hidden = require_count("hidden", hidden)
        self.weight = create_weight(self, [num_signals, hidden], weight_attr)
        self.bias = self.create_parameter([hidden], attr=bias_attr, is_bias=True)
        self.output = DenseLayer(
            hidden,
            num_filters,
            weight_attr=second_attr(weight_attr),
            bias_attr=second_attr(bias_attr),
        )
        self.epsilon = create_epsilon(self, epsilon, learn_epsilon)

    @only_primitives(lambda layer, _: is_plain_linear(layer.output))
    def convolve(
        self, x: Tensor, graph: Graph, edge_weights: Tensor | None = None, relu: bool = False
    ) -> Tensor:
        a = adjacency(graph, x, edge_weights)
        self_weight = 1 + self.epsilon
        if isinstance(self_weight, float):
            summed = a.cached(("gin", self_weight), a.plus_identity, self_weight)
            weight = self.weight
        else:  # A learned ε scales the weight of a separate term for the node itself.
            summed = a.cached("gin", a.after_identity)
            weight = paddle.concat([self_weight * self.weight, self.weight])
        hidden = ops.convolve(summed, x, weight, self.bias, relu=True)
        return apply_dense(self.output, hidden, relu)
