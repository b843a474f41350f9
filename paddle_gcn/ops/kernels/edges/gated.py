"""GatedGCN's sum. Of all that belongs to the edges it stores the gates alone, and only to train.

x is `[B, N, 4·F]`: u, v, a and b of each node. y = act(u + Σⱼ η vⱼ + bias), with the gates
η = sigmoid(aᵢ + bⱼ + the edge's term). The mean divides the sum by Σⱼ η + ε.
"""

from typing import Any, NamedTuple

import numpy as np

from ....graph.operator import Edges
from ..dense.tiles import PANEL
from ..runtime import buffers
from ..runtime.compiling import Dense1, Dense3, Kernel, Pointer, inlined
from ..runtime.simd import (
    EDGES_AHEAD,
    LINE,
    address,
    at,
    exp,
    fma,
    if_less,
    load_some,
    negative_size,
    prefetch,
    rectified,
    splat,
    store_some,
)
from ..runtime.threads import launch, parts_for, share
from . import edge_terms
from .edge_terms import Changes, EdgeTerms, cursor, pass_back, plus_term, with_changes
from .rows import Rows, rows_of

EPSILON = 1e-6


class Job(NamedTuple):
    x: Dense3
    terms: EdgeTerms
    is_mean: bool
    gates: Dense3  # Empty if no gradient will follow.
    kept: Dense3  # For each node: ∂y/∂a, and for the mean also the sum's factor and the mean.


