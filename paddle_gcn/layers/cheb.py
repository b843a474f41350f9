"""The Chebyshev filter of Defferrard et al."""

import numpy as np
from paddle import Tensor

from .. import ops
from ..checks import require_count
from ..graph.graph import Graph, require_undirected
from .activations import Activation
from .adjacency import adjacency
from .base import GraphLayer
from .parameters import Attr, create_bias, create_weight


class ChebLayer(GraphLayer):
    """Y = σ(Σₖ Tₖ(L̃) X Wₖ + b) for k = 0 … `order`, with L̃ = 2 L / λmax − I (Defferrard 2016).

    Maps `[..., N, C]` to `[..., N, F]` on an undirected graph. `weight` is `[order + 1, C, F]`.

    Args:
        graph, num_signals, num_filters: a `Graph` or None, C and F, as in `GraphLayer`.
        order: the highest k, which is how many hops the filter reaches.
        lambda_max: by default 2, the bound for every graph, so that an output never depends on its
            batch. `graph.lambda_max()` is the exact one.
        activation, weight_attr, bias_attr: as in `GCNLayer`.

    >>> layer = ChebLayer(pg.grid_graph(4, 4), 1, 8, order=3)
    >>> tuple(layer.weight.shape), tuple(layer(paddle.rand([16, 1])).shape)
    ((4, 1, 8), (16, 8))
    """

    def __init__(
        self,
        graph: Graph | None,
        num_signals: int,
        num_filters: int,
        *,
        order: int = 2,
        lambda_max: float = 2.0,
        activation: Activation = "relu",
        weight_attr: Attr = None,
        bias_attr: Attr = None,
    ) -> None:
        super().__init__(graph, num_signals, num_filters, activation)
        require_undirected(graph, type(self).__name__)
        if not isinstance(lambda_max, int | float | np.number) or not 0 < lambda_max < np.inf:
            raise ValueError(f"lambda_max must be a number above 0, got {lambda_max!r}")
        self.order = require_count("order", order, minimum=0)
        self.lambda_max = float(lambda_max)
        self.weight = create_weight(self, [order + 1, num_signals, num_filters], weight_attr)
        self.bias = create_bias(self, bias_attr)

    def convolve(
        self, x: Tensor, graph: Graph, edge_weights: Tensor | None = None, relu: bool = False
    ) -> Tensor:
        require_undirected(graph, type(self).__name__)
        a = adjacency(graph, x, edge_weights)
        scale = 2 / self.lambda_max
        # L̃ = scale · L − I = (scale − 1) I − scale · D^-1/2 A D^-1/2.
        rescaled = a.cached(
            ("chebyshev", scale), lambda: a.symmetric().scaled(-scale).plus_identity(scale - 1)
        )
        return ops.polynomial(rescaled, x, self.weight, self.bias, relu, chebyshev=True)
