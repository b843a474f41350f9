"""Sums of messages that depend on each edge's features."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import paddle
from paddle import Tensor

from ..graph.operator import Edges
from . import dispatch, native
from .checks import require_shape
from .dense import dense
from .kernels.dense.activation import activation_gradients
from .kernels.edges import gated, rectified
from .kernels.edges.edge_terms import edge_terms

_MOST_FEATURES = 16  # For more, one matrix product is quicker than a product at each edge.


class EdgeTerm(NamedTuple):
    """e W, for features of `[B or 1, E, D]` and a weight of `[D, F]`.

    Without features it is 0. Features without a weight are the terms themselves.
    """

    features: Tensor | None = None
    weight: Tensor | None = None


def gated_sum(
    edges: Edges, x: Tensor, term: EdgeTerm, bias: Tensor | None, relu: bool, mean: bool
) -> Tensor:
    """act(uᵢ + Σⱼ η vⱼ + bias), η = sigmoid(aᵢ + bⱼ + term), for x = [u ‖ v ‖ a ‖ b].

    With `mean`, the sum is divided by Σⱼ η + 10⁻⁶.
    """
    filters = x.shape[-1] // 4
    require_shape("x", x, (None, edges.num_targets, 4 * filters), x.dtype)
    require_shape("the bias", bias, (filters,), x.dtype)
    tensors = x, *_checked(term, edges, x, filters), bias
    return dispatch.run(_tuned_gated, _portable_gated, tensors, edges, relu, mean)


def rectified_sum(
    edges: Edges, x: Tensor, self_weight: Tensor, weights: Tensor, term: EdgeTerm
) -> Tensor:
    """self_weight · xᵢ + Σⱼ wᵢⱼ ReLU(xⱼ + term), for shapes of `[1]` and `[B or 1, E]`."""
    require_shape("x", x, (None, edges.num_targets, None), x.dtype)
    require_shape("the self weight", self_weight, (1,), x.dtype)
    require_shape("the weights", weights, (_samples(weights, x), edges.count), x.dtype)
    tensors = x, self_weight, weights, *_checked(term, edges, x, x.shape[2])
    return dispatch.run(_tuned_rectified, _portable_rectified, tensors, edges)


def _samples(values: Tensor, x: Tensor) -> int:
    return 1 if values.shape[0] == 1 else x.shape[0]


def _checked(term: EdgeTerm, edges: Edges, x: Tensor, filters: int) -> EdgeTerm:
    features, weight = term
    if features is None:
        return term
    if weight is None:
        shape = _samples(features, x), edges.count, filters
        require_shape("the output of edge_input", features, shape, x.dtype)
        return term
    require_shape("the edge weight", weight, (None, filters), x.dtype)
    shape = _samples(features, x), edges.count, weight.shape[0]
    require_shape("the edge features", features, shape, x.dtype)
    if features.stop_gradient and shape[2] <= _MOST_FEATURES and dispatch.is_tuned(x):
        return term
    return EdgeTerm(dense(features, weight))


def _portable_gated(
    x: Tensor,
    terms: Tensor | None,
    _: None,
    bias: Tensor | None,
    edges: Edges,
    relu: bool,
    mean: bool,
) -> Tensor:
    u, v, a, b = paddle.split(x, 4, axis=2)
    scores = native.take(a, edges, "targets") + native.take(b, edges, "sources")
    if terms is not None:
        scores = scores + terms
    gates = native.sigmoid(scores)
    sums = native.add_up(gates * native.take(v, edges, "sources"), edges)
    if mean:
        sums = sums / (native.add_up(gates, edges) + gated.EPSILON)
    return native.activate(u + sums, bias, relu)


def _portable_rectified(
    x: Tensor, self_weight: Tensor, weights: Tensor, terms: Tensor | None, _: None, edges: Edges
) -> Tensor:
    messages = native.activate(native.take(x, edges, "sources"), terms, relu=True)
    return self_weight * x + native.add_up(messages * weights.unsqueeze(2), edges)


def _tuned_gated(
    x: np.ndarray,
    features: np.ndarray | None,
    weight: np.ndarray | None,
    bias: np.ndarray | None,
    edges: Edges,
    relu: bool,
    mean: bool,
) -> dispatch.Forward:
    saved_edges = edges.count if paddle.is_grad_enabled() else 0  # Their gates are kept.
    job = gated.job(x, edge_terms(features, weight, x.dtype), mean, saved_edges)
    out = gated.output(edges, job, bias, relu)
    kept = job.gates, job.kept

    def pullback(grad: np.ndarray, needs_grad: Sequence[bool], *saved: Any) -> dispatch.Gradients:
        x, features, weight, relu_mask = saved
        grad, grad_bias = activation_gradients(grad, relu_mask, needs_grad[3])
        job = gated.GatedSumJob(x, edge_terms(features, weight, x.dtype), mean, *kept)
        return *gated.gradients(edges, job, grad), grad_bias

    relu_mask = out if relu else None
    return dispatch.Forward(out, pullback, (x, features, weight, relu_mask))


def _tuned_rectified(*arguments: Any) -> dispatch.Forward:
    *arrays, edges = arguments

    def job(
        x: np.ndarray,
        self_weight: np.ndarray,
        weights: np.ndarray,
        features: np.ndarray | None,
        weight: np.ndarray | None,
    ) -> rectified.RectifiedSumJob:
        return rectified.RectifiedSumJob(
            x, float(self_weight[0]), weights, edge_terms(features, weight, x.dtype)
        )

    def pullback(grad: np.ndarray, needs_grad: Sequence[bool], *saved: Any) -> dispatch.Gradients:
        grad_x, *others = rectified.gradients(edges, job(*saved), grad, needs_grad[2])
        grad_self_weight = None
        if needs_grad[1]:
            grad_self_weight = (grad * saved[0]).sum().reshape(1)
        return grad_x, grad_self_weight, *others

    return dispatch.Forward(rectified.output(edges, job(*arrays)), pullback, arrays)
