"""The softmax of attention scores over each node's edges, and its gradient."""

import numpy as np

from ..operator import Operator
from . import buffers
from .compiling import Dense3, Indices, Kernel
from .simd import address, at
from .threads import launch, parts_for, share


def edge_softmax(edges: Operator, scores: np.ndarray, slope: float) -> np.ndarray:
    out = buffers.empty((len(scores), edges.num_edges, scores.shape[2] // 2), scores.dtype)
    parts = parts_for(256 * out.size)
    launch(_forward, out.dtype, parts, edges.starts, edges.sources, scores, slope, out)
    return out


def edge_softmax_gradient(
    edges: Operator, scores: np.ndarray, slope: float, out: np.ndarray, grad: np.ndarray
) -> np.ndarray:
    result = buffers.empty(scores.shape, scores.dtype)
    parts = min(parts_for(64 * out.size), max(len(out), 1))  # Scattering: a sample to a thread.
    launch(
        _backward, out.dtype, parts, edges.starts, edges.sources, scores, slope, out, grad, result
    )
    return result


@Kernel
def _forward(
    part: int, parts: int, starts: Indices, sources: Indices,
    scores: Dense3, slope: float, out: Dense3,
) -> None:  # fmt: skip
    (batch, num_edges, heads), num_nodes, real = out.shape, scores.shape[1], out.dtype.type
    start, stop = share(num_nodes, part, parts)
    for unit in range(batch * heads):
        sample, head = divmod(unit, heads)
        own = at(address(scores), sample * num_nodes * 2 * heads + head)
        other, alpha = at(own, heads), at(address(out), sample * num_edges * heads + head)
        for row in range(start, stop):
            first, last, largest, total = starts[row], starts[row + 1], real(-np.inf), real(0)
            for edge in range(first, last):
                logit = own[row * 2 * heads] + other[sources[edge] * 2 * heads]
                logit = max(logit, real(0)) + real(slope) * min(logit, real(0))
                alpha[edge * heads], largest = logit, max(largest, logit)
            for edge in range(first, last):
                alpha[edge * heads] = weight = np.exp(alpha[edge * heads] - largest)
                total += weight
            for edge in range(first, last):
                alpha[edge * heads] *= real(1) / total


@Kernel
def _backward(
    part: int, parts: int, starts: Indices, sources: Indices,
    scores: Dense3, slope: float, out: Dense3, grad: Dense3, result: Dense3,
) -> None:  # fmt: skip
    (batch, num_edges, heads), num_nodes, real = out.shape, scores.shape[1], out.dtype.type
    start, stop = share(batch, part, parts)
    for unit in range(start * heads, stop * heads):
        sample, head = divmod(unit, heads)
        nodes, edges = sample * num_nodes * 2 * heads + head, sample * num_edges * heads + head
        score, d_score = at(address(scores), nodes), at(address(result), nodes)
        alpha, d_alpha = at(address(out), edges), at(address(grad), edges)
        for row in range(num_nodes):
            d_score[(row * 2 + 1) * heads] = 0
        for row in range(num_nodes):
            own, mean, total = row * 2 * heads, real(0), real(0)
            for edge in range(starts[row], starts[row + 1]):
                mean += alpha[edge * heads] * d_alpha[edge * heads]
            for edge in range(starts[row], starts[row + 1]):
                other = (sources[edge] * 2 + 1) * heads
                steepness = real(slope) + real(1 - slope) * real(score[own] + score[other] > 0)
                change = alpha[edge * heads] * (d_alpha[edge * heads] - mean) * steepness
                d_score[other] += change
                total += change
            d_score[own] = total
