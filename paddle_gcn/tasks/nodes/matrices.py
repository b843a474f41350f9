"""Graphs that are no list of edges: Matrix Market is read, and other layouts are refused."""

import io
import re
from collections.abc import Callable
from dataclasses import replace
from itertools import islice

import numpy as np
import scipy.io
from scipy import sparse

from ...data.old_tables import Table
from ...data.reading import require_fits
from ...graph.graph import Graph
from ...notices import note

_MOST_UNNAMED_COLUMNS = 4  # The two ends, a weight and a time.
_REMEDY = (
    "give a row for each edge under the header source,target, or a Matrix Market file as edges="
)


def is_matrix_market(table: Table) -> bool:
    has_banner = re.match(r"\s*%%?MatrixMarket", table.text, re.IGNORECASE)
    return bool(has_banner) or table.path.name.lower().endswith((".mtx", ".mtx.gz"))


def read_matrix_market(table: Table, places: dict[str, int]) -> Graph:
    """The entry in row i and column j is an edge from i to j."""
    content, count = table.text.strip().encode() + b"\n", len(places)
    try:
        rows, columns, entries, _, field, _ = scipy.io.mminfo(io.BytesIO(content))
        if not rows == columns == count or field == "complex":
            raise ValueError(f"it is {rows:,}×{columns:,} and {field}, for {count:,} nodes")
        require_fits("it", 16 * entries)
        matrix = sparse.coo_array(scipy.io.mmread(io.BytesIO(content)), dtype=float)
        if not ((matrix.data >= 0) & (matrix.data < 1e38)).all():
            raise ValueError("a weight is negative or not finite")
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{table.path} is no Matrix Market file of this graph: {error}") from None
    order, meaning = np.arange(count), "the first row of the nodes"
    for first in (0, 1):
        if places.keys() == set(ids := list(map(str, range(first, first + count)))):
            order, meaning = np.array([places[node] for node in ids]), f"the node {first}"
    note(f"{table.path.name} is a Matrix Market file, and its row 1 is {meaning}")
    return Graph.from_edges(order[np.array([matrix.row, matrix.col])], count, matrix.data)


def refuse_matrix(table: Table, count: int, is_node: Callable[[str], bool]) -> None:
    """A row and a column for each of `count` nodes, with their names or without."""
    first, width = table.header, len(table.header)
    has_titles = not all(is_node(cell) or table.number(cell) is not None for cell in first[1:])
    if width not in (count, count + 1) or width < 3 or has_titles:
        return
    whole = replace(table, header_line=table.header_line - 1, header=[""] * width)
    rows = [cells[:2] for _, cells in islice(whole.rows(), count + 2)]
    ends = {cell for cells in rows for cell in cells}
    joins_all = width in (3, count) and len(ends) == count and all(map(is_node, ends))
    if len(rows) in (count, count + 1) and not joins_all:
        raise ValueError(f"{table.path} looks like an adjacency matrix; {_REMEDY}")


def refuse_other_rows(table: Table, count: int, is_node: Callable[[str], bool]) -> None:
    """Without a header, only the shape of the rows shows that each is one edge."""
    problem = f"may hold a matrix, or lists of neighbours; {_REMEDY}"
    if (width := len(table.header)) > _MOST_UNNAMED_COLUMNS:
        raise ValueError(f"{table.path} has {width:,} columns and no header, so it {problem}")
    sources, others, is_ragged, first, total = set(), set(), False, list[str](), 0
    try:
        for _, cells in table.rows():
            sources.add(cells[0])
            others.update(cells[2:])
            first, total, is_ragged = first or cells, total + 1, is_ragged or not cells[-1]
    except ValueError as error:
        raise ValueError(f"{error}, so the file {problem}") from None
    is_full = total == count > _MOST_UNNAMED_COLUMNS and 2 * len(others) > count
    if len(sources) == total and (is_ragged or is_full) and all(map(is_node, others - {""})):
        raise ValueError(f"{table.path} has one row for each source, so it {problem}")
    if first in ([str(count), str(total - 1)], [str(count), str(count), str(total - 1)]):
        problem = "this may count the nodes and edges; remove it, or add the header source,target"
        raise table.error(table.header_line + 1, problem)
