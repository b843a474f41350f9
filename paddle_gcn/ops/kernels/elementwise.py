"""Copying, dropout and the Adam step: single passes that LLVM vectorises by itself."""

import numpy as np

from . import buffers
from .compiling import Dense1, Kernel
from .simd import address, at
from .threads import launch, parts_for, share


def copy(x: np.ndarray) -> np.ndarray:
    out = buffers.empty(x.shape, x.dtype)
    launch(_copy, x.dtype, parts_for(4 * x.size), x.ravel(), out.ravel())
    return out


def dropout(x: np.ndarray, rate: float, seed: int) -> np.ndarray:
    """The mask is a hash of the seed and the index, so the backward pass can redraw it."""
    out = buffers.empty(x.shape, x.dtype)
    launch(_dropout, x.dtype, parts_for(16 * x.size), x.ravel(), rate, seed, out.ravel())
    return out


def adam_step(
    weight: np.ndarray, grad: np.ndarray, mean: np.ndarray, square: np.ndarray, *constants: float
) -> None:
    """Update `weight`, `mean` and `square` in place. See `ops.optimizers.adam_step`."""
    arrays = [array.reshape(-1) for array in (weight, grad, mean, square)]
    launch(
        _adam, weight.dtype, parts_for(32 * weight.size), *arrays, np.array(constants, grad.dtype)
    )


@Kernel
def _copy(part: int, parts: int, x: Dense1, out: Dense1) -> None:
    start, stop = share(x.size, part, parts)
    source, target = at(address(x), start), at(address(out), start)
    for index in range(stop - start):
        target[index] = source[index]


@Kernel
def _dropout(part: int, parts: int, x: Dense1, rate: float, seed: int, out: Dense1) -> None:
    start, stop = share(x.size, part, parts)
    source, target = at(address(x), start), at(address(out), start)
    threshold, u32 = np.uint32(rate * 2.0**32), np.uint32
    keep, drop = x.dtype.type(1 / (1 - rate)), x.dtype.type(0)
    for index in range(stop - start):
        bits = u32(u32(start + index) * u32(0x9E3779B1)) ^ u32(seed)
        bits = u32(u32(bits ^ (bits >> u32(16))) * u32(0x85EBCA6B))
        bits = u32(u32(bits ^ (bits >> u32(13))) * u32(0xC2B2AE35))
        target[index] = source[index] * (keep if u32(bits) >= threshold else drop)


@Kernel
def _adam(
    part: int,
    parts: int,
    weight: Dense1,
    grad: Dense1,
    mean: Dense1,
    square: Dense1,
    constants: Dense1,
) -> None:
    rate, beta1, beta2, epsilon, l2, shrink = constants
    one, zero, tiny = grad.dtype.type(1), grad.dtype.type(0), grad.dtype.type(1e-30)
    start, stop = share(weight.size, part, parts)
    w, g = at(address(weight), start), at(address(grad), start)
    m, v = at(address(mean), start), at(address(square), start)
    for index in range(stop - start):
        slope = g[index] + l2 * w[index]
        first = beta1 * m[index] + (one - beta1) * slope
        second = beta2 * v[index] + (one - beta2) * slope * slope
        m[index] = zero if abs(first) < tiny else first  # Denormal floats are slow.
        v[index] = zero if second < tiny else second
        w[index] = shrink * w[index] - rate * first / (np.sqrt(second) + epsilon)
