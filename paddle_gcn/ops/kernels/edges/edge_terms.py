"""The term e W that an edge adds to its message, computed on the fly inside a kernel."""

from typing import NamedTuple

import numpy as np

from ..dense.tiles import PANEL, round_up
from ..runtime import buffers
from ..runtime.compiling import Dense2, Dense3, Pointer, inlined
from ..runtime.simd import Vector, address, at, fma, load, load_some, splat, store, store_some


class EdgeTerms(NamedTuple):
    """`[B or 1, E, D]` features, and a `[D, F]` weight whose rows are padded to whole panels.

    If the weight has no rows, the features are the terms themselves. If D is 0, there are no terms.
    """

    features: Dense3
    weight: Dense2


class TermGradients(NamedTuple):
    """Buffers for the gradient of the terms, or for each thread's share of the weight's."""

    terms: Dense3
    weights: Dense2


class TermCursor(NamedTuple):
    """Pointers into `EdgeTerms` and `TermGradients`, for one sample."""

    features: Pointer
    width: int  # The number of features.
    weight: Pointer
    depth: int  # The weight's number of rows.
    padded: int  # Its row stride.
    gradient: Pointer


def edge_terms(
    features: np.ndarray | None, weight: np.ndarray | None, dtype: np.dtype
) -> EdgeTerms:
    rows, filters = (0, 0) if weight is None else weight.shape
    padded = np.zeros((rows, round_up(filters, PANEL)), dtype)
    padded[:, :filters] = weight
    if features is None:
        features = np.empty((1, 0, 0), dtype)
    return EdgeTerms(features, padded)


def gradient_buffers(terms: EdgeTerms, batch: int, parts: int) -> TermGradients:
    features, weight = terms
    sums = buffers.per_thread(parts, weight.size, weight.dtype)
    sums.fill(0)
    samples = 0 if weight.size else batch
    return TermGradients(buffers.empty((samples, *features.shape[1:]), sums.dtype), sums)


def gradients(
    terms: EdgeTerms, grads: TermGradients, filters: int
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The gradients of the features and the weight. The features get one only without a weight."""
    features, weight = terms
    if weight.size:
        padded = grads.weights[:, : weight.size].sum(0).reshape(weight.shape)
        return None, padded[:, :filters]
    if len(features) != len(grads.terms):  # The samples share their features.
        return grads.terms.sum(axis=0, keepdims=True), None
    return grads.terms, None


@inlined
def cursor(terms: EdgeTerms, sample: int) -> TermCursor:
    """The cursor for a forward pass, in which its `gradient` is only a placeholder."""
    features, weight = terms
    batch, count, width = features.shape
    offset = sample * count * width if batch > 1 else 0
    start = at(address(features), offset)
    return TermCursor(start, width, address(weight), len(weight), weight.shape[1], start)


@inlined
def with_gradients(
    sample_terms: TermCursor, grads: TermGradients, sample: int, part: int
) -> TermCursor:
    """The same cursor for a backward pass."""
    features, width, weight, depth, padded, _ = sample_terms
    gradient = at(address(grads.weights), part * grads.weights.shape[1])
    if not depth:
        gradient = at(address(grads.terms), sample * grads.terms.shape[1] * width)
    return TermCursor(features, width, weight, depth, padded, gradient)


@inlined
def plus_term(value: Vector, sample_terms: TermCursor, edge: int, column: int) -> Vector:
    """`value` plus one panel of the edge's term, from `column` on."""
    features = at(sample_terms.features, edge * sample_terms.width)
    for row in range(sample_terms.depth):
        feature = splat(features, features[row], PANEL)
        weight = load(sample_terms.weight, row * sample_terms.padded + column, PANEL)
        value = fma(feature, weight, value)
    if sample_terms.width and not sample_terms.depth:
        value = value + load_some(features, column, sample_terms.width - column, PANEL)
    return value


@inlined
def term_backward(grad: Vector, sample_terms: TermCursor, edge: int, column: int) -> None:
    """The backward pass of `plus_term`: add to the weight's gradient, or write the term's."""
    features = at(sample_terms.features, edge * sample_terms.width)
    for row in range(sample_terms.depth):
        index = row * sample_terms.padded + column
        feature = splat(features, features[row], PANEL)
        store(
            sample_terms.gradient,
            index,
            fma(feature, grad, load(sample_terms.gradient, index, PANEL)),
        )
    if sample_terms.width and not sample_terms.depth:
        store_some(
            sample_terms.gradient,
            edge * sample_terms.width + column,
            grad,
            sample_terms.width - column,
        )
