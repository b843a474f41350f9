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

# A tall x with a weight that stays in the cache is a convolution over I, which is fused.
_FEWEST_ROWS, _MOST_WEIGHTS = 256, 1 << 16


def dense(x: Tensor, weight: Tensor, bias: Tensor | None = None, relu: bool = False) -> Tensor:
    """`[..., C]` times `[C, F]`, plus the bias, through an optional ReLU."""
    require_shape("the weight", weight, (x.shape[-1], None), x.dtype)
    require_shape("the bias", bias, (weight.shape[1],), x.dtype)
    return dispatch.run(tuned_dense, _portable, (x, weight, bias), relu)


def _portable(x: Tensor, weight: Tensor, bias: Tensor | None, relu: bool) -> Tensor:
    if x.ndim < 2 or x.shape[-2] > 0:
        return native.activate(paddle.matmul(x, weight), bias, relu)
    # A product of no rows, as in a graph without edges, fails in export and in its gradient.
    *leading, rows, depth = native.sizes(x)
    padded = paddle.concat([x, native.full([*leading, 1, depth], 0, x)], axis=-2)
    y = native.activate(paddle.matmul(padded, weight), bias, relu)
    return paddle.index_select(y, native.numbers(rows, y), axis=x.ndim - 2)


def tuned_dense(
    x: np.ndarray, weight: np.ndarray, bias: np.ndarray | None, relu: bool
) -> dispatch.Forward:
    shape, (depth, filters) = x.shape, weight.shape
    nonzeros = mostly_zero.find(x.reshape(-1, depth))
    if nonzeros is None and x.size >= _FEWEST_ROWS * depth and weight.size <= _MOST_WEIGHTS:
        out, _ = convolution.convolve(None, x.reshape(1, -1, depth), weight[None], bias, relu)
        out = out.reshape(*shape[:-1], filters)
        return dispatch.Forward(out, _in_one_pass, (x, weight, out if relu else None))
    if nonzeros is None:
        out = matmul(x.reshape(-1, depth), weight, bias, relu)
    else:
        out = nonzeros.times(weight) if bias is None else nonzeros.times(weight) + bias
        out = np.maximum(out, 0) if relu else out
    out = out.reshape(*shape[:-1], filters)

    def pullback(
        grad: np.ndarray, wanted: Sequence[bool], x: Any, weight: np.ndarray, out: Any
    ) -> dispatch.Gradients:
        grad, grad_bias = activation_gradients(grad.reshape(-1, filters), out, wanted[2])
        grad_x = matmul(grad, weight.T).reshape(shape) if wanted[0] else None
        if not wanted[1]:
            return grad_x, None, grad_bias
        if nonzeros is None:
            return grad_x, matmul(x.reshape(-1, depth).T, grad), grad_bias
        return grad_x, nonzeros.times(grad, transposed=True), grad_bias

    saved = x if nonzeros is None else None, weight, out if relu else None
    return dispatch.Forward(out, pullback, saved)


def _in_one_pass(grad: np.ndarray, wanted: Sequence[bool], *saved: Any) -> dispatch.Gradients:
    (x, weight, out), rows = saved, (1, -1, grad.shape[-1])
    gates = None if out is None else out.reshape(rows)
    kept = convolution.Saved(x.reshape(1, -1, len(weight)), weight[None], gates)
    grad_x, grad_weight, grad_bias = convolution.gradients(
        None, kept, grad.reshape(rows), wanted[0], wanted[2]
    )
    return (
        grad_x.reshape(x.shape) if wanted[0] else None,
        grad_weight.reshape(weight.shape),
        grad_bias,
    )
