"""A filter that is a polynomial of the Laplacian."""

from typing import Any

import numpy as np
from paddle import Tensor

from .. import ops
from ..graph.graph import Graph
from ..graph.matrices import require_count
from .base import Activation, GraphLayer


class PolynomialLayer(GraphLayer):
    """Y = σ(Σₖ Lᵏ X Wₖ + b) for k = 0 … `order`, with L = I − D^-1/2 A D^-1/2.

    Maps `[..., N, C]` to `[..., N, F]` on an undirected graph. `weight` is `[order + 1, C, F]`.
    Lᵏ grows like 2ᵏ, so prefer `ChebLayer` at high orders. Other arguments are as in `GCNLayer`.

    >>> layer = PolynomialLayer(pg.grid_graph(4, 4), 1, 8, order=2)
    >>> tuple(layer(paddle.rand([16, 1])).shape)
    (16, 8)
    """

    _needs_undirected = True

    def __init__(
        self,
        graph: Graph | None,
        num_signals: int,
        num_filters: int,
        *,
        order: int = 2,
        activation: Activation = "relu",
        weight_attr: Any = None,
        bias_attr: Any = None,
    ) -> None:
        super().__init__(graph, num_signals, num_filters, activation)
        self.order = require_count("order", order, minimum=0)
        self.weight = self._create_weight([order + 1, num_signals, num_filters], weight_attr)
        self.bias = self._create_bias(bias_attr)

    def _convolve(self, x: Tensor, graph: Graph, relu: bool) -> Tensor:
        laplacian = graph._cached("laplacian", lambda: ops.Operator(graph.laplacian()))
        return ops.polynomial(laplacian, x, self.weight, self.bias, relu, chebyshev=False)

    def _response(self, eigenvalues: np.ndarray) -> np.ndarray:
        """The `[C, F, len(eigenvalues)]` gain on an eigenvector of L."""
        return np.polynomial.polynomial.polyval(eigenvalues, self.weight.numpy())
