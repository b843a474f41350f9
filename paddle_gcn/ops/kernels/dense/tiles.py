"""Dense routines on tiles that fit the cache, shared by the convolution and the matrix product."""

from collections.abc import Callable
from typing import NamedTuple

from ..runtime.compiling import Pointer, inlined, routine
from ..runtime.simd import (
    LANES,
    WIDEST,
    Vector,
    at,
    fma,
    load,
    load_like,
    load_some,
    rectified,
    splat,
    splat_like,
    store,
    store_some,
)

ROWS = 6  # Six rows of two vectors, and their operands, fill AVX2's sixteen registers.
PANEL = 2 * WIDEST  # The number of columns that a product handles at once.


class Tile(NamedTuple):
    """Entry [i, j] is `start[i * row + j]`."""

    start: Pointer
    row: int


class Strided(NamedTuple):
    """Entry [i, j] is `start[i * row + j * step]`."""

    start: Pointer
    row: int
    step: int


class Destination(NamedTuple):
    """Where a product goes: out = act(a b + plus).

    `plus` may be `out` itself, or a bias, whose row stride is 0.
    """

    out: Tile
    plus: Tile
    relu: bool


class Taps(NamedTuple):
    """An operand that is read through indices, without being gathered first.

    Its row i joins `terms` rows of x: the rows `sources[i * terms + k]`, with `zeros` for −1.
    """

    sources: Pointer
    terms: int
    zeros: Pointer


SixRows = tuple[int, ...]
SixPointers = tuple[Pointer, ...]
SixVectors = tuple[Vector, ...]


def _panel_product(lanes: int, more: int = 0) -> Callable[..., None]:
    """The micro-kernel for `lanes` columns, and `more` columns of the next panel.

    It takes six rows at a time, and their sums stay in registers.
    """
    extra_lanes = more or 1  # A vector needs a lane, even where it is never used.

    @routine
    def panel(
        a: Strided,
        b: Strided,
        result: Destination,
        rows: int,
        depth: int,
        a_taps: Taps | None,
        b_taps: Taps | None,
    ) -> None:
        zero = splat(b.start, 0, lanes)
        extra_zero = splat(b.start, 0, extra_lanes)
        last = rows - 1
        for i in range(0, rows, ROWS):  # Surplus rows repeat the last one.
            six = (
                i,
                min(i + 1, last),
                min(i + 2, last),
                min(i + 3, last),
                min(i + 4, last),
                min(i + 5, last),
            )
            sums = _six_of(zero)
            extra_sums = _six_of(extra_zero)
            for term in range(1 if a_taps is None else a_taps.terms):
                left = _six_rows(a, six, a_taps, term)
                b_of_term = Strided(at(b.start, term * depth * b.row), b.row, b.step)
                for step in range(depth):
                    right = _row(b_of_term, step, b_taps, 0)
                    sums = _add_products(left, step * a.step, load(right, 0, lanes), sums)
                    if more:
                        beside = load(right, PANEL * b.step, extra_lanes)
                        extra_sums = _add_products(left, step * a.step, beside, extra_sums)
            _finish(result, 0, six, sums)
            if more:
                _finish(result, PANEL, six, extra_sums)

    return panel


@inlined
def _row(matrix: Strided, row: int, taps: Taps | None, term: int) -> Pointer:
    if taps is None:
        return at(matrix.start, row * matrix.row)
    source = taps.sources[row * taps.terms + term]
    return at(matrix.start, source * matrix.row) if source >= 0 else taps.zeros


@inlined
def _six_rows(a: Strided, six: SixRows, taps: Taps | None, term: int) -> SixPointers:
    return (
        _row(a, six[0], taps, term),
        _row(a, six[1], taps, term),
        _row(a, six[2], taps, term),
        _row(a, six[3], taps, term),
        _row(a, six[4], taps, term),
        _row(a, six[5], taps, term),
    )


@inlined
def _six_of(vector: Vector) -> SixVectors:
    return vector, vector, vector, vector, vector, vector


@inlined
def _add_products(left: SixPointers, index: int, right: Vector, sums: SixVectors) -> SixVectors:
    return (
        fma(splat_like(right, left[0][index]), right, sums[0]),
        fma(splat_like(right, left[1][index]), right, sums[1]),
        fma(splat_like(right, left[2][index]), right, sums[2]),
        fma(splat_like(right, left[3][index]), right, sums[3]),
        fma(splat_like(right, left[4][index]), right, sums[4]),
        fma(splat_like(right, left[5][index]), right, sums[5]),
    )