def job(x: np.ndarray, terms: EdgeTerms, is_mean: bool, kept_edges: int) -> Job:
    gates = buffers.empty((len(x), kept_edges, x.shape[2] // 4), x.dtype)
    kept = buffers.empty((*x.shape[:2], x.shape[2] // 4 * (3 if is_mean else 1)), x.dtype)
    return Job(x, terms, is_mean, gates, kept)


def output(edges: Edges, job: Job, bias: np.ndarray | None, relu: bool) -> np.ndarray:
    (batch, nodes, width), dtype = job.x.shape, job.x.dtype
    out = buffers.empty((batch, nodes, width // 4), dtype)
    bias = np.zeros(width // 4, dtype) if bias is None else bias
    launch(_forward, dtype, _parts(edges, job), rows_of(edges), job, bias, relu, out)
    return out


def gradients(edges: Edges, job: Job, grad: np.ndarray) -> tuple[Any, ...]:
    """Of x, the edge features and their weight, from the gradient before the activation."""
    parts, grad_x = _parts(edges, job), buffers.empty(job.x.shape, grad.dtype)
    found = edge_terms.changes(job.terms, len(grad), parts)
    launch(_backward, grad.dtype, parts, rows_of(edges.reversed()), job, grad, grad_x, found)
    return grad_x, *edge_terms.gradients(job.terms, found, grad.shape[2])


def _parts(edges: Edges, job: Job) -> int:
    return parts_for(8 * len(job.x) * edges.count * job.x.shape[2])


@inlined
def _sigmoid(z: Any, zero: Any, one: Any) -> Any:
    power = exp(negative_size(z))
    return if_less(z, zero, power, one) / (one + power)


@inlined
def _prefetch_gates(gates: Pointer, rows: Rows, place: int, filters: int) -> None:
    """They are too many for the cache."""
    later = address(rows.order)[min(place + EDGES_AHEAD, len(rows.order) - 1)]
    for column in range(0, PANEL, LINE):
        prefetch(gates, later * filters + column)


@Kernel
def _forward(
    part: int, parts: int, rows: Rows, job: Job, bias: Dense1, relu: bool, out: Dense3
) -> None:
    starts, sources, order = address(rows.starts), address(rows.sources), address(rows.order)
    (batch, nodes, filters), kept_row, y = out.shape, job.kept.shape[2], address(out)
    zero, one, (start, stop) = splat(y, 0, PANEL), splat(y, 1, PANEL), share(nodes, part, parts)
    for sample in range(batch):
        x, terms = at(address(job.x), sample * nodes * 4 * filters), cursor(job.terms, sample)
        stored = at(address(job.gates), sample * job.gates.shape[1] * filters)
        for row in range(start, stop):
            for column in range(0, filters, PANEL):
                left, own = filters - column, at(x, row * 4 * filters + column)
                a = load_some(own, 2 * filters, left, PANEL)
                total = slope = gates = gate_slopes = zero
                for place in range(starts[row], starts[row + 1]):
                    other = at(x, sources[place] * 4 * filters + column)
                    z = a + load_some(other, 3 * filters, left, PANEL)
                    gate = _sigmoid(plus_term(z, terms, order[place], column), zero, one)
                    if job.gates.size:
                        _prefetch_gates(at(stored, column), rows, place, filters)
                        store_some(stored, order[place] * filters + column, gate, left)
                    v, change = load_some(other, filters, left, PANEL), gate * (one - gate)
                    total, slope = fma(gate, v, total), fma(change, v, slope)
                    gates, gate_slopes = gates + gate, gate_slopes + change
                kept = at(address(job.kept), (sample * nodes + row) * kept_row + column)
                if job.is_mean:
                    factor = one / (gates + splat(y, EPSILON, PANEL))
                    total = total * factor
                    slope = (slope - total * gate_slopes) * factor
                    store_some(kept, filters, factor, left)
                    store_some(kept, 2 * filters, total, left)
                store_some(kept, 0, slope, left)
                total = total + load_some(own, 0, left, PANEL)
                total = total + load_some(address(bias), column, left, PANEL)
                target = (sample * nodes + row) * filters + column
                store_some(y, target, rectified(total) if relu else total, left)


@Kernel
def _backward(
    part: int, parts: int, rows: Rows, job: Job, grad: Dense3, grad_x: Dense3, found: Changes
) -> None:
    """The rows are the sources, so that each thread writes to its own nodes alone."""
    starts, targets, order = address(rows.starts), address(rows.sources), address(rows.order)
    (batch, nodes, filters), kept_row, x = grad.shape, job.kept.shape[2], address(job.x)
    zero, one, (start, stop) = splat(x, 0, PANEL), splat(x, 1, PANEL), share(nodes, part, parts)
    for sample in range(batch):
        terms = with_changes(cursor(job.terms, sample), found, sample, part)
        stored = at(address(job.gates), sample * job.gates.shape[1] * filters)
        for row in range(start, stop):
            for column in range(0, filters, PANEL):
                left, j = filters - column, sample * nodes + row
                g, kept = at(address(grad), column), at(address(job.kept), column)
                v = load_some(x, (4 * j + 1) * filters + column, left, PANEL)
                grad_v = grad_b = zero
                for place in range(starts[row], starts[row + 1]):
                    i, edge = sample * nodes + targets[place], order[place]
                    _prefetch_gates(at(stored, column), rows, place, filters)
                    gate = load_some(stored, edge * filters + column, left, PANEL)
                    given, effect = load_some(g, i * filters, left, PANEL), v
                    if job.is_mean:
                        given = given * load_some(kept, i * kept_row + filters, left, PANEL)
                        effect = v - load_some(kept, i * kept_row + 2 * filters, left, PANEL)
                    grad_z = given * effect * gate * (one - gate)
                    grad_v, grad_b = fma(given, gate, grad_v), grad_b + grad_z
                    pass_back(grad_z, terms, edge, column)
                given, own = (
                    load_some(g, j * filters, left, PANEL),
                    at(address(grad_x), 4 * j * filters + column),
                )
                store_some(own, 0, given, left)
                store_some(own, filters, grad_v, left)
                store_some(
                    own, 2 * filters, given * load_some(kept, j * kept_row, left, PANEL), left
                )
                store_some(own, 3 * filters, grad_b, left)
