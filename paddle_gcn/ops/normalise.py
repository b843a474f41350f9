"""residual + ReLU(BatchNorm(x)), over all axes but the last."""

from collections.abc import Sequence
from typing import NamedTuple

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

    In training, the batch's statistics are used instead, and these are updated in place.
    """

    mean: Tensor
    variance: Tensor
    is_training: bool


def normalise(
    x: Tensor, scale: Tensor, shift: Tensor, residual: Tensor | None, moments: Moments
) -> Tensor:
    shape = x.shape
    dtype = x.dtype
    channels = (shape[-1],)
    require_shape("the scale", scale, channels, dtype)
    require_shape("the shift", shift, channels, dtype)
    require_shape("the running mean", moments.mean, channels, dtype)
    require_shape("the running variance", moments.variance, channels, dtype)
    require_shape("the residual", residual, tuple(shape), dtype)
    return dispatch.run(_tuned, _portable, (x, scale, shift, residual), moments)


def _portable(
    x: Tensor, scale: Tensor, shift: Tensor, residual: Tensor | None, moments: Moments
) -> Tensor:
    mean, variance, is_training = moments
    if is_training:
        mean, variance = _statistics(x)
        for running, of_batch in (moments.mean, mean), (moments.variance, variance):
            moved = MOMENTUM * running + (1 - MOMENTUM) * of_batch
            # Not `of_batch.detach()`, which Paddle would overwrite in tracing.
            moved.stop_gradient = True
            paddle.assign(moved, running)
    scale = scale / (variance + EPSILON).sqrt()
    if not is_training and on_grid.can_fold_into(x):
        return on_grid.normalise(x, scale, shift - mean * scale, residual)
    y = native.activate((x - mean) * scale, shift, relu=True)
    if residual is None:
        return y
    return residual + y


def _is_on_cpu(x: Tensor) -> bool:
    if paddle.in_dynamic_mode():
        return x.place.is_cpu_place()
    return paddle.get_device() == "cpu"


def _statistics(x: Tensor) -> tuple[Tensor, Tensor]:
    """Each channel's mean and variance, in two passes."""
    axes = list(range(x.ndim - 1))
    values = x
    if _is_on_cpu(x):
        values = x.astype("float64")  # Paddle's long CPU sums drift in float32.
    mean = values.mean(axis=axes)
    deviations = values - mean
    if values.dtype == x.dtype:  # Without more precision, one more pass corrects the mean.
        correction = deviations.mean(axis=axes)
        mean = mean + correction
        deviations = deviations - correction
    variance = deviations.square().mean(axis=axes)
    return mean.astype(x.dtype), variance.astype(x.dtype)


def _tuned(
    x: np.ndarray,
    scale: np.ndarray,
    shift: np.ndarray,
    residual: np.ndarray | None,
    moments: Moments,
) -> dispatch.Forward:
    shape = x.shape
    rows = -1, shape[-1]
    is_training = moments.is_training
    mean = view_of(moments.mean)  # The kernel updates these two in place.
    variance = view_of(moments.variance)
    has_same_dtype = mean.dtype == variance.dtype == x.dtype
    is_contiguous = mean.strides == variance.strides == scale.strides
    if not (has_same_dtype and is_contiguous):
        raise TypeError(f"the running mean and variance must be contiguous, and of {x.dtype}")
    norm = normalising.Norm(scale, shift, mean, variance, is_training)
    added = None if residual is None else residual.reshape(rows)
    out, factors = normalising.output(x.reshape(rows), added, norm)

    def pullback(grad: np.ndarray, needs_grad: Sequence[bool], x: np.ndarray) -> dispatch.Gradients:
        grad_x, *others = normalising.gradients(
            x.reshape(rows), grad.reshape(rows), factors, is_training
        )
        return grad_x.reshape(shape), *others, grad

    return dispatch.Forward(out.reshape(shape), pullback, (x,))
