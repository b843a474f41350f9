"""Dropout: zero a random fraction of the values, and scale up the rest."""

import numpy as np
import paddle
from paddle import Tensor

from . import dispatch
from .kernels.dense import elementwise


def dropout(x: Tensor, rate: float, training: bool) -> Tensor:
    """Follows `paddle.seed`, though the tuned and the portable form draw different masks."""
    if not training or not rate:
        return x
    return dispatch.run(_tuned, _portable, (x,), rate)


def _portable(x: Tensor, rate: float) -> Tensor:
    return paddle.nn.functional.dropout(x, rate)


def _tuned(x: np.ndarray, rate: float) -> dispatch.Forward:
    seed = int(paddle.randint(0, 2**31 - 1, []))
    out = elementwise.dropout(x, rate, seed)
    return dispatch.Forward(out, lambda grad, needs_grad: [elementwise.dropout(grad, rate, seed)])
