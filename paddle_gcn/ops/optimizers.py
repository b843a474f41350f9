"""One in-place step of Adam (Kingma and Ba 2015) or of Muon (Jordan et al. 2024)."""

import math
from typing import Any

import numpy as np
import paddle
from paddle import Tensor

from . import dispatch
from .kernels import elementwise
from .kernels.matmul import matmul

_BETA1, _BETA2, _EPSILON = 0.9, 0.999, 1e-8

# Of Muon.
_MOMENTUM, _ITERATIONS = 0.9, 5
_QUINTIC = 3.4445, -4.775, 2.0315  # Repeated, it takes all but tiny values to between 0.7 and 1.2.
_SIZE_OF_ADAM = 0.2  # The root mean square of Adam's step, so that both share one rate.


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


@paddle.no_grad()
def muon_step(weight: Tensor, momentum: Tensor, rate: float, decay: float) -> None:
    """Momentum, with its singular values set to 1.

    The weight's leading axes count as rows. `decay` is decoupled, as in AdamW.
    """
    if dispatch.is_tuned(weight, momentum):
        found = _muon_direction(dispatch.to_array(weight.grad), dispatch.to_array(momentum), matmul)
        step, total = map(dispatch.to_tensor, found)
    else:
        step, total = _muon_direction(weight.grad, momentum, paddle.matmul)
    paddle.assign(total, momentum)
    weight.scale_(1 - rate * decay).subtract_(rate * step)


def _muon_direction(grad: Any, momentum: Any, product: Any) -> tuple[Any, Any]:
    """The direction and the new momentum, for arrays or tensors alike."""
    momentum, (a, b, c) = _MOMENTUM * momentum + grad, _QUINTIC
    x = (grad + _MOMENTUM * momentum).reshape([-1, grad.shape[-1]])
    x = x / ((x * x).sum() ** 0.5 + 1e-7)
    for _ in range(_ITERATIONS):
        gram = product(x.T, x)
        x = a * x + product(x, b * gram + c * product(gram, gram))
    return _SIZE_OF_ADAM * max(x.shape) ** 0.5 * x.reshape(grad.shape), momentum
