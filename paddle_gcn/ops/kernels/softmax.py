"""The softmax over the edges into each node, GAT's scores for it, and their gradients."""

import numpy as np

from ...graph.operator import Edges
from . import buffers
from .compiling import Dense3, Kernel
from .rows import Rows, rows_of
from .simd import address, at
from .threads import launch, parts_for, share


def edge_softmax(edges: Edges, scores: np.ndarray) -> np.ndarray:
    out = buffers.empty(scores.shape, scores.dtype)
    launch(_softmax, out.dtype, parts_for(256 * out.size), rows_of(edges), scores, out)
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
    (batch, num_edges, heads), real = out.shape, out.dtype.type
    starts, order = address(rows.starts), address(rows.order)
    start, stop = share(len(rows.starts) - 1, part, parts)
    for unit in range(batch * heads):
        offset = unit // heads * num_edges * heads + unit % heads
        score, alpha = at(address(scores), offset), at(address(out), offset)
        for row in range(start, stop):
            first, last, largest, total = starts[row], starts[row + 1], real(-np.inf), real(0)
            for place in range(first, last):
                largest = max(largest, score[order[place] * heads])
            for place in range(first, last):
                edge = order[place] * heads
                alpha[edge] = weight = np.exp(score[edge] - largest)
                total += weight
            for place in range(first, last):
                alpha[order[place] * heads] *= real(1) / total


@Kernel
def _softmax_gradient(
    part: int, parts: int, rows: Rows, out: Dense3, grad: Dense3, result: Dense3
) -> None:
    (batch, num_edges, heads), real = out.shape, out.dtype.type
    starts, order = address(rows.starts), address(rows.order)
    start, stop = share(len(rows.starts) - 1, part, parts)
    for unit in range(batch * heads):
        offset = unit // heads * num_edges * heads + unit % heads
        alpha, d_alpha = at(address(out), offset), at(address(grad), offset)
        d_score = at(address(result), offset)
        for row in range(start, stop):
            first, last, mean = starts[row], starts[row + 1], real(0)
            for place in range(first, last):
                mean += alpha[order[place] * heads] * d_alpha[order[place] * heads]
            for place in range(first, last):
                edge = order[place] * heads
                d_score[edge] = alpha[edge] * (d_alpha[edge] - mean)


@Kernel
def _pairs(part: int, parts: int, rows: Rows, halves: Dense3, slope: float, out: Dense3) -> None:
    (batch, num_edges, heads), num_nodes, real = out.shape, halves.shape[1], out.dtype.type
    starts, sources, order = address(rows.starts), address(rows.sources), address(rows.order)
    start, stop = share(num_nodes, part, parts)
    for unit in range(batch * heads):
        sample, head = divmod(unit, heads)
        own = at(address(halves), sample * num_nodes * 2 * heads + head)
        other, score = at(own, heads), at(address(out), sample * num_edges * heads + head)
        for row in range(start, stop):
            for place in range(starts[row], starts[row + 1]):
                both = own[row * 2 * heads] + other[sources[place] * 2 * heads]
                score[order[place] * heads] = max(both, real(0)) + real(slope) * min(both, real(0))


@Kernel
def _pairs_gradient(
    part: int, parts: int, rows: Rows, halves: Dense3, slope: float, grad: Dense3, result: Dense3
) -> None:
    (batch, num_edges, heads), num_nodes, real = grad.shape, halves.shape[1], grad.dtype.type
    starts, sources, order = address(rows.starts), address(rows.sources), address(rows.order)
    start, stop = share(batch, part, parts)
    for unit in range(start * heads, stop * heads):
        sample, head = divmod(unit, heads)
        nodes, edges = sample * num_nodes * 2 * heads + head, sample * num_edges * heads + head
        half, d_half = at(address(halves), nodes), at(address(result), nodes)
        d_score = at(address(grad), edges)
        for row in range(num_nodes):
            d_half[(row * 2 + 1) * heads] = 0
        for row in range(num_nodes):
            own, total = row * 2 * heads, real(0)
            for place in range(starts[row], starts[row + 1]):
                other = (sources[place] * 2 + 1) * heads
                steepness = real(slope) + real(1 - slope) * real(half[own] + half[other] > 0)
                change = d_score[order[place] * heads] * steepness
                d_half[other] += change
                total += change
            d_half[own] = total
