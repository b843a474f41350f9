"""Edges grouped by their target, which is how the kernels read them."""

from typing import NamedTuple

import numpy as np

from ....graph.operator import Edges, Operator
from ..runtime.compiling import Dense1, Indices, Kernel
from ..runtime.simd import address
from ..runtime.threads import launch


class Rows(NamedTuple):
    """Row i has the places from `starts[i]` up to `starts[i + 1]`."""

    starts: Indices
    sources: Indices
    order: Indices  # The edge at each place.


class SparseMatrix(NamedTuple):
    """The same for constant values, which can be put in the order of the places once."""

    starts: Indices
    sources: Indices
    values: Dense1


def rows_of(edges: Edges) -> Rows:
    return edges.cached("rows", lambda: _grouped(edges, np.empty(0, np.float32))[0])


def matrix_of(operator: Operator, dtype: np.dtype) -> SparseMatrix:
    return operator.cached(dtype, _matrix, operator, dtype)


def taps_of(operator: Operator, dtype: np.dtype) -> SparseMatrix | None:
    """If each row only picks one source or none, as on a grid: that source, or −1."""

    def build() -> tuple[SparseMatrix | None]:
        edges, sources = operator.edges, np.full(operator.edges.num_targets, -1, np.int32)
        if operator.terms == 1 or edges.count > len(sources) or (operator.values != 1).any():
            return (None,)
        sources[edges.targets] = edges.sources
        is_picked = np.count_nonzero(sources >= 0) == edges.count
        return (SparseMatrix(sources[:0], sources, np.empty(0, dtype)) if is_picked else None,)

    return operator.cached(("taps", dtype), build)[0]


def _matrix(operator: Operator, dtype: np.dtype) -> SparseMatrix:
    rows, values = _grouped(operator.edges, np.ascontiguousarray(operator.values, dtype))
    return SparseMatrix(rows.starts, rows.sources, values)


def _grouped(edges: Edges, values: np.ndarray) -> tuple[Rows, np.ndarray]:
    """The values in the order of the places or, if there are none, that order."""
    starts, sources = np.zeros(edges.num_targets + 2, np.int32), np.empty(edges.count, np.int32)
    order, placed = np.empty(edges.count - len(values), np.int32), np.empty_like(values)
    ends = np.ascontiguousarray(edges.sources), np.ascontiguousarray(edges.targets)
    launch(_group, values.dtype, 1, *ends, values, Rows(starts, sources, order), placed)
    return Rows(starts[:-1], sources, order), placed


@Kernel
def _group(
    part: int,
    parts: int,
    sources: Indices,
    targets: Indices,
    values: Dense1,
    rows: Rows,
    placed: Dense1,
) -> None:
    """A stable counting sort. The counts start two places late, and end up in place."""
    starts, grouped, order = address(rows.starts), address(rows.sources), address(rows.order)
    for target in targets:
        starts[target + 2] += 1
    total = 0
    for row in range(len(rows.starts)):
        total += starts[row]
        starts[row] = total
    for edge in range(len(targets)):
        row = address(targets)[edge] + 1
        place = starts[row]
        grouped[place], starts[row] = address(sources)[edge], place + 1
        if values.size:
            address(placed)[place] = address(values)[edge]
        else:
            order[place] = edge
