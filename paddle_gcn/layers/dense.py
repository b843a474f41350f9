"""A fully connected layer on the library's own kernels."""

import paddle
from paddle import Tensor

from .. import ops
from ..checks import require_count
from ..ops import native
from ..ops.checks import goes_with
from ..paddle_internals import has_hooks
from .activations import Activation, activate, require_activation
from .parameters import Attr
from .tracing import traced


class DenseLayer(paddle.nn.Layer):
    """Y = σ(X W + b): `paddle.nn.Linear` and an activation, several times faster on a CPU.

    Maps `[..., C]` to `[..., F]`. `weight` is `[C, F]`. There is no activation by default.

    Args:
        num_signals: C, the number of input channels.
        num_filters: F, the number of output channels.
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
        weight_attr: Attr = None,
        bias_attr: Attr = None,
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
        if self.activation == "relu":
            return ops.dense(x, self.weight, self.bias, relu=True)
        return activate(ops.dense(x, self.weight, self.bias), self.activation)

    def extra_repr(self) -> str:
        return f"{self.num_signals} -> {self.num_filters}"


_FORWARD = DenseLayer.forward


def is_plain_linear(layer: paddle.nn.Layer) -> bool:
    """Whether a call gives X W + b and runs no code of a user's, so that a kernel may do it."""
    return (
        type(layer) is DenseLayer
        and getattr(layer.forward, "__func__", None) is _FORWARD
        and layer.activation is None
        and not has_hooks(layer)
    )


def apply_dense(layer: paddle.nn.Layer, x: Tensor, relu: bool) -> Tensor:
    """`layer(x)` through an optional ReLU, for a `DenseLayer` or a user's replacement of it."""
    if is_plain_linear(layer):
        return ops.dense(x, layer.weight, layer.bias, relu)
    return native.activate(layer(x), None, relu)
