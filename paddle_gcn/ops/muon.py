"""One in-place step of Muon (Jordan et al. 2024): momentum, with its singular values set to 1."""

from typing import Any

import paddle
from paddle import Tensor

from . import dispatch
from .kernels.matmul import matmul

_MOMENTUM, _ITERATIONS = 0.9, 5
_QUINTIC = 3.4445, -4.775, 2.0315  # Repeated, it takes all but tiny values to between 0.7 and 1.2.
_SIZE_OF_ADAM = 0.2  # The root mean square of Adam's step, so that both share one rate.


@paddle.no_grad()
def muon_step(weight: Tensor, momentum: Tensor, rate: float, decay: float) -> None:
    """The weight's leading axes count as rows. `decay` is decoupled, as in AdamW."""
    if dispatch.is_tuned(weight, momentum):
        found = _step(dispatch.to_array(weight.grad), dispatch.to_array(momentum), matmul)
        step, total = map(dispatch.to_tensor, found)
    else:
        step, total = _step(weight.grad, momentum, paddle.matmul)
    paddle.assign(total, momentum)
    weight.scale_(1 - rate * decay).subtract_(rate * step)


def _step(grad: Any, momentum: Any, product: Any) -> tuple[Any, Any]:
    """The direction and the new momentum, for arrays or tensors alike."""
    momentum, (a, b, c) = _MOMENTUM * momentum + grad, _QUINTIC
    x = (grad + _MOMENTUM * momentum).reshape([-1, grad.shape[-1]])
    x = x / ((x * x).sum() ** 0.5 + 1e-7)
    for _ in range(_ITERATIONS):
        gram = product(x.T, x)
        x = a * x + product(x, b * gram + c * product(gram, gram))
    return _SIZE_OF_ADAM * max(x.shape) ** 0.5 * x.reshape(grad.shape), momentum
