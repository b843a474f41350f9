"""Products of a dense matrix that is mostly zeros, as bag-of-words features are."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from . import buffers
from .compiling import Dense2, Kernel
from .simd import WIDEST, address, at, fma, load_some, nonzero_lanes, splat, store_some
from .threads import launch, parts_for, share

_SMALLEST, _PROBES, _MOST_NONZERO = 1 << 18, 256, 12
_STRIDE = 2**31 - 1  # A prime, so the probes keep to no row or column.
_PLACES = np.arange(_PROBES, dtype=np.int64) * _STRIDE


def suits(a: np.ndarray, b: np.ndarray) -> bool:
    return bool(
        a.size >= _SMALLEST
        and (a.flags.c_contiguous or a.flags.f_contiguous)
        and np.count_nonzero(a.ravel("K")[_PLACES % a.size]) <= _MOST_NONZERO
        and np.isfinite(b).all()  # 0 · inf is NaN, which skipping the zeros would hide.
    )


def matmul(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    dtype, b, parts = a.dtype, np.ascontiguousarray(b), parts_for(4 * a.size)
    transposed, size = not a.flags.c_contiguous, len(a) * b.shape[1]
    sums = buffers.per_thread(parts if transposed else 1, size, dtype)
    sums.fill(0)
    launch(_matmul, dtype, parts, a.T if transposed else a, b, transposed, sums)
    return np.add.reduce(sums[:, :size]).reshape(len(a), -1)


@Kernel
def _matmul(part: int, parts: int, x: Dense2, b: Dense2, transposed: bool, sums: Dense2) -> None:
    """Add x b, or xᵀ b, reading x along its rows either way."""
    depth, width = x.shape[1], b.shape[1]
    out = at(address(sums), part * sums.shape[1] if transposed else 0)
    start, stop = share(len(x), part, parts)
    for row in range(start, stop):
        values = at(address(x), row * depth)
        for first in range(0, depth, 64):
            found = 0
            for lane in range(0, 64, WIDEST):
                vector = load_some(values, first + lane, depth - first - lane, WIDEST)
                found |= nonzero_lanes(vector) << lane
            while found:
                column = first + trailing_zeros(found)
                found &= found - 1
                i, k = (column, row) if transposed else (row, column)
                value, source = splat(out, values[column], WIDEST), at(address(b), k * width)
                for j in range(0, width, WIDEST):
                    old = load_some(out, i * width + j, width - j, WIDEST)
                    new = fma(value, load_some(source, j, width - j, WIDEST), old)
                    store_some(out, i * width + j, new, width - j)
