"""Dense routines on tiles that fit the cache, shared by the convolution and the matrix product."""

from collections.abc import Callable
from typing import NamedTuple

from .compiling import Pointer, routine
from .simd import LANES, WIDEST, at, fma, load, load_some, rectified, splat, store, store_some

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


def _panel_product(lanes: int) -> Callable[..., None]:
    @routine
    def panel(first: Strided, second: Tile, result: Sum, rows: int, depth: int) -> None:
        (a, a_row, a_step), (b, b_row), ((c, c_row), (p, p_row), relu) = first, second, result
        zero = splat(c, 0, lanes)
        for i0 in range(0, rows, ROWS):
            last = rows - 1  # Spare rows repeat it.
            i1, i2, i3 = min(i0 + 1, last), min(i0 + 2, last), min(i0 + 3, last)
            i4, i5 = min(i0 + 4, last), min(i0 + 5, last)
            s0 = s1 = s2 = s3 = s4 = s5 = zero
            for step in range(depth):
                left, right = at(a, step * a_step), load(b, step * b_row, lanes)
                s0 = fma(splat(c, left[i0 * a_row], lanes), right, s0)
                s1 = fma(splat(c, left[i1 * a_row], lanes), right, s1)
                s2 = fma(splat(c, left[i2 * a_row], lanes), right, s2)
                s3 = fma(splat(c, left[i3 * a_row], lanes), right, s3)
                s4 = fma(splat(c, left[i4 * a_row], lanes), right, s4)
                s5 = fma(splat(c, left[i5 * a_row], lanes), right, s5)
            s0, s1 = s0 + load(p, i0 * p_row, lanes), s1 + load(p, i1 * p_row, lanes)
            s2, s3 = s2 + load(p, i2 * p_row, lanes), s3 + load(p, i3 * p_row, lanes)
            s4, s5 = s4 + load(p, i4 * p_row, lanes), s5 + load(p, i5 * p_row, lanes)
            if relu:
                s0, s1, s2 = rectified(s0), rectified(s1), rectified(s2)
                s3, s4, s5 = rectified(s3), rectified(s4), rectified(s5)
            store(c, i0 * c_row, s0)
            store(c, i1 * c_row, s1)
            store(c, i2 * c_row, s2)
            store(c, i3 * c_row, s3)
            store(c, i4 * c_row, s4)
            store(c, i5 * c_row, s5)

    return panel


_PANELS = {lanes: _panel_product(lanes) for lanes in {PANEL, WIDEST, LANES}}
_wide_panel, _vector_panel, _narrow_panel = _PANELS[PANEL], _PANELS[WIDEST], _PANELS[LANES]


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


@routine
def multiply(a: Strided, b: Strided, result: Sum, rows: int, columns: int, depth: int) -> None:
    """The rows of b and of the result are padded to whole vectors.

    Each panel of b starts `PANEL · b.step` after the one before, so a packed b has `depth` there.
    """
    column, columns, (out, plus, relu) = 0, -(-columns // LANES) * LANES, result
    while column < columns:
        right = Tile(at(b.start, column // PANEL * PANEL * b.step + column % PANEL), b.row)
        target, added = Tile(at(out.start, column), out.row), Tile(at(plus.start, column), plus.row)
        if columns - column >= PANEL:
            _wide_panel(a, right, Sum(target, added, relu), rows, depth)
            column += PANEL
        elif columns - column >= WIDEST:
            _vector_panel(a, right, Sum(target, added, relu), rows, depth)
            column += WIDEST
        else:
            _narrow_panel(a, right, Sum(target, added, relu), rows, depth)
            column += LANES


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
