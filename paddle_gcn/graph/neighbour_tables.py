"""An operator as padded tables of neighbours (the ELL format), so that S X needs no scatter.

A table is as wide as its longest row. So the row of a hub, a node with many neighbours, is split
into parts, whose sums an earlier table computes.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from .operator import Operator

_WIDTHS = 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64


class NeighbourTable(NamedTuple):
    """Row r stands for Σ weights[r] · x[sources[r]]. Both are `[rows, width]`."""

    sources: np.ndarray
    weights: np.ndarray


def neighbour_tables(operator: Operator) -> list[NeighbourTable]:
    """The last table has the operator's rows. Those before it sum the parts of the hubs' rows.

    The sources index the rows of the signal, then one row of zeros, which the padding reads, and
    then the results of the earlier tables.
    """
    return operator.cached("neighbour tables", _build, operator)


def _build(operator: Operator) -> list[NeighbourTable]:
    matrix = operator.to_matrix()
    zero_row = matrix.shape[1]
    width = _cheapest_width(np.diff(matrix.indptr))
    matrix.resize(matrix.shape[0], zero_row + 1)
    tables = []
    while np.diff(matrix.indptr).max() > width:
        parts, matrix = _split_hubs(matrix, width)
        tables.append(_padded(parts, zero_row))
    return [*tables, _padded(matrix, zero_row)]


def _cheapest_width(degrees: np.ndarray) -> int:
    """The width at which the fewest rows of the signal are gathered or copied."""
    degree, count = np.unique(degrees, return_counts=True)

    def cost(width: int) -> int:
        remaining = degree
        total = len(degrees) * width
        while remaining.max() > width:
            is_hub = remaining > width
            remaining = np.where(is_hub, -(-remaining // width), 0)
            total += int((remaining * count).sum()) * (width + 1) + len(degrees)
        return total

    return min((max(int(degree.max()), 1), *_WIDTHS), key=cost)


def _split_hubs(matrix: sparse.csr_array, width: int) -> tuple[sparse.csr_array, sparse.csr_array]:
    """The long rows in parts of `width` entries, and the matrix that adds these as new sources."""
    degrees = np.diff(matrix.indptr)
    is_hub = degrees > width
    num_parts = np.where(is_hub, -(-degrees // width), 0)
    first_part = num_parts.cumsum() - num_parts
    total = int(num_parts.sum())

    rows, slots = _rows_and_slots(matrix)
    in_hub = is_hub[rows]
    part = (first_part[rows] + slots // width)[in_hub]
    parts = sparse.csr_array(
        (matrix.data[in_hub], (part, matrix.indices[in_hub])), shape=(total, matrix.shape[1])
    )
    short_rows = sparse.csr_array(
        (matrix.data[~in_hub], (rows[~in_hub], matrix.indices[~in_hub])), shape=matrix.shape
    )
    indptr = np.append(first_part, total)
    sums_of_parts = sparse.csr_array((np.ones(total), np.arange(total), indptr))
    return parts, sparse.hstack([short_rows, sums_of_parts], format="csr")


def _padded(matrix: sparse.csr_array, zero_row: int) -> NeighbourTable:
    rows, slots = _rows_and_slots(matrix)
    shape = matrix.shape[0], int(slots.max(initial=0)) + 1
    table = NeighbourTable(np.full(shape, zero_row, np.int64), np.zeros(shape))
    table.sources[rows, slots] = matrix.indices
    table.weights[rows, slots] = matrix.data
    return table


def _rows_and_slots(matrix: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Each entry's row, and its index within that row."""
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    return rows, np.arange(len(rows)) - matrix.indptr[rows]
