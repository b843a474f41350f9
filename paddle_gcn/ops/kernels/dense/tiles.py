"""Dense routines on tiles that fit the cache, shared by the convolution and the matrix product."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ..runtime.compiling import Pointer, inlined, routine
from ..runtime.simd import (
    LANES,
    WIDEST,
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
PANEL = 2 * WIDEST


class Tile(NamedTuple):
    """Entry [i, j] is `start[i * row + j]`."""

    start: Pointer
    row: int


class Strided(NamedTuple):
    """Entry [i, j] is `start[i * row + j * step]`."""

    start: Pointer
    row: int
    step: int


class Sum(NamedTuple):
    """out = act(a b + plus). `plus` may be `out` itself, or a bias, whose `row` is 0."""

    out: Tile
    plus: Tile
    relu: bool


class Taps(NamedTuple):
    """Row i of an operand is `terms` rows of a signal: `sources[i * terms + k]`, or 0 for −1."""

    sources: Pointer
    terms: int
    zeros: Pointer


def _panel_product(lanes: int, more: int = 0) -> Callable[..., None]:
    """For `lanes` columns, and `more` of the next panel where there are registers for them."""

    @routine
    def panel(
        a: Strided, b: Strided, result: Sum, rows: int, depth: int, a_taps: Any, b_taps: Any
    ) -> None:
        zero, further_zero, last = splat(b.start, 0, lanes), splat(b.start, 0, further), rows - 1
        for i in range(0, rows, ROWS):  # Spare rows repeat the last.
            six = (
                i,
                min(i + 1, last),
                min(i + 2, last),
                min(i + 3, last),
                min(i + 4, last),
                min(i + 5, last),
            )
            sums, others = _six_of(zero), _six_of(further_zero)
            for term in range(1 if a_taps is None else a_taps.terms):
                left, own = (
                    _six_rows(a, six, a_taps, term),
                    Strided(at(b.start, term * depth * b.row), b.row, b.step),
                )
                for step in range(depth):
                    right = _row(own, step, b_taps, 0)
                    sums = _add_products(left, step * a.step, load(right, 0, lanes), sums)
                    if more:
                        beside = load(right, PANEL * b.step, further)
                        others = _add_products(left, step * a.step, beside, others)
            _finish(result, 0, six, sums)
            if more:
                _finish(result, PANEL, six, others)

    further = more or 1
    return panel


@inlined
def _row(matrix: Strided, row: int, taps: Any, term: int) -> Pointer:
    if taps is None:
        return at(matrix.start, row * matrix.row)
    source = taps.sources[row * taps.terms + term]
    return at(matrix.start, source * matrix.row) if source >= 0 else taps.zeros


@inlined
def _six_rows(a: Strided, six: Any, taps: Any, term: int) -> Any:
    first = _row(a, six[0], taps, term), _row(a, six[1], taps, term), _row(a, six[2], taps, term)
    return (
        *first,
        _row(a, six[3], taps, term),
        _row(a, six[4], taps, term),
        _row(a, six[5], taps, term),
    )


@inlined
def _six_of(vector: Any) -> Any:
    return vector, vector, vector, vector, vector, vector


@inlined
def _add_products(left: Any, index: int, right: Any, sums: Any) -> Any:
    return (
        fma(splat_like(right, left[0][index]), right, sums[0]),
        fma(splat_like(right, left[1][index]), right, sums[1]),
        fma(splat_like(right, left[2][index]), right, sums[2]),
        fma(splat_like(right, left[3][index]), right, sums[3]),
        fma(splat_like(right, left[4][index]), right, sums[4]),
        fma(splat_like(right, left[5][index]), right, sums[5]),
    )


@inlined
def _finish(result: Sum, column: int, six: Any, sums: Any) -> None:
    """Every row is read before any is written, since a spare one repeats another."""
    (c, c_row), (p, p_row), relu = result
    s0, s1, s2, s3, s4, s5 = sums
    c, p = at(c, column), at(p, column)
    s0, s1 = s0 + load_like(s0, p, six[0] * p_row), s1 + load_like(s0, p, six[1] * p_row)
    s2, s3 = s2 + load_like(s0, p, six[2] * p_row), s3 + load_like(s0, p, six[3] * p_row)
    s4, s5 = s4 + load_like(s0, p, six[4] * p_row), s5 + load_like(s0, p, six[5] * p_row)
    if relu:
        s0, s1, s2 = rectified(s0), rectified(s1), rectified(s2)
        s3, s4, s5 = rectified(s3), rectified(s4), rectified(s5)
    store(c, six[0] * c_row, s0)
    store(c, six[1] * c_row, s1)
    store(c, six[2] * c_row, s2)
    store(c, six[3] * c_row, s3)
    store(c, six[4] * c_row, s4)
    store(c, six[5] * c_row, s5)


_PANELS = {lanes: _panel_product(lanes) for lanes in {PANEL, WIDEST, LANES}}
_wide_panel, _vector_panel, _narrow_panel = _PANELS[PANEL], _PANELS[WIDEST], _PANELS[LANES]
_HAS_ROOM = WIDEST > LANES  # AVX-512 has twice the registers.
_two_panels, _panel_and_vector = (
    _panel_product(PANEL, more) if _HAS_ROOM else _wide_panel for more in (PANEL, WIDEST)
)


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


@routine
def multiply_taps(
    a: Strided,
    b: Strided,
    result: Sum,
    rows: int,
    columns: int,
    depth: int,
    a_taps: Any,
    b_taps: Any,
) -> None:
    """The rows of b and of the result are padded to whole vectors.

    Each panel of b starts `PANEL · b.step` after the one before, so a packed b has `depth` there.
    With `a_taps`, the depth is that of one term. With `b_taps`, the rows of b are their first term.
    """
    column, columns, (out, plus, relu) = 0, -(-columns // LANES) * LANES, result
    while column < columns:
        right = Strided(
            at(b.start, column // PANEL * PANEL * b.step + column % PANEL), b.row, b.step
        )
        target, added = Tile(at(out.start, column), out.row), Tile(at(plus.start, column), plus.row)
        job, left = (
            (a, right, Sum(target, added, relu), rows, depth, a_taps, b_taps),
            columns - column,
        )
        if _HAS_ROOM and left >= 2 * PANEL and left // WIDEST != 5:  # One vector alone is slow.
            _two_panels(*job)
            column += 2 * PANEL
        elif _HAS_ROOM and left // WIDEST == 3:
            _panel_and_vector(*job)
            column += PANEL + WIDEST
        elif left >= PANEL:
            _wide_panel(*job)
            column += PANEL
        elif left >= WIDEST:
            _vector_panel(*job)
            column += WIDEST
        else:
            _narrow_panel(*job)
            column += LANES


@inlined
def multiply(a: Strided, b: Strided, result: Sum, rows: int, columns: int, depth: int) -> None:
    multiply_taps(a, b, result, rows, columns, depth, None, None)


@routine
def pack(b: Strided, rows: int, columns: int, packed: Pointer, depth: int) -> None:
    """Copy rows of b into consecutive `[depth, PANEL]` panels, which stay in the nearest cache."""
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
    (tile, tile_row), (out, out_row) = padded, result
    # Masked stores are slow. Where rows adjoin, a whole vector may spill into the next row,
    # which is written afterwards.
    spill = out_row if out_row == columns else 0
    for row in range(rows):
        for column in range(0, columns, LANES):
            room = columns - column + (rows - 1 - row) * spill
            store_some(
                out, row * out_row + column, load(tile, row * tile_row + column, LANES), room
            )
