"""GatedGCN's aggregation. The only edge values that it stores are the gates, and only in training.

x is `[B, N, 4·F]`: u, v, a and b of each node. y = act(u + Σⱼ η vⱼ + bias), with the gates
η = sigmoid(aᵢ + bⱼ + the edge's term). The mean divides the sum by Σⱼ η + ε.
"""

from typing import NamedTuple

import numpy as np

from ....graph.operator import Edges
from ..dense.tiles import PANEL
from ..runtime import buffers
from ..runtime.compiling import Dense1, Dense3, Kernel, Pointer, inlined
from ..runtime.simd import (
    EDGES_AHEAD,
    LINE,
    Vector,
    address,
    at,
    exp,
    fma,
    if_less,
    load_some,
    negative_abs,
    prefetch,
    rectified,
    splat,
    store_some,
)
from ..runtime.threads import launch, parts_for, share
from . import edge_terms
from .edge_terms import EdgeTerms, TermGradients, cursor, plus_term, term_backward, with_gradients
from .rows import CsrEdges, rows_of

EPSILON = 1e-6


class GatedSumJob(NamedTuple):
    x: Dense3
    terms: EdgeTerms
    is_mean: bool
    gates: Dense3  # Empty if no gradient will follow.
    kept: Dense3  # For each node: ∂y/∂a, and for the mean also the sum's factor and the mean.


def job(x: np.ndarray, terms: EdgeTerms, is_mean: bool, kept_edges: int) -> GatedSumJob:
    """`kept_edges` is the number of edges if a backward pass will follow, or else 0."""
    batch, nodes, width = x.shape
    filters = width // 4
    gates = buffers.empty((batch, kept_edges, filters), x.dtype)
    kept_width = 3 * filters if is_mean else filters
    kept = buffers.empty((batch, nodes, kept_width), x.dtype)
    return GatedSumJob(x, terms, is_mean, gates, kept)


