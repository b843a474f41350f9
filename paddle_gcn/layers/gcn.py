"""The graph convolution of Kipf and Welling."""

from typing import Any

import paddle
from paddle import Tensor

from ..graph.graph import Graph, operator_of
from ..graph.operator import Operator
from ..ops.convolve import convolve_once
from ..ops.tape import in_one_step
from ..paddle_internals import PARAMETERS
from .activations import Activation
from .adjacency import convolve_normalized, no_graph, signal_and_graph, to_keep
from .base import GraphLayer, checked_input, of_primitives, plain_step, run_hook
from .parameters import create_bias, create_weight
from .tracing import traced_forward


class GCNLayer(GraphLayer):
    """Y = σ(Â X W + b), with Â = D̃^-1/2 (A + I) D̃^-1/2 (Kipf and Welling 2017).

    Maps `[..., N, C]` to `[..., N, F]`. `weight` is `[C, F]`.

    Args:
        graph: a `Graph`, whose Â the layer takes; a SciPy, NumPy or Paddle matrix, which is used
            as Â **as given**; or None, to pass `graph=` with each call. A dense tensor may be
            `[N, N]`, or `[B, N, N]` with one matrix for each sample, and gets a gradient.
            A constant matrix is copied here. One of 0 and 1 without self-loops is A and not Â,
            so it is refused. Pass `Graph(A)`, or use `propagate(x @ W, A)` for A X W.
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
        super().__init__(None, num_signals, num_filters, activation)
        self.weight = create_weight(self, [num_signals, num_filters], weight_attr)
        self.bias = create_bias(self, bias_attr)
        del self.graph  # Paddle cannot turn a plain attribute into a parameter.
        self.graph = to_keep(graph)

    @traced_forward
    def forward(
        self, x: Tensor, graph: Any = None, edge_weights: Any = None, edge_features: Any = None
    ) -> Tensor:
        """As `GraphLayer.forward`, but `graph` may also be a matrix."""
        if edge_weights is None is edge_features and (step := plain_step(self, x, graph)):
            y = None if paddle.is_grad_enabled() else _infer(self, x, graph or self.graph)
            return in_one_step(step, x) if y is None else y
        if graph is None and (graph := self.graph) is None:
            raise no_graph(self)
        signal, graph = signal_and_graph(checked_input, self, x, graph, edge_weights)
        return run_hook(self, signal, graph, edge_weights, edge_features)

    @of_primitives()
    def convolve(
        self, x: Tensor, graph: Any, edge_weights: Any = None, relu: bool = False
    ) -> Tensor:
        return convolve_normalized(
            Operator.renormalized, graph, edge_weights, x, self.weight, self.bias, relu
        )


def _infer(layer: GCNLayer, x: Tensor, graph: Graph) -> Tensor | None:
    a, own = operator_of(graph), vars(layer)[PARAMETERS]
    renormalized = a.cached(Operator.renormalized, Operator.renormalized, a)
    return convolve_once(renormalized, x, own["weight"], layer.bias, layer.activation is not None)
