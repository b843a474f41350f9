"""From nodes to their edges, and back."""

import math
from collections.abc import Callable

import numpy as np
import paddle
from paddle import Tensor

from ..graph.operator import Edges
from . import dispatch, stock
from .checks import require_shape
from .kernels import maximum
from .kernels.edges import unweighted, weighted_sum


def gather(edges: Edges, x: Tensor) -> Tensor:
    """`[B, N, C]` to the `[B, E, C]` values at the targets. For sources, reverse the edges."""
    require_shape("x", x, (None, edges.num_targets, None), x.dtype)
    return dispatch.run(_tuned_gather, _portable_gather, (x,), edges)


def sum_messages(edges: Edges, messages: Tensor) -> Tensor:
    """`[B, E, C]` to the `[B, N, C]` sums at the targets."""
    require_shape("messages", messages, (None, edges.count, None), messages.dtype)
    return dispatch.run(_tuned_sum, stock.add_up, (messages,), edges)


def gather_max(edges: Edges, x: Tensor) -> Tensor:
    """`[B, M, C]` to the `[B, N, C]` maxima over each node's sources.

    No edge gives 0. Of ties, the first edge gets the gradient.
    """
    require_shape("x", x, (None, edges.num_sources, None), x.dtype)
    return dispatch.run(_tuned_max, _portable_max, (x,), edges)


def _portable_gather(x: Tensor, edges: Edges) -> Tensor:
    return stock.take(x, edges, "targets")


def _tuned_gather(x: np.ndarray, edges: Edges) -> dispatch.Forward:
    return _tuned(x, edges.into_targets().reversed, edges.into_targets)


def _tuned_sum(messages: np.ndarray, edges: Edges) -> dispatch.Forward:
    return _tuned(messages, edges.into_targets, edges.into_targets().reversed)


def _tuned(
    x: np.ndarray, forward: Callable[[], Edges], backward: Callable[[], Edges]
) -> dispatch.Forward:
    def along(edges: Edges, values: np.ndarray) -> np.ndarray:
        return weighted_sum(unweighted(edges, values.dtype), values[:, :, None])[:, :, 0]

    return dispatch.Forward(along(forward(), x), lambda grad, wanted: [along(backward(), grad)])


def _portable_max(x: Tensor, edges: Edges) -> Tensor:
    def is_largest(values: Tensor) -> Tensor:
        return values == stock.take(stock.largest(values, edges, -math.inf), edges, "targets")

    # Paddle's own maxima give every tied input the whole gradient, so pick one edge and add it.
    messages = stock.take(x, edges, "sources")
    ranks = paddle.where(paddle.isnan(messages), paddle.full_like(messages, math.inf), messages)
    numbers = stock.numbers(stock.size(messages, 1), x).astype("float64").unsqueeze(1)
    earliness = (is_largest(ranks).astype("float64") - 1) * 2.0**32 - numbers
    winners = paddle.where(is_largest(earliness), messages, paddle.zeros_like(messages))
    return stock.add_up(winners, edges)


def _tuned_max(x: np.ndarray, edges: Edges) -> dispatch.Forward:
    out = maximum.gather_max(edges, x)
    return dispatch.Forward(
        out,
        lambda grad, wanted, x, out: [maximum.gather_max_gradient(edges, x, out, grad)],
        (x, out),
    )
