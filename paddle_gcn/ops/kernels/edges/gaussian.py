"""MoNet's Gaussians of each edge's pseudo-coordinates. Each SIMD lane holds one edge."""

from typing import NamedTuple

import numpy as np

from ..runtime import buffers
from ..runtime.compiling import Dense1, Dense2, Kernel, inlined
from ..runtime.simd import (
    WIDEST,
    Vector,
    address,
    at,
    exp,
    fma,
    load,
    load_some,
    splat,
    store,
    store_some,
)
from ..runtime.threads import launch, parts_for, share


class GaussianJob(NamedTuple):
    coordinates: Dense2  # [D, E]
    factors: Dense1  # [E]: each edge's Gaussians are multiplied by its factor.
    means: Dense2  # [K, D]
    inverse_widths: Dense2


class _Gradients(NamedTuple):
    coordinates: Dense2
    factors: Dense1
    sums: Dense2  # For each thread: a vector for each mean and each width, and a temporary one.


def values(job: GaussianJob) -> np.ndarray:
    """The `[E, K]` edge weights."""
    out = buffers.empty((len(job.factors), len(job.means)), job.factors.dtype)
    parts = parts_for(64 * out.size)
    launch(_forward, out.dtype, parts, job, out, buffers.per_thread(parts, WIDEST, out.dtype))
    return out


def gradients(job: GaussianJob, grad: np.ndarray) -> tuple[np.ndarray, ...]:
    """The gradients of the coordinates, the factors, the means and the logarithms of the widths."""
    parts = parts_for(64 * grad.size)
    size = 2 * job.means.size * WIDEST
    sums = buffers.per_thread(parts, size + WIDEST, grad.dtype)
    sums.fill(0)
    grads = _Gradients(np.zeros_like(job.coordinates), np.zeros_like(job.factors), sums)
    launch(_backward, grad.dtype, parts, job, grad, grads)
    totals = sums[:, :size].reshape(parts, *job.means.shape, 2, WIDEST).sum(axis=(0, 4))
    return grads.coordinates, grads.factors, totals[..., 0], totals[..., 1]


@inlined
def _z_score(job: GaussianJob, kernel: int, axis: int, edge: int) -> Vector:
    """(u − μ) / σ, for the edges from `edge` on."""
    u = address(job.coordinates)
    count = len(job.factors)
    coordinates = load_some(u, axis * count + edge, count - edge, WIDEST)
    difference = coordinates - splat(u, job.means[kernel, axis], WIDEST)
    return difference * splat(u, job.inverse_widths[kernel, axis], WIDEST)


@inlined
def _gaussian(job: GaussianJob, kernel: int, edge: int) -> Vector:
    squares = splat(address(job.factors), 0, WIDEST)
    for axis in range(job.means.shape[1]):
        z_score = _z_score(job, kernel, axis, edge)
        squares = fma(z_score, z_score, squares)
    return exp(squares * splat(address(job.factors), -0.5, WIDEST))


@Kernel
def _forward(part: int, parts: int, job: GaussianJob, out: Dense2, scratch: Dense2) -> None:
    count, kernels = out.shape
    lanes = at(address(scratch), part * scratch.shape[1])
    start, stop = share(-(-count // WIDEST), part, parts)
    for edge in range(start * WIDEST, stop * WIDEST, WIDEST):
        factors = load_some(address(job.factors), edge, count - edge, WIDEST)
        for kernel in range(kernels):
            store(lanes, 0, factors * _gaussian(job, kernel, edge))
            for lane in range(min(WIDEST, count - edge)):
                address(out)[(edge + lane) * kernels + kernel] = lanes[lane]


@Kernel
def _backward(part: int, parts: int, job: GaussianJob, grad: Dense2, grads: _Gradients) -> None:
    count, kernels = grad.shape
    axes = job.means.shape[1]
    sums = at(address(grads.sums), part * grads.sums.shape[1])
    lanes = at(sums, 2 * kernels * axes * WIDEST)
    start, stop = share(-(-count // WIDEST), part, parts)
    for edge in range(start * WIDEST, stop * WIDEST, WIDEST):
        remaining = count - edge
        grad_factors = splat(sums, 0, WIDEST)
        for kernel in range(kernels):
            for lane in range(min(WIDEST, remaining)):
                lanes[lane] = address(grad)[(edge + lane) * kernels + kernel]
            weighted_grad = load_some(lanes, 0, remaining, WIDEST) * _gaussian(job, kernel, edge)
            grad_factors = grad_factors + weighted_grad
            weighted_grad = weighted_grad * load_some(address(job.factors), edge, remaining, WIDEST)
            for axis in range(axes):
                z_score = _z_score(job, kernel, axis, edge)
                axis_sums = at(sums, 2 * (kernel * axes + axis) * WIDEST)
                inverse_width = splat(sums, job.inverse_widths[kernel, axis], WIDEST)
                grad_mean = weighted_grad * z_score * inverse_width
                store(axis_sums, 0, load(axis_sums, 0, WIDEST) + grad_mean)
                store(
                    axis_sums,
                    WIDEST,
                    fma(weighted_grad * z_score, z_score, load(axis_sums, WIDEST, WIDEST)),
                )
                u = at(address(grads.coordinates), axis * count + edge)
                store_some(u, 0, load_some(u, 0, remaining, WIDEST) - grad_mean, remaining)
        store_some(address(grads.factors), edge, grad_factors, remaining)
