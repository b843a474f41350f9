"""yᵢ = max over the sources j of row i of xⱼ."""

from collections.abc import Sequence

import numpy as np
import paddle
from paddle import Tensor

from . import dispatch, rows
from .kernels import maximum
from .operator import Operator


def gather_max(operator: Operator, x: Tensor) -> Tensor:
    """`[B, M, C]` to `[B, N, C]`. An empty row gives 0. Of ties, the first gets the gradient."""
    return dispatch.run(_tuned, _portable, (x,), operator)


def _portable(x: Tensor, operator: Operator) -> Tensor:
    def largest(edges: np.ndarray) -> Tensor:
        # paddle.max would give every tied input the whole gradient.
        block = rows.take(x, operator.sources[edges])
        rank = paddle.where(paddle.isnan(block), paddle.full_like(block, np.inf), block)
        winner = paddle.argmax(rank, axis=2, keepdim=True)
        is_winner = winner == paddle.to_tensor(np.arange(edges.shape[1])[:, None], dtype="int64")
        return paddle.where(is_winner, block, paddle.zeros_like(block)).sum(axis=2)

    return rows.reduce_rows(operator, x, largest)


def _tuned(x: np.ndarray, operator: Operator) -> tuple[np.ndarray, dispatch.Pullback]:
    out = maximum.gather_max(operator, x)

    def pullback(grad: np.ndarray, wanted: Sequence[bool]) -> dispatch.Gradients:
        return (maximum.gather_max_gradient(operator, x, out, grad),)

    return out, pullback
