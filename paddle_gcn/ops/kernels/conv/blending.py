"""MoNet on a grid: a weight matrix Mᵤ = Σₖ wₖ(u) Wₖ for each offset u, with Gaussians wₖ."""

from typing import NamedTuple

import numpy as np

from ..runtime import buffers
from ..runtime.compiling import Dense2, Dense3, Kernel, Pointer, routine
from ..runtime.simd import WIDEST, address, at, fma, load_some, splat, total
from ..runtime.threads import launch


class BlendingJob(NamedTuple):
    offsets: Dense2  # [U, D]
    weight: Dense3  # [K, C, F]
    means: Dense2  # [K, D]
    log_widths: Dense2


def blended(job: BlendingJob) -> np.ndarray:
    """The `[U, C, F]` matrices."""
    out = buffers.empty((len(job.offsets), *job.weight.shape[1:]), job.weight.dtype)
    launch(_forward, out.dtype, 1, job, out)
    return out


def gradients(job: BlendingJob, grad: np.ndarray) -> tuple[np.ndarray, ...]:
    """The gradients of the weight, the means and the logarithms of the widths."""
    grads = BlendingJob(job.offsets, *(np.zeros(each.shape, grad.dtype) for each in job[1:]))
    launch(_backward, grad.dtype, 1, job, np.ascontiguousarray(grad), grads)
    return grads[1:]


@routine
def _z_score(job: BlendingJob, offset: int, kernel: int, axis: int) -> float:
    """(u − μ) / σ."""
    difference = job.offsets[offset, axis] - job.means[kernel, axis]
    return difference * np.exp(-job.log_widths[kernel, axis])


@routine
def _gaussian(job: BlendingJob, offset: int, kernel: int) -> float:
    squares = 0.0
    for axis in range(job.means.shape[1]):
        squares += _z_score(job, offset, kernel, axis) ** 2
    value = 0.0 if squares > 100 else np.exp(-0.5 * squares)  # Denormal floats are slow.
    return job.weight.dtype.type(value)


@routine
def _add(target: Pointer, factor: float, source: Pointer, size: int) -> None:
    for index in range(size):
        target[index] += factor * source[index]


@Kernel
def _forward(part: int, parts: int, job: BlendingJob, out: Dense3) -> None:
    size = out.size // len(out)
    for index in range(out.size):
        address(out)[index] = 0
    for offset in range(len(out)):
        for kernel in range(len(job.means)):
            matrix = at(address(job.weight), kernel * size)
            _add(at(address(out), offset * size), _gaussian(job, offset, kernel), matrix, size)


@Kernel
def _backward(part: int, parts: int, job: BlendingJob, grad: Dense3, grads: BlendingJob) -> None:
    size = grad.size // len(grad)
    kernels, axes = job.means.shape
    for offset in range(len(grad)):
        grad_matrix = at(address(grad), offset * size)
        for kernel in range(kernels):
            factor = _gaussian(job, offset, kernel)
            matrix = at(address(job.weight), kernel * size)
            _add(at(address(grads.weight), kernel * size), factor, grad_matrix, size)
            sums = splat(matrix, 0, WIDEST)
            for index in range(0, size, WIDEST):
                remaining = size - index
                weights = load_some(matrix, index, remaining, WIDEST)
                sums = fma(weights, load_some(grad_matrix, index, remaining, WIDEST), sums)
            for axis in range(axes):
                z_score = _z_score(job, offset, kernel, axis)
                position = kernel * axes + axis
                grad_z = total(sums) * factor * z_score
                address(grads.means)[position] += grad_z * np.exp(-job.log_widths[kernel, axis])
                address(grads.log_widths)[position] += grad_z * z_score
