"""Muon's step (Jordan et al. 2024) for many weights in one launch, with a part for each."""

from typing import NamedTuple

import numpy as np

from ..dense.tiles import Destination, Strided, Tile, multiply, round_up
from ..runtime import buffers
from ..runtime.compiling import Dense1, Doubles2, Integers, Kernel
from ..runtime.simd import LANES, LINE, address, at, pointer_to
from ..runtime.threads import launch

MOMENTUM = 0.9
ITERATIONS = 5
# The Newton–Schulz polynomial. Iterating it takes all but tiny singular values to 0.7..1.2.
QUINTIC = 3.4445, -4.775, 2.0315


def step(dtype: np.dtype, table: list[tuple[int, ...]], factors: list[tuple[float, float]]) -> None:
    """weight ← decay factor · weight − step size · the orthogonalized Nesterov momentum.

    For each weight, `table` has the addresses of itself, its gradient and its momentum, and then
    its rows and columns. `factors` has its step size and its decay factor.
    """
    strides = [round_up(entry[4], LANES) + LINE for entry in table]
    sizes = [(2 * entry[3] + 2 * row + 1) * row for entry, row in zip(table, strides, strict=True)]
    offsets = np.cumsum([0, *sizes], dtype=np.int64)  # On Windows, NumPy 1 would take int32.
    scratch = buffers.empty((sum(sizes),), dtype)
    job = _Job(
        table=np.array(table, np.int64).ravel(),
        strides=np.array(strides, np.int64),
        offsets=offsets,
        factors=np.array(factors),
    )
    launch(_step, dtype, len(table), job, scratch)


class _Job(NamedTuple):
    table: Integers
    strides: Integers
    offsets: Integers  # Where each part's scratch starts.
    factors: Doubles2


@Kernel
def _step(part: int, parts: int, job: _Job, scratch: Dense1) -> None:
    weights, grads, momenta, rows, columns = job.table[5 * part : 5 * part + 5]
    row = job.strides[part]
    a, b, c = QUINTIC
    real = scratch.dtype.type
    x = at(address(scratch), job.offsets[part])
    step_size = job.factors[part, 0]
    decay_factor = job.factors[part, 1]
    next_x = at(x, rows * row)
    gram = at(next_x, rows * row)
    factor = at(next_x, (rows + row) * row)
    zeros = Tile(at(factor, row * row), 0)
    squares = 0.0
    for index in range(job.offsets[part + 1] - job.offsets[part]):
        x[index] = 0
    for i in range(rows):
        grad = at(pointer_to(x, grads), i * columns)
        momentum = at(pointer_to(x, momenta), i * columns)
        for j in range(columns):
            momentum[j] = real(MOMENTUM) * momentum[j] + grad[j]
            x[i * row + j] = grad[j] + real(MOMENTUM) * momentum[j]
            squares += x[i * row + j] ** 2
    for index in range(rows * row):  # Dividing by the Frobenius norm bounds the singular values.
        x[index] *= real(1 / (np.sqrt(squares) + 1e-7))
    for _ in range(ITERATIONS):  # x ← x (a + b G + c G²), with G = xᵀ x.
        x_matrix = Strided(x, row, 1)
        x_transposed = Strided(x, 1, row)
        gram_matrix = Strided(gram, row, 1)
        into = Destination(Tile(gram, row), zeros, False)
        multiply(x_transposed, x_matrix, into, columns, columns, rows)
        into = Destination(Tile(factor, row), zeros, False)
        multiply(gram_matrix, gram_matrix, into, columns, columns, columns)
        for index in range(columns * row):
            factor[index] = real(b) * gram[index] + real(c) * factor[index]
        for j in range(columns):
            factor[j * row + j] += a
        into = Destination(Tile(next_x, row), zeros, False)
        multiply(x_matrix, Strided(factor, row, 1), into, rows, columns, columns)
        x, next_x = next_x, x
    for i in range(rows):
        weight = at(pointer_to(x, weights), i * columns)
        for j in range(columns):
            weight[j] = real(decay_factor) * weight[j] - real(step_size) * x[i * row + j]
