"""act(Σₖ Sₖ X Wₖ + b), the sum that most graph convolutions are."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import paddle
from paddle import Tensor

from ..graph.operator import Operator
from . import dispatch, native
from .checks import require_shape
from .dense import dense
from .grid import convolutions as on_grid
from .kernels.conv import convolution, wide
from .kernels.conv.fused_job import FORWARD, Job
from .kernels.runtime.simd import CACHED_FLOATS
from .propagate import propagate, propagate_heads, values_of

_FEW_CHANNELS = 64


def convolve(
    operator: Operator, x: Tensor, weight: Tensor, bias: Tensor | None = None, relu: bool = False
) -> Tensor:
    """`[B, M, C]` to `[B, N, F]`. The weight is `[K, C, F]` or `[K·C, F]`."""
    shape, (*rows, filters), dtype = x.shape, weight.shape, x.dtype
    terms, sources, channels = operator.terms, operator.edges.num_sources, shape[-1]
    wanted = [terms, channels] if len(rows) == 2 else [terms * channels]
    is_plainly_right = (  # The full checks cost a tenth of a call on one image.
        (len(shape) == 3 and type(sources) is int and shape[1] == sources)
        and (rows == wanted and weight.dtype is dtype)
        and (bias is None or (bias.shape == [filters] and bias.dtype is dtype))
    )
    if not is_plainly_right:
        require_shape("x", x, (None, sources, None), dtype)
        require_shape("the weight", weight, (*wanted, filters), dtype)
        require_shape("the bias", bias, (filters,), dtype)
    if not operator.is_constant:
        return _in_two_steps(x, weight, bias, operator, relu)
    narrows = terms == 1 and channels > max(_FEW_CHANNELS, 2 * filters)
    if narrows and dispatch.is_tuned(x):  # After the product there is less to gather.
        return _in_two_steps(x, weight, bias, operator, relu)
    is_distant = (
        type(sources) is int and sources * channels > CACHED_FLOATS and dispatch.is_tuned(x)
    )
    if is_distant and terms == len(rows) == 1 and x.stop_gradient and paddle.is_grad_enabled():
        # Keeping S X in place of X spares the weight's gradient a second gather from main memory.
        return dense(propagate(operator, x), weight, bias, relu)
    return dispatch.run(tuned_convolve, _portable, (x, weight, bias), operator, relu)


def convolve_once(
    operator: Operator, x: Tensor, weight: Tensor, bias: Tensor | None, relu: bool
) -> Tensor | None:
    """The short way for one small `[N, C]` or `[1, N, C]` sample on the CPU, without gradients.

    Any other call gets None. The general way would take three times as long as the arithmetic.
    """
    shape, sources = x.shape, operator.edges.num_sources
    if math.prod(shape) != sources * shape[-1] or shape[-1] > _FEW_CHANNELS:
        return None
    signal, matrix = dispatch.to_array(x).reshape(1, sources, -1), weight.numpy()[None]
    dtype, shift = signal.dtype, np.empty(0, signal.dtype) if bias is None else bias.numpy()
    if matrix.shape[:-1] != (1, shape[-1]) or not dtype == matrix.dtype == shift.dtype:
        return None
    if bias is not None and shift.shape != matrix.shape[2:]:
        return None
    out = wide.run(
        operator, Job(FORWARD, signal, matrix, shift, relu, signal[:, :, :0]), None, False
    ).out
    return dispatch.to_tensor(out if len(shape) == 3 else out[0])


def _portable(
    x: Tensor, weight: Tensor, bias: Tensor | None, operator: Operator, relu: bool
) -> Tensor:
    stencil = on_grid.stencil_for(operator, x)
    if stencil is not None:
        return on_grid.convolve(operator, stencil, x, weight, bias, relu)
    channels = x.shape[2]
    filters = weight.shape[-1]
    if operator.terms == 1 and filters < channels:
        products = dense(x, weight.reshape([channels, filters]))
        return native.activate(propagate(operator, products), bias, relu)
    return _in_two_steps(x, weight, bias, operator, relu)


def _in_two_steps(
    x: Tensor, weight: Tensor, bias: Tensor | None, operator: Operator, relu: bool
) -> Tensor:
    width, filters = operator.terms * x.shape[2], weight.shape[-1]
    weight = weight if weight.ndim == 2 else weight.reshape([width, filters])
    if operator.terms > 1:
        nodes = operator.num_targets if isinstance(operator.num_targets, int) else -1
        return dense(propagate(operator, x).reshape([0, nodes, width]), weight, bias, relu)
    if filters >= width:
        return dense(propagate(operator, x), weight, bias, relu)
    return propagate_heads(operator.edges, dense(x, weight), values_of(operator, x), bias, relu)


def tuned_convolve(
    x: np.ndarray, weight: np.ndarray, bias: np.ndarray | None, operator: Operator, relu: bool
) -> dispatch.Forward:
    by_term = operator.terms, x.shape[2], weight.shape[-1]
    out, gates = convolution.convolve(operator, x, weight.reshape(by_term), bias, relu)
    return dispatch.Forward(out, _pullback, (x, weight, gates, operator))


def _pullback(grad: np.ndarray, wanted: Sequence[bool], *saved: Any) -> dispatch.Gradients:
    x, weight, gates, operator = saved
    kept = convolution.Saved(x, weight.reshape(operator.terms, x.shape[2], -1), gates)
    grad_x, grad_weight, grad_bias = convolution.gradients(
        operator, kept, grad, wanted[0], wanted[2]
    )
    return grad_x, grad_weight.reshape(weight.shape), grad_bias
