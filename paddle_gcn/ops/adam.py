"""One in-place step of Adam (Kingma and Ba 2015)."""

import math

import numpy as np
import paddle
from paddle import Tensor

from . import dispatch
from .kernels import elementwise

_BETA1, _BETA2, _EPSILON = 0.9, 0.999, 1e-8


@paddle.no_grad()
def adam_step(
    weight: Tensor, mean: Tensor, square: Tensor, step: int, rate: float, l2: float, decay: float
) -> None:
    """`step` counts from 1. `l2` joins the gradient, while `decay` is decoupled as in AdamW."""
    correction = math.sqrt(1 - _BETA2**step)
    shrink, epsilon = 1 - rate * decay, _EPSILON * correction
    rate *= correction / (1 - _BETA1**step)
    if dispatch.is_tuned(weight, mean):
        w, m, v = (np.from_dlpack(tensor.detach()) for tensor in (weight, mean, square))
        grad = dispatch.to_array(weight.grad)
        elementwise.adam_step(w, grad, m, v, rate, _BETA1, _BETA2, epsilon, l2, shrink)
    else:
        slope = weight.grad + l2 * weight if l2 else weight.grad
        mean.scale_(_BETA1).add_((1 - _BETA1) * slope)
        square.scale_(_BETA2).add_((1 - _BETA2) * slope * slope)
        weight.scale_(shrink).subtract_(rate * mean / (square.sqrt() + epsilon))
