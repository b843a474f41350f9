"""act(Σₖ Sₖ X Wₖ + b), the sum that most graph convolutions are."""

from collections.abc import Sequence

import numpy as np
import paddle
from paddle import Tensor

from . import dispatch, rows
from .dense import dense
from .kernels import convolution
from .operator import Operator


def convolve(
    operator: Operator, x: Tensor, weight: Tensor, bias: Tensor | None = None, relu: bool = False
) -> Tensor:
    """`[B, M, C]` to `[B, N, F]`. The weight is `[K, C, F]` or `[K·C, F]`."""
    channels, filters = x.shape[2], weight.shape[-1]
    if operator.terms == 1 and channels > max(64, 2 * filters):  # Narrow first, gather less.
        x = dense(x, weight if weight.ndim == 2 else weight[0])
        weight = paddle.eye(filters, dtype=x.dtype)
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
    by_term = weight.reshape(operator.terms, x.shape[2], weight.shape[-1])
    out, gates = convolution.convolve(operator, x, by_term, bias, relu)

    def pullback(grad: np.ndarray, wanted: Sequence[bool]) -> dispatch.Gradients:
        found = convolution.gradients(operator, x, by_term, relu, gates, grad, with_x=wanted[0])
        return found[0], found[1].reshape(weight.shape), found[2]

    return out, pullback
