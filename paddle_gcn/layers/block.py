"""The block that deep stacks are made of."""

from typing import Any

import paddle
from paddle import Tensor

from .. import ops
from .base import GraphLayer
from .tracing import TakesGraph, traced_forward

_MOMENTUM = 0.9


class Block(TakesGraph):
    """x + ReLU(BatchNorm(layer(x))), without the first x if the layer changes the width."""

    def __init__(self, layer: GraphLayer) -> None:
        super().__init__()
        self.layer, width = layer, layer.num_filters
        self.scale = self.create_parameter(
            [width], default_initializer=paddle.nn.initializer.Constant(1)
        )
        self.shift = self.create_parameter([width], is_bias=True)
        self.register_buffer("running_mean", paddle.zeros([width]))
        self.register_buffer("running_variance", paddle.ones([width]))

    @traced_forward
    def forward(self, x: Tensor, **options: Any) -> Tensor:
        mean, variance = self.running_mean, self.running_variance
        moments = ops.Moments() if self.training else ops.Moments(mean, variance)
        residual = x if self.layer.num_signals == self.layer.num_filters else None
        y = ops.normalise(self.layer(x, **options), self.scale, self.shift, residual, moments)
        if self.training:
            mean.lerp_(moments.mean, 1 - _MOMENTUM)
            variance.lerp_(moments.variance, 1 - _MOMENTUM)
        return y
