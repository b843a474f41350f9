"""The graph convolution of Kipf and Welling."""

from typing import Any

from paddle import Tensor

from .. import ops
from ..graph.graph import Graph
from ..graph.matrices import as_matrix
from .base import Activation, GraphLayer


class GCNLayer(GraphLayer):
    """Y = σ(Â X W + b), with Â = D̃^-1/2 (A + I) D̃^-1/2 (Kipf and Welling 2017).

    Maps `[N, C]` to `[N, F]`, or `[B, N, C]` to `[B, N, F]`. `weight` is `[C, F]`.

    Args:
        graph: a `Graph`, whose Â the layer takes; a SciPy, NumPy or Paddle matrix, which is
            copied and used as Â **as given**; or None, to pass `graph=` with each call.
        num_signals: C.
        num_filters: F.
        activation: σ, as a name, a callable or None.
        weight_attr, bias_attr: as in `paddle.nn.Linear`. `bias_attr=False` drops the bias.

    >>> layer = GCNLayer(pg.grid_graph(28, 28), num_signals=1, num_filters=16)
    >>> tuple(layer(paddle.rand([8, 784, 1])).shape)
    (8, 784, 16)
    """

    def __init__(
        self,
        graph: Any,
        num_signals: int,
        num_filters: int,
        *,
        activation: Activation = "relu",
        weight_attr: Any = None,
        bias_attr: Any = None,
    ) -> None:
        super().__init__(graph, num_signals, num_filters, activation)
        self.weight = self._create_weight([num_signals, num_filters], weight_attr)
        self.bias = self._create_bias(bias_attr)

    def _convolve(self, x: Tensor, graph: Any, relu: bool) -> Tensor:
        return ops.convolve(a_hat(graph), x, self.weight, self.bias, relu)

    def _accept(self, graph: Any) -> Any:
        return graph if isinstance(graph, Graph | _GivenMatrix) else _GivenMatrix(graph)


class _GivenMatrix:
    def __init__(self, matrix: Any) -> None:
        self.operator = ops.Operator(as_matrix(matrix, allow_negative=True))
        self.num_nodes = self.operator.num_targets

    def __repr__(self) -> str:
        return f"Matrix(num_nodes={self.num_nodes})"


def a_hat(graph: Graph | _GivenMatrix) -> ops.Operator:
    if isinstance(graph, _GivenMatrix):
        return graph.operator
    return graph._cached("gcn", lambda: ops.Operator(graph.renormalized()))
