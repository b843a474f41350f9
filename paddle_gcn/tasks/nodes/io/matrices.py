"""Graph files that are not edge lists: Matrix Market is read, and other layouts are refused."""

import io
import re

import numpy as np
import scipy.io
from scipy import sparse

from ....data import cells
from ....data.reading import require_fits
from ....data.tables import Table
from ....graph.graph import Graph
from ....notices import note
from .node_ids import NodeIds
from .source import Columns

_MOST_UNNAMED_COLUMNS = 4  # The two ends, a weight and a time.
_REMEDY = (
    "give a row for each edge under the header source,target, or a Matrix Market file as edges="
)
_OTHER_LAYOUT = f"may hold an adjacency matrix or adjacency lists; {_REMEDY}"


def is_matrix_market(table: Table) -> bool:
    has_banner = re.match(r"\s*%%?MatrixMarket", table.text, re.IGNORECASE)
    return bool(has_banner) or table.path.name.lower().endswith((".mtx", ".mtx.gz"))


def read_matrix_market(table: Table, ids: NodeIds) -> Graph:
    """The entry in row i and column j is an edge from i to j."""
    try:
        matrix = _matrix(table.text.strip().encode() + b"\n", len(ids))
    except (ValueError, OverflowError) as error:
        raise ValueError(
            f"{table.path} is not a Matrix Market file of this graph: {error}"
        ) from None
    order = np.arange(len(ids))
    meaning = "the first row of the nodes"
    for first in (0, 1):
        numbers = list(map(str, range(first, first + len(ids))))
        if set(numbers) == set(ids.names):
            order = ids.rows(np.array(numbers, object))
            meaning = f"the node {first}"
    note(f"{table.path.name} is a Matrix Market file, and its row 1 is {meaning}")
    return Graph.from_edges(order[np.array([matrix.row, matrix.col])], len(ids), matrix.data)


def _matrix(content: bytes, num_nodes: int) -> sparse.coo_array:
    # SciPy allocates what the header announces, so that is checked first.
    rows, columns, entries, _, field, _ = scipy.io.mminfo(io.BytesIO(content))
    if not rows == columns == num_nodes or field == "complex":
        raise ValueError(f"it is {rows:,}×{columns:,} and {field}, for {num_nodes:,} nodes")
    require_fits("it", 16 * entries)
    matrix = sparse.coo_array(scipy.io.mmread(io.BytesIO(content)), dtype=float)
    if not ((matrix.data >= 0) & (matrix.data < cells.LARGEST)).all():
        raise ValueError("a weight is negative or not finite")
    return matrix


def is_data(text: str, ids: NodeIds) -> bool:
    """Whether a cell of the first row is data, and not a column name."""
    return text in ids or cells.number(text) is not None


def refuse_matrix(table: Table, ids: NodeIds) -> None:
    """Refuse an adjacency matrix, with or without the names of its rows and columns."""
    width = len(table.header)
    sizes = len(ids), len(ids) + 1
    if width < 3 or width not in sizes:
        return
    if not all(is_data(text, ids) for text in table.header[1:]):
        return
    rows = table.without_header().read(texts=[0, 1])
    ends = {*rows.texts[0], *rows.texts[1]}
    joins_all = len(ends) == len(ids) and all(text in ids for text in ends)
    is_square_edge_list = joins_all and width in (3, len(ids))
    if len(rows.lines) in sizes and not is_square_edge_list:
        raise ValueError(f"{table.path} looks like an adjacency matrix; {_REMEDY}")


def refuse_other_rows(edges: Columns, ids: NodeIds) -> None:
    """Without a header, only the shape of the rows shows that each is one edge."""
    table = edges.table
    first = table.sample[0]
    width = len(first)
    if width > _MOST_UNNAMED_COLUMNS:
        raise ValueError(f"{table.path} has {width:,} columns and no header, so it {_OTHER_LAYOUT}")
    if not first[-1]:
        raise ValueError(f"{table.path} has rows of unequal length, so it {_OTHER_LAYOUT}")
    try:
        edges.load(texts=range(width))
    except ValueError as error:
        if "cells, but the header has" not in str(error):
            raise
        raise ValueError(f"{error}, so the file {_OTHER_LAYOUT}") from None
    if _are_adjacency_lists(edges, ids):
        raise ValueError(f"{table.path} has one row for each source, so it {_OTHER_LAYOUT}")
    num_nodes = str(len(ids))
    num_edges = str(len(edges.lines) - 1)
    if first in ([num_nodes, num_edges], [num_nodes, num_nodes, num_edges]):
        problem = "this may count the nodes and edges; remove it, or add the header source,target"
        raise table.error(table.header_line, problem)


def _are_adjacency_lists(edges: Columns, ids: NodeIds) -> bool:
    num_rows = len(edges.lines)
    if len(set(edges.text(0))) < num_rows:
        return False
    width = len(edges.table.header)
    others = {text for column in range(2, width) for text in edges.text(column)}
    is_ragged = "" in edges.text(width - 1)
    is_full = num_rows == len(ids) > _MOST_UNNAMED_COLUMNS and 2 * len(others) > len(ids)
    return (is_ragged or is_full) and all(text in ids for text in others - {""})
