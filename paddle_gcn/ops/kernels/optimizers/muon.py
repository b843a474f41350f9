"""Muon's step (Jordan et al. 2024) for many weights in one launch, a part for each."""

from typing import NamedTuple

import numpy as np

from ..dense.tiles import Strided, Sum, Tile, multiply, round_up
from ..runtime import buffers
from ..runtime.compiling import Dense1, Doubles2, Integers, Kernel
from ..runtime.simd import LANES, LINE, address, at, pointer_to
from ..runtime.threads import launch

MOMENTUM, ITERATIONS = 0.9, 5
QUINTIC = 3.4445, -4.775, 2.0315  # Repeated, it takes all but tiny values to between 0.7 and 1.2.


def step(dtype: np.dtype, table: list[tuple[int, ...]], factors: list[tuple[float, float]]) -> None:
    """weight ← shrink · weight − length · the momentum with its singular values set to 1.

    For each weight, `table` has the addresses of itself, its gradient and its momentum, and then
    its rows and columns. `factors` has the length and the shrink.
    """
    strides = [round_up(entry[4], LANES) + LINE for entry in table]
    sizes = [(2 * entry[3] + 2 * row + 1) * row for entry, row in zip(table, strides, strict=True)]
    places = np.cumsum([0, *sizes], dtype=np.int64)  # On Windows, NumPy 1 would take int32.
    scratch = buffers.empty((sum(sizes),), dtype)
    job = _Job(
        np.array(table, np.int64).ravel(), np.array(strides, np.int64), places, np.array(factors)
    )
    launch(_step, dtype, len(table), job, scratch)


class _Job(NamedTuple):
    table: Integers
    strides: Integers
    places: Integers  # Where each part's scratch starts.
    factors: Doubles2


@Kernel
def _step(part: int, parts: int, job: _Job, scratch: Dense1) -> None:
    weights, grads, momenta, rows, columns = job.table[5 * part : 5 * part + 5]
    row, (a, b, c), real = job.strides[part], QUINTIC, scratch.dtype.type
    x, length, shrink = (
        at(address(scratch), job.places[part]),
        job.factors[part, 0],
        job.factors[part, 1],
    )
    moved = at(x, rows * row)
    gram, factor = at(moved, rows * row), at(moved, (rows + row) * row)
    zeros, squares = Tile(at(factor, row * row), 0), 0.0
    for index in range(job.places[part + 1] - job.places[part]):
        x[index] = 0
    for i in range(rows):
        grad, momentum = (
            at(pointer_to(x, grads), i * columns),
            at(pointer_to(x, momenta), i * columns),
        )
        for j in range(columns):
            momentum[j] = real(MOMENTUM) * momentum[j] + grad[j]
            x[i * row + j] = grad[j] + real(MOMENTUM) * momentum[j]
            squares += x[i * row + j] ** 2
    for index in range(rows * row):
        x[index] *= real(1 / (np.sqrt(squares) + 1e-7))
    for _ in range(ITERATIONS):  # x ← x (a + b G + c G²), with G = xᵀ x.
        whole, square = Strided(x, row, 1), Strided(gram, row, 1)
        multiply(
            Strided(x, 1, row), whole, Sum(Tile(gram, row), zeros, False), columns, columns, rows
        )
        multiply(square, square, Sum(Tile(factor, row), zeros, False), columns, columns, columns)
        for index in range(columns * row):
            factor[index] = real(b) * gram[index] + real(c) * factor[index]
        for j in range(columns):
            factor[j * row + j] += a
        multiply(
            whole,
            Strided(factor, row, 1),
            Sum(Tile(moved, row), zeros, False),
            rows,
            columns,
            columns,
        )
        x, moved = moved, x
    for i in range(rows):
        weight = at(pointer_to(x, weights), i * columns)
        for j in range(columns):
            weight[j] = real(shrink) * weight[j] - real(length) * x[i * row + j]
