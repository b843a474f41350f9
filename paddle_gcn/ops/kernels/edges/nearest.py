"""Each point's k nearest others in its own graph, by comparing all pairs.

A matrix product gives the distances quickly, but it loses digits. So it only rules points out, and
the distances of the others are computed from their differences.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from ..dense.tiles import PANEL, ROWS, Strided, Sum, Tile, multiply, pack
from ..runtime import buffers
from ..runtime.compiling import Dense1, Dense2, Indices, Kernel, Pointer, inlined, routine
from ..runtime.simd import (
    WIDEST,
    address,
    at,
    fma,
    if_less,
    load,
    load_some,
    nonzero_lanes,
    splat,
    total,
)
from ..runtime.threads import launch, parts_for, share

_BLOCK_ROWS, _TILE_ROWS, _COLUMNS = 64 * ROWS, 4 * ROWS, 256


class _Job(NamedTuple):
    points: Dense2
    blocks: Indices  # For each: its first row, and the start and the stop of its graph.
    nearest: Indices
    distances: Dense2
    kept: float  # The share of a squared length that rounding cannot have added.


def nearest_others(points: np.ndarray, sizes: np.ndarray, k: int) -> np.ndarray:
    """`[N, k]`, the nearest first, and −1 where a graph has no more. Ties go to the first point."""
    (count, width), dtype, stops = points.shape, points.dtype, np.cumsum(sizes)
    owners = np.repeat(np.arange(len(sizes)), -(-sizes // _BLOCK_ROWS))
    starts, later = (
        (stops - sizes)[owners],
        np.arange(len(owners)) - np.searchsorted(owners, owners),
    )
    blocks = np.stack([starts + later * _BLOCK_ROWS, starts, stops[owners]], 1).astype(np.int32)
    nearest, distances = np.full((count, k), -1, np.int32), np.full((count, k), np.inf, dtype)
    kept = 1 - (width + 8) * float(np.finfo(dtype).eps)
    parts = min(parts_for(int(sizes @ sizes) * (width + 32)), len(owners))
    scratch = buffers.per_thread(parts, (width + 1 + _TILE_ROWS) * _COLUMNS + _BLOCK_ROWS, dtype)
    job = _Job(points, blocks.ravel(), nearest.ravel(), distances, kept)
    launch(_search, dtype, parts, job, scratch.ravel())
    return nearest


@Kernel
def _search(part: int, parts: int, job: _Job, scratch: Dense1) -> None:
    x, width, k = address(job.points), job.points.shape[1], job.distances.shape[1]
    scores = at(address(scratch), part * (scratch.size // parts))
    shifts = at(scores, _TILE_ROWS * _COLUMNS)
    packed, lengths = at(shifts, _COLUMNS), at(shifts, (width + 1) * _COLUMNS)
    first_block, last_block = share(job.blocks.size // 3, part, parts)
    for block in range(3 * first_block, 3 * last_block, 3):
        top, start, stop = job.blocks[block], job.blocks[block + 1], job.blocks[block + 2]
        bottom = min(top + _BLOCK_ROWS, stop)
        for row in range(top, bottom):
            lengths[row - top] = job.kept * _squared(at(x, row * width), x, 0, width)
        for left in range(start, stop, _COLUMNS):
            columns = min(_COLUMNS, stop - left)
            pack(Strided(at(x, left * width), 1, width), width, columns, packed, width)
            for column in range(columns):
                shifts[column] = (
                    -job.kept / 2 * _squared(at(x, (left + column) * width), x, 0, width)
                )
            for tile in range(top, bottom, _TILE_ROWS):
                rows, into = min(_TILE_ROWS, bottom - tile), Tile(scores, _COLUMNS)
                a, b = Strided(at(x, tile * width), width, 1), Strided(packed, PANEL, width)
                multiply(a, b, Sum(into, Tile(shifts, 0), False), rows, columns, width)
                for row in range(tile, tile + rows):
                    best = _Best(
                        at(address(job.nearest), row * k), at(address(job.distances), row * k), k
                    )
                    own = at(scores, (row - tile) * _COLUMNS)
                    _improve(best, Tile(x, width), row, lengths[row - top], own, left, columns)


class _Best(NamedTuple):
    """A point's nearest so far, in order."""

    points: Pointer
    distances: Pointer
    k: int


@routine
def _improve(
    best: _Best, x: Tile, row: int, length: float, scores: Pointer, left: int, columns: int
) -> None:
    """A distance is at least `length − 2 · score`."""
    (points, distances, k), here = best, at(x.start, row * x.row)
    zero, one = splat(scores, 0, WIDEST), splat(scores, 1, WIDEST)
    for column in range(0, columns, WIDEST):
        least = splat(scores, (length - distances[k - 1]) / 2, WIDEST)
        lanes = nonzero_lanes(if_less(load(scores, column, WIDEST), least, zero, one))
        lanes &= (1 << min(WIDEST, columns - column)) - 1
        while lanes:
            other, lanes, place = left + column + trailing_zeros(lanes), lanes & (lanes - 1), k - 1
            distance = _squared(here, at(x.start, other * x.row), 1, x.row)
            if other != row and distance < distances[place]:
                while place and distance < distances[place - 1]:
                    distances[place], points[place] = distances[place - 1], points[place - 1]
                    place -= 1
                distances[place], points[place] = distance, other


@inlined
def _squared(a: Pointer, b: Pointer, is_difference: int, width: int) -> float:
    """‖a − b‖², or else ‖a‖²."""
    sums = splat(a, 0, PANEL)
    for column in range(0, width, PANEL):
        step = load_some(a, column, width - column, PANEL)
        if is_difference:
            step = step - load_some(b, column, width - column, PANEL)
        sums = fma(step, step, sums)
    return total(sums)
