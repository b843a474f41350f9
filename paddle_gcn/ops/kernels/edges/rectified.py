"""GINE's aggregation, (1 + ε) xᵢ + Σⱼ wᵢⱼ ReLU(xⱼ + the edge's term). It stores no messages."""

from typing import NamedTuple

import numpy as np

from ....graph.operator import Edges
from ..dense.tiles import PANEL
from ..runtime import buffers
from ..runtime.compiling import Dense2, Dense3, Kernel
from ..runtime.simd import address, at, fma, if_less, load_some, rectified, splat, store_some, total
from ..runtime.threads import launch, parts_for, share
from . import edge_terms
from .edge_terms import EdgeTerms, TermGradients, cursor, plus_term, term_backward, with_gradients
from .rows import CsrEdges, rows_of


class RectifiedSumJob(NamedTuple):
    x: Dense3
    self_weight: float  # 1 + ε.
    weights: Dense2  # [B or 1, E]
    terms: EdgeTerms


class _Gradients(NamedTuple):
    x: Dense3
    weights: Dense2  # Empty if the weights need no gradient.
    terms: TermGradients


def output(edges: Edges, job: RectifiedSumJob) -> np.ndarray:
    out = buffers.empty(job.x.shape, job.x.dtype)
    launch(_forward, out.dtype, _parts(edges, job), rows_of(edges), job, out)
    return out


def gradients(
    edges: Edges, job: RectifiedSumJob, grad: np.ndarray, with_weights: bool
) -> tuple[np.ndarray | None, ...]:
    """The gradients of x, the edge weights, the edge features and their weight."""
    parts = _parts(edges, job)
    grad_x = buffers.empty(grad.shape, grad.dtype)
    samples = len(grad) if with_weights else 0
    grad_weights = np.zeros((samples, edges.count), grad.dtype)
    grads = _Gradients(
        grad_x, grad_weights, edge_terms.gradient_buffers(job.terms, len(grad), parts)
    )
    launch(_backward, grad.dtype, parts, rows_of(edges.reversed()), job, grad, grads)
    if with_weights and len(job.weights) != len(grad):
        grad_weights = grad_weights.sum(axis=0, keepdims=True)
    return grad_x, grad_weights, *edge_terms.gradients(job.terms, grads.terms, grad.shape[2])


def _parts(edges: Edges, job: RectifiedSumJob) -> int:
    return parts_for(12 * len(job.x) * edges.count * job.x.shape[2])


@Kernel
def _forward(part: int, parts: int, rows: CsrEdges, job: RectifiedSumJob, out: Dense3) -> None:
    indptr = address(rows.indptr)
    sources = address(rows.sources)
    edge_ids = address(rows.edge_ids)
    batch, nodes, channels = out.shape
    weight_rows, count = job.weights.shape
    start, stop = share(nodes, part, parts)
    weight_stride = count if weight_rows > 1 else 0
    for sample in range(batch):
        first = sample * nodes * channels
        terms = cursor(job.terms, sample)
        x = at(address(job.x), first)
        y = at(address(out), first)
        weights = at(address(job.weights), sample * weight_stride)
        for row in range(start, stop):
            for column in range(0, channels, PANEL):
                remaining = channels - column
                index = row * channels + column
                value = splat(x, job.self_weight, PANEL) * load_some(x, index, remaining, PANEL)
                for entry in range(indptr[row], indptr[row + 1]):
                    neighbour = load_some(x, sources[entry] * channels + column, remaining, PANEL)
                    message = rectified(plus_term(neighbour, terms, edge_ids[entry], column))
                    value = fma(splat(x, weights[edge_ids[entry]], PANEL), message, value)
                store_some(y, index, value, remaining)


@Kernel
def _backward(
    part: int, parts: int, rows: CsrEdges, job: RectifiedSumJob, grad: Dense3, grads: _Gradients
) -> None:
    """`rows` holds the reversed edges, so that each thread writes only to its own nodes."""
    indptr = address(rows.indptr)
    targets = address(rows.sources)
    edge_ids = address(rows.edge_ids)
    batch, nodes, channels = grad.shape
    weight_rows, count = job.weights.shape
    zero = splat(address(grad), 0, PANEL)
    start, stop = share(nodes, part, parts)
    weight_stride = count if weight_rows > 1 else 0
    for sample in range(batch):
        first = sample * nodes * channels
        terms = with_gradients(cursor(job.terms, sample), grads.terms, sample, part)
        x = at(address(job.x), first)
        g = at(address(grad), first)
        result = at(address(grads.x), first)
        weights = at(address(job.weights), sample * weight_stride)
        grad_weights = at(address(grads.weights), sample * count)
        for row in range(start, stop):
            for column in range(0, channels, PANEL):
                remaining = channels - column
                index = row * channels + column
                x_source = load_some(x, index, remaining, PANEL)
                value = splat(x, job.self_weight, PANEL) * load_some(g, index, remaining, PANEL)
                for entry in range(indptr[row], indptr[row + 1]):
                    edge = edge_ids[entry]
                    z = plus_term(x_source, terms, edge, column)
                    grad_y = load_some(g, targets[entry] * channels + column, remaining, PANEL)
                    grad_z = if_less(zero, z, splat(x, weights[edge], PANEL) * grad_y, zero)
                    value = value + grad_z
                    term_backward(grad_z, terms, edge, column)
                    if grads.weights.size:
                        grad_weights[edge] += total(grad_y * rectified(z))
                store_some(result, index, value, remaining)
