"""From nodes to their edges, and back."""

from collections.abc import Callable

import numpy as np
from paddle import Tensor

from ..graph.operator import Edges
from . import dispatch, stock
from .kernels.edges import unweighted, weighted_sum
from .shapes import require_shape


def gather(edges: Edges, x: Tensor) -> Tensor:
    """`[B, N, C]` to the `[B, E, C]` values at the targets. For sources, reverse the edges."""
    require_shape("x", x, (None, edges.num_targets, None), x.dtype)
    return dispatch.run(_tuned_gather, _portable_gather, (x,), edges)


def sum_messages(edges: Edges, messages: Tensor) -> Tensor:
    """`[B, E, C]` to the `[B, N, C]` sums at the targets."""
    require_shape("messages", messages, (None, edges.count, None), messages.dtype)
    return dispatch.run(_tuned_sum, stock.add_up, (messages,), edges)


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
