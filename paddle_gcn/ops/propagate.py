"""S X, for one constant operator."""

from collections.abc import Sequence

import numpy as np
from paddle import Tensor

from . import dispatch, rows
from .kernels.edges import weighted_sum
from .operator import Operator


def propagate(operator: Operator, x: Tensor) -> Tensor:
    """`[B, M, C]` to `[B, N, C]`."""
    return dispatch.run(_tuned, _portable, (x,), operator)


def _portable(x: Tensor, operator: Operator) -> Tensor:
    return rows.sparse_product(operator, x)


def _tuned(x: np.ndarray, operator: Operator) -> tuple[np.ndarray, dispatch.Pullback]:
    def pullback(grad: np.ndarray, wanted: Sequence[bool]) -> dispatch.Gradients:
        return (weighted_sum(operator, grad[:, :, None], transpose=True)[:, :, 0],)

    return weighted_sum(operator, x[:, :, None])[:, :, 0], pullback
