"""The softmax over the edges into each node, GAT's scores for it, and their gradients."""

import numpy as np

from ....graph.operator import Edges
from ..runtime import buffers
from ..runtime.compiling import Dense3, Kernel
from ..runtime.simd import address, at, exp, fma, if_less, load_some, maximum, splat, store_some
from ..runtime.threads import launch, parts_for, share
from .rows import Rows, rows_of

_HEADS = 4  # In one vector.


def edge_softmax(edges: Edges, scores: np.ndarray) -> np.ndarray:
    out = buffers.empty(scores.shape, scores.dtype)
    launch(_softmax, out.dtype, parts_for(64 * out.size), rows_of(edges), scores, out)
    return out


def edge_softmax_gradient(edges: Edges, out: np.ndarray, grad: np.ndarray) -> np.ndarray:
    result, parts = buffers.empty(out.shape, out.dtype), parts_for(64 * out.size)
    launch(_softmax_gradient, out.dtype, parts, rows_of(edges), out, grad, result)
    return result


def pair_scores(edges: Edges, halves: np.ndarray, slope: float) -> np.ndarray:
    out = buffers.empty((len(halves), edges.count, halves.shape[2] // 2), halves.dtype)
    launch(_pairs, out.dtype, parts_for(64 * out.size), rows_of(edges), halves, slope, out)
    return out


def pair_scores_gradient(
    edges: Edges, halves: np.ndarray, slope: float, grad: np.ndarray
) -> np.ndarray:
    result = buffers.empty(halves.shape, halves.dtype)
    parts = min(parts_for(64 * grad.size), max(len(grad), 1))  # Scattering: a sample to a thread.
    launch(_pairs_gradient, grad.dtype, parts, rows_of(edges), halves, slope, grad, result)
    return result


@Kernel
def _softmax(part: int, parts: int, rows: Rows, scores: Dense3, out: Dense3) -> None:
    (batch, num_edges, heads), starts, order = out.shape, address(rows.starts), address(rows.order)
    zero, lowest = splat(address(out), 0, _HEADS), splat(address(out), -np.inf, _HEADS)
    start, stop = share(len(rows.starts) - 1, part, parts)
    for sample in range(batch):
        for head in range(0, heads, _HEADS):
            offset, left = sample * num_edges * heads + head, heads - head
            score, alpha = at(address(scores), offset), at(address(out), offset)
            for row in range(start, stop):
                first, last, largest, total = starts[row], starts[row + 1], lowest, zero
                for place in range(first, last):
                    largest = maximum(largest, load_some(score, order[place] * heads, left, _HEADS))
                for place in range(first, last):
                    weight = exp(load_some(score, order[place] * heads, left, _HEADS) - largest)
                    store_some(alpha, order[place] * heads, weight, left)
                    total = total + weight
                for place in range(first, last):
                    edge = order[place] * heads
                    store_some(alpha, edge, load_some(alpha, edge, left, _HEADS) / total, left)


@Kernel
def _softmax_gradient(
    part: int, parts: int, rows: Rows, out: Dense3, grad: Dense3, result: Dense3
) -> None:
    (batch, num_edges, heads), starts, order = out.shape, address(rows.starts), address(rows.order)
    start, stop = share(len(rows.starts) - 1, part, parts)
    for sample in range(batch):
        for head in range(0, heads, _HEADS):
            offset, left = sample * num_edges * heads + head, heads - head
            alpha, d_alpha = at(address(out), offset), at(address(grad), offset)
            for row in range(start, stop):
                first, last, mean = starts[row], starts[row + 1], splat(alpha, 0, _HEADS)
                for place in range(first, last):
                    edge = order[place] * heads
                    weight = load_some(alpha, edge, left, _HEADS)
                    mean = fma(weight, load_some(d_alpha, edge, left, _HEADS), mean)
                for place in range(first, last):
                    edge = order[place] * heads
                    centred = load_some(d_alpha, edge, left, _HEADS) - mean
                    d_score = load_some(alpha, edge, left, _HEADS) * centred
                    store_some(address(result), offset + edge, d_score, left)


@Kernel
def _pairs(part: int, parts: int, rows: Rows, halves: Dense3, slope: float, out: Dense3) -> None:
    (batch, num_edges, heads), num_nodes = out.shape, halves.shape[1]
    starts, sources, order = address(rows.starts), address(rows.sources), address(rows.order)
    zero, leak = splat(address(out), 0, _HEADS), splat(address(out), slope, _HEADS)
    start, stop = share(num_nodes, part, parts)
    for sample in range(batch):
        for head in range(0, heads, _HEADS):
            half, left = at(address(halves), sample * num_nodes * 2 * heads + head), heads - head
            score = at(address(out), sample * num_edges * heads + head)
            for row in range(start, stop):
                own = load_some(half, row * 2 * heads, left, _HEADS)
                for place in range(starts[row], starts[row + 1]):
                    both = own + load_some(half, (sources[place] * 2 + 1) * heads, left, _HEADS)
                    leaky = if_less(zero, both, both, leak * both)
                    store_some(score, order[place] * heads, leaky, left)


@Kernel
def _pairs_gradient(
    part: int, parts: int, rows: Rows, halves: Dense3, slope: float, grad: Dense3, result: Dense3
) -> None:
    (batch, num_edges, heads), num_nodes = grad.shape, halves.shape[1]
    starts, sources, order = address(rows.starts), address(rows.sources), address(rows.order)
    zero, leak = splat(address(grad), 0, _HEADS), splat(address(grad), slope, _HEADS)
    start, stop = share(batch, part, parts)
    for sample in range(start, stop):
        for head in range(0, heads, _HEADS):
            nodes, left = sample * num_nodes * 2 * heads + head, heads - head
            half, d_half = at(address(halves), nodes), at(address(result), nodes)
            d_score = at(address(grad), sample * num_edges * heads + head)
            for row in range(num_nodes):
                store_some(d_half, (row * 2 + 1) * heads, zero, left)
            for row in range(num_nodes):
                own, total = load_some(half, row * 2 * heads, left, _HEADS), zero
                for place in range(starts[row], starts[row + 1]):
                    other = (sources[place] * 2 + 1) * heads
                    both = own + load_some(half, other, left, _HEADS)
                    change = load_some(d_score, order[place] * heads, left, _HEADS)
                    change = if_less(zero, both, change, leak * change)
                    store_some(d_half, other, load_some(d_half, other, left, _HEADS) + change, left)
                    total = total + change
                store_some(d_half, row * 2 * heads, total, left)
