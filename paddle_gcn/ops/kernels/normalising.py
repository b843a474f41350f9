"""The passes of a batch norm with its ReLU and its residual, on `[rows, C]` arrays.

`factors` holds numbers for each channel, a row for each of: centre, gain, shift, slope, offset.
The norm's output is `gain · (x − centre) + shift`.
"""

from typing import NamedTuple

import numpy as np

from . import buffers
from .compiling import Dense2, Kernel
from .simd import WIDEST, address, at, fma, if_less, load_some, splat, store_some
from .threads import launch, parts_for, share

_BLOCK_ROWS = 64  # They stay in the cache, and their float32 sums stay accurate.


class _Job(NamedTuple):
    x: Dense2
    other: Dense2  # The gradient or the residual. It may be empty.
    factors: Dense2


def sums(x: np.ndarray, grad: np.ndarray | None, factors: np.ndarray) -> np.ndarray:
    """`[2, C]`, for d = x − centre: Σ d and Σ d², or Σ g and Σ g·d where the ReLU is open."""
    out = buffers.empty((-(-len(x) // _BLOCK_ROWS), 2 * x.shape[1]), x.dtype)
    launch(_sums, x.dtype, parts_for(16 * x.size), _job(x, grad, factors), out)
    return out.sum(axis=0, dtype=float).reshape(2, -1)


def output(x: np.ndarray, residual: np.ndarray | None, factors: np.ndarray) -> np.ndarray:
    """residual + ReLU(the norm's output)."""
    out = buffers.empty(x.shape, x.dtype)
    launch(_apply, x.dtype, parts_for(16 * x.size), _job(x, residual, factors), False, out)
    return out


def gradient(x: np.ndarray, grad: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """gain · g where the ReLU is open, plus slope · (x − centre) + offset."""
    out = buffers.empty(x.shape, x.dtype)
    launch(_apply, x.dtype, parts_for(16 * x.size), _job(x, grad, factors), True, out)
    return out


def _job(x: np.ndarray, other: np.ndarray | None, factors: np.ndarray) -> _Job:
    return _Job(x, np.empty((0, 0), x.dtype) if other is None else other, factors.astype(x.dtype))


@Kernel
def _sums(part: int, parts: int, job: _Job, out: Dense2) -> None:
    (rows, channels), x, grad = job.x.shape, address(job.x), address(job.other)
    zero, (start, stop) = splat(x, 0, WIDEST), share(len(out), part, parts)
    for block in range(start, stop):
        for column in range(0, channels, WIDEST):
            left, factors = channels - column, at(address(job.factors), column)
            centre, gain = (
                load_some(factors, 0, left, WIDEST),
                load_some(factors, channels, left, WIDEST),
            )
            shift, first, second = load_some(factors, 2 * channels, left, WIDEST), zero, zero
            for row in range(block * _BLOCK_ROWS, min((block + 1) * _BLOCK_ROWS, rows)):
                value = away = load_some(x, row * channels + column, left, WIDEST) - centre
                if job.other.size:
                    given = load_some(grad, row * channels + column, left, WIDEST)
                    value = if_less(zero, fma(gain, away, shift), given, zero)
                first, second = first + value, fma(value, away, second)
            store_some(address(out), 2 * block * channels + column, first, left)
            store_some(address(out), (2 * block + 1) * channels + column, second, left)


@Kernel
def _apply(part: int, parts: int, job: _Job, backward: bool, out: Dense2) -> None:
    (rows, channels), x, other = job.x.shape, address(job.x), address(job.other)
    zero, (start, stop) = splat(x, 0, WIDEST), share(rows, part, parts)
    for row in range(start, stop):
        for column in range(0, channels, WIDEST):
            left, index = channels - column, row * channels + column
            factors = at(address(job.factors), column)
            away = load_some(x, index, left, WIDEST) - load_some(factors, 0, left, WIDEST)
            gain = load_some(factors, channels, left, WIDEST)
            value = fma(gain, away, load_some(factors, 2 * channels, left, WIDEST))
            given = load_some(other, index, left, WIDEST) if job.other.size else zero
            if backward:
                slope = load_some(factors, 3 * channels, left, WIDEST)
                shared = fma(slope, away, load_some(factors, 4 * channels, left, WIDEST))
                value = fma(gain, if_less(zero, value, given, zero), shared)
            else:
                value = given + if_less(value, zero, zero, value)
            store_some(address(out), index, value, left)
