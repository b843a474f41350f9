"""Scores for edges, and their softmax over the edges into each node."""

import math

import numpy as np
import paddle
from paddle import Tensor

from ..graph.operator import Edges
from . import dispatch, stock
from .kernels import softmax
from .shapes import require_shape


def pair_scores(edges: Edges, halves: Tensor, slope: float) -> Tensor:
    """LeakyReLU(tᵢ + sⱼ) as `[B, E, H]`, from `[B, N, 2·H]`: t and then s for each of H heads."""
    require_shape("the scores", halves, (None, edges.num_targets, None), halves.dtype)
    return dispatch.run(_tuned_pairs, _portable_pairs, (halves,), edges, slope)


def edge_softmax(edges: Edges, scores: Tensor) -> Tensor:
    """`[B, E, H]` to the same."""
    require_shape("the scores", scores, (None, edges.count, None), scores.dtype)
    return dispatch.run(_tuned_softmax, _portable_softmax, (scores,), edges)


def _portable_pairs(halves: Tensor, edges: Edges, slope: float) -> Tensor:
    own, other = paddle.split(halves, 2, axis=2)
    both = stock.take(own, edges, "targets") + stock.take(other, edges, "sources")
    return paddle.where(both > 0, both, stock.constant(np.array([slope]), both) * both)


def _portable_softmax(scores: Tensor, edges: Edges) -> Tensor:
    largest = stock.largest(scores, edges, -math.inf)
    powers = paddle.exp(scores - stock.take(largest, edges, "targets"))
    return powers / stock.take(stock.add_up(powers, edges), edges, "targets")


def _tuned_pairs(halves: np.ndarray, edges: Edges, slope: float) -> dispatch.Forward:
    return dispatch.Forward(
        softmax.pair_scores(edges, halves, slope),
        lambda grad, wanted, halves: [softmax.pair_scores_gradient(edges, halves, slope, grad)],
        (halves,),
    )


def _tuned_softmax(scores: np.ndarray, edges: Edges) -> dispatch.Forward:
    out = softmax.edge_softmax(edges, scores)
    return dispatch.Forward(
        out, lambda grad, wanted, out: [softmax.edge_softmax_gradient(edges, out, grad)], (out,)
    )
