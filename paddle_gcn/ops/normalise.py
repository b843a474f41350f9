"""residual + ReLU(BatchNorm(x)), over all axes but the last."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from paddle import Tensor

from . import dispatch, stock
from .checks import require_shape
from .kernels import elementwise, normalising

_EPSILON = 1e-5


@dataclass
class Moments:
    """Each channel's mean and variance. Left at None, they become the batch's own."""

    mean: Any = None
    variance: Any = None


def normalise(
    x: Tensor, scale: Tensor, shift: Tensor, residual: Tensor | None, moments: Moments
) -> Tensor:
    require_shape("the scale", scale, (x.shape[-1],), x.dtype)
    require_shape("the shift", shift, (x.shape[-1],), x.dtype)
    require_shape("the residual", residual, tuple(x.shape), x.dtype)
    return dispatch.run(_tuned, _portable, (x, scale, shift, residual), moments)


def _portable(x: Tensor, scale: Tensor, shift: Tensor, residual: Any, moments: Moments) -> Tensor:
    mean, variance = moments.mean, moments.variance
    if mean is None:
        axes = list(range(x.ndim - 1))
        mean = x.mean(axis=axes)
        variance = (x - mean).square().mean(axis=axes)
        moments.mean, moments.variance = mean.detach(), variance.detach()
    y = stock.activate((x - mean) * (scale / (variance + _EPSILON).sqrt()), shift, relu=True)
    return y if residual is None else residual + y


def _tuned(
    x: np.ndarray, scale: np.ndarray, shift: np.ndarray, residual: Any, moments: Moments
) -> dispatch.Forward:
    shape, rows = x.shape, (-1, x.shape[-1])
    count, factors, is_of_batch = (
        x.size // shape[-1],
        np.zeros((5, shape[-1])),
        moments.mean is None,
    )
    if is_of_batch:
        factors[0] = near = x.reshape(rows)[0]  # Sums about one row lose fewer digits than about 0.
        first, second = normalising.sums(x.reshape(rows), None, factors) / count
        mean, variance = near + first, (second - first**2).clip(0)
        moments.mean, moments.variance = (
            dispatch.to_tensor(a.astype(x.dtype)) for a in (mean, variance)
        )
    else:
        mean, variance = moments.mean.numpy(), moments.variance.numpy()
    inverse = (variance + _EPSILON) ** -0.5
    factors[:3] = mean, scale * inverse, shift
    out = normalising.output(
        x.reshape(rows), residual if residual is None else residual.reshape(rows), factors
    )

    def pullback(grad: np.ndarray, wanted: Sequence[bool], x: np.ndarray) -> dispatch.Gradients:
        plain, weighted = normalising.sums(x.reshape(rows), grad.reshape(rows), factors)
        if is_of_batch:
            factors[3:] = -factors[1] / count * [weighted * inverse**2, plain]
        grad_x = normalising.gradient(x.reshape(rows), grad.reshape(rows), factors).reshape(shape)
        passed_on = elementwise.copy(grad) if wanted[3] else None
        return grad_x, (weighted * inverse).astype(x.dtype), plain.astype(x.dtype), passed_on

    return dispatch.Forward(out.reshape(shape), pullback, (x,))
