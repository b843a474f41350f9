"""MoNet's weights: wₖ(u) = exp(−½ ‖(u − μₖ) / sₖ‖²)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import paddle
from paddle import Tensor

from . import dispatch
from .checks import require_shape
from .kernels import gaussian


def gaussians(u: Tensor, factors: Tensor, means: Tensor, log_widths: Tensor) -> Tensor:
    """factor · wₖ(u) as `[B, E·K, 1]`, the K of each edge together.

    u is `[B or 1, E, D]`, the factors are `[B, E, 1]`, and the parameters are `[K, D]`.
    """
    require_shape("the factors", factors, (None, None, 1), u.dtype)
    batch = 1 if u.shape[0] == 1 else factors.shape[0]
    require_shape("the coordinates", u, (batch, factors.shape[1], None), u.dtype)
    require_shape("the means", means, (None, u.shape[2]), u.dtype)
    require_shape("the widths", log_widths, tuple(means.shape), u.dtype)
    return dispatch.run(_tuned, _portable, (u, factors, means, log_widths))


def _portable(u: Tensor, factors: Tensor, means: Tensor, log_widths: Tensor) -> Tensor:
    # Paddle Inference fails if the operand of the lower rank is the larger, as with few edges.
    scaled = (u.unsqueeze(2) - means.unsqueeze([0, 1])) * paddle.exp(-log_widths)
    return (paddle.exp(-0.5 * scaled.square().sum(axis=3)) * factors).reshape([0, -1, 1])


def _tuned(u: np.ndarray, factors: np.ndarray, means: Any, log_widths: Any) -> dispatch.Forward:
    def job(u: np.ndarray, factors: np.ndarray) -> gaussian.Job:
        by_axis = np.ascontiguousarray(
            np.broadcast_to(u, (len(factors), *u.shape[1:])).reshape(-1, u.shape[2]).T
        )
        return gaussian.Job(by_axis, factors.ravel(), means, np.exp(-log_widths))

    def pullback(
        grad: np.ndarray, wanted: Sequence[bool], u: Any, factors: Any
    ) -> dispatch.Gradients:
        grad_u, grad_factors, *others = gaussian.gradients(
            job(u, factors), grad.reshape(-1, len(means))
        )
        if wanted[0]:
            grad_u = grad_u.T.reshape(len(u), -1, *u.shape[1:]).sum(axis=1)
        return grad_u, grad_factors.reshape(factors.shape), *others

    out = gaussian.values(job(u, factors)).reshape(len(factors), -1, 1)
    return dispatch.Forward(out, pullback, (u, factors))
