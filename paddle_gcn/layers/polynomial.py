"""A filter that is a polynomial of the Laplacian."""

from paddle import Tensor

from .. import ops
from ..checks import require_count
from ..graph.graph import Graph, require_undirected
from .activations import Activation
from .adjacency import adjacency
from .base import GraphLayer
from .parameters import Attr, create_bias, create_weight


class PolynomialLayer(GraphLayer):
    """Y = σ(Σₖ Lᵏ X Wₖ + b) for k = 0 … `order`, with L = I − D^-1/2 A D^-1/2.

    Maps `[..., N, C]` to `[..., N, F]` on an undirected graph. `weight` is `[order + 1, C, F]`. Lᵏ
    grows like 2ᵏ, so prefer `ChebLayer` at high orders.

    Args:
        graph, num_signals, num_filters: a `Graph` or None, C and F, as in `GraphLayer`.
        order: the highest k, which is how many hops the filter reaches.
        activation, weight_attr, bias_attr: as in `GCNLayer`.

    >>> layer = PolynomialLayer(pg.grid_graph(4, 4), 1, 8, order=2)
    >>> tuple(layer(paddle.rand([16, 1])).shape)
    (16, 8)
    """

    def __init__(
        self,
        graph: Graph | None,
        num_signals: int,
        num_filters: int,
        *,
        order: int = 2,
        activation: Activation = "relu",
        weight_attr: Attr = None,
        bias_attr: Attr = None,
    ) -> None:
        super().__init__(graph, num_signals, num_filters, activation)
        require_undirected(graph, type(self).__name__)
        self.order = require_count("order", order, minimum=0)
        self.weight = create_weight(self, [order + 1, num_signals, num_filters], weight_attr)
        self.bias = create_bias(self, bias_attr)

    def convolve(
        self, x: Tensor, graph: Graph, edge_weights: Tensor | None = None, relu: bool = False
    ) -> Tensor:
        require_undirected(graph, type(self).__name__)
        a = adjacency(graph, x, edge_weights)
        laplacian = a.cached("laplacian", a.laplacian)
        return ops.polynomial(laplacian, x, self.weight, self.bias, relu, chebyshev=False)
