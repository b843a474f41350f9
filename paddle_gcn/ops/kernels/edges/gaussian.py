"""Gaussians of each edge's coordinates, and their gradients. Each lane holds one edge."""

from typing import Any, NamedTuple

import numpy as np

from ..runtime import buffers
from ..runtime.compiling import Dense1, Dense2, Kernel, inlined
from ..runtime.simd import WIDEST, address, at, exp, fma, load, load_some, splat, store, store_some
from ..runtime.threads import launch, parts_for, share


class Job(NamedTuple):
    coordinates: Dense2  # [D, E]
    factors: Dense1
    means: Dense2  # [K, D]
    inverse_widths: Dense2


class _Gradients(NamedTuple):
    coordinates: Dense2
    factors: Dense1
    sums: Dense2  # For each thread: a vector for each mean and each width, and one to spare.


def values(job: Job) -> np.ndarray:
    """`[E, K]`."""
    out = buffers.empty((len(job.factors), len(job.means)), job.factors.dtype)
    parts = parts_for(64 * out.size)
    launch(_forward, out.dtype, parts, job, out, buffers.per_thread(parts, WIDEST, out.dtype))
    return out


def gradients(job: Job, grad: np.ndarray) -> tuple[np.ndarray, ...]:
    """Of the coordinates, the factors, the means and the logarithms of the widths."""
    parts, size = parts_for(64 * grad.size), 2 * job.means.size * WIDEST
    sums = buffers.per_thread(parts, size + WIDEST, grad.dtype)
    sums.fill(0)
    found = _Gradients(np.zeros_like(job.coordinates), np.zeros_like(job.factors), sums)
    launch(_backward, grad.dtype, parts, job, grad, found)
    totals = sums[:, :size].reshape(parts, *job.means.shape, 2, WIDEST).sum(axis=(0, 4))
    return found.coordinates, found.factors, totals[..., 0], totals[..., 1]


@inlined
def _away(job: Job, kernel: int, axis: int, edge: int) -> Any:
    """(u − μ) / s."""
    u, count = address(job.coordinates), len(job.factors)
    away = load_some(u, axis * count + edge, count - edge, WIDEST) - splat(
        u, job.means[kernel, axis], WIDEST
    )
    return away * splat(u, job.inverse_widths[kernel, axis], WIDEST)


@inlined
def _gaussian(job: Job, kernel: int, edge: int) -> Any:
    squares = splat(address(job.factors), 0, WIDEST)
    for axis in range(job.means.shape[1]):
        away = _away(job, kernel, axis, edge)
        squares = fma(away, away, squares)
    return exp(squares * splat(address(job.factors), -0.5, WIDEST))


@Kernel
def _forward(part: int, parts: int, job: Job, out: Dense2, scratch: Dense2) -> None:
    (count, kernels), lanes = out.shape, at(address(scratch), part * scratch.shape[1])
    start, stop = share(-(-count // WIDEST), part, parts)
    for edge in range(start * WIDEST, stop * WIDEST, WIDEST):
        factors = load_some(address(job.factors), edge, count - edge, WIDEST)
        for kernel in range(kernels):
            store(lanes, 0, factors * _gaussian(job, kernel, edge))
            for lane in range(min(WIDEST, count - edge)):
                address(out)[(edge + lane) * kernels + kernel] = lanes[lane]


@Kernel
def _backward(part: int, parts: int, job: Job, grad: Dense2, found: _Gradients) -> None:
    (count, kernels), axes = grad.shape, job.means.shape[1]
    sums = at(address(found.sums), part * found.sums.shape[1])
    lanes, (start, stop) = (
        at(sums, 2 * kernels * axes * WIDEST),
        share(-(-count // WIDEST), part, parts),
    )
    for edge in range(start * WIDEST, stop * WIDEST, WIDEST):
        left, grad_factors = count - edge, splat(sums, 0, WIDEST)
        for kernel in range(kernels):
            for lane in range(min(WIDEST, left)):
                lanes[lane] = address(grad)[(edge + lane) * kernels + kernel]
            change = load_some(lanes, 0, left, WIDEST) * _gaussian(job, kernel, edge)
            grad_factors = grad_factors + change
            change = change * load_some(address(job.factors), edge, left, WIDEST)
            for axis in range(axes):
                away, own = (
                    _away(job, kernel, axis, edge),
                    at(sums, 2 * (kernel * axes + axis) * WIDEST),
                )
                pull = change * away * splat(sums, job.inverse_widths[kernel, axis], WIDEST)
                store(own, 0, load(own, 0, WIDEST) + pull)
                store(own, WIDEST, fma(change * away, away, load(own, WIDEST, WIDEST)))
                u = at(address(found.coordinates), axis * count + edge)
                store_some(u, 0, load_some(u, 0, left, WIDEST) - pull, left)
        store_some(address(found.factors), edge, grad_factors, left)
