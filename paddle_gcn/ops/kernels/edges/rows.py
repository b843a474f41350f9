"""Edges in CSR format, with a row for each target node, which is how the kernels read them."""

from typing import NamedTuple

import numpy as np

from ....graph.operator import Edges, Operator
from ..runtime.compiling import Dense1, Indices, Kernel
from ..runtime.simd import address
from ..runtime.threads import launch


class CsrEdges(NamedTuple):
    """The edges into node i are the entries from `indptr[i]` up to `indptr[i + 1]`."""

    indptr: Indices
    sources: Indices
    edge_ids: Indices  # Each entry's index in the edge list, and so in arrays of edge values.


class CsrMatrix(NamedTuple):
    """Like `CsrEdges`, for constant values. These are sorted into the entries' order once."""

    indptr: Indices
    sources: Indices
    values: Dense1


def rows_of(edges: Edges) -> CsrEdges:
    return edges.cached("rows", lambda: _to_csr(edges, np.empty(0, np.float32))[0])


def matrix_of(operator: Operator, dtype: np.dtype) -> CsrMatrix:
    return operator.cached(dtype, _matrix, operator, dtype)


def taps_of(operator: Operator, dtype: np.dtype) -> CsrMatrix | None:
    """The taps of an operator whose rows each copy one source node or none, or else None.

    An ordinary convolution on a grid is such an operator, with a term for each tap of its filter.
    The result has only `sources`: the source of each row, or −1.
    """

    def build() -> tuple[CsrMatrix | None]:  # In a tuple, so that None is cached too.
        edges = operator.edges
        if operator.terms == 1 or edges.count > edges.num_targets or (operator.values != 1).any():
            return (None,)
        sources = np.full(edges.num_targets, -1, np.int32)
        sources[edges.targets] = edges.sources
        if np.count_nonzero(sources >= 0) != edges.count:  # Some row has several sources.
            return (None,)
        return (CsrMatrix(sources[:0], sources, np.empty(0, dtype)),)

    return operator.cached(("taps", dtype), build)[0]


def _matrix(operator: Operator, dtype: np.dtype) -> CsrMatrix:
    rows, values = _to_csr(operator.edges, np.ascontiguousarray(operator.values, dtype))
    return CsrMatrix(rows.indptr, rows.sources, values)


def _to_csr(edges: Edges, values: np.ndarray) -> tuple[CsrEdges, np.ndarray]:
    """Sort the edges and their values by target. `edge_ids` is filled only without values."""
    indptr = np.zeros(edges.num_targets + 2, np.int32)
    sources = np.empty(edges.count, np.int32)
    edge_ids = np.empty(edges.count - len(values), np.int32)
    sorted_values = np.empty_like(values)
    ends = np.ascontiguousarray(edges.sources), np.ascontiguousarray(edges.targets)
    launch(
        _sort_by_target,
        values.dtype,
        1,
        *ends,
        values,
        CsrEdges(indptr, sources, edge_ids),
        sorted_values,
    )
    return CsrEdges(indptr[:-1], sources, edge_ids), sorted_values


@Kernel
def _sort_by_target(
    part: int,
    parts: int,
    sources: Indices,
    targets: Indices,
    values: Dense1,
    rows: CsrEdges,
    sorted_values: Dense1,
) -> None:
    """A stable counting sort by target.

    Row i is counted at `indptr[i + 2]`, so after the prefix sum `indptr[i + 1]` is its start.
    Filling the row advances that to its end, which is the value that CSR needs there.
    """
    indptr = address(rows.indptr)
    sorted_sources = address(rows.sources)
    edge_ids = address(rows.edge_ids)
    for target in targets:
        indptr[target + 2] += 1
    total = 0
    for row in range(len(rows.indptr)):
        total += indptr[row]
        indptr[row] = total
    for edge in range(len(targets)):
        row = address(targets)[edge] + 1
        entry = indptr[row]
        sorted_sources[entry] = address(sources)[edge]
        indptr[row] = entry + 1
        if values.size:
            address(sorted_values)[entry] = address(values)[edge]
        else:
            edge_ids[entry] = edge
