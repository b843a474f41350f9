"""residual + ReLU(BatchNorm(x)), over all axes but the last."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import paddle
from paddle import Tensor

from ..paddle_internals import view_of
from . import dispatch, native
from .checks import require_shape
from .grid import convolutions as on_grid
from .kernels.dense import normalising
from .kernels.dense.normalising import EPSILON, MOMENTUM


class Moments(NamedTuple):
    """Each channel's running mean and variance.

    In learning the batch's own are used, and these move towards them, in place.
    """

    mean: Tensor
    variance: Tensor
    is_learning: bool


def normalise(
    x: Tensor, scale: Tensor, shift: Tensor, residual: Tensor | None, moments: Moments
) -> Tensor:
    shape, dtype = x.shape, x.dtype
    channels = (shape[-1],)
    require_shape("the scale", scale, channels, dtype)
    require_shape("the shift", shift, channels, dtype)
    require_shape("the running mean", moments.mean, channels, dtype)
    require_shape("the running variance", moments.variance, channels, dtype)
    require_shape("the residual", residual, tuple(shape), dtype)
    return dispatch.run(_tuned, _portable, (x, scale, shift, residual), moments)


def _portable(x: Tensor, scale: Tensor, shift: Tensor, residual: Any, moments: Moments) -> Tensor:
    mean, variance, is_learning = moments
    if is_learning:
        mean, variance = _statistics(x)
        for running, own in (moments.mean, mean), (moments.variance, variance):
            moved = MOMENTUM * running + (1 - MOMENTUM) * own
            moved.stop_gradient = True  # In tracing, Paddle would overwrite a detached `own`.
            paddle.assign(moved, running)
    scale = scale / (variance + EPSILON).sqrt()
    if not is_learning and on_grid.can_fold_into(x):
        return on_grid.normalise(x, scale, shift - mean * scale, residual)
    y = native.activate((x - mean) * scale, shift, relu=True)
    return y if residual is None else residual + y


def _statistics(x: Tensor) -> tuple[Tensor, Tensor]:
    """Each channel's mean and variance, in two passes."""
    axes = list(range(x.ndim - 1))
    is_on_cpu = x.place.is_cpu_place() if paddle.in_dynamic_mode() else paddle.get_device() == "cpu"
    values = x.astype("float64") if is_on_cpu else x  # Paddle's long CPU sums drift in float32.
    mean = values.mean(axis=axes)
    deviations = values - mean
    if values.dtype == x.dtype:  # Without spare digits, a further pass corrects the mean.
        correction = deviations.mean(axis=axes)
        mean = mean + correction
        deviations = deviations - correction
    variance = deviations.square().mean(axis=axes)
    return mean.astype(x.dtype), variance.astype(x.dtype)


def _tuned(
    x: np.ndarray, scale: np.ndarray, shift: np.ndarray, residual: Any, moments: Moments
) -> dispatch.Forward:
    shape, rows, is_learning = x.shape, (-1, x.shape[-1]), moments.is_learning
    mean, variance = view_of(moments.mean), view_of(moments.variance)
    if not (
        mean.dtype == variance.dtype == x.dtype
        and mean.strides == variance.strides == scale.strides
    ):
        raise TypeError(f"the running mean and variance must be contiguous, and of {x.dtype}")
    norm = normalising.Norm(scale, shift, mean, variance, is_learning)
    added = None if residual is None else residual.reshape(rows)
    out, factors = normalising.output(x.reshape(rows), added, norm)

    def pullback(grad: np.ndarray, wanted: Sequence[bool], x: np.ndarray) -> dispatch.Gradients:
        grad_x, *others = normalising.gradients(
            x.reshape(rows), grad.reshape(rows), factors, is_learning
        )
        return grad_x.reshape(shape), *others, grad

    return dispatch.Forward(out.reshape(shape), pullback, (x,))
