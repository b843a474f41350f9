"""act(Σₖ Sₖ X Wₖ + b), the sum that most graph convolutions are."""

from collections.abc import Sequence

import numpy as np
import paddle
from paddle import Tensor

from . import dispatch, rows
from .dense import dense
from .kernels import convolution
from .kernels.activation import activation_gradients
from .operator import Operator


def convolve(
    operator: Operator, x: Tensor, weight: Tensor, bias: Tensor | None = None, relu: bool = False
) -> Tensor:
    """`[B, M, C]` to `[B, N, F]`. The weight is `[K, C, F]` or `[K·C, F]`."""
    channels, filters = x.shape[2], weight.shape[-1]
    if operator.terms == 1 and channels > max(64, 2 * filters):  # Narrow first, gather less.
        x, weight = dense(x, weight.reshape([-1, filters])), paddle.eye(filters, dtype=x.dtype)
    return dispatch.run(_tuned, _portable, (x, weight, bias), operator, relu)


def _portable(
    x: Tensor, weight: Tensor, bias: Tensor | None, operator: Operator, relu: bool
) -> Tensor:
    width = operator.terms * x.shape[2]
    gathered = rows.sparse_product(operator, x).reshape([-1, operator.num_targets, width])
    return rows.activate(paddle.matmul(gathered, weight.reshape([width, -1])), bias, relu)


def _tuned(
    x: np.ndarray, weight: np.ndarray, bias: np.ndarray | None, operator: Operator, relu: bool
) -> tuple[np.ndarray, dispatch.Pullback]:
    terms, channels, filters = operator.terms, x.shape[2], weight.shape[-1]
    out, _ = convolution.convolve(operator, x, weight.reshape(-1, filters), bias, relu)

    def pullback(grad: np.ndarray, wanted: Sequence[bool]) -> dispatch.Gradients:
        grad, grad_bias = activation_gradients(grad, out, relu, wanted[2])
        if not wanted[0]:  # dWₖ = (Sₖ X)ᵀ G needs no transposed operator.
            _, product = convolution.convolve(operator, x, partner=grad)
            return None, product.T.reshape(weight.shape), grad_bias
        # Hₖ = Sₖᵀ G gives both dX = Σ Hₖ Wₖᵀ and dWₖ = Xᵀ Hₖ.
        flipped = weight.reshape(terms, channels, filters).swapaxes(1, 2).reshape(-1, channels)
        grad_x, product = convolution.convolve(operator.transposed, grad, flipped, partner=x)
        grad_weight = product.reshape(channels, terms, filters).swapaxes(0, 1)
        return grad_x, grad_weight.reshape(weight.shape), grad_bias

    return out, pullback
