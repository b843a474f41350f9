"""A matrix for each of a few offsets: Mᵤ = Σₖ wₖ(u) Wₖ, with MoNet's Gaussians."""

from typing import NamedTuple

import numpy as np

from ..runtime import buffers
from ..runtime.compiling import Dense2, Dense3, Kernel, Pointer, routine
from ..runtime.simd import WIDEST, address, at, fma, load_some, splat, total
from ..runtime.threads import launch


class Job(NamedTuple):
    offsets: Dense2  # [U, D]
    weight: Dense3  # [K, C, F]
    means: Dense2  # [K, D]
    log_widths: Dense2


def blended(job: Job) -> np.ndarray:
    """`[U, C, F]`."""
    out = buffers.empty((len(job.offsets), *job.weight.shape[1:]), job.weight.dtype)
    launch(_forward, out.dtype, 1, job, out)
    return out


def gradients(job: Job, grad: np.ndarray) -> tuple[np.ndarray, ...]:
    """Of the weight, the means and the logarithms of the widths."""
    found = Job(job.offsets, *(np.zeros(each.shape, grad.dtype) for each in job[1:]))
    launch(_backward, grad.dtype, 1, job, np.ascontiguousarray(grad), found)
    return found[1:]


@routine
def _away(job: Job, offset: int, kernel: int, axis: int) -> float:
    return (job.offsets[offset, axis] - job.means[kernel, axis]) * np.exp(
        -job.log_widths[kernel, axis]
    )


@routine
def _gaussian(job: Job, offset: int, kernel: int) -> float:
    squares = 0.0
    for axis in range(job.means.shape[1]):
        squares += _away(job, offset, kernel, axis) ** 2
    return job.weight.dtype.type(
        np.exp(-0.5 * squares) if not squares > 100 else 0
    )  # No denormals.


@routine
def _add(target: Pointer, factor: float, source: Pointer, size: int) -> None:
    for index in range(size):
        target[index] += factor * source[index]


@Kernel
def _forward(part: int, parts: int, job: Job, out: Dense3) -> None:
    size = out.size // len(out)
    for index in range(out.size):
        address(out)[index] = 0
    for offset in range(len(out)):
        for kernel in range(len(job.means)):
            own = at(address(job.weight), kernel * size)
            _add(at(address(out), offset * size), _gaussian(job, offset, kernel), own, size)


@Kernel
def _backward(part: int, parts: int, job: Job, grad: Dense3, found: Job) -> None:
    size, (kernels, axes) = grad.size // len(grad), job.means.shape
    for offset in range(len(grad)):
        slopes = at(address(grad), offset * size)
        for kernel in range(kernels):
            factor, own = _gaussian(job, offset, kernel), at(address(job.weight), kernel * size)
            _add(at(address(found.weight), kernel * size), factor, slopes, size)
            sums = splat(own, 0, WIDEST)
            for index in range(0, size, WIDEST):
                left = size - index
                sums = fma(
                    load_some(own, index, left, WIDEST),
                    load_some(slopes, index, left, WIDEST),
                    sums,
                )
            for axis in range(axes):
                away, place = _away(job, offset, kernel, axis), kernel * axes + axis
                pull = total(sums) * factor * away
                address(found.means)[place] += pull * np.exp(-job.log_widths[kernel, axis])
                address(found.log_widths)[place] += pull * away
