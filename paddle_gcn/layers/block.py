"""The block that deep stacks are made of."""

from typing import Any

import paddle
from paddle import Tensor

from .. import ops
from ..checks import refuse
from .base import GraphLayer
from .dense import DenseLayer
from .tracing import TakesGraph, traced_forward

_MOMENTUM = 0.9


class Block(TakesGraph):
    """y = x + ReLU(BatchNorm(layer(x))), without the first x if the layer changes the width.

    Maps `[..., N, C]` to `[..., N, F]`. In training, each channel is normalised over all nodes of
    all samples. After `eval()`, the running mean and variance take the place of the batch's.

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
        is_double = any(each.dtype == paddle.float64 for each in layer.parameters())
        dtype = "float64" if is_double else paddle.get_default_dtype()
        super().__init__(dtype=dtype)
        self.layer, width = layer, layer.num_filters
        self.scale = self.create_parameter(
            [width], default_initializer=paddle.nn.initializer.Constant(1)
        )
        self.shift = self.create_parameter([width], is_bias=True)
        self.register_buffer("running_mean", paddle.zeros([width], dtype))
        self.register_buffer("running_variance", paddle.ones([width], dtype))

    @traced_forward
    def forward(
        self, x: Tensor, graph: Any = None, edge_weights: Any = None, edge_features: Any = None
    ) -> Tensor:
        """The other arguments go to the layer. A `DenseLayer` has no use for the graph."""
        options = {"edge_weights": edge_weights, "edge_features": edge_features}
        if isinstance(self.layer, DenseLayer):
            refuse(options, "has no use in a Block of a DenseLayer")
        else:
            options["graph"] = graph
        h = self.layer(x, **{name: each for name, each in options.items() if each is not None})
        mean, variance = self.running_mean, self.running_variance
        is_learning = self.training and 0 not in h.shape
        moments = ops.Moments() if is_learning else ops.Moments(mean, variance)
        residual = x if self.layer.num_signals == self.layer.num_filters else None
        y = ops.normalise(h, self.scale, self.shift, residual, moments)
        if is_learning and paddle.in_dynamic_mode():
            mean.lerp_(moments.mean, 1 - _MOMENTUM)
            variance.lerp_(moments.variance, 1 - _MOMENTUM)
        elif is_learning:
            _update_in_tracing(mean, variance, h)
        return y


def _update_in_tracing(mean: Tensor, variance: Tensor, h: Tensor) -> None:
    """There `lerp_` leaves a buffer as it is, and Paddle overwrites the detached moments."""
    axes = list(range(h.ndim - 1))
    own_mean = h.mean(axis=axes)
    for running, own in (mean, own_mean), (variance, (h - own_mean).square().mean(axis=axes)):
        moved = _MOMENTUM * running + (1 - _MOMENTUM) * own
        moved.stop_gradient = True
        paddle.assign(moved, running)
