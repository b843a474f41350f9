"""The residual block with batch normalisation, for deep networks."""

import paddle
from numpy.typing import ArrayLike
from paddle import Tensor

from .. import ops
from ..checks import refuse
from ..ops.tape import in_one_step
from ..paddle_internals import has_hooks
from .base import GraphLayer, plain_step
from .dense import DenseLayer
from .gcn import GCNLayer
from .matrices import GraphOrMatrix
from .tracing import TakesGraph, traced_forward

_FORWARDS = GraphLayer.forward, GCNLayer.forward


class Block(TakesGraph):
    """y = x + ReLU(BatchNorm(layer(x))), without the first x if the layer changes the width.

    Maps `[..., N, C]` to `[..., N, F]`. In training, each channel is normalised over all nodes of
    all samples. After `eval()`, the running mean and variance are used instead of the batch's.

    Args:
        layer: a `GraphLayer` or a `DenseLayer`. Give it `activation=None`, since the block has
            its own ReLU.

    >>> block = Block(pg.GCNLayer(None, 8, 8, activation=None))
    >>> tuple(block(paddle.rand([9, 8]), graph=pg.grid_graph(3, 3)).shape)
    (9, 8)
    """

    def __init__(self, layer: GraphLayer | DenseLayer) -> None:
        if not isinstance(layer, GraphLayer | DenseLayer):
            raise TypeError(
                f"Block needs a GraphLayer or a DenseLayer, got {type(layer).__name__}; "
                "derive your own layer from paddle_gcn.GraphLayer"
            )
        dtype = paddle.get_default_dtype()
        if any(each.dtype == paddle.float64 for each in layer.parameters()):
            dtype = "float64"
        super().__init__(dtype=dtype)
        self.layer = layer
        width = layer.num_filters
        self.scale = self.create_parameter(
            [width], default_initializer=paddle.nn.initializer.Constant(1)
        )
        self.shift = self.create_parameter([width], is_bias=True)
        self.register_buffer("running_mean", paddle.zeros([width], dtype))
        self.register_buffer("running_variance", paddle.ones([width], dtype))

    @traced_forward
    def forward(
        self,
        x: Tensor,
        graph: GraphOrMatrix | None = None,
        edge_weights: ArrayLike | None = None,
        edge_features: ArrayLike | None = None,
    ) -> Tensor:
        """The other arguments go to the layer. A `DenseLayer` has no use for the graph."""
        layer = self.layer
        if edge_weights is None and edge_features is None and _has_no_custom_code(layer):
            step = plain_step(layer, x, graph)
            if step is not None:
                return in_one_step(lambda x: _normalised(self, x, step(x)), x)
        options: dict[str, object] = {"edge_weights": edge_weights, "edge_features": edge_features}
        if isinstance(layer, DenseLayer):
            refuse(options, "has no use in a Block of a DenseLayer")
        else:
            options["graph"] = graph
        h = layer(x, **{name: each for name, each in options.items() if each is not None})
        return _normalised(self, x, h)


def _normalised(block: Block, x: Tensor, h: Tensor) -> Tensor:
    """x + ReLU(BatchNorm(h)). An empty batch leaves the running statistics as they are."""
    layer = block.layer
    is_training = block.training and 0 not in h.shape
    moments = ops.Moments(block.running_mean, block.running_variance, is_training)
    residual = x if layer.num_signals == layer.num_filters else None
    return ops.normalise(h, block.scale, block.shift, residual, moments)


def _has_no_custom_code(layer: paddle.nn.Layer) -> bool:
    """Whether a call of the layer runs no hook and no `forward` of a user's."""
    return getattr(layer.forward, "__func__", None) in _FORWARDS and not has_hooks(layer)
