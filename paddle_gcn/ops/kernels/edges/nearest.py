"""Exact k nearest neighbours within each graph of a batch, by brute force.

A matrix product gives the distances quickly, but it loses precision. So it only rules points out,
and the distances of the remaining candidates are computed from their differences.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from ..dense.tiles import PANEL, ROWS, Destination, Strided, Tile, multiply, pack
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

_BLOCK_ROWS = 64 * ROWS
_TILE_ROWS = 4 * ROWS
_COLUMNS = 256


class _Job(NamedTuple):
    points: Dense2
    blocks: Indices  # For each block of rows: its first row, and the start and stop of its graph.
    nearest: Indices
    distances: Dense2
    margin: float  # Just below 1. It shrinks a squared norm by its largest rounding error.


def nearest_others(points: np.ndarray, sizes: np.ndarray, k: int) -> np.ndarray:
    """`[N, k]` neighbours of each point, the nearest first, for graphs with `sizes` points.

    A point is not its own neighbour. Ties go to the lower index, and −1 pads a small graph's rows.
    """
    count, width = points.shape
    dtype = points.dtype
    stops = np.cumsum(sizes)
    graph_of_block = np.repeat(np.arange(len(sizes)), -(-sizes // _BLOCK_ROWS))
    starts = (stops - sizes)[graph_of_block]
    first_block_of_graph = np.searchsorted(graph_of_block, graph_of_block)
    block_in_graph = np.arange(len(graph_of_block)) - first_block_of_graph
    first_rows = starts + block_in_graph * _BLOCK_ROWS
    blocks = np.stack([first_rows, starts, stops[graph_of_block]], 1).astype(np.int32)
    nearest = np.full((count, k), -1, np.int32)
    distances = np.full((count, k), np.inf, dtype)
    margin = 1 - (width + 8) * float(np.finfo(dtype).eps)
    parts = min(parts_for(int(sizes @ sizes) * (width + 32)), len(graph_of_block))
    scratch = buffers.per_thread(parts, (width + 1 + _TILE_ROWS) * _COLUMNS + _BLOCK_ROWS, dtype)
    job = _Job(points, blocks.ravel(), nearest.ravel(), distances, margin)
    launch(_search, dtype, parts, job, scratch.ravel())
    return nearest


@Kernel
def _search(part: int, parts: int, job: _Job, scratch: Dense1) -> None:
    x = address(job.points)
    width = job.points.shape[1]
    k = job.distances.shape[1]
    scores = at(address(scratch), part * (scratch.size // parts))
    shifts = at(scores, _TILE_ROWS * _COLUMNS)
    packed = at(shifts, _COLUMNS)
    norms = at(shifts, (width + 1) * _COLUMNS)
    first_block, last_block = share(job.blocks.size // 3, part, parts)
    for block in range(3 * first_block, 3 * last_block, 3):
        top = job.blocks[block]
        start = job.blocks[block + 1]
        stop = job.blocks[block + 2]
        bottom = min(top + _BLOCK_ROWS, stop)
        for row in range(top, bottom):
            norms[row - top] = job.margin * _squared_norm(at(x, row * width), x, 0, width)
        for first_column in range(start, stop, _COLUMNS):
            columns = min(_COLUMNS, stop - first_column)
            pack(Strided(at(x, first_column * width), 1, width), width, columns, packed, width)
            for column in range(columns):
                point = at(x, (first_column + column) * width)
                shifts[column] = -job.margin / 2 * _squared_norm(point, x, 0, width)
            for tile in range(top, bottom, _TILE_ROWS):
                rows = min(_TILE_ROWS, bottom - tile)
                into = Tile(scores, _COLUMNS)
                a = Strided(at(x, tile * width), width, 1)
                b = Strided(packed, PANEL, width)
                multiply(a, b, Destination(into, Tile(shifts, 0), False), rows, columns, width)
                for row in range(tile, tile + rows):
                    neighbours = at(address(job.nearest), row * k)
                    best = _Best(neighbours, at(address(job.distances), row * k), k)
                    row_scores = at(scores, (row - tile) * _COLUMNS)
                    norm = norms[row - top]
                    points = Tile(x, width)
                    _insert_closer(best, points, row, norm, row_scores, first_column, columns)


class _Best(NamedTuple):
    """A point's k nearest neighbours so far, and their squared distances, in ascending order."""

    points: Pointer
    distances: Pointer
    k: int


@routine
def _insert_closer(
    best: _Best, x: Tile, row: int, norm: float, scores: Pointer, first_column: int, columns: int
) -> None:
    """Insert closer candidates into `best`. A squared distance is at least `norm − 2 · score`."""
    points, distances, k = best
    point = at(x.start, row * x.row)
    zero = splat(scores, 0, WIDEST)
    one = splat(scores, 1, WIDEST)
    for column in range(0, columns, WIDEST):
        threshold = splat(scores, (norm - distances[k - 1]) / 2, WIDEST)
        lanes = nonzero_lanes(if_less(load(scores, column, WIDEST), threshold, zero, one))
        lanes &= (1 << min(WIDEST, columns - column)) - 1
        while lanes:
            other = first_column + column + trailing_zeros(lanes)
            lanes &= lanes - 1  # Clears the lowest set bit.
            rank = k - 1
            distance = _squared_norm(point, at(x.start, other * x.row), 1, x.row)
            if other != row and distance < distances[rank]:
                while rank and distance < distances[rank - 1]:
                    distances[rank] = distances[rank - 1]
                    points[rank] = points[rank - 1]
                    rank -= 1
                distances[rank] = distance
                points[rank] = other


@inlined
def _squared_norm(a: Pointer, b: Pointer, is_difference: int, width: int) -> float:
    """‖a − b‖² if `is_difference`, or else ‖a‖²."""
    sums = splat(a, 0, PANEL)
    for column in range(0, width, PANEL):
        step = load_some(a, column, width - column, PANEL)
        if is_difference:
            step = step - load_some(b, column, width - column, PANEL)
        sums = fma(step, step, sums)
    return total(sums)
