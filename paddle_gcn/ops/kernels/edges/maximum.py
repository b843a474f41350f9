"""The maximum of w · x over each row's sources, and its gradients.

The weights are `[B or 1, E, H]`, for H heads that share the channels. Empty weights are 1.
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
from .rows import Rows, rows_of


class _Job(NamedTuple):
    rows: Rows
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
    """Those of x and of the weights, which has a row for each sample."""
    job, parts, grad_x = (
        _job(edges, x, weights, out),
        _parts(edges, x),
        buffers.empty(x.shape, x.dtype),
    )
    grad_weights = np.zeros((len(x), *job.weights.shape[1:]), x.dtype)
    # Scattering: a thread takes a sample or a head, or else some cache lines of each node.
    width = x.shape[2] // job.weights.shape[2]
    if weights is None and len(x) < parts:
        width = -(-width // (parts * LINE)) * LINE
    launch(_backward, x.dtype, parts, job, width, grad, grad_x, grad_weights)
    return grad_x, grad_weights


def _job(edges: Edges, x: np.ndarray, weights: np.ndarray | None, out: np.ndarray) -> _Job:
    return _Job(
        rows_of(edges), x, np.empty((1, 0, 1), x.dtype) if weights is None else weights, out
    )


def _parts(edges: Edges, x: np.ndarray) -> int:
    return parts_for(8 * len(x) * edges.count * (x.shape[2] + WIDEST))


@inlined
def _weights_of(weights: Dense3, sample: int, head: int) -> Pointer:
    _, edges, heads = weights.shape
    return at(address(weights), sample * (len(weights) > 1) * edges * heads + head)


@Kernel
def _forward(part: int, parts: int, job: _Job) -> None:
    (rows, x, weights, out), heads = job, job.weights.shape[2]
    starts, sources, order = address(rows.starts), address(rows.sources), address(rows.order)
    batch, num_targets, channels = out.shape
    (start, stop), width = share(batch * num_targets, part, parts), channels // heads
    sample, row = divmod(start, num_targets)
    for place in range(start, stop):
        signal, target = (
            at(address(x), sample * x.shape[1] * channels),
            at(address(out), place * channels),
        )
        first, last = starts[row], starts[row + 1]
        for head in range(heads):
            factors, end = _weights_of(weights, sample, head), (head + 1) * width
            for column in range(end - width, end, WIDEST):
                best = splat(signal, -np.inf if last > first else 0.0, WIDEST)
                for edge in range(first, last):
                    value = load_some(
                        signal, sources[edge] * channels + column, end - column, WIDEST
                    )
                    if weights.size:
                        value = value * splat(signal, factors[order[edge] * heads], WIDEST)
                    best = maximum(best, value)
                store_some(target, column, best, end - column)
        sample, row = (sample, row + 1) if row + 1 < num_targets else (sample + 1, 0)


@Kernel
def _backward(
    part: int, parts: int, job: _Job, width: int, grad: Dense3, grad_x: Dense3, grad_weights: Dense3
) -> None:
    (rows, x, weights, out), heads = job, job.weights.shape[2]
    starts, sources, order = address(rows.starts), address(rows.sources), address(rows.order)
    batch, num_targets, channels = out.shape
    size, zero, strips = x.shape[1] * channels, splat(address(x), 0, WIDEST), -(-channels // width)
    start, stop = share(batch * strips, part, parts)
    for unit in range(start, stop):
        sample, head = divmod(unit, strips)
        signal, result = at(address(x), sample * size), at(address(grad_x), sample * size)
        factors, slopes = (
            _weights_of(weights, sample, head),
            _weights_of(grad_weights, sample, head),
        )
        begin, end = head * width, min((head + 1) * width, channels)
        for node in range(0, size, channels):
            for column in range(begin, end, WIDEST):
                store_some(result, node + column, zero, end - column)
        for row in range(num_targets):
            for column in range(begin, end, WIDEST):
                here, left = (sample * num_targets + row) * channels + column, end - column
                best = load_some(address(out), here, left, WIDEST)
                unclaimed = load_some(address(grad), here, left, WIDEST)
                for edge in range(starts[row], starts[row + 1]):
                    index = sources[edge] * channels + column
                    value = load_some(signal, index, left, WIDEST)
                    factor = splat(
                        signal, factors[order[edge] * heads] if weights.size else 1, WIDEST
                    )
                    claim = if_less(value * factor, best, zero, unclaimed)
                    unclaimed = unclaimed - claim
                    store_some(
                        result,
                        index,
                        fma(claim, factor, load_some(result, index, left, WIDEST)),
                        left,
                    )
                    if weights.size:
                        slopes[order[edge] * heads] += total(claim * value)
