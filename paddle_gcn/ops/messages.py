"""From nodes to their edges, and back."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import paddle
from paddle import Tensor

from ..graph.operator import Edges
from . import dispatch, native
from .checks import require_shape
from .grid.pooling import block_maxima
from .kernels.edges import maximum
from .kernels.edges.sums import edge_products, unweighted, weighted, weighted_sum
from .propagate import require_heads, weighted_messages


def gather(edges: Edges, x: Tensor) -> Tensor:
    """`[B, N, C]` to the `[B, E, C]` values at the targets. For sources, reverse the edges."""
    require_shape("x", x, (None, edges.num_targets, None), x.dtype)
    return dispatch.run(_tuned_gather, _portable_gather, (x,), edges)


def sum_messages(edges: Edges, messages: Tensor) -> Tensor:
    """`[B, E, C]` to the `[B, N, C]` sums at the targets."""
    require_shape("messages", messages, (None, edges.count, None), messages.dtype)
    return dispatch.run(_tuned_sum, native.add_up, (messages,), edges)


def gather_max(edges: Edges, x: Tensor, weights: Tensor | None = None) -> Tensor:
    """`[B, M, H·D]` to the maxima of wᵢⱼ xⱼ over each node's sources, for `[B or 1, E, H]` weights.

    A node without edges gets 0. In a tie, the first edge gets the gradient.
    """
    require_shape("x", x, (None, edges.num_sources, None), x.dtype)
    if weights is not None:
        require_heads(edges, x, weights)
    return dispatch.run(_tuned_max, _portable_max, (x, weights), edges)


def edge_dot(edges: Edges, a: Tensor, b: Tensor, heads: int) -> Tensor:
    """The `[B, E, H]` products of `[B, N, H·D]` a at each edge's target and b at its source."""
    require_shape("a", a, (None, edges.num_targets, None), a.dtype)
    require_shape("b", b, (a.shape[0], edges.num_sources, a.shape[2]), a.dtype)
    return dispatch.run(_tuned_dot, _portable_dot, (a, b), edges, heads)


def _portable_gather(x: Tensor, edges: Edges) -> Tensor:
    return native.take(x, edges, "targets")


def _tuned_gather(x: np.ndarray, edges: Edges) -> dispatch.Forward:
    return _tuned(x, edges.into_targets().reversed, edges.into_targets)


def _tuned_sum(messages: np.ndarray, edges: Edges) -> dispatch.Forward:
    return _tuned(messages, edges.into_targets, edges.into_targets().reversed)


def _tuned(
    x: np.ndarray, forward: Callable[[], Edges], backward: Callable[[], Edges]
) -> dispatch.Forward:
    def along(edges: Edges, values: np.ndarray) -> np.ndarray:
        return weighted_sum(unweighted(edges, values.dtype), values[:, :, None])[:, :, 0]

    return dispatch.Forward(along(forward(), x), lambda grad, needs_grad: [along(backward(), grad)])


def _portable_max(x: Tensor, weights: Tensor | None, edges: Edges) -> Tensor:
    def is_largest(values: Tensor) -> Tensor:
        return values == native.take(native.largest(values, edges, -math.inf), edges, "targets")

    if edges.blocks is not None and weights is None:
        return block_maxima(x, edges.blocks)
    # Paddle's own maxima give every tied input the whole gradient, so pick one edge and add it.
    messages = weighted_messages(edges, x, weights)
    ranks = paddle.where(paddle.isnan(messages), paddle.full_like(messages, math.inf), messages)
    indices = native.numbers(native.size(messages, 1), x).astype("float64").unsqueeze(1)
    # This is highest at the first of the edges that reach the maximum.
    earliness = (is_largest(ranks).astype("float64") - 1) * 2.0**32 - indices
    winners = paddle.where(is_largest(earliness), messages, paddle.zeros_like(messages))
    return native.add_up(winners, edges)


def _tuned_max(x: np.ndarray, weights: np.ndarray | None, edges: Edges) -> dispatch.Forward:
    def pullback(grad: np.ndarray, needs_grad: Sequence[bool], *saved: Any) -> dispatch.Gradients:
        x, weights, out = saved
        grad_x, grad_weights = maximum.gather_max_gradients(edges, x, weights, out, grad)
        if needs_grad[1] and len(weights) == 1:  # All samples share the weights.
            grad_weights = grad_weights.sum(axis=0, keepdims=True)
        return grad_x, grad_weights

    out = maximum.gather_max(edges, x, weights)
    return dispatch.Forward(out, pullback, (x, weights, out))


def _portable_dot(a: Tensor, b: Tensor, edges: Edges, heads: int) -> Tensor:
    a, b = (each.reshape([0, 0, heads, each.shape[2] // heads]) for each in (a, b))
    return (native.take(a, edges, "targets") * native.take(b, edges, "sources")).sum(axis=3)


def _tuned_dot(a: np.ndarray, b: np.ndarray, edges: Edges, heads: int) -> dispatch.Forward:
    def by_head(x: np.ndarray) -> np.ndarray:
        return x.reshape(*x.shape[:2], heads, -1)

    def pullback(
        grad: np.ndarray, needs_grad: Sequence[bool], a: np.ndarray, b: np.ndarray
    ) -> dispatch.Gradients:
        grad_a = grad_b = None
        if needs_grad[0]:
            grad_a = weighted_sum(weighted(edges, grad), by_head(b)).reshape(a.shape)
        if needs_grad[1]:
            grad_b = weighted_sum(weighted(edges.reversed(), grad), by_head(a)).reshape(b.shape)
        return grad_a, grad_b

    return dispatch.Forward(edge_products(edges, by_head(a), by_head(b)), pullback, (a, b))
