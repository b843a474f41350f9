"""Weighted sums over edges (SpMM) and dot products along edges (SDDMM).

The edge weights may differ by sample and by head.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ....graph.operator import Edges, Operator
from ..dense.tiles import Tile
from ..runtime import buffers
from ..runtime.compiling import Dense3, Kernel, Pointer, Strided3, Strided4, inlined, routine
from ..runtime.simd import (
    CACHED_FLOATS,
    EDGES_AHEAD,
    LANES,
    LINE,
    address,
    at,
    fma,
    load,
    load_some,
    prefetch,
    rectified,
    splat,
    store_some,
    total,
)
from ..runtime.threads import launch, parts_for, share
from .rows import CsrEdges, matrix_of, rows_of

_NO_EDGE_IDS = np.empty(0, np.int32)
_BLOCK_ROWS = 64  # Their sources stay in the cache from one pass over the channels to the next.


class WeightedRows(NamedTuple):
    """Weights of `[B or 1, E or 1, H or 1]`. Without `edge_ids`, they are in CSR order."""

    rows: CsrEdges
    weights: np.ndarray


def weighted(edges: Edges, weights: np.ndarray) -> WeightedRows:
    return WeightedRows(rows_of(edges), weights)


def unweighted(edges: Edges, dtype: np.dtype) -> WeightedRows:
    return WeightedRows(rows_of(edges)._replace(edge_ids=_NO_EDGE_IDS), np.ones((1, 1, 1), dtype))


def constant(operator: Operator, dtype: np.dtype) -> WeightedRows:
    indptr, sources, values = matrix_of(operator, dtype)
    return WeightedRows(CsrEdges(indptr, sources, _NO_EDGE_IDS), values[None, :, None])


class Epilogue(NamedTuple):
    """Turns a sum s into act(scale · s − minus + plus). An empty array is 0; others broadcast."""

    scale: float
    minus: Strided4
    plus: Strided4
    relu: bool


def epilogue(
    dtype: np.dtype,
    scale: float = 1.0,
    minus: np.ndarray | None = None,
    plus: np.ndarray | None = None,
    relu: bool = False,
) -> Epilogue:
    zero = np.empty((0, 0, 0, 0), dtype)
    if minus is None:
        minus = zero
    if plus is None:
        plus = zero
    return Epilogue(scale, minus, plus, relu)


def weighted_sum(
    matrix: WeightedRows,
    x: np.ndarray,
    finish: Epilogue | None = None,
    out: np.ndarray | None = None,
) -> np.ndarray:
    """S x, on `[B, N, H, D]` arrays whose last axis is contiguous."""
    batch, _, heads, channels = x.shape
    rows = matrix.rows
    shape = (batch, len(rows.indptr) - 1, heads, channels)
    if out is None:
        out = buffers.empty(shape, x.dtype)
    if finish is None:
        finish = epilogue(x.dtype)
    launch(_weighted_sum, x.dtype, _parts(rows, x), rows, matrix.weights, x, finish, out)
    return out


def edge_products(edges: Edges, at_target: np.ndarray, at_source: np.ndarray) -> np.ndarray:
    """The `[B, E, H]` dot products of two `[B, N, H, D]` arrays, read at the ends of each edge."""
    rows = rows_of(edges)
    dtype = at_source.dtype
    out = buffers.empty((len(at_source), edges.count, at_source.shape[2]), dtype)
    launch(_products, dtype, _parts(rows, at_source), rows, at_target, at_source, out)
    return out


def _parts(rows: CsrEdges, x: np.ndarray) -> int:
    return parts_for(3 * len(x) * len(rows.sources) * x.shape[2] * (x.shape[3] + 16))


class _Block(NamedTuple):
    """The rows from `first` up to `stop`. With weights in CSR order, `edge_ids` is not read."""

    indptr: Pointer
    sources: Pointer
    edge_ids: Pointer
    in_csr_order: bool
    first: int
    stop: int


class _Operands(NamedTuple):
    """One sample and head of the arrays, from some channel on."""

    weights: Tile
    x: Tile
    out: Tile
    minus: Tile
    plus: Tile
    has_minus: bool
    has_plus: bool
    prefetches: bool  # Whether x is too large for the cache.


@routine
def _column(array: Strided4, sample: int, head: int, channel: int) -> Tile:
    """One sample and head, with a row for each node or edge. An axis of length 1 broadcasts."""
    size = array.itemsize
    offset = sample * _stride(array, 0) + head * _stride(array, 2)
    return Tile(at(address(array), offset // size + channel), _stride(array, 1) // size)


@inlined
def _stride(array: Strided4, axis: int) -> int:
    return array.strides[axis] if array.shape[axis] > 1 else 0


@routine
def _block(rows: CsrEdges, first: int, stop: int) -> _Block:
    pointers = address(rows.indptr), address(rows.sources), address(rows.edge_ids)
    return _Block(*pointers, rows.edge_ids.size == 0, first, min(first + _BLOCK_ROWS, stop))


def _sums_by(lanes: int) -> Callable[..., None]:
    @routine
    def sums(block: _Block, arrays: _Operands, scale: float, relu: bool, count: int) -> None:
        indptr, sources, edge_ids, in_csr_order, first, stop = block
        (weights, w_row), (x, x_row), out, minus, plus, has_minus, has_plus, prefetches = arrays
        # Only the narrowest vector can be partly filled.
        remaining = count if lanes == LANES else lanes
        for row in range(first, stop):
            value = splat(x, 0, lanes)
            for entry in range(indptr[row], indptr[row + 1]):
                if prefetches:
                    later = sources[min(entry + EDGES_AHEAD, indptr[stop] - 1)] * x_row
                    for column in range(0, lanes, LINE):
                        prefetch(x, later + column)
                edge = entry if in_csr_order else edge_ids[entry]
                weight = splat(x, weights[edge * w_row], lanes)
                value = fma(weight, load_some(x, sources[entry] * x_row, remaining, lanes), value)
            value = value * splat(x, scale, lanes)
            if has_minus:
                value = value - load_some(minus.start, row * minus.row, remaining, lanes)
            if has_plus:
                value = value + load_some(plus.start, row * plus.row, remaining, lanes)
            if relu:
                value = rectified(value)
            store_some(out.start, row * out.row, value, remaining)

    return sums


_sums_64, _sums_32, _sums_16, _sums_8, _sums_1 = map(_sums_by, (64, 32, 16, LANES, 1))


@Kernel
def _weighted_sum(
    part: int,
    parts: int,
    rows: CsrEdges,
    weights: Strided3,
    x: Strided4,
    finish: Epilogue,
    out: Strided4,
) -> None:
    batch, num_targets, heads, channels = out.shape
    scale, minus, plus, relu = finish
    start, stop = share(num_targets, part, parts)
    has_minus = minus.size > 0
    has_plus = plus.size > 0
    prefetches = x.size > batch * CACHED_FLOATS
    for sample in range(batch):
        for first in range(start, stop, _BLOCK_ROWS):
            block = _block(rows, first, stop)
            for head in range(heads):
                channel = 0
                while channel < channels:
                    remaining = channels - channel
                    arrays = _Operands(
                        _column(weights, sample, head, 0),
                        _column(x, sample, head, channel),
                        _column(out, sample, head, channel),
                        _column(minus, sample, head, channel),
                        _column(plus, sample, head, channel),
                        has_minus,
                        has_plus,
                        prefetches,
                    )
                    if remaining >= 64:
                        _sums_64(block, arrays, scale, relu, remaining)
                        channel += 64
                    elif remaining >= 32:
                        _sums_32(block, arrays, scale, relu, remaining)
                        channel += 32
                    elif remaining >= 16:
                        _sums_16(block, arrays, scale, relu, remaining)
                        channel += 16
                    elif remaining > 1:
                        _sums_8(block, arrays, scale, relu, remaining)
                        channel += LANES
                    else:
                        _sums_1(block, arrays, scale, relu, remaining)
                        channel += 1


def _products_by(lanes: int) -> Callable[..., None]:
    @routine
    def products(block: _Block, a: Tile, b: Tile, out: Tile, channels: int) -> None:
        indptr, sources, edge_ids, _, first, stop = block
        last = (channels - 1) // lanes * lanes
        remaining = channels - last if lanes == LANES else lanes
        for row in range(first, stop):
            target_row = at(a.start, row * a.row)
            tail = load_some(target_row, last, remaining, lanes)
            for entry in range(indptr[row], indptr[row + 1]):
                source_row = at(b.start, sources[entry] * b.row)
                value = tail * load_some(source_row, last, remaining, lanes)
                for column in range(0, last, lanes):
                    value = fma(
                        load(target_row, column, lanes), load(source_row, column, lanes), value
                    )
                out.start[edge_ids[entry] * out.row] = total(value)

    return products


_products_64, _products_16, _products_8 = map(_products_by, (64, 16, LANES))


@Kernel
def _products(
    part: int, parts: int, rows: CsrEdges, at_target: Strided4, at_source: Strided4, out: Dense3
) -> None:
    batch, num_targets, heads, channels = at_target.shape
    start, stop = share(num_targets, part, parts)
    for sample in range(batch):
        for first in range(start, stop, _BLOCK_ROWS):
            for head in range(heads):
                a = _column(at_target, sample, head, 0)
                b = _column(at_source, sample, head, 0)
                job = _block(rows, first, stop), a, b, _column(out, sample, head, 0), channels
                if channels % 64 == 0:
                    _products_64(*job)
                elif channels % 16 == 0:
                    _products_16(*job)
                else:
                    _products_8(*job)
