"""Products of a dense matrix that is mostly zeros, as bag-of-words features are.

One scan lists the other entries, and serves the forward and the backward pass.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from . import buffers
from .compiling import Dense1, Dense2, Indices, Kernel
from .simd import WIDEST, address, at, fma, load_some, nonzero_lanes, splat, store_some
from .threads import launch, parts_for, share

_SMALLEST, _PROBES, _MOST_NONZERO = 1 << 18, 256, 12
_STRIDE = 2**31 - 1  # A prime, so the probes keep to no row or column.
_PLACES = np.arange(_PROBES, dtype=np.int64) * _STRIDE
_ROOM = 8  # The lists have room for one entry in so many.


class Nonzeros(NamedTuple):
    """Each thread lists its share of the rows, from the start of its own stretch."""

    parts: int
    counts: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    transposed: bool = False  # Strides cannot tell: a single row is contiguous either way.

    def transpose(self) -> "Nonzeros":
        return self._replace(transposed=not self.transposed)


def find(x: np.ndarray) -> Nonzeros | None:
    """The entries of a contiguous matrix, or None if it is too small or too full to repay that."""
    if x.size < _SMALLEST or np.count_nonzero(x.ravel()[_PLACES % x.size]) > _MOST_NONZERO:
        return None
    parts, room, index = parts_for(4 * x.size), (x.size // _ROOM,), np.dtype(np.int32)
    lists = np.zeros(len(x), index), buffers.empty(room, index), buffers.empty(room, x.dtype)
    launch(_find, x.dtype, parts, x, *lists)
    return Nonzeros(parts, *lists) if lists[0].min() >= 0 else None


def matmul(a: np.ndarray, b: np.ndarray, nonzeros: Nonzeros) -> np.ndarray:
    """a b, where a is the matrix of those entries."""
    (parts, *lists, transposed), size = nonzeros, len(a) * b.shape[1]
    sums = buffers.per_thread(parts if transposed else 1, size, a.dtype)
    sums.fill(0)
    launch(_matmul, a.dtype, parts, *lists, np.ascontiguousarray(b), transposed, sums)
    return np.add.reduce(sums[:, :size]).reshape(len(a), -1)


@Kernel
def _find(
    part: int, parts: int, x: Dense2, counts: Indices, columns: Indices, values: Dense1
) -> None:
    depth, (start, stop) = x.shape[1], share(len(x), part, parts)
    entry, end = share(len(values), part, parts)
    for row in range(start, stop):
        source, before = at(address(x), row * depth), entry
        for first in range(0, depth, 64):
            if entry + 64 > end:  # The probes were wrong.
                address(counts)[row] = -1
                return
            found = 0
            for lane in range(0, 64, WIDEST):
                vector = load_some(source, first + lane, depth - first - lane, WIDEST)
                found |= nonzero_lanes(vector) << lane
            while found:
                column = first + trailing_zeros(found)
                address(columns)[entry], address(values)[entry] = column, source[column]
                entry, found = entry + 1, found & (found - 1)
        address(counts)[row] = entry - before


@Kernel
def _matmul(
    part: int, parts: int, counts: Indices, columns: Indices, values: Dense1,
    b: Dense2, transposed: bool, sums: Dense2,
) -> None:  # fmt: skip
    width, out = b.shape[1], at(address(sums), part * sums.shape[1] if transposed else 0)
    (start, stop), (first, _) = share(len(counts), part, parts), share(len(values), part, parts)
    for row in range(start, stop):
        for entry in range(first, first + counts[row]):
            column = np.intp(columns[entry])
            i, k = (column, row) if transposed else (row, column)
            value, source = splat(out, values[entry], WIDEST), at(address(b), k * width)
            for j in range(0, width, WIDEST):
                old = load_some(out, i * width + j, width - j, WIDEST)
                new = fma(value, load_some(source, j, width - j, WIDEST), old)
                store_some(out, i * width + j, new, width - j)
        first += counts[row]
