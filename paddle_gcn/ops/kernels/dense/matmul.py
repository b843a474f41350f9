"""A blocked matrix product on the kernels' threads. Paddle's reaches a third of the CPU's peak."""

from typing import NamedTuple

import numpy as np

from ..runtime import buffers
from ..runtime.compiling import Dense1, Dense2, Kernel, Strided2
from ..runtime.simd import LANES, address, at, load_some, store
from ..runtime.threads import launch, parts_for, share
from .tiles import PANEL, ROWS, Destination, Strided, Tile, multiply, pack, round_up, unpad

_BLOCK_ROWS = 132
_BLOCK_COLUMNS = 128
_BLOCK_DEPTH = 256
_PACKED = _BLOCK_DEPTH * _BLOCK_COLUMNS


class _Product(NamedTuple):
    a: Strided2
    b: Strided2
    bias: Dense1
    relu: bool
    out: Dense2


def matmul(
    a: np.ndarray, b: np.ndarray, bias: np.ndarray | None = None, relu: bool = False
) -> np.ndarray:
    """`act(a b + bias)`, for any non-negative strides."""
    dtype = a.dtype
    rows, depth = a.shape
    columns = b.shape[1]
    if depth == 0:
        return np.zeros((rows, columns), dtype)
    is_column_major = a.strides[0] < a.strides[1]
    if bias is None and not relu and is_column_major and columns <= PANEL < rows:
        return matmul(b.T, a.T).T  # So the large matrix is read along its rows.
    parts = parts_for((rows + 16) * (depth + 16) * (columns + 16))
    block_rows = _BLOCK_ROWS
    if columns < parts * _BLOCK_COLUMNS:  # Too few blocks side by side to occupy every thread.
        block_rows = min(block_rows, round_up(rows // parts + 1, ROWS))
    out = buffers.empty((rows, columns), dtype)
    scratch = buffers.per_thread(parts, _PACKED + (_BLOCK_ROWS + 1) * _BLOCK_COLUMNS, dtype)
    if bias is None:
        bias = np.zeros(columns, dtype)
    launch(_matmul, dtype, parts, _Product(a, b, bias, relu, out), scratch, block_rows)
    return out


@Kernel
def _matmul(part: int, parts: int, job: _Product, scratch: Dense2, block_rows: int) -> None:
    a, b, bias, relu, out = job
    all_rows, all_depth = a.shape
    all_columns = b.shape[1]
    a_row = a.strides[0] // a.itemsize
    a_step = a.strides[1] // a.itemsize
    b_row = b.strides[0] // b.itemsize
    b_step = b.strides[1] // b.itemsize
    packed = at(address(scratch), part * scratch.shape[1])
    tile = at(packed, _PACKED)
    tile_row = min(_BLOCK_COLUMNS, -(-all_columns // LANES) * LANES)
    shift = at(tile, _BLOCK_ROWS * _BLOCK_COLUMNS)

    across = -(-all_columns // _BLOCK_COLUMNS)  # The number of blocks side by side.
    packed_column = -1  # Of the block of b that was packed last.
    start, stop = share(-(-all_rows // block_rows) * across, part, parts)
    for unit in range(start, stop):
        row = unit // across * block_rows
        column = unit % across * _BLOCK_COLUMNS
        rows = min(block_rows, all_rows - row)
        columns = min(_BLOCK_COLUMNS, all_columns - column)
        for offset in range(0, columns, LANES):
            store(shift, offset, load_some(address(bias), column + offset, columns - offset, LANES))
        target = Tile(at(address(out), row * all_columns + column), all_columns)
        for step in range(0, all_depth, _BLOCK_DEPTH):
            depth = min(_BLOCK_DEPTH, all_depth - step)
            if depth < all_depth or column != packed_column:
                block = Strided(at(address(b), step * b_row + column * b_step), b_row, b_step)
                pack(block, depth, columns, packed, depth)
                packed_column = column
            left = Strided(at(address(a), row * a_row + step * a_step), a_row, a_step)
            is_last = step + depth == all_depth
            sums = Tile(tile, tile_row)
            into = target if is_last and columns % LANES == 0 else sums
            added = sums if step else Tile(shift, 0)  # The first step starts from the bias.
            result = Destination(into, added, relu and is_last)
            multiply(left, Strided(packed, PANEL, depth), result, rows, columns, depth)
        if columns % LANES:
            unpad(Tile(tile, tile_row), target, rows, columns)
