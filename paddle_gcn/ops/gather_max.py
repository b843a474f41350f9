"""yᵢ = max over the sources j of node i of xⱼ."""

import math

import numpy as np
import paddle
from paddle import Tensor

from ..graph.operator import Edges
from . import dispatch, stock
from .kernels import maximum
from .shapes import require_shape


def gather_max(edges: Edges, x: Tensor) -> Tensor:
    """`[B, M, C]` to `[B, N, C]`. No edge gives 0. Of ties, the first edge gets the gradient."""
    require_shape("x", x, (None, edges.num_sources, None), x.dtype)
    return dispatch.run(_tuned, _portable, (x,), edges)


def _portable(x: Tensor, edges: Edges) -> Tensor:
    def is_largest(values: Tensor) -> Tensor:
        return values == stock.take(stock.largest(values, edges, -math.inf), edges, "targets")

    # Paddle's own maxima give every tied input the whole gradient, so pick one edge and add it.
    messages = stock.take(x, edges, "sources")
    ranks = paddle.where(paddle.isnan(messages), paddle.full_like(messages, math.inf), messages)
    numbers = stock.numbers(stock.size(messages, 1), x).astype("float64").unsqueeze(1)
    earliness = (is_largest(ranks).astype("float64") - 1) * 2.0**32 - numbers
    winners = paddle.where(is_largest(earliness), messages, paddle.zeros_like(messages))
    return stock.add_up(winners, edges)


def _tuned(x: np.ndarray, edges: Edges) -> dispatch.Forward:
    out = maximum.gather_max(edges, x)
    return dispatch.Forward(
        out,
        lambda grad, wanted, x, out: [maximum.gather_max_gradient(edges, x, out, grad)],
        (x, out),
    )
