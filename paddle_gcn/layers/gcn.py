"""The graph convolution of Kipf and Welling.

On a CPU, the usual call takes this route:

1. `GCNLayer.forward` asks `plain_step` for the fast path, and runs it with `in_one_step`, which
   makes the whole layer one node of Paddle's autograd graph.
2. `GCNLayer.convolve` takes Â from the graph's cache, and calls `ops.convolve`.
3. `ops.convolve` checks the shapes, and `dispatch.run` picks the tuned form, `tuned_convolve`.
4. That hands NumPy arrays to `ops/kernels/conv/convolution.py`, which picks a kernel to launch.

On a GPU and in tracing, `call_convolve` replaces step 1, and step 3 picks the portable form.
"""

from typing import Any

import paddle
from numpy.typing import ArrayLike
from paddle import Tensor

from .. import ops
from ..graph.graph import operator_of
from ..graph.operator import Operator
from ..ops.convolve import convolve_once
from ..ops.tape import in_one_step
from ..paddle_internals import PARAMETERS
from .activations import Activation
from .adjacency import GRAPH_TYPES, adjacency, choose_graph
from .base import GraphLayer, call_convolve, checked_input, only_primitives, plain_step
from .matrices import GraphOrMatrix, convolve_with_matrix, signal_and_graph, to_store
from .parameters import Attr, create_bias, create_weight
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
        num_signals: C, the number of input channels.
        num_filters: F, the number of output channels.
        activation: σ, as a name, a callable or None.
        weight_attr, bias_attr: as in `paddle.nn.Linear`. `bias_attr=False` drops the bias.

    >>> layer = GCNLayer(pg.grid_graph(28, 28), num_signals=1, num_filters=16)
    >>> tuple(layer(paddle.rand([8, 784, 1])).shape)
    (8, 784, 16)
    """

    def __init__(
        self,
        graph: GraphOrMatrix | None,
        num_signals: int,
        num_filters: int,
        *,
        activation: Activation = "relu",
        weight_attr: Attr = None,
        bias_attr: Attr = None,
    ) -> None:
        super().__init__(None, num_signals, num_filters, activation)
        self.weight = create_weight(self, [num_signals, num_filters], weight_attr)
        self.bias = create_bias(self, bias_attr)
        del self.graph  # Paddle cannot turn a plain attribute into a parameter.
        self.graph = to_store(graph)

    @traced_forward
    def forward(
        self,
        x: Tensor,
        graph: GraphOrMatrix | None = None,
        edge_weights: ArrayLike | None = None,
        edge_features: ArrayLike | None = None,
    ) -> Tensor:
        """As `GraphLayer.forward`, but `graph` may also be a matrix."""
        if edge_weights is None and edge_features is None:
            step = plain_step(self, x, graph)
            if step is not None:
                if not paddle.is_grad_enabled():
                    y = _infer_one_sample(self, x, graph)
                    if y is not None:
                        return y
                return in_one_step(step, x)
        signal, operand = signal_and_graph(
            checked_input, self, x, choose_graph(self, graph), edge_weights
        )
        return call_convolve(self, signal, operand, edge_weights, edge_features)

    @only_primitives()
    def convolve(
        self, x: Tensor, graph: Any, edge_weights: Tensor | None = None, relu: bool = False
    ) -> Tensor:
        if not isinstance(graph, GRAPH_TYPES):
            return convolve_with_matrix(graph, x, self.weight, self.bias, relu)
        a = adjacency(graph, x, edge_weights)
        renormalized = a.cached("renormalized", Operator.renormalized, a)
        return ops.convolve(renormalized, x, self.weight, self.bias, relu)


def _infer_one_sample(layer: GCNLayer, x: Tensor, graph: Any) -> Tensor | None:
    """The output for one small sample without gradients, or None for any other input.

    It goes straight to the kernel, which is 25% faster on one image. `plain_step` has checked x.
    """
    if graph is None:
        graph = layer.graph
    a = operator_of(graph)
    renormalized = a.cached("renormalized", Operator.renormalized, a)
    weight = vars(layer)[PARAMETERS]["weight"]  # Quicker than Paddle's attribute lookup.
    return convolve_once(renormalized, x, weight, layer.bias, relu=layer.activation is not None)
