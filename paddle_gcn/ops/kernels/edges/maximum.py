"""Max aggregation: the maximum of w · x over the edges into each node, and its gradients.

The weights are `[B or 1, E, H]`, for H heads that split the channels. Empty weights mean 1.
"""

from typing import NamedTuple

import numpy as np

from ....graph.operator import Edges
from ..runtime import buffers
from ..runtime.compiling import Dense3, Kernel, Pointer, inlined
from ..runtime.simd import (
    LINE,
    WIDEST,
    address,
    at,
    fma,
    if_less,
    load_some,
    maximum,
    splat,
    store_some,
    total,
)
from ..runtime.threads import launch, parts_for, share
from .rows import CsrEdges, rows_of


class _Job(NamedTuple):
    rows: CsrEdges
    x: Dense3
    weights: Dense3
    out: Dense3


def gather_max(edges: Edges, x: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    out = buffers.empty((len(x), edges.num_targets, x.shape[2]), x.dtype)
    launch(_forward, x.dtype, _parts(edges, x), _job(edges, x, weights, out))
    return out


def gather_max_gradients(
    edges: Edges, x: np.ndarray, weights: np.ndarray | None, out: np.ndarray, grad: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The gradients of x and of the weights. The second has a row for each sample."""
    job = _job(edges, x, weights, out)
    parts = _parts(edges, x)
    grad_x = buffers.empty(x.shape, x.dtype)
    grad_weights = np.zeros((len(x), *job.weights.shape[1:]), x.dtype)
    # The kernel scatters to source nodes, so threads cannot split the rows. Each takes a sample or
    # a head, or else a strip of `width` channels that is made of whole cache lines.
    width = x.shape[2] // job.weights.shape[2]
    if weights is None and len(x) < parts:
        width = -(-width // (parts * LINE)) * LINE
    launch(_backward, x.dtype, parts, job, width, grad, grad_x, grad_weights)
    return grad_x, grad_weights


def _job(edges: Edges, x: np.ndarray, weights: np.ndarray | None, out: np.ndarray) -> _Job:
    if weights is None:
        weights = np.empty((1, 0, 1), x.dtype)
    return _Job(rows_of(edges), x, weights, out)


def _parts(edges: Edges, x: np.ndarray) -> int:
    return parts_for(8 * len(x) * edges.count * (x.shape[2] + WIDEST))


@inlined
def _weights_of(weights: Dense3, sample: int, head: int) -> Pointer:
    samples, edges, heads = weights.shape
    offset = sample * edges * heads if samples > 1 else 0
    return at(address(weights), offset + head)


@Kernel
def _forward(part: int, parts: int, job: _Job) -> None:
    rows, x, weights, out = job
    heads = job.weights.shape[2]
    indptr = address(rows.indptr)
    sources = address(rows.sources)
    edge_ids = address(rows.edge_ids)
    batch, num_targets, channels = out.shape
    start, stop = share(batch * num_targets, part, parts)
    width = channels // heads
    sample, row = divmod(start, num_targets)
    for unit in range(start, stop):
        signal = at(address(x), sample * x.shape[1] * channels)
        target = at(address(out), unit * channels)
        first = indptr[row]
        last = indptr[row + 1]
        for head in range(heads):
            factors = _weights_of(weights, sample, head)
            end = (head + 1) * width
            for column in range(end - width, end, WIDEST):
                initial = -np.inf if last > first else 0.0  # A node without edges gets 0.
                best = splat(signal, initial, WIDEST)
                for entry in range(first, last):
                    index = sources[entry] * channels + column
                    value = load_some(signal, index, end - column, WIDEST)
                    if weights.size:
                        value = value * splat(signal, factors[edge_ids[entry] * heads], WIDEST)
                    best = maximum(best, value)
                store_some(target, column, best, end - column)
        row += 1
        if row >= num_targets:
            sample += 1
            row = 0


@Kernel
def _backward(
    part: int, parts: int, job: _Job, width: int, grad: Dense3, grad_x: Dense3, grad_weights: Dense3
) -> None:
    rows, x, weights, out = job
    heads = job.weights.shape[2]
    indptr = address(rows.indptr)
    sources = address(rows.sources)
    edge_ids = address(rows.edge_ids)
    batch, num_targets, channels = out.shape
    size = x.shape[1] * channels
    zero = splat(address(x), 0, WIDEST)
    strips = -(-channels // width)
    start, stop = share(batch * strips, part, parts)
    for unit in range(start, stop):
        sample, head = divmod(unit, strips)
        signal = at(address(x), sample * size)
        result = at(address(grad_x), sample * size)
        factors = _weights_of(weights, sample, head)
        grad_factors = _weights_of(grad_weights, sample, head)
        begin = head * width
        end = min((head + 1) * width, channels)
        for node in range(0, size, channels):
            for column in range(begin, end, WIDEST):
                store_some(result, node + column, zero, end - column)
        for row in range(num_targets):
            for column in range(begin, end, WIDEST):
                out_index = (sample * num_targets + row) * channels + column
                remaining = end - column
                best = load_some(address(out), out_index, remaining, WIDEST)
                unclaimed = load_some(address(grad), out_index, remaining, WIDEST)
                for entry in range(indptr[row], indptr[row + 1]):
                    index = sources[entry] * channels + column
                    value = load_some(signal, index, remaining, WIDEST)
                    weight = factors[edge_ids[entry] * heads] if weights.size else 1
                    factor = splat(signal, weight, WIDEST)
                    # The first edge that reaches the maximum takes the whole gradient.
                    claim = if_less(value * factor, best, zero, unclaimed)
                    unclaimed = unclaimed - claim
                    before = load_some(result, index, remaining, WIDEST)
                    store_some(result, index, fma(claim, factor, before), remaining)
                    if weights.size:
                        grad_factors[edge_ids[entry] * heads] += total(claim * value)
