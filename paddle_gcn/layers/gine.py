"""GIN with edge features, of Hu et al."""

from paddle import Tensor

from .. import ops
from ..checks import require_count
from ..graph.graph import Graph, edges_of
from ..ops import native
from .activations import Activation
from .adjacency import graph_weights
from .base import GraphLayer
from .dense import DenseLayer, apply_dense
from .parameters import Attr, EdgeInput, create_epsilon, create_weight, edge_term, second_attr


class GINELayer(GraphLayer):
    """yᵢ = σ(MLP((1 + ε) xᵢ + Σⱼ Aᵢⱼ ReLU(xⱼ + eᵢⱼ Wₑ))), with edge features e (Hu et al. 2020).

    Maps `[..., N, C]` to `[..., N, F]`. `edge_input.weight`, Wₑ, is `[D, C]`.

    Args:
        graph, num_signals, num_filters: a `Graph` or None, C and F, as in `GraphLayer`.
        num_edge_features: D, by default that of `graph`. With 0, edge features are not used.
        hidden: the width inside the MLP, by default F.
        epsilon: ε.
        learn_epsilon: make ε a parameter that starts at `epsilon`.
        activation, weight_attr, bias_attr: as in `GCNLayer`.

    >>> graph = pg.Graph.from_edges([[0, 1], [1, 0]], 2, edge_features=[[1, 0], [0, 1]])
    >>> tuple(GINELayer(graph, 3, 8)(paddle.rand([2, 3])).shape)
    (2, 8)
    """

    def __init__(
        self,
        graph: Graph | None,
        num_signals: int,
        num_filters: int,
        *,
        num_edge_features: int | None = None,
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
        unnamed_attr = second_attr(weight_attr)
        self.weight = create_weight(self, [num_signals, hidden], weight_attr)
        self.bias = self.create_parameter([hidden], attr=bias_attr, is_bias=True)
        self.output = DenseLayer(
            hidden, num_filters, weight_attr=unnamed_attr, bias_attr=second_attr(bias_attr)
        )
        self.epsilon = create_epsilon(self, epsilon, learn_epsilon)
        self.edge_input = EdgeInput(graph, num_edge_features, num_signals, unnamed_attr)

    def convolve(
        self,
        x: Tensor,
        graph: Graph,
        edge_weights: Tensor | None = None,
        edge_features: Tensor | None = None,
        relu: bool = False,
    ) -> Tensor:
        if edge_weights is None:
            edge_weights = graph_weights(graph, x)
        self_weight = native.constant(1 + self.epsilon, x)
        term = edge_term(self.edge_input, edge_features)
        summed = ops.rectified_sum(edges_of(graph), x, self_weight, edge_weights, term)
        hidden = ops.dense(summed, self.weight, self.bias, relu=True)
        return apply_dense(self.output, hidden, relu)
