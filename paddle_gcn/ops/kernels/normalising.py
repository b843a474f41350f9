"""The passes of a batch norm with its ReLU and its residual, on `[rows, C]` arrays.

`factors` holds numbers for each channel, a row for each of: centre, gain, shift, 1 / deviation,
slope and offset. The norm's output is `gain · (x − centre) + shift`.
"""

from typing import NamedTuple

import numpy as np

from . import buffers
from .compiling import Dense1, Dense2, Doubles2, Kernel
from .simd import (
    LINE,
    WIDEST,
    address,
    at,
    fma,
    if_less,
    load_some,
    prefetch,
    splat,
    store,
    store_some,
)
from .threads import launch, parts_for, share

EPSILON, MOMENTUM = 1e-5, 0.9
_BLOCK_ROWS = 64  # They stay in the cache, and their float32 sums stay accurate.


class Norm(NamedTuple):
    scale: Dense1
    shift: Dense1
    mean: Dense1  # The running ones. In learning they move, in place.
    variance: Dense1
    is_learning: bool


class _Job(NamedTuple):
    x: Dense2
    other: Dense2  # The gradient or the residual. It may be empty.
    factors: Dense2


def output(x: np.ndarray, residual: np.ndarray | None, norm: Norm) -> tuple[np.ndarray, np.ndarray]:
    """residual + ReLU(the norm's output), and the factors."""
    out, factors = buffers.empty(x.shape, x.dtype), np.zeros((6, x.shape[1]), x.dtype)
    job, parts = _Job(x, x[:0], factors), parts_for(32 * x.size)
    launch(_to_factors, x.dtype, 1, job, _sums_of(job, parts * norm.is_learning), norm)
    launch(
        _apply, x.dtype, parts, job if residual is None else _Job(x, residual, factors), False, out
    )
    return out, factors


def gradients(
    x: np.ndarray, grad: np.ndarray, factors: np.ndarray, is_learning: bool
) -> tuple[np.ndarray, ...]:
    """Those of x, the scale and the shift."""
    out, slopes = buffers.empty(x.shape, x.dtype), np.empty((2, x.shape[1]), x.dtype)
    job, parts = _Job(x, grad, factors), parts_for(32 * x.size)
    launch(_to_slopes, x.dtype, 1, job, _sums_of(job, parts), is_learning, slopes)
    launch(_apply, x.dtype, parts, job, True, out)
    return out, slopes[0], slopes[1]


def _sums_of(job: _Job, parts: int) -> np.ndarray:
    """For each part: Σ d and Σ d², or with a gradient Σ g and Σ g·d where the ReLU is open.

    d is x − centre, or without a gradient x less its first row, which loses fewer digits than x.
    """
    totals, dtype = np.zeros((parts, 2 * job.x.shape[1] + LINE)), job.x.dtype
    if parts:
        launch(_sums, dtype, parts, job, np.empty((parts, 4 * LINE), dtype), totals)
    return totals


@Kernel
def _to_factors(part: int, parts: int, job: _Job, totals: Doubles2, norm: Norm) -> None:
    (rows, channels), factors = job.x.shape, address(job.factors)
    for column in range(channels):
        mean, variance = np.float64(norm.mean[column]), np.float64(norm.variance[column])
        if norm.is_learning:
            first, second = (
                totals[:, column].sum() / rows,
                totals[:, channels + column].sum() / rows,
            )
            own_mean, own_variance = job.x[0, column] + first, abs(second - first**2)
            address(norm.mean)[column] = own_mean + MOMENTUM * (mean - own_mean)
            address(norm.variance)[column] = own_variance + MOMENTUM * (variance - own_variance)
            mean, variance = own_mean, own_variance
        inverse = 1 / np.sqrt(variance + EPSILON)
        factors[column], factors[channels + column] = mean, norm.scale[column] * inverse
        factors[2 * channels + column], factors[3 * channels + column] = norm.shift[column], inverse


@Kernel
def _to_slopes(
    part: int, parts: int, job: _Job, totals: Doubles2, is_learning: bool, out: Dense2
) -> None:
    (rows, channels), factors = job.x.shape, address(job.factors)
    for column in range(channels):
        plain, weighted = totals[:, column].sum(), totals[:, channels + column].sum()
        gain, inverse = job.factors[1, column], job.factors[3, column]
        address(out)[column], address(out)[channels + column] = weighted * inverse, plain
        if is_learning:
            factors[4 * channels + column] = -gain / rows * weighted * inverse**2
            factors[5 * channels + column] = -gain / rows * plain


@Kernel
def _sums(part: int, parts: int, job: _Job, scratch: Dense2, out: Doubles2) -> None:
    (rows, channels), x, grad = job.x.shape, address(job.x), address(job.other)
    zero, (start, stop) = splat(x, 0, WIDEST), share(-(-rows // _BLOCK_ROWS), part, parts)
    lanes, totals = (
        at(address(scratch), part * scratch.shape[1]),
        at(address(out), part * out.shape[1]),
    )
    for block in range(start, stop):
        for column in range(0, channels, WIDEST):
            left, factors = channels - column, at(address(job.factors), column)
            centre, gain = (
                load_some(factors if job.other.size else at(x, column), 0, left, WIDEST),
                load_some(factors, channels, left, WIDEST),
            )
            shift, first, second = load_some(factors, 2 * channels, left, WIDEST), zero, zero
            for row in range(block * _BLOCK_ROWS, min((block + 1) * _BLOCK_ROWS, rows)):
                prefetch(x, (row + _BLOCK_ROWS) * channels + column)
                value = away = load_some(x, row * channels + column, left, WIDEST) - centre
                if job.other.size:
                    prefetch(grad, (row + _BLOCK_ROWS) * channels + column)
                    given = load_some(grad, row * channels + column, left, WIDEST)
                    value = if_less(zero, fma(gain, away, shift), given, zero)
                first, second = first + value, fma(value, away, second)
            store(lanes, 0, first)
            store(lanes, WIDEST, second)
            for lane in range(min(left, WIDEST)):
                totals[column + lane] += lanes[lane]
                totals[channels + column + lane] += lanes[WIDEST + lane]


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
                slope = load_some(factors, 4 * channels, left, WIDEST)
                shared = fma(slope, away, load_some(factors, 5 * channels, left, WIDEST))
                value = fma(gain, if_less(zero, value, given, zero), shared)
            else:
                value = given + if_less(value, zero, zero, value)
            store_some(address(out), index, value, left)
