"""act(X W + b)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import paddle
from paddle import Tensor

from . import dispatch, native
from .checks import require_shape
from .kernels.conv import convolution
from .kernels.dense import mostly_zero
from .kernels.dense.activation import activation_gradients
from .kernels.dense.matmul import matmul

# The fused convolution kernel, with I as its operator, is quicker than a matrix product if x has
# many rows and the weight stays in the cache.
_FEWEST_ROWS = 256
_MOST_WEIGHTS = 1 << 16


def dense(x: Tensor, weight: Tensor, bias: Tensor | None = None, relu: bool = False) -> Tensor:
    """`[..., C]` times `[C, F]`, plus the bias, through an optional ReLU."""
    require_shape("the weight", weight, (x.shape[-1], None), x.dtype)
    require_shape("the bias", bias, (weight.shape[1],), x.dtype)
    return dispatch.run(tuned_dense, _portable, (x, weight, bias), relu)


def _portable(x: Tensor, weight: Tensor, bias: Tensor | None, relu: bool) -> Tensor:
    if x.ndim < 2 or x.shape[-2] > 0:
        return native.activate(paddle.matmul(x, weight), bias, relu)
    # A product of no rows, as in a graph without edges, fails in export and in its gradient.
    *leading, rows, channels = native.sizes(x)
    padded = paddle.concat([x, native.full([*leading, 1, channels], 0, x)], axis=-2)
    y = native.activate(paddle.matmul(padded, weight), bias, relu)
    return paddle.index_select(y, native.numbers(rows, y), axis=x.ndim - 2)


def tuned_dense(
    x: np.ndarray, weight: np.ndarray, bias: np.ndarray | None, relu: bool
) -> dispatch.Forward:
    shape = x.shape
    channels, filters = weight.shape
    nonzeros = mostly_zero.find(x.reshape(-1, channels))
    if nonzeros is None and x.size >= _FEWEST_ROWS * channels and weight.size <= _MOST_WEIGHTS:
        out, _ = convolution.convolve(None, x.reshape(1, -1, channels), weight[None], bias, relu)
        out = out.reshape(*shape[:-1], filters)
        relu_mask = out if relu else None
        return dispatch.Forward(out, _fused_pullback, (x, weight, relu_mask))
    if nonzeros is None:
        out = matmul(x.reshape(-1, channels), weight, bias, relu)
    else:
        out = nonzeros.times(weight)
        if bias is not None:
            out = out + bias
        if relu:
            out = np.maximum(out, 0)
    out = out.reshape(*shape[:-1], filters)

    def pullback(
        grad: np.ndarray,
        needs_grad: Sequence[bool],
        x: np.ndarray,
        weight: np.ndarray,
        relu_mask: np.ndarray | None,
    ) -> dispatch.Gradients:
        grad, grad_bias = activation_gradients(grad.reshape(-1, filters), relu_mask, needs_grad[2])
        grad_x = None
        if needs_grad[0]:
            grad_x = matmul(grad, weight.T).reshape(shape)
        if not needs_grad[1]:
            return grad_x, None, grad_bias
        if nonzeros is None:
            return grad_x, matmul(x.reshape(-1, channels).T, grad), grad_bias
        return grad_x, nonzeros.times(grad, transposed=True), grad_bias

    dense_x = x if nonzeros is None else None
    relu_mask = out if relu else None
    return dispatch.Forward(out, pullback, (dense_x, weight, relu_mask))


def _fused_pullback(
    grad: np.ndarray, needs_grad: Sequence[bool], *saved: Any
) -> dispatch.Gradients:
    x, weight, relu_mask = saved
    needs_x, _, needs_bias = needs_grad
    one_sample = 1, -1, grad.shape[-1]
    if relu_mask is not None:
        relu_mask = relu_mask.reshape(one_sample)
    inputs = convolution.SavedForBackward(x.reshape(1, -1, len(weight)), weight[None], relu_mask)
    grad_x, grad_weight, grad_bias = convolution.gradients(
        None, inputs, grad.reshape(one_sample), needs_x, needs_bias
    )
    if not needs_x:
        return None, grad_weight.reshape(weight.shape), grad_bias
    return grad_x.reshape(x.shape), grad_weight.reshape(weight.shape), grad_bias
