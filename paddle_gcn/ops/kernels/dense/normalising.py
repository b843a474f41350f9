"""Batch norm, fused with its ReLU and its residual connection, on `[rows, C]` arrays.

`factors` is `[6, C]`. Its rows are the mean, the gain, the shift, 1 / standard deviation, and the
slope and the offset of the backward pass. With c = x − mean, the norm's output is gain · c + shift.
For its gradient g, that of x is gain · g + slope · c + offset.
"""

from typing import NamedTuple

import numpy as np

from ..runtime import buffers
from ..runtime.compiling import Dense1, Dense2, Doubles2, Kernel, Pointer, inlined, routine
from ..runtime.simd import (
    LINE,
    WIDEST,
    Vector,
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

EPSILON = 1e-5
MOMENTUM = 0.9
_BLOCK_ROWS = 64  # They stay in the cache, and their float32 sums stay accurate.
_CENTRE_STEP = 8  # A block's centre is the mean of every eighth row.


class Norm(NamedTuple):
    scale: Dense1
    shift: Dense1
    mean: Dense1  # The running statistics. In training they are updated in place.
    variance: Dense1
    is_training: bool


class _Job(NamedTuple):
    x: Dense2
    other: Dense2  # The gradient or the residual. It may be empty.
    factors: Dense2


def output(x: np.ndarray, residual: np.ndarray | None, norm: Norm) -> tuple[np.ndarray, np.ndarray]:
    """residual + ReLU(the norm's output), and the factors."""
    out = buffers.empty(x.shape, x.dtype)
    factors = np.zeros((6, x.shape[1]), x.dtype)
    job = _Job(x, x[:0], factors)
    parts = parts_for(32 * x.size)
    moments = _totals(_moments, job, parts if norm.is_training else 0)
    launch(_to_factors, x.dtype, 1, job, moments, norm)
    if residual is not None:
        job = _Job(x, residual, factors)
    launch(_apply, x.dtype, parts, job, False, out)
    return out, factors


def gradients(
    x: np.ndarray, grad: np.ndarray, factors: np.ndarray, is_training: bool
) -> tuple[np.ndarray, ...]:
    """The gradients of x, the scale and the shift."""
    out = buffers.empty(x.shape, x.dtype)
    affine_grads = np.empty((2, x.shape[1]), x.dtype)
    job = _Job(x, grad, factors)
    parts = parts_for(32 * x.size)
    sums = _totals(_gradient_sums, job, parts)
    launch(_to_backward_factors, x.dtype, 1, job, sums, is_training, affine_grads)
    launch(_apply, x.dtype, parts, job, True, out)
    return out, affine_grads[0], affine_grads[1]


def _totals(kernel: Kernel, job: _Job, parts: int) -> np.ndarray:
    """A row for each part, with the kernel's two float64 totals of each channel."""
    totals = np.zeros((parts, 2 * job.x.shape[1] + LINE))
    dtype = job.x.dtype
    if parts:
        launch(kernel, dtype, parts, job, np.empty((parts, 4 * LINE), dtype), totals)
    return totals


@Kernel
def _to_factors(part: int, parts: int, job: _Job, totals: Doubles2, norm: Norm) -> None:
    """Fill the first four rows of the factors, and in training update the running statistics."""
    rows, channels = job.x.shape
    factors = address(job.factors)
    for column in range(channels):
        mean = np.float64(norm.mean[column])
        variance = np.float64(norm.variance[column])
        if norm.is_training:
            batch_mean, batch_variance = _pooled(totals, rows, channels, column)
            address(norm.mean)[column] = batch_mean + MOMENTUM * (mean - batch_mean)
            address(norm.variance)[column] = batch_variance + MOMENTUM * (variance - batch_variance)
            mean = batch_mean
            variance = batch_variance
        inverse_std = 1 / np.sqrt(variance + EPSILON)
        factors[column] = mean
        factors[channels + column] = norm.scale[column] * inverse_std
        factors[2 * channels + column] = norm.shift[column]
        factors[3 * channels + column] = inverse_std


@Kernel
def _to_backward_factors(
    part: int, parts: int, job: _Job, totals: Doubles2, is_training: bool, out: Dense2
) -> None:
    """Write the gradients of the scale and the shift, and the last two rows of the factors."""
    rows, channels = job.x.shape
    factors = address(job.factors)
    for column in range(channels):
        grad_sum = totals[:, column].sum()
        centred_sum = totals[:, channels + column].sum()
        gain = job.factors[1, column]
        inverse_std = job.factors[3, column]
        address(out)[column] = centred_sum * inverse_std
        address(out)[channels + column] = grad_sum
        if is_training:
            factors[4 * channels + column] = -gain / rows * centred_sum * inverse_std**2
            factors[5 * channels + column] = -gain / rows * grad_sum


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
def _centre(x: Pointer, start: int, stop: int, channels: int, remaining: int) -> Vector:
    """The mean of some of a block's rows: within √7 standard deviations of the mean of all."""
    total = splat(x, 0, WIDEST)
    count = 0
    for row in range(start, stop, _CENTRE_STEP):
        total = total + load_some(x, row * channels, remaining, WIDEST)
        count += 1
    return total * splat(x, 1 / count, WIDEST)


@Kernel
def _moments(part: int, parts: int, job: _Job, scratch: Dense2, out: Doubles2) -> None:
    """The mean and Σ (x − mean)².

    Each block is summed about its own centre, so that neither an outlier nor an offset causes
    cancellation. The blocks are then combined in float64 (Chan, Golub and LeVeque 1979).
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
            remaining = channels - column
            centre = _centre(x, start, stop, channels, remaining)
            first = second = splat(x, 0, WIDEST)
            for row in range(start, stop):
                prefetch(x, (row + _BLOCK_ROWS) * channels)
                centred = load_some(x, row * channels, remaining, WIDEST) - centre
                first = first + centred
                second = fma(centred, centred, second)
            store(lanes, 0, centre)
            store(lanes, WIDEST, first)
            store(lanes, 2 * WIDEST, second)
            for lane in range(min(remaining, WIDEST)):
                offset = lanes[WIDEST + lane] * per_row
                step = lanes[lane] - means[column + lane] + offset
                within = lanes[2 * WIDEST + lane] - lanes[WIDEST + lane] * offset
                means[column + lane] += step * weight
                squares[column + lane] += within + step * step * step_weight


@Kernel
def _gradient_sums(part: int, parts: int, job: _Job, scratch: Dense2, out: Doubles2) -> None:
    """Σ g and Σ g · (x − centre), where the ReLU is active."""
    rows, channels = job.x.shape
    x = address(job.x)
    grad = address(job.other)
    zero = splat(x, 0, WIDEST)
    lanes = at(address(scratch), part * scratch.shape[1])
    totals = at(address(out), part * out.shape[1])
    first_row, last_row = _rows_of(rows, part, parts)
    for start in range(first_row, last_row, _BLOCK_ROWS):
        for column in range(0, channels, WIDEST):
            remaining = channels - column
            factors = at(address(job.factors), column)
            centre = load_some(factors, 0, remaining, WIDEST)
            gain = load_some(factors, channels, remaining, WIDEST)
            shift = load_some(factors, 2 * channels, remaining, WIDEST)
            first = second = zero
            for row in range(start, min(start + _BLOCK_ROWS, last_row)):
                prefetch(x, (row + _BLOCK_ROWS) * channels + column)
                prefetch(grad, (row + _BLOCK_ROWS) * channels + column)
                centred = load_some(x, row * channels + column, remaining, WIDEST) - centre
                other_value = load_some(grad, row * channels + column, remaining, WIDEST)
                value = if_less(zero, fma(gain, centred, shift), other_value, zero)
                first = first + value
                second = fma(value, centred, second)
            store(lanes, 0, first)
            store(lanes, WIDEST, second)
            for lane in range(min(remaining, WIDEST)):
                totals[column + lane] += lanes[lane]
                totals[channels + column + lane] += lanes[WIDEST + lane]


@Kernel
def _apply(part: int, parts: int, job: _Job, backward: bool, out: Dense2) -> None:
    """The elementwise pass, which gives the output or, if `backward`, the gradient of x."""
    rows, channels = job.x.shape
    x = address(job.x)
    other = address(job.other)
    zero = splat(x, 0, WIDEST)
    start, stop = share(rows, part, parts)
    for row in range(start, stop):
        for column in range(0, channels, WIDEST):
            remaining = channels - column
            index = row * channels + column
            factors = at(address(job.factors), column)
            centred = load_some(x, index, remaining, WIDEST) - load_some(
                factors, 0, remaining, WIDEST
            )
            gain = load_some(factors, channels, remaining, WIDEST)
            value = fma(gain, centred, load_some(factors, 2 * channels, remaining, WIDEST))
            other_value = load_some(other, index, remaining, WIDEST) if job.other.size else zero
            if backward:
                slope = load_some(factors, 4 * channels, remaining, WIDEST)
                shared = fma(slope, centred, load_some(factors, 5 * channels, remaining, WIDEST))
                value = fma(gain, if_less(zero, value, other_value, zero), shared)
            else:
                value = other_value + if_less(value, zero, zero, value)
            store_some(address(out), index, value, remaining)
