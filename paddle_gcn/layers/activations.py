"""The activations that layers take by name."""

import math
from collections.abc import Callable
from typing import Literal, get_args

import paddle
import paddle.nn.functional as F
from paddle import Tensor

from ..checks import require_choice
from ..ops import dispatch, native

_Name = Literal["relu", "leaky_relu", "elu", "gelu", "silu", "softplus", "sigmoid", "tanh"]
Activation = _Name | Callable[[Tensor], Tensor] | None


def require_activation(activation: Activation) -> Activation:
    if activation is not None and not callable(activation):
        require_choice("activation", activation, get_args(_Name))
    return activation


def activate(y: Tensor, activation: Activation) -> Tensor:
    if activation is None:
        return y
    if callable(activation):
        return activation(y)
    if activation == "relu":
        return native.activate(y, None, relu=True)
    if not paddle.in_dynamic_mode():  # paddle2onnx cannot convert these two correctly.
        if activation == "softplus":
            return (y + y.abs()) / 2 + paddle.log(1 + paddle.exp(-y.abs()))
        if activation == "leaky_relu":
            return paddle.maximum(y, 0.01 * y)
    elif activation == "gelu" and dispatch.is_asked_portable():
        return y * _normal_cdf(y)
    return getattr(F, activation)(y)


def _normal_cdf(y: Tensor) -> Tensor:
    """Φ(y). Paddle's `gelu` and `erf` have no second derivative.

    So add the integral of the density from a constant copy of y to y, by Simpson's rule. It is 0,
    and its first four derivatives are those of Φ.
    """
    constant = y.detach()
    start, middle, end = (paddle.exp(-0.5 * at * at) for at in (constant, (constant + y) / 2, y))
    integral = (y - constant) * (start + 4 * middle + end) / (6 * math.sqrt(2 * math.pi))
    return (1 + paddle.erf(constant / math.sqrt(2))) / 2 + integral
