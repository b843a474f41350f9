"""Edges grouped by their target, which is how the kernels read them."""

from typing import NamedTuple

import numpy as np

from ...graph.operator import Edges, Operator
from .compiling import Dense1, Indices, Kernel
from .simd import address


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
    def build() -> Rows:
        rows = Rows(np.zeros(edges.num_targets + 2, np.int32), *np.empty((2, edges.count), "i4"))
        ends = map(np.ascontiguousarray, (edges.sources, edges.targets))
        _group.compiled(np.dtype("float32"))(*ends, rows)
        return rows._replace(starts=rows.starts[:-1])

    return edges.cached("rows", build)


def matrix_of(operator: Operator, dtype: np.dtype) -> SparseMatrix:
    return operator.cached(dtype, _matrix, operator, dtype)


def _matrix(operator: Operator, dtype: np.dtype) -> SparseMatrix:
    starts, sources, order = rows_of(operator.edges)
    return SparseMatrix(starts, sources, operator.values.astype(dtype, copy=False)[order])


@Kernel
def _group(sources: Indices, targets: Indices, rows: Rows) -> None:
    """A stable counting sort. The counts start two places late, and end up in place."""
    starts, grouped, order = address(rows.starts), address(rows.sources), address(rows.order)
    for target in targets:
        starts[target + 2] += 1
    for row in range(1, len(rows.starts)):
        starts[row] += starts[row - 1]
    for edge in range(len(targets)):
        place = starts[targets[edge] + 1]
        grouped[place], order[place] = sources[edge], edge
        starts[targets[edge] + 1] = place + 1
