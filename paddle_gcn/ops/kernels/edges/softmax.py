"""The softmax over the edges into each node, GAT's attention logits, and their gradients."""

import numpy as np

from ....graph.operator import Edges
from ..runtime import buffers
from ..runtime.compiling import Dense3, Kernel
from ..runtime.simd import address, at, exp, fma, if_less, load_some, maximum, splat, store_some
from ..runtime.threads import launch, parts_for, share
from .rows import CsrEdges, rows_of

_HEADS = 4  # The number of heads in one vector.


def edge_softmax(edges: Edges, scores: np.ndarray) -> np.ndarray:
    out = buffers.empty(scores.shape, scores.dtype)
    launch(_softmax, out.dtype, parts_for(64 * out.size), rows_of(edges), scores, out)
    return out


def edge_softmax_gradient(edges: Edges, out: np.ndarray, grad: np.ndarray) -> np.ndarray:
    result = buffers.empty(out.shape, out.dtype)
    parts = parts_for(64 * out.size)
    launch(_softmax_gradient, out.dtype, parts, rows_of(edges), out, grad, result)
    return result


def pair_scores(edges: Edges, halves: np.ndarray, slope: float) -> np.ndarray:
    """The `[B, E, H]` logits LeakyReLU(tᵢ + sⱼ) of the edges j → i, for `halves` = [t ‖ s]."""
    out = buffers.empty((len(halves), edges.count, halves.shape[2] // 2), halves.dtype)
    launch(_pairs, out.dtype, parts_for(64 * out.size), rows_of(edges), halves, slope, out)
    return out


def pair_scores_gradient(
    edges: Edges, halves: np.ndarray, slope: float, grad: np.ndarray
) -> np.ndarray:
    result = buffers.empty(halves.shape, halves.dtype)
    # The kernel scatters to source nodes, so a sample cannot be split among threads.
    parts = min(parts_for(64 * grad.size), max(len(grad), 1))
    launch(_pairs_gradient, grad.dtype, parts, rows_of(edges), halves, slope, grad, result)
    return result


@Kernel
def _softmax(part: int, parts: int, rows: CsrEdges, scores: Dense3, out: Dense3) -> None:
    batch, num_edges, heads = out.shape
    indptr = address(rows.indptr)
    edge_ids = address(rows.edge_ids)
    zero = splat(address(out), 0, _HEADS)
    lowest = splat(address(out), -np.inf, _HEADS)
    start, stop = share(len(rows.indptr) - 1, part, parts)
    for sample in range(batch):
        for head in range(0, heads, _HEADS):
            offset = sample * num_edges * heads + head
            remaining = heads - head
            score = at(address(scores), offset)
            alpha = at(address(out), offset)
            for row in range(start, stop):
                first = indptr[row]
                last = indptr[row + 1]
                largest = lowest
                total = zero
                for entry in range(first, last):
                    value = load_some(score, edge_ids[entry] * heads, remaining, _HEADS)
                    largest = maximum(largest, value)
                for entry in range(first, last):
                    value = load_some(score, edge_ids[entry] * heads, remaining, _HEADS)
                    weight = exp(value - largest)
                    store_some(alpha, edge_ids[entry] * heads, weight, remaining)
                    total = total + weight
                for entry in range(first, last):
                    index = edge_ids[entry] * heads
                    weight = load_some(alpha, index, remaining, _HEADS)
                    store_some(alpha, index, weight / total, remaining)


@Kernel
def _softmax_gradient(
    part: int, parts: int, rows: CsrEdges, out: Dense3, grad: Dense3, result: Dense3
) -> None:
    batch, num_edges, heads = out.shape
    indptr = address(rows.indptr)
    edge_ids = address(rows.edge_ids)
    start, stop = share(len(rows.indptr) - 1, part, parts)
    for sample in range(batch):
        for head in range(0, heads, _HEADS):
            offset = sample * num_edges * heads + head
            remaining = heads - head
            alpha = at(address(out), offset)
            d_alpha = at(address(grad), offset)
            for row in range(start, stop):
                first = indptr[row]
                last = indptr[row + 1]
                mean = splat(alpha, 0, _HEADS)
                for entry in range(first, last):
                    index = edge_ids[entry] * heads
                    weight = load_some(alpha, index, remaining, _HEADS)
                    mean = fma(weight, load_some(d_alpha, index, remaining, _HEADS), mean)
                for entry in range(first, last):
                    index = edge_ids[entry] * heads
                    centred = load_some(d_alpha, index, remaining, _HEADS) - mean
                    d_score = load_some(alpha, index, remaining, _HEADS) * centred
                    store_some(address(result), offset + index, d_score, remaining)


@Kernel
def _pairs(
    part: int, parts: int, rows: CsrEdges, halves: Dense3, slope: float, out: Dense3
) -> None:
    batch, num_edges, heads = out.shape
    num_nodes = halves.shape[1]
    indptr = address(rows.indptr)
    sources = address(rows.sources)
    edge_ids = address(rows.edge_ids)
    zero = splat(address(out), 0, _HEADS)
    leak = splat(address(out), slope, _HEADS)
    start, stop = share(num_nodes, part, parts)
    for sample in range(batch):
        for head in range(0, heads, _HEADS):
            half = at(address(halves), sample * num_nodes * 2 * heads + head)
            remaining = heads - head
            score = at(address(out), sample * num_edges * heads + head)
            for row in range(start, stop):
                target_term = load_some(half, row * 2 * heads, remaining, _HEADS)
                for entry in range(indptr[row], indptr[row + 1]):
                    source_index = (sources[entry] * 2 + 1) * heads
                    logit = target_term + load_some(half, source_index, remaining, _HEADS)
                    leaky = if_less(zero, logit, logit, leak * logit)
                    store_some(score, edge_ids[entry] * heads, leaky, remaining)


@Kernel
def _pairs_gradient(
    part: int,
    parts: int,
    rows: CsrEdges,
    halves: Dense3,
    slope: float,
    grad: Dense3,
    result: Dense3,
) -> None:
    batch, num_edges, heads = grad.shape
    num_nodes = halves.shape[1]
    indptr = address(rows.indptr)
    sources = address(rows.sources)
    edge_ids = address(rows.edge_ids)
    zero = splat(address(grad), 0, _HEADS)
    leak = splat(address(grad), slope, _HEADS)
    start, stop = share(batch, part, parts)
    for sample in range(start, stop):
        for head in range(0, heads, _HEADS):
            nodes = sample * num_nodes * 2 * heads + head
            remaining = heads - head
            half = at(address(halves), nodes)
            d_half = at(address(result), nodes)
            d_score = at(address(grad), sample * num_edges * heads + head)
            for row in range(num_nodes):
                store_some(d_half, (row * 2 + 1) * heads, zero, remaining)
            for row in range(num_nodes):
                target_term = load_some(half, row * 2 * heads, remaining, _HEADS)
                total = zero
                for entry in range(indptr[row], indptr[row + 1]):
                    source_index = (sources[entry] * 2 + 1) * heads
                    logit = target_term + load_some(half, source_index, remaining, _HEADS)
                    grad_logit = load_some(d_score, edge_ids[entry] * heads, remaining, _HEADS)
                    grad_logit = if_less(zero, logit, grad_logit, leak * grad_logit)
                    before = load_some(d_half, source_index, remaining, _HEADS)
                    store_some(d_half, source_index, before + grad_logit, remaining)
                    total = total + grad_logit
                store_some(d_half, row * 2 * heads, total, remaining)
