"""Products of a dense matrix that is mostly zeros, as bag-of-words features are.

One scan lists the other entries, and serves the forward and the backward pass.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from ..runtime import buffers
from ..runtime.compiling import Dense1, Dense2, Indices, Kernel
from ..runtime.simd import WIDEST, address, at, fma, load_some, nonzero_lanes, splat, store_some
from ..runtime.threads import launch, share, threads_for

_SMALLEST, _PROBES, _MOST_NONZERO = 1 << 18, 256, 12
_STRIDE = 2**31 - 1  # A prime, so the probes keep to no row or column.
_PLACES = np.arange(_PROBES, dtype=np.int64) * _STRIDE
_ROOM = 8  # The lists have room for one entry in so many.


class _Lists(NamedTuple):
    """Each thread lists its share of the rows, from the start of its own stretch."""

    counts: Indices
    columns: Indices
    values: Dense1


class Nonzeros(NamedTuple):
    lists: _Lists
    parts: int
    depth: int

    def times(self, b: np.ndarray, transposed: bool = False) -> np.ndarray:
        """The matrix of these entries, or its transpose, times b."""
        rows, b = self.depth if transposed else len(self.lists.counts), np.ascontiguousarray(b)
        size = rows * b.shape[1]
        sums = buffers.per_thread(self.parts if transposed else 1, size, b.dtype)
        sums.fill(0)
        launch(_matmul, b.dtype, self.parts, self.lists, b, transposed, sums)
        product = np.add.reduce(sums[:, :size]).reshape(rows, -1)
        if not np.isfinite(b).all():  # Skipping 0 · inf would hide a NaN.
            product[:, ~np.isfinite(b).all(axis=0)] = np.nan
        return product


def find(x: np.ndarray) -> Nonzeros | None:
    """The entries of a contiguous matrix, or None if it is too small or too full to repay that."""
    if x.size < _SMALLEST or np.count_nonzero(x.ravel()[_PLACES % x.size]) > _MOST_NONZERO:
        return None
    parts, room, index = threads_for(4 * x.size), (x.size // _ROOM,), np.dtype(np.int32)
    lists = _Lists(
        np.zeros(len(x), index), buffers.empty(room, index), buffers.empty(room, x.dtype)
    )
    launch(_find, x.dtype, parts, x, lists)
    return Nonzeros(lists, parts, x.shape[1]) if lists.counts.min() >= 0 else None


@Kernel
def _find(part: int, parts: int, x: Dense2, lists: _Lists) -> None:
    counts, columns, values = lists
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
    part: int, parts: int, lists: _Lists, b: Dense2, transposed: bool, sums: Dense2
) -> None:
    counts, columns, values = lists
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
