"""A fully connected layer on the library's own kernels."""

from typing import Any

import paddle
from paddle import Tensor

from .. import ops
from ..checks import require_count
from ..ops.checks import goes_with
from .activations import Activation, activate, require_activation
from .tracing import traced


class DenseLayer(paddle.nn.Layer):
    """Y = σ(X W + b): `paddle.nn.Linear` and an activation, several times faster on a CPU.

    Maps `[..., C]` to `[..., F]`. `weight` is `[C, F]`. There is no activation by default.

    Args:
        num_signals: C.
        num_filters: F.
        activation: σ, as a name, a callable or None.
        weight_attr, bias_attr: as in `paddle.nn.Linear`.

    >>> tuple(DenseLayer(784, 10)(paddle.rand([8, 784])).shape)
    (8, 10)
    """

    def __init__(
        self,
        num_signals: int,
        num_filters: int,
        *,
        activation: Activation = None,
        weight_attr: Any = None,
        bias_attr: Any = None,
    ) -> None:
        super().__init__(dtype=paddle.get_default_dtype())
        self.num_signals = require_count("num_signals", num_signals)
        self.num_filters = require_count("num_filters", num_filters)
        self.activation = require_activation(activation)
        self.weight = self.create_parameter([num_signals, num_filters], attr=weight_attr)
        self.bias = self.create_parameter([num_filters], attr=bias_attr, is_bias=True)

    @traced
    def forward(self, x: Tensor) -> Tensor:
        if x.ndim == 0 or x.shape[-1] != self.num_signals:
            raise ValueError(f"DenseLayer expects [..., {self.num_signals}], got {list(x.shape)}")
        if not goes_with(x.dtype, self.weight.dtype):
            raise TypeError(f"DenseLayer expects x of {self.weight.dtype}, got {x.dtype}")
        y = ops.dense(x, self.weight, self.bias, relu=self.activation == "relu")
        return y if self.activation == "relu" else activate(y, self.activation)

    def extra_repr(self) -> str:
        return f"{self.num_signals} -> {self.num_filters}"
