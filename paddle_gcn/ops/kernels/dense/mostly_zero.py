"""Products of a dense matrix that is mostly zeros, as bag-of-words features are.

One scan lists the nonzero entries, for both the forward and the backward pass.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from ..runtime import buffers
from ..runtime.compiling import Dense1, Dense2, Indices, Kernel
from ..runtime.simd import WIDEST, address, at, fma, load_some, nonzero_lanes, splat, store_some
from ..runtime.threads import launch, share, threads_for

_SMALLEST = 1 << 18  # The fewest entries for which a scan is worthwhile.
_PROBES = 256  # The number of entries that are sampled to estimate the density.
_MOST_NONZERO = 12  # Among the probes.
_STRIDE = 2**31 - 1  # A prime, so that the probes do not stay in one row or column.
_PROBE_INDICES = np.arange(_PROBES, dtype=np.int64) * _STRIDE
_ROOM = 8  # The lists have room for one eighth of the entries.


class _Lists(NamedTuple):
    """Each part lists the nonzeros of its rows, in its own share of `columns` and `values`."""

    counts: Indices  # Of each row, or −1 where the lists overflowed.
    columns: Indices
    values: Dense1


class Nonzeros(NamedTuple):
    lists: _Lists
    parts: int
    depth: int  # The matrix's number of columns.

    def times(self, b: np.ndarray, transposed: bool = False) -> np.ndarray:
        """The matrix of these entries, or its transpose, times b."""
        rows = self.depth if transposed else len(self.lists.counts)
        b = np.ascontiguousarray(b)
        size = rows * b.shape[1]
        copies = self.parts if transposed else 1  # With the transpose, any part may add to any row.
        sums = buffers.per_thread(copies, size, b.dtype)
        sums.fill(0)
        launch(_matmul, b.dtype, self.parts, self.lists, b, transposed, sums)
        product = np.add.reduce(sums[:, :size]).reshape(rows, -1)
        if not np.isfinite(b).all():  # Skipping 0 · inf would hide a NaN.
            product[:, ~np.isfinite(b).all(axis=0)] = np.nan
        return product


def find(x: np.ndarray) -> Nonzeros | None:
    """The nonzeros of a contiguous matrix, or None if it is too small or too dense to gain."""
    if x.size < _SMALLEST:
        return None
    if np.count_nonzero(x.ravel()[_PROBE_INDICES % x.size]) > _MOST_NONZERO:
        return None
    parts = threads_for(4 * x.size)
    capacity = x.size // _ROOM
    lists = _Lists(
        counts=np.zeros(len(x), np.int32),
        columns=buffers.empty((capacity,), np.dtype(np.int32)),
        values=buffers.empty((capacity,), x.dtype),
    )
    launch(_find, x.dtype, parts, x, lists)
    if lists.counts.min() < 0:
        return None
    return Nonzeros(lists, parts, x.shape[1])


@Kernel
def _find(part: int, parts: int, x: Dense2, lists: _Lists) -> None:
    counts, columns, values = lists
    depth = x.shape[1]
    start, stop = share(len(x), part, parts)
    entry, end = share(len(values), part, parts)
    for row in range(start, stop):
        source = at(address(x), row * depth)
        before = entry
        for first in range(0, depth, 64):
            if entry + 64 > end:  # The matrix is denser than the probes suggested.
                address(counts)[row] = -1
                return
            bits = 0
            for lane in range(0, 64, WIDEST):
                vector = load_some(source, first + lane, depth - first - lane, WIDEST)
                bits |= nonzero_lanes(vector) << lane
            while bits:
                column = first + trailing_zeros(bits)
                address(columns)[entry] = column
                address(values)[entry] = source[column]
                entry += 1
                bits &= bits - 1  # Clears the lowest set bit.
        address(counts)[row] = entry - before


@Kernel
def _matmul(
    part: int, parts: int, lists: _Lists, b: Dense2, transposed: bool, sums: Dense2
) -> None:
    counts, columns, values = lists
    width = b.shape[1]
    offset = part * sums.shape[1] if transposed else 0
    out = at(address(sums), offset)
    start, stop = share(len(counts), part, parts)
    first, _ = share(len(values), part, parts)
    for row in range(start, stop):
        for entry in range(first, first + counts[row]):
            column = np.intp(columns[entry])
            i, k = (column, row) if transposed else (row, column)
            value = splat(out, values[entry], WIDEST)
            source = at(address(b), k * width)
            for j in range(0, width, WIDEST):
                old = load_some(out, i * width + j, width - j, WIDEST)
                new = fma(value, load_some(source, j, width - j, WIDEST), old)
                store_some(out, i * width + j, new, width - j)
        first += counts[row]
