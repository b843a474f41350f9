"""GINE's sum, own · xᵢ + Σⱼ wᵢⱼ ReLU(xⱼ + the edge's term), with no copy of x on the edges."""

from typing import Any, NamedTuple

import numpy as np

from ....graph.operator import Edges
from ..dense.tiles import PANEL
from ..runtime import buffers
from ..runtime.compiling import Dense2, Dense3, Kernel
from ..runtime.simd import address, at, fma, if_less, load_some, rectified, splat, store_some, total
from ..runtime.threads import launch, parts_for, share
from . import edge_terms
from .edge_terms import Changes, EdgeTerms, cursor, pass_back, plus_term, with_changes
from .rows import Rows, rows_of


class Job(NamedTuple):
    x: Dense3
    own: float
    weights: Dense2  # [B or 1, E]
    terms: EdgeTerms


class _Gradients(NamedTuple):
    x: Dense3
    weights: Dense2  # Empty if they need none.
    terms: Changes


def output(edges: Edges, job: Job) -> np.ndarray:
    out = buffers.empty(job.x.shape, job.x.dtype)
    launch(_forward, out.dtype, _parts(edges, job), rows_of(edges), job, out)
    return out


def gradients(edges: Edges, job: Job, grad: np.ndarray, with_weights: bool) -> tuple[Any, ...]:
    """Of x, the weights, the edge features and their weight."""
    parts, grad_x = _parts(edges, job), buffers.empty(grad.shape, grad.dtype)
    grad_weights = np.zeros((len(grad) * with_weights, edges.count), grad.dtype)
    found = _Gradients(grad_x, grad_weights, edge_terms.changes(job.terms, len(grad), parts))
    launch(_backward, grad.dtype, parts, rows_of(edges.reversed()), job, grad, found)
    if with_weights and len(job.weights) != len(grad):
        grad_weights = grad_weights.sum(axis=0, keepdims=True)
    return grad_x, grad_weights, *edge_terms.gradients(job.terms, found.terms, grad.shape[2])


def _parts(edges: Edges, job: Job) -> int:
    return parts_for(12 * len(job.x) * edges.count * job.x.shape[2])


@Kernel
def _forward(part: int, parts: int, rows: Rows, job: Job, out: Dense3) -> None:
    starts, sources, order = address(rows.starts), address(rows.sources), address(rows.order)
    (batch, nodes, channels), (own_weights, count) = out.shape, job.weights.shape
    start, stop = share(nodes, part, parts)
    for sample in range(batch):
        first, terms = sample * nodes * channels, cursor(job.terms, sample)
        x, y = at(address(job.x), first), at(address(out), first)
        weights = at(address(job.weights), sample * count * (own_weights > 1))
        for row in range(start, stop):
            for column in range(0, channels, PANEL):
                left, here = channels - column, row * channels + column
                value = splat(x, job.own, PANEL) * load_some(x, here, left, PANEL)
                for place in range(starts[row], starts[row + 1]):
                    other = load_some(x, sources[place] * channels + column, left, PANEL)
                    message = rectified(plus_term(other, terms, order[place], column))
                    value = fma(splat(x, weights[order[place]], PANEL), message, value)
                store_some(y, here, value, left)


@Kernel
def _backward(part: int, parts: int, rows: Rows, job: Job, grad: Dense3, found: _Gradients) -> None:
    """The rows are the sources, so that each thread writes to its own nodes alone."""
    starts, targets, order = address(rows.starts), address(rows.sources), address(rows.order)
    (batch, nodes, channels), (own_weights, count) = grad.shape, job.weights.shape
    zero, (start, stop) = splat(address(grad), 0, PANEL), share(nodes, part, parts)
    for sample in range(batch):
        first = sample * nodes * channels
        terms = with_changes(cursor(job.terms, sample), found.terms, sample, part)
        x, g, result = (
            at(address(job.x), first),
            at(address(grad), first),
            at(address(found.x), first),
        )
        weights = at(address(job.weights), sample * count * (own_weights > 1))
        grad_weights = at(address(found.weights), sample * count)
        for row in range(start, stop):
            for column in range(0, channels, PANEL):
                left, here = channels - column, row * channels + column
                own = load_some(x, here, left, PANEL)
                value = splat(x, job.own, PANEL) * load_some(g, here, left, PANEL)
                for place in range(starts[row], starts[row + 1]):
                    edge = order[place]
                    z = plus_term(own, terms, edge, column)
                    given = load_some(g, targets[place] * channels + column, left, PANEL)
                    grad_z = if_less(zero, z, splat(x, weights[edge], PANEL) * given, zero)
                    value = value + grad_z
                    pass_back(grad_z, terms, edge, column)
                    if found.weights.size:
                        grad_weights[edge] += total(given * rectified(z))
                store_some(result, here, value, left)
