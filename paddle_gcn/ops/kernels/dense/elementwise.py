"""Copying, addition and dropout: single passes that LLVM vectorises by itself."""

import numpy as np

from ..runtime import buffers
from ..runtime.compiling import Dense1, Kernel
from ..runtime.simd import address, at
from ..runtime.threads import launch, parts_for, share


def copy(x: np.ndarray) -> np.ndarray:
    out = buffers.empty(x.shape, x.dtype)
    launch(_copy, x.dtype, parts_for(4 * x.size), x.ravel(), out.ravel())
    return out


def add(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    out = buffers.empty(a.shape, a.dtype)
    launch(_add, a.dtype, parts_for(8 * a.size), a.ravel(), b.ravel(), out.ravel())
    return out


def dropout(x: np.ndarray, rate: float, seed: int) -> np.ndarray:
    """The mask is a hash of the seed and the index, so the backward pass can recompute it."""
    out = buffers.empty(x.shape, x.dtype)
    launch(_dropout, x.dtype, parts_for(16 * x.size), x.ravel(), rate, seed, out.ravel())
    return out


@Kernel
def _copy(part: int, parts: int, x: Dense1, out: Dense1) -> None:
    start, stop = share(x.size, part, parts)
    source = at(address(x), start)
    target = at(address(out), start)
    for index in range(stop - start):
        target[index] = source[index]


@Kernel
def _add(part: int, parts: int, a: Dense1, b: Dense1, out: Dense1) -> None:
    start, stop = share(a.size, part, parts)
    first = at(address(a), start)
    second = at(address(b), start)
    target = at(address(out), start)
    for index in range(stop - start):
        target[index] = first[index] + second[index]


@Kernel
def _dropout(part: int, parts: int, x: Dense1, rate: float, seed: int, out: Dense1) -> None:
    start, stop = share(x.size, part, parts)
    source = at(address(x), start)
    target = at(address(out), start)
    threshold = np.uint32(rate * 2.0**32)
    u32 = np.uint32
    keep = x.dtype.type(1 / (1 - rate))
    drop = x.dtype.type(0)
    for index in range(stop - start):
        # The multiply-and-shift rounds of MurmurHash3's finalizer.
        bits = u32(u32(start + index) * u32(0x9E3779B1)) ^ u32(seed)
        bits = u32(u32(bits ^ (bits >> u32(16))) * u32(0x85EBCA6B))
        bits = u32(u32(bits ^ (bits >> u32(13))) * u32(0xC2B2AE35))
        factor = keep if u32(bits) >= threshold else drop
        target[index] = source[index] * factor
