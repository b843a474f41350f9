"""The activations that layers take by name."""

from collections.abc import Callable
from typing import Literal, get_args

import paddle
import paddle.nn.functional as F
from paddle import Tensor

from ..checks import require_choice
from ..ops import stock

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
        return stock.activate(y, None, relu=True)
    if not paddle.in_dynamic_mode():  # paddle2onnx aborts on the one and misreads the other.
        if activation == "softplus":
            return (y + y.abs()) / 2 + paddle.log(1 + paddle.exp(-y.abs()))
        if activation == "leaky_relu":
            return paddle.maximum(y, 0.01 * y)
    return getattr(F, activation)(y)
