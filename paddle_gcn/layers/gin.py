"""The graph isomorphism network of Xu et al."""

from typing import Any

import paddle
from paddle import Tensor

from .. import ops
from ..graph.graph import Graph
from ..graph.matrices import require_count
from ..graph.normalize import identity
from .base import Activation, GraphLayer, second_attr
from .dense import DenseLayer


class GINLayer(GraphLayer):
    """yᵢ = σ(MLP((1 + ε) xᵢ + Σⱼ Aᵢⱼ xⱼ)), MLP(z) = ReLU(z W + b) W' + b' (Xu et al. 2019).

    Maps `[..., N, C]` to `[..., N, F]`. `weight`, W, is `[C, hidden]`, and `output` holds W' and
    b'. `hidden` defaults to F. With `learn_epsilon`, ε is a parameter that starts at `epsilon`.
    Other arguments are as in `GCNLayer`.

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
        weight_attr: Any = None,
        bias_attr: Any = None,
    ) -> None:
        super().__init__(graph, num_signals, num_filters, activation)
        hidden = num_filters if hidden is None else require_count("hidden", hidden)
        self.weight = self._create_weight([num_signals, hidden], weight_attr)
        self.bias = self.create_parameter([hidden], attr=bias_attr, is_bias=True)
        self.output = DenseLayer(
            hidden,
            num_filters,
            weight_attr=second_attr(weight_attr),
            bias_attr=second_attr(bias_attr),
        )
        if learn_epsilon:
            start = paddle.nn.initializer.Constant(epsilon)
            self.epsilon = self.create_parameter([1], default_initializer=start)
        else:
            self.epsilon = float(epsilon)

    def _convolve(self, x: Tensor, graph: Graph, relu: bool) -> Tensor:
        nodes, own = graph.num_nodes, 1 + self.epsilon
        if isinstance(own, float):
            summed = graph._cached(
                ("gin", own), lambda: ops.Operator(own * identity(nodes) + graph.adjacency)
            )
            weight = self.weight
        else:
            summed = graph._cached("gin", lambda: ops.Operator(identity(nodes), graph.adjacency))
            weight = paddle.concat([own * self.weight, self.weight])
        hidden = ops.convolve(summed, x, weight, self.bias, relu=True)
        alone = graph._cached("identity", lambda: ops.Operator(identity(nodes)))
        return ops.convolve(alone, hidden, self.output.weight, self.output.bias, relu)
