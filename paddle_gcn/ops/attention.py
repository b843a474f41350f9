"""Scores for edges, and their softmax over the edges into each node."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import paddle
from paddle import Tensor

from ..graph.operator import Edges
from . import dispatch, native
from .checks import require_shape
from .dense import tuned_dense
from .kernels.dense.matmul import matmul
from .kernels.edges import softmax


def attention(edges: Edges, x: Tensor, weight: Tensor | None, a: Tensor, slope: float) -> Tensor:
    """GAT's `[B, E, H]` softmax of LeakyReLU(a₀·hᵢ + a₁·hⱼ), for a of `[2, H, D]`.

    h is x, or x times a `[C, H·D]` weight.
    """
    require_shape("the attention", a, (2, None, None), x.dtype)
    filters = a.shape[1] * a.shape[2]
    require_shape("the weight", weight, (None, filters), x.dtype)
    channels = filters if weight is None else weight.shape[0]
    require_shape("x", x, (None, edges.num_targets, channels), x.dtype)
    return dispatch.run(_tuned_attention, _portable_attention, (x, weight, a), edges, slope)


def edge_softmax(edges: Edges, scores: Tensor) -> Tensor:
    """`[B, E, H]` to the same."""
    require_shape("the scores", scores, (None, edges.count, None), scores.dtype)
    return dispatch.run(_tuned_softmax, _portable_softmax, (scores,), edges)


def _portable_attention(
    x: Tensor, weight: Tensor | None, a: Tensor, edges: Edges, slope: float
) -> Tensor:
    h = x if weight is None else paddle.matmul(x, weight)
    by_head = h.reshape([0, 0, *a.shape[1:]])
    as_target, as_source = ((by_head * half).sum(axis=3) for half in paddle.split(a, 2))
    scores = native.take(as_target, edges, "targets") + native.take(as_source, edges, "sources")
    scores = paddle.where(scores > 0, scores, native.constant(slope, scores) * scores)
    return _portable_softmax(scores, edges)


def _portable_softmax(scores: Tensor, edges: Edges) -> Tensor:
    largest = native.largest(scores, edges, -math.inf)
    powers = paddle.exp(scores - native.take(largest, edges, "targets"))
    return powers / native.take(native.add_up(powers, edges), edges, "targets")


def _tuned_attention(
    x: np.ndarray, weight: np.ndarray | None, a: np.ndarray, edges: Edges, slope: float
) -> dispatch.Forward:
    # Arrange a as a block-diagonal matrix. h times it gives a₀·h and a₁·h for each node and head.
    heads = np.arange(a.shape[1])
    width = a.shape[2]
    diagonal = heads, slice(None), slice(None), heads
    blocks = np.zeros((len(heads), width, 2, len(heads)), a.dtype)
    blocks[diagonal] = a.transpose(1, 2, 0)
    matrix = blocks.reshape(len(heads) * width, -1)
    projection = matrix if weight is None else matmul(weight, matrix)
    scores, dense_pullback, dense_saved = tuned_dense(x, projection, bias=None, relu=False)
    out = softmax.edge_softmax(edges, softmax.pair_scores(edges, scores, slope))

    def pullback(grad: np.ndarray, needs_grad: Sequence[bool], *saved: Any) -> dispatch.Gradients:
        out, weight, *others = saved
        grad = softmax.edge_softmax_gradient(edges, out, grad)
        grad = softmax.pair_scores_gradient(edges, scores, slope, grad)
        grad_x, grad, _ = dense_pullback(grad, (needs_grad[0], True, False), *others)
        grad_weight = None
        if weight is not None:
            grad_weight = matmul(grad, matrix.T)
            grad = matmul(weight.T, grad)
        return grad_x, grad_weight, grad.reshape(blocks.shape)[diagonal].transpose(2, 0, 1)

    return dispatch.Forward(out, pullback, (out, weight, *dense_saved))


def _tuned_softmax(scores: np.ndarray, edges: Edges) -> dispatch.Forward:
    out = softmax.edge_softmax(edges, scores)
    return dispatch.Forward(
        out, lambda grad, needs_grad, out: [softmax.edge_softmax_gradient(edges, out, grad)], (out,)
    )
