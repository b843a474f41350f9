"""The term e W that an edge adds to its message, worked out where a kernel needs it."""

from typing import Any, NamedTuple

import numpy as np

from ..dense.tiles import PANEL, round_up
from ..runtime import buffers
from ..runtime.compiling import Dense2, Dense3, Pointer, inlined
from ..runtime.simd import address, at, fma, load, load_some, splat, store, store_some


class EdgeTerms(NamedTuple):
    """`[B or 1, E, D]` features, and a `[D, F]` weight whose rows are padded to whole panels.

    With a weight of no rows the features are the terms themselves, or with D = 0 there are none.
    """

    features: Dense3
    weight: Dense2


class Changes(NamedTuple):
    """Room for the gradient of the terms or, thread by thread, of the weight."""

    terms: Dense3
    weights: Dense2


class Cursor(NamedTuple):
    """One sample's `EdgeTerms` and `Changes`."""

    features: Pointer
    width: int
    weight: Pointer
    depth: int
    padded: int
    change: Pointer


def edge_terms(features: np.ndarray | None, weight: np.ndarray | None, dtype: Any) -> EdgeTerms:
    rows, filters = (0, 0) if weight is None else weight.shape
    padded = np.zeros((rows, round_up(filters, PANEL)), dtype)
    padded[:, :filters] = weight
    return EdgeTerms(np.empty((1, 0, 0), dtype) if features is None else features, padded)


def changes(terms: EdgeTerms, batch: int, parts: int) -> Changes:
    features, weight = terms
    sums = buffers.per_thread(parts, weight.size, weight.dtype)
    sums.fill(0)
    return Changes(
        buffers.empty((batch * (not weight.size), *features.shape[1:]), sums.dtype), sums
    )


def gradients(terms: EdgeTerms, found: Changes, filters: int) -> tuple[Any, Any]:
    """Of the features if they are the terms, or else of the weight."""
    features, weight = terms
    if weight.size:
        return None, found.weights[:, : weight.size].sum(0).reshape(weight.shape)[:, :filters]
    is_shared = len(features) != len(found.terms)
    return found.terms.sum(axis=0, keepdims=True) if is_shared else found.terms, None


@inlined
def cursor(terms: EdgeTerms, sample: int) -> Cursor:
    (features, weight), (batch, count, width) = terms, terms.features.shape
    own = at(address(features), sample * count * width * (batch > 1))
    return Cursor(own, width, address(weight), len(weight), weight.shape[1], own)


@inlined
def with_changes(here: Cursor, found: Changes, sample: int, part: int) -> Cursor:
    features, width, weight, depth, padded, _ = here
    change = at(address(found.weights), part * found.weights.shape[1])
    if not depth:
        change = at(address(found.terms), sample * found.terms.shape[1] * width)
    return Cursor(features, width, weight, depth, padded, change)


@inlined
def plus_term(value: Any, here: Cursor, edge: int, column: int) -> Any:
    own = at(here.features, edge * here.width)
    for row in range(here.depth):
        value = fma(
            splat(own, own[row], PANEL), load(here.weight, row * here.padded + column, PANEL), value
        )
    if here.width and not here.depth:
        value = value + load_some(own, column, here.width - column, PANEL)
    return value


@inlined
def pass_back(grad: Any, here: Cursor, edge: int, column: int) -> None:
    own = at(here.features, edge * here.width)
    for row in range(here.depth):
        place = row * here.padded + column
        store(
            here.change,
            place,
            fma(splat(own, own[row], PANEL), grad, load(here.change, place, PANEL)),
        )
    if here.width and not here.depth:
        store_some(here.change, edge * here.width + column, grad, here.width - column)
