"""act(X W + b)."""

from collections.abc import Sequence

import numpy as np
import paddle
from paddle import Tensor

from . import dispatch, rows
from .kernels import mostly_zero
from .kernels.activation import activation_gradients
from .kernels.matmul import matmul


def dense(x: Tensor, weight: Tensor, bias: Tensor | None = None, relu: bool = False) -> Tensor:
    """`[..., C]` times `[C, F]`, plus the bias, through an optional ReLU."""
    return dispatch.run(_tuned, _portable, (x, weight, bias), relu)


def _portable(x: Tensor, weight: Tensor, bias: Tensor | None, relu: bool) -> Tensor:
    return rows.activate(paddle.matmul(x, weight), bias, relu)


def _tuned(
    x: np.ndarray, weight: np.ndarray, bias: np.ndarray | None, relu: bool
) -> tuple[np.ndarray, dispatch.Pullback]:
    flat = x.reshape(-1, x.shape[-1])
    nonzeros = mostly_zero.find(flat)
    out = matmul(flat, weight, bias, relu, nonzeros)

    def pullback(grad: np.ndarray, wanted: Sequence[bool]) -> dispatch.Gradients:
        grad, grad_bias = activation_gradients(grad.reshape(out.shape), out, relu, wanted[2])
        flipped = None if nonzeros is None else nonzeros.transpose()
        grad_weight = matmul(flat.T, grad, nonzeros=flipped) if wanted[1] else None
        grad_x = matmul(grad, weight.T).reshape(x.shape) if wanted[0] else None
        return grad_x, grad_weight, grad_bias

    return out.reshape(*x.shape[:-1], weight.shape[1]), pullback
