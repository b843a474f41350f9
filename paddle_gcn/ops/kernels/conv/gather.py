"""The sparse half of the fused kernel: S x for a tile of rows and a few samples."""

from collections.abc import Callable
from typing import NamedTuple

from ..runtime.compiling import Pointer, routine
from ..runtime.simd import (
    CACHED_FLOATS,
    EDGES_AHEAD,
    LANES,
    LINE,
    WIDEST,
    at,
    fma,
    load,
    load_some,
    prefetch,
    splat,
    store,
)


class RowRange(NamedTuple):
    """Consecutive rows of a `CsrMatrix`."""

    indptr: Pointer
    sources: Pointer
    values: Pointer
    rows: int


class SampleRange(NamedTuple):
    """Consecutive samples of `[nodes, channels]`, each `step` floats after the one before."""

    start: Pointer
    samples: int
    step: int
    channels: int


def _gather_by(lanes: int, ahead: int = 0) -> Callable[..., None]:
    """A gather with vectors of `lanes` lanes, which prefetches `ahead` edges ahead."""

    @routine
    def sums(matrix: RowRange, signals: SampleRange, z: Pointer, z_sample: int, z_row: int) -> None:
        indptr, sources, values, rows = matrix
        x, samples, x_sample, channels = signals
        x_size = samples * x_sample
        last_edge = indptr[rows] - 1
        # A slot is one vector of one sample. A row's last vector spills into the next row, so the
        # passes go from right to left, and a later pass overwrites what was spilled.
        slots = -(-channels // lanes) * samples
        if slots == 1:  # One narrow sample, as in inference: four sums would all be the same.
            for row in range(rows):
                s0 = splat(z, 0, lanes)
                for edge in range(indptr[row], indptr[row + 1]):
                    offset = sources[edge] * channels
                    v0 = load_some(x, offset, x_size - offset, lanes)
                    s0 = fma(splat(z, values[edge], lanes), v0, s0)
                store(z, row * z_row, s0)
            return
        for slot in range(slots - 1, -1, -4):
            x0, z0 = _offsets(slot, samples, x_sample, z_sample, lanes)
            x1, z1 = _offsets(slot - 1, samples, x_sample, z_sample, lanes)
            x2, z2 = _offsets(slot - 2, samples, x_sample, z_sample, lanes)
            x3, z3 = _offsets(slot - 3, samples, x_sample, z_sample, lanes)
            last_safe = x_size - lanes - max(x0, x1, x2, x3)  # For whole vectors within x.
            for row in range(rows):
                s0 = s1 = s2 = s3 = splat(z, 0, lanes)
                for edge in range(indptr[row], indptr[row + 1]):
                    value = splat(z, values[edge], lanes)
                    offset = sources[edge] * channels
                    source = at(x, offset)
                    if ahead:
                        later = at(x, sources[min(edge + ahead, last_edge)] * channels)
                        for column in (x0, x1, x2, x3):
                            prefetch(later, column)
                    if offset <= last_safe:
                        v0 = load(source, x0, lanes)
                        v1 = load(source, x1, lanes)
                        v2 = load(source, x2, lanes)
                        v3 = load(source, x3, lanes)
                    else:
                        v0 = load_some(source, x0, x_size - offset - x0, lanes)
                        v1 = load_some(source, x1, x_size - offset - x1, lanes)
                        v2 = load_some(source, x2, x_size - offset - x2, lanes)
                        v3 = load_some(source, x3, x_size - offset - x3, lanes)
                    s0 = fma(value, v0, s0)
                    s1 = fma(value, v1, s1)
                    s2 = fma(value, v2, s2)
                    s3 = fma(value, v3, s3)
                target = at(z, row * z_row)
                store(target, z0, s0)
                store(target, z1, s1)
                store(target, z2, s2)
                store(target, z3, s3)

    return sums


_narrow = _gather_by(LANES // 2)
_wide = _gather_by(WIDEST)
_double = _gather_by(2 * WIDEST)
_prefetching = _gather_by(LINE, EDGES_AHEAD)


@routine
def gather(matrix: RowRange, signals: SampleRange, z: Pointer, z_sample: int, z_row: int) -> None:
    """z[sample, row] = Σ value · x[sample, source], with four vectors in each pass over the edges.

    `z_sample` and `z_row` are the strides of z.
    """
    channels = signals.channels
    if signals.samples == 1 and signals.step > CACHED_FLOATS and channels > LINE:
        _prefetching(matrix, signals, z, z_sample, z_row)
    elif channels % (2 * WIDEST) == 0 and channels * signals.samples % (8 * WIDEST) == 0:
        _double(matrix, signals, z, z_sample, z_row)
    elif channels > LANES // 2:
        _wide(matrix, signals, z, z_sample, z_row)
    else:
        _narrow(matrix, signals, z, z_sample, z_row)


@routine
def _offsets(slot: int, samples: int, x_sample: int, z_sample: int, lanes: int) -> tuple[int, int]:
    """The offsets of a slot in x and in z. A surplus slot repeats the first."""
    vector, sample = divmod(max(slot, 0), samples)
    return sample * x_sample + vector * lanes, sample * z_sample + vector * lanes
