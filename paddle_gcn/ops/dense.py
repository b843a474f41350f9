"""act(X W + b)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import paddle
from paddle import Tensor

from . import dispatch, stock
from .kernels import mostly_zero
from .kernels.activation import activation_gradients
from .kernels.matmul import matmul
from .shapes import require_shape


def dense(x: Tensor, weight: Tensor, bias: Tensor | None = None, relu: bool = False) -> Tensor:
    """`[..., C]` times `[C, F]`, plus the bias, through an optional ReLU."""
    require_shape("the weight", weight, (x.shape[-1], None), x.dtype)
    require_shape("the bias", bias, (weight.shape[1],), x.dtype)
    return dispatch.run(_tuned, _portable, (x, weight, bias), relu)


def _portable(x: Tensor, weight: Tensor, bias: Tensor | None, relu: bool) -> Tensor:
    if x.ndim < 2 or x.shape[-2] > 0:
        return stock.activate(paddle.matmul(x, weight), bias, relu)
    # A product of no rows, as in a graph without edges, fails in export and in its gradient.
    *leading, rows, depth = stock.sizes(x)
    padded = paddle.concat([x, paddle.zeros([*leading, 1, depth], x.dtype)], axis=-2)
    y = stock.activate(paddle.matmul(padded, weight), bias, relu)
    return paddle.index_select(y, paddle.arange(rows, dtype="int64"), axis=x.ndim - 2)


def _tuned(
    x: np.ndarray, weight: np.ndarray, bias: np.ndarray | None, relu: bool
) -> dispatch.Forward:
    shape, (depth, filters) = x.shape, weight.shape
    nonzeros = mostly_zero.find(x.reshape(-1, depth))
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