def output(edges: Edges, job: GatedSumJob, bias: np.ndarray | None, relu: bool) -> np.ndarray:
    batch, nodes, width = job.x.shape
    dtype = job.x.dtype
    out = buffers.empty((batch, nodes, width // 4), dtype)
    if bias is None:
        bias = np.zeros(width // 4, dtype)
    launch(_forward, dtype, _parts(edges, job), rows_of(edges), job, bias, relu, out)
    return out


def gradients(edges: Edges, job: GatedSumJob, grad: np.ndarray) -> tuple[np.ndarray | None, ...]:
    """The gradients of x, the edge features and their weight, from that of the pre-activation."""
    parts = _parts(edges, job)
    grad_x = buffers.empty(job.x.shape, grad.dtype)
    term_grads = edge_terms.gradient_buffers(job.terms, len(grad), parts)
    launch(_backward, grad.dtype, parts, rows_of(edges.reversed()), job, grad, grad_x, term_grads)
    return grad_x, *edge_terms.gradients(job.terms, term_grads, grad.shape[2])


def _parts(edges: Edges, job: GatedSumJob) -> int:
    return parts_for(8 * len(job.x) * edges.count * job.x.shape[2])


@inlined
def _sigmoid(z: Vector, zero: Vector, one: Vector) -> Vector:
    """Computed from e^−|z|, which cannot overflow."""
    power = exp(negative_abs(z))
    return if_less(z, zero, power, one) / (one + power)


@inlined
def _prefetch_gates(gates: Pointer, rows: CsrEdges, entry: int, filters: int) -> None:
    """Prefetch the gates of a later edge, since all gates do not fit in the cache."""
    later = address(rows.edge_ids)[min(entry + EDGES_AHEAD, len(rows.edge_ids) - 1)]
    for column in range(0, PANEL, LINE):
        prefetch(gates, later * filters + column)


@Kernel
def _forward(
    part: int, parts: int, rows: CsrEdges, job: GatedSumJob, bias: Dense1, relu: bool, out: Dense3
) -> None:
    indptr = address(rows.indptr)
    sources = address(rows.sources)
    edge_ids = address(rows.edge_ids)
    batch, nodes, filters = out.shape
    kept_row = job.kept.shape[2]
    y = address(out)
    zero = splat(y, 0, PANEL)
    one = splat(y, 1, PANEL)
    start, stop = share(nodes, part, parts)
    for sample in range(batch):
        x = at(address(job.x), sample * nodes * 4 * filters)
        terms = cursor(job.terms, sample)
        stored_gates = at(address(job.gates), sample * job.gates.shape[1] * filters)
        for row in range(start, stop):
            for column in range(0, filters, PANEL):
                remaining = filters - column
                x_target = at(x, row * 4 * filters + column)
                a = load_some(x_target, 2 * filters, remaining, PANEL)
                # `slope` sums η′ v, which is ∂y/∂a, and `gate_slopes` sums η′.
                total = slope = gate_sum = gate_slopes = zero
                for entry in range(indptr[row], indptr[row + 1]):
                    x_source = at(x, sources[entry] * 4 * filters + column)
                    z = a + load_some(x_source, 3 * filters, remaining, PANEL)
                    gate = _sigmoid(plus_term(z, terms, edge_ids[entry], column), zero, one)
                    if job.gates.size:
                        _prefetch_gates(at(stored_gates, column), rows, entry, filters)
                        index = edge_ids[entry] * filters + column
                        store_some(stored_gates, index, gate, remaining)
                    v = load_some(x_source, filters, remaining, PANEL)
                    gate_slope = gate * (one - gate)
                    total = fma(gate, v, total)
                    slope = fma(gate_slope, v, slope)
                    gate_sum = gate_sum + gate
                    gate_slopes = gate_slopes + gate_slope
                kept = at(address(job.kept), (sample * nodes + row) * kept_row + column)
                if job.is_mean:
                    factor = one / (gate_sum + splat(y, EPSILON, PANEL))
                    total = total * factor
                    slope = (slope - total * gate_slopes) * factor
                    store_some(kept, filters, factor, remaining)
                    store_some(kept, 2 * filters, total, remaining)
                store_some(kept, 0, slope, remaining)
                total = total + load_some(x_target, 0, remaining, PANEL)
                total = total + load_some(address(bias), column, remaining, PANEL)
                target = (sample * nodes + row) * filters + column
                if relu:
                    total = rectified(total)
                store_some(y, target, total, remaining)


@Kernel
def _backward(
    part: int,
    parts: int,
    rows: CsrEdges,
    job: GatedSumJob,
    grad: Dense3,
    grad_x: Dense3,
    term_grads: TermGradients,
) -> None:
    """`rows` holds the reversed edges, so that each thread writes only to its own nodes."""
    indptr = address(rows.indptr)
    targets = address(rows.sources)
    edge_ids = address(rows.edge_ids)
    batch, nodes, filters = grad.shape
    kept_row = job.kept.shape[2]
    x = address(job.x)
    zero = splat(x, 0, PANEL)
    one = splat(x, 1, PANEL)
    start, stop = share(nodes, part, parts)
    for sample in range(batch):
        terms = with_gradients(cursor(job.terms, sample), term_grads, sample, part)
        stored_gates = at(address(job.gates), sample * job.gates.shape[1] * filters)
        for row in range(start, stop):
            for column in range(0, filters, PANEL):
                remaining = filters - column
                j = sample * nodes + row
                g = at(address(grad), column)
                kept = at(address(job.kept), column)
                v = load_some(x, (4 * j + 1) * filters + column, remaining, PANEL)
                grad_v = grad_b = zero
                for entry in range(indptr[row], indptr[row + 1]):
                    i = sample * nodes + targets[entry]
                    edge = edge_ids[entry]
                    _prefetch_gates(at(stored_gates, column), rows, entry, filters)
                    gate = load_some(stored_gates, edge * filters + column, remaining, PANEL)
                    grad_y = load_some(g, i * filters, remaining, PANEL)
                    effect = v
                    if job.is_mean:
                        grad_y = grad_y * load_some(kept, i * kept_row + filters, remaining, PANEL)
                        effect = v - load_some(kept, i * kept_row + 2 * filters, remaining, PANEL)
                    grad_z = grad_y * effect * gate * (one - gate)
                    grad_v = fma(grad_y, gate, grad_v)
                    grad_b = grad_b + grad_z
                    term_backward(grad_z, terms, edge, column)
                grad_u = load_some(g, j * filters, remaining, PANEL)
                grad_a = grad_u * load_some(kept, j * kept_row, remaining, PANEL)
                result = at(address(grad_x), 4 * j * filters + column)
                store_some(result, 0, grad_u, remaining)
                store_some(result, filters, grad_v, remaining)
                store_some(result, 2 * filters, grad_a, remaining)
                store_some(result, 3 * filters, grad_b, remaining)
