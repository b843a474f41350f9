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
from .kernels.conv.fused_job import FORWARD, ConvJob
from .kernels.runtime.simd import CACHED_FLOATS
from .propagate import propagate, propagate_heads, values_of

_FEW_CHANNELS = 64  # Up to here, gathering the input is cheap enough to do it before the product.


def convolve(
    operator: Operator, x: Tensor, weight: Tensor, bias: Tensor | None = None, relu: bool = False
) -> Tensor:
    """`[B, M, C]` to `[B, N, F]`, for K operators of `[N, M]`.

    The weight is `[K, C, F]` or `[K·C, F]`.
    """
    shape = x.shape
    dtype = x.dtype
    channels = shape[-1]
    terms = operator.terms
    sources = operator.edges.num_sources
    *rows, filters = weight.shape
    expected_rows = [terms, channels] if len(rows) == 2 else [terms * channels]
    x_fits = len(shape) == 3 and type(sources) is int and shape[1] == sources
    weight_fits = rows == expected_rows and weight.dtype is dtype
    bias_fits = bias is None or (bias.shape == [filters] and bias.dtype is dtype)
    if not (x_fits and weight_fits and bias_fits):  # The full checks cost a tenth of a small call.
        require_shape("x", x, (None, sources, None), dtype)
        require_shape("the weight", weight, (*expected_rows, filters), dtype)
        require_shape("the bias", bias, (filters,), dtype)

    if not operator.is_constant:  # The fused kernel gives no gradient for the operator's values.
        return _in_two_steps(x, weight, bias, operator, relu)
    reduces_channels = terms == 1 and channels > max(_FEW_CHANNELS, 2 * filters)
    if reduces_channels and dispatch.is_tuned(x):  # S (X W) has less to gather than (S X) W.
        return _in_two_steps(x, weight, bias, operator, relu)
    exceeds_cache = type(sources) is int and sources * channels > CACHED_FLOATS
    if exceeds_cache and dispatch.is_tuned(x) and terms == len(rows) == 1:
        needs_no_input_grad = x.stop_gradient and paddle.is_grad_enabled()
        if needs_no_input_grad:
            # Saving S X instead of X spares the backward pass a second gather from main memory.
            return dense(propagate(operator, x), weight, bias, relu)
    return dispatch.run(tuned_convolve, _portable, (x, weight, bias), operator, relu)


def convolve_once(
    operator: Operator, x: Tensor, weight: Tensor, bias: Tensor | None, relu: bool
) -> Tensor | None:
    """`convolve` for one small `[N, C]` or `[1, N, C]` sample on the CPU, without gradients.

    It launches the kernel directly, since the general path would take three times as long as the
    arithmetic. It returns None for any other input, and leaves error messages to `convolve`.
    """
    shape = x.shape
    channels = shape[-1]
    sources = operator.edges.num_sources
    is_one_sample = math.prod(shape) == sources * channels
    if not is_one_sample or channels > _FEW_CHANNELS:
        return None
    x_array = dispatch.to_array(x).reshape(1, sources, -1)
    weight_array = weight.numpy()[None]
    dtype = x_array.dtype
    if weight_array.shape[:-1] != (1, channels) or weight_array.dtype != dtype:
        return None
    if bias is None:
        bias_array = np.empty(0, dtype)
    else:
        bias_array = bias.numpy()
        if bias_array.shape != weight_array.shape[2:] or bias_array.dtype != dtype:
            return None
    unused = x_array[:, :, :0]  # Only a backward job has a second signal.
    job = ConvJob(FORWARD, x_array, weight_array, bias_array, relu, unused)
    out = wide.run(operator, job, None, has_bias=False).out  # No ReLU mask, and no bias gradient.
    if len(shape) == 2:
        out = out[0]
    return dispatch.to_tensor(out)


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
    """The sparse and the dense product one after the other. One term takes the cheaper order."""
    width = operator.terms * x.shape[2]
    filters = weight.shape[-1]
    if weight.ndim != 2:
        weight = weight.reshape([width, filters])
    if operator.terms > 1:
        nodes = operator.num_targets if isinstance(operator.num_targets, int) else -1
        return dense(propagate(operator, x).reshape([0, nodes, width]), weight, bias, relu)
    if filters >= width:
        return dense(propagate(operator, x), weight, bias, relu)
    return propagate_heads(operator.edges, dense(x, weight), values_of(operator, x), bias, relu)


def tuned_convolve(
    x: np.ndarray, weight: np.ndarray, bias: np.ndarray | None, operator: Operator, relu: bool
) -> dispatch.Forward:
    """The fused kernel. Its ReLU mask is saved for the backward pass."""
    by_term = operator.terms, x.shape[2], weight.shape[-1]
    out, relu_mask = convolution.convolve(operator, x, weight.reshape(by_term), bias, relu)
    return dispatch.Forward(out, _pullback, (x, weight, relu_mask, operator))


def _pullback(grad: np.ndarray, needs_grad: Sequence[bool], *saved: Any) -> dispatch.Gradients:
    x, weight, relu_mask, operator = saved
    inputs = convolution.SavedForBackward(
        x, weight.reshape(operator.terms, x.shape[2], -1), relu_mask
    )
    needs_x, _, needs_bias = needs_grad
    grad_x, grad_weight, grad_bias = convolution.gradients(
        operator, inputs, grad, needs_x, needs_bias
    )
    return grad_x, grad_weight.reshape(weight.shape), grad_bias
