"""The passes of a batch norm with its ReLU and its residual, on `[rows, C]` arrays.

`factors` holds numbers for each channel, a row for each of: centre, gain, shift, 1 / deviation,
slope and offset. The norm's output is `gain · (x − centre) + shift`.
"""

from typing import Any, NamedTuple

import numpy as np

from ..runtime import buffers
from ..runtime.compiling import Dense1, Dense2, Doubles2, Kernel, Pointer, inlined, routine
from ..runtime.simd import (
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
from ..runtime.threads import launch, parts_for, share

EPSILON, MOMENTUM = 1e-5, 0.9
_BLOCK_ROWS = 64  # They stay in the cache, and their float32 sums stay accurate.
_CENTRE_STEP = 8  # A block's centre is the mean of every eighth row.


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
    launch(_to_factors, x.dtype, 1, job, _totals(_moments, job, parts * norm.is_learning), norm)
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
    launch(_to_slopes, x.dtype, 1, job, _totals(_gradient_sums, job, parts), is_learning, slopes)
    launch(_apply, x.dtype, parts, job, True, out)
    return out, slopes[0], slopes[1]


def _totals(kernel: Kernel, job: _Job, parts: int) -> np.ndarray:
    """A row for each part, with the kernel's two float64 totals of each channel."""
    totals, dtype = np.zeros((parts, 2 * job.x.shape[1] + LINE)), job.x.dtype
    if parts:
        launch(kernel, dtype, parts, job, np.empty((parts, 4 * LINE), dtype), totals)
    return totals


@Kernel
def _to_factors(part: int, parts: int, job: _Job, totals: Doubles2, norm: Norm) -> None:
    (rows, channels), factors = job.x.shape, address(job.factors)
    for column in range(channels):
        mean, variance = np.float64(norm.mean[column]), np.float64(norm.variance[column])
        if norm.is_learning:
            own_mean, own_variance = _pooled(totals, rows, channels, column)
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


@routine
def _rows_of(rows: int, part: int, parts: int) -> tuple[int, int]:
    """The start and stop of a part, which holds whole blocks."""
    start, stop = share(-(-rows // _BLOCK_ROWS), part, parts)
    return start * _BLOCK_ROWS, min(stop * _BLOCK_ROWS, rows)


@routine
def _pooled(totals: Doubles2, rows: int, channels: int, column: int) -> tuple[float, float]:
    """A channel's mean and variance, from the `_moments` of the parts."""
    mean = 0.0
    squares = 0.0
    for part in range(len(totals)):
        start, stop = _rows_of(rows, part, len(totals))
        if stop > start:
            step = totals[part, column] - mean
            weight = (stop - start) / stop
            mean += step * weight
            squares += totals[part, channels + column] + step * step * start * weight
    return mean, abs(squares) / rows


@inlined
def _centre(x: Pointer, start: int, stop: int, channels: int, left: int) -> Any:
    """The mean of some of a block's rows: within √7 standard deviations of the mean of all."""
    total = splat(x, 0, WIDEST)
    count = 0
    for row in range(start, stop, _CENTRE_STEP):
        total = total + load_some(x, row * channels, left, WIDEST)
        count += 1
    return total * splat(x, 1 / count, WIDEST)


@Kernel
def _moments(part: int, parts: int, job: _Job, scratch: Dense2, out: Doubles2) -> None:
    """The mean and Σ (x − mean)².

    Each block is summed about its own centre, so that neither an outlier nor an offset cancels
    digits. The blocks are then pooled in float64 (Chan, Golub and LeVeque 1979).
    """
    rows, channels = job.x.shape
    lanes = at(address(scratch), part * scratch.shape[1])
    means = at(address(out), part * out.shape[1])
    squares = at(means, channels)
    first_row, last_row = _rows_of(rows, part, parts)
    for start in range(first_row, last_row, _BLOCK_ROWS):
        stop = min(start + _BLOCK_ROWS, last_row)
        per_row = 1 / (stop - start)
        weight = (stop - start) / (stop - first_row)
        step_weight = (start - first_row) * weight
        for column in range(0, channels, WIDEST):
            x = at(address(job.x), column)
            left = channels - column
            centre = _centre(x, start, stop, channels, left)
            first = second = splat(x, 0, WIDEST)
            for row in range(start, stop):
                prefetch(x, (row + _BLOCK_ROWS) * channels)
                away = load_some(x, row * channels, left, WIDEST) - centre
                first = first + away
                second = fma(away, away, second)
            store(lanes, 0, centre)
            store(lanes, WIDEST, first)
            store(lanes, 2 * WIDEST, second)
            for lane in range(min(left, WIDEST)):
                offset = lanes[WIDEST + lane] * per_row
                step = lanes[lane] - means[column + lane] + offset
                within = lanes[2 * WIDEST + lane] - lanes[WIDEST + lane] * offset
                means[column + lane] += step * weight
                squares[column + lane] += within + step * step * step_weight


@Kernel
def _gradient_sums(part: int, parts: int, job: _Job, scratch: Dense2, out: Doubles2) -> None:
    """Σ g and Σ g · (x − centre), where the ReLU is open."""
    (rows, channels), x, grad = job.x.shape, address(job.x), address(job.other)
    zero = splat(x, 0, WIDEST)
    lanes = at(address(scratch), part * scratch.shape[1])
    totals = at(address(out), part * out.shape[1])
    first_row, last_row = _rows_of(rows, part, parts)
    for start in range(first_row, last_row, _BLOCK_ROWS):
        for column in range(0, channels, WIDEST):
            left = channels - column
            factors = at(address(job.factors), column)
            centre = load_some(factors, 0, left, WIDEST)
            gain = load_some(factors, channels, left, WIDEST)
            shift = load_some(factors, 2 * channels, left, WIDEST)
            first = second = zero
            for row in range(start, min(start + _BLOCK_ROWS, last_row)):
                prefetch(x, (row + _BLOCK_ROWS) * channels + column)
                prefetch(grad, (row + _BLOCK_ROWS) * channels + column)
                away = load_some(x, row * channels + column, left, WIDEST) - centre
                given = load_some(grad, row * channels + column, left, WIDEST)
                value = if_less(zero, fma(gain, away, shift), given, zero)
                first = first + value
                second = fma(value, away, second)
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