@inlined
def _finish(result: Destination, column: int, six: SixRows, sums: SixVectors) -> None:
    """Add `plus`, apply the ReLU, and store six rows.

    Every row is read before any is written, since a surplus row repeats another.
    """
    (c, c_row), (p, p_row), relu = result
    s0, s1, s2, s3, s4, s5 = sums
    c = at(c, column)
    p = at(p, column)
    s0 = s0 + load_like(s0, p, six[0] * p_row)
    s1 = s1 + load_like(s0, p, six[1] * p_row)
    s2 = s2 + load_like(s0, p, six[2] * p_row)
    s3 = s3 + load_like(s0, p, six[3] * p_row)
    s4 = s4 + load_like(s0, p, six[4] * p_row)
    s5 = s5 + load_like(s0, p, six[5] * p_row)
    if relu:
        s0 = rectified(s0)
        s1 = rectified(s1)
        s2 = rectified(s2)
        s3 = rectified(s3)
        s4 = rectified(s4)
        s5 = rectified(s5)
    store(c, six[0] * c_row, s0)
    store(c, six[1] * c_row, s1)
    store(c, six[2] * c_row, s2)
    store(c, six[3] * c_row, s3)
    store(c, six[4] * c_row, s4)
    store(c, six[5] * c_row, s5)


_PANELS = {lanes: _panel_product(lanes) for lanes in {PANEL, WIDEST, LANES}}
_wide_panel = _PANELS[PANEL]
_vector_panel = _PANELS[WIDEST]
_narrow_panel = _PANELS[LANES]
_HAS_ROOM = WIDEST > LANES  # AVX-512 has twice the registers.
if _HAS_ROOM:
    _two_panels = _panel_product(PANEL, more=PANEL)
    _panel_and_vector = _panel_product(PANEL, more=WIDEST)
else:  # They are never called then, but Numba must still find their names.
    _two_panels = _panel_and_vector = _wide_panel


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


@routine
def multiply_taps(
    a: Strided,
    b: Strided,
    result: Destination,
    rows: int,
    columns: int,
    depth: int,
    a_taps: Taps | None,
    b_taps: Taps | None,
) -> None:
    """Multiply a, `[rows, depth]`, by b, `[depth, columns]`. Either may be read through taps.

    The rows of b and of the result must be padded to whole vectors.
    Each panel of b starts `PANEL · b.step` after the one before, so a packed b has `depth` there.
    With `a_taps`, the depth is that of one term. With `b_taps`, the rows of b are their first term.
    """
    out, plus, relu = result
    columns = -(-columns // LANES) * LANES
    column = 0
    while column < columns:
        offset = column // PANEL * PANEL * b.step + column % PANEL
        right = Strided(at(b.start, offset), b.row, b.step)
        target = Tile(at(out.start, column), out.row)
        added = Tile(at(plus.start, column), plus.row)
        job = (a, right, Destination(target, added, relu), rows, depth, a_taps, b_taps)
        remaining = columns - column
        # Five vectors go as two and three, since one vector alone is slow.
        if _HAS_ROOM and remaining >= 2 * PANEL and remaining // WIDEST != 5:
            _two_panels(*job)
            column += 2 * PANEL
        elif _HAS_ROOM and remaining // WIDEST == 3:
            _panel_and_vector(*job)
            column += PANEL + WIDEST
        elif remaining >= PANEL:
            _wide_panel(*job)
            column += PANEL
        elif remaining >= WIDEST:
            _vector_panel(*job)
            column += WIDEST
        else:
            _narrow_panel(*job)
            column += LANES


@inlined
def multiply(
    a: Strided, b: Strided, result: Destination, rows: int, columns: int, depth: int
) -> None:
    """`multiply_taps` for two ordinary matrices."""
    multiply_taps(a, b, result, rows, columns, depth, None, None)


@routine
def pack(b: Strided, rows: int, columns: int, packed: Pointer, depth: int) -> None:
    """Copy rows of b into consecutive `[depth, PANEL]` panels, which stay in the L1 cache."""
    if b.step == 1:
        for row in range(rows):
            for column in range(0, columns, LANES):
                target = column // PANEL * PANEL * depth + row * PANEL + column % PANEL
                vector = load_some(b.start, row * b.row + column, columns - column, LANES)
                store(packed, target, vector)
    else:
        for column in range(-(-columns // LANES) * LANES):
            source = at(b.start, min(column, columns - 1) * b.step)
            panel = at(packed, column // PANEL * PANEL * depth + column % PANEL)
            for row in range(rows):
                panel[row * PANEL] = source[row * b.row]


@routine
def unpad(padded: Tile, result: Tile, rows: int, columns: int) -> None:
    """Copy a tile whose rows are padded to whole vectors into the unpadded result."""
    tile, tile_row = padded
    out, out_row = result
    # Masked stores are slow. Where rows adjoin, a whole vector may spill into the next row,
    # which is written afterwards.
    spill = out_row if out_row == columns else 0
    for row in range(rows):
        for column in range(0, columns, LANES):
            room = columns - column + (rows - 1 - row) * spill
            vector = load(tile, row * tile_row + column, LANES)
            store_some(out, row * out_row + column, vector, room)
