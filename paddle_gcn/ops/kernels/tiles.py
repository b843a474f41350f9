"""Dense routines on tiles that fit the cache, shared by the convolution and the matrix product."""

from collections.abc import Callable
from typing import NamedTuple

from .compiling import Pointer, routine
from .simd import LANES, WIDEST, at, fma, if_less, load, load_some, splat, store, store_some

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


def _panel_product(lanes: int) -> Callable[..., None]:
    @routine
    def panel(
        first: Strided, second: Tile, product: Tile, rows: int, depth: int, accumulate: bool
    ) -> None:
        (a, a_row, a_step), (b, b_row), (c, c_row) = first, second, product
        last = (rows - 1) * a_row  # Spare rows repeat the last one, into the padding of c.
        for row in range(0, rows, ROWS):
            r0 = row * a_row
            r1, r2 = min(r0 + a_row, last), min(r0 + 2 * a_row, last)
            r3, r4 = min(r0 + 3 * a_row, last), min(r0 + 4 * a_row, last)
            r5 = min(r0 + 5 * a_row, last)
            s0 = s1 = s2 = s3 = s4 = s5 = splat(c, 0, lanes)
            for step in range(depth):
                left, right = at(a, step * a_step), load(b, step * b_row, lanes)
                s0 = fma(splat(c, left[r0], lanes), right, s0)
                s1 = fma(splat(c, left[r1], lanes), right, s1)
                s2 = fma(splat(c, left[r2], lanes), right, s2)
                s3 = fma(splat(c, left[r3], lanes), right, s3)
                s4 = fma(splat(c, left[r4], lanes), right, s4)
                s5 = fma(splat(c, left[r5], lanes), right, s5)
            out = at(c, row * c_row)
            if accumulate:
                s0, s1 = s0 + load(out, 0, lanes), s1 + load(out, c_row, lanes)
                s2, s3 = s2 + load(out, 2 * c_row, lanes), s3 + load(out, 3 * c_row, lanes)
                s4, s5 = s4 + load(out, 4 * c_row, lanes), s5 + load(out, 5 * c_row, lanes)
            store(out, 0, s0)
            store(out, c_row, s1)
            store(out, 2 * c_row, s2)
            store(out, 3 * c_row, s3)
            store(out, 4 * c_row, s4)
            store(out, 5 * c_row, s5)

    return panel


_PANELS = {lanes: _panel_product(lanes) for lanes in {PANEL, WIDEST, LANES}}
_wide_panel, _vector_panel, _narrow_panel = _PANELS[PANEL], _PANELS[WIDEST], _PANELS[LANES]


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


@routine
def multiply(
    a: Strided, b: Tile, c: Tile, rows: int, columns: int, depth: int, accumulate: bool
) -> None:
    """c = a b, or c += a b.

    The rows of b and c are padded to whole vectors, and c to a multiple of `ROWS` rows.
    """
    column, columns = 0, -(-columns // LANES) * LANES
    while column < columns:
        right, out = Tile(at(b.start, column), b.row), Tile(at(c.start, column), c.row)
        if columns - column >= PANEL:
            _wide_panel(a, right, out, rows, depth, accumulate)
            column += PANEL
        elif columns - column >= WIDEST:
            _vector_panel(a, right, out, rows, depth, accumulate)
            column += WIDEST
        else:
            _narrow_panel(a, right, out, rows, depth, accumulate)
            column += LANES


@routine
def finish(padded: Tile, bias: Pointer, relu: bool, result: Tile, rows: int, columns: int) -> None:
    """result = padded + bias, or its ReLU, without the padding."""
    (tile, tile_row), (out, out_row) = padded, result
    zero = splat(tile, 0, LANES)
    floor = splat(tile, 0 if relu else -float("inf"), LANES)
    # Masked stores are slow. Where rows adjoin, a whole vector may spill into the next row,
    # because columns go from right to left and so that row's start is written afterwards.
    spill = out_row if out_row == columns else 0
    for column in range((columns - 1) // LANES * LANES, -1, -LANES):
        shift = load_some(bias, column, columns - column, LANES)
        for row in range(rows):
            value = load(tile, row * tile_row + column, LANES) + shift
            room = columns - column + (rows - 1 - row) * spill
            store_some(out, row * out_row + column, if_less(value, floor, zero, value), room)
