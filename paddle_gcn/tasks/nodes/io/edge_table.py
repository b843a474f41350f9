"""The edges of a user's graph, from a table with or without a header."""

import re
from pathlib import Path

import numpy as np

from ....data import cells
from ....data.names import column_key
from ....data.tables import Table
from ....graph.graph import Graph
from ....notices import note, some_of
from ..schema import EdgeSchema, NodeSchema
from . import matrices
from .node_ids import NodeIds
from .source import Columns

_SOURCE = re.compile(r"(source|src|from|start|origin)(node|vertex)?(id)?|(node|id|vertex)1|起点")
_TARGET = re.compile(
    r"(target|dst|dest|destination|tgt|to|end)(node|vertex)?(id)?|(node|id|vertex)2|终点"
)
_WEIGHT = ("weight", "weights", "edgeweight", "w", "权重")


def open_edges(path: Path, schema: NodeSchema) -> Columns:
    def is_header(row: list[str]) -> bool:
        return _named_endpoints(row) is not None

    return Columns(Table.open(path, is_header, schema.edge_encoding, schema.edge_decimal))


def infer_layout(edges: Columns, ids: NodeIds, stored: EdgeSchema | None) -> EdgeSchema:
    """Infer the columns of the edge table. A `stored` layout is kept if the header is the same."""
    table = edges.table
    if matrices.is_matrix_market(table):
        return EdgeSchema(is_matrix_market=True)
    header = table.header
    if stored and stored.header == header:
        return stored
    ends = _named_endpoints(header)
    if ends is None:
        matrices.refuse_matrix(table, ids)
        if len(header) > 1 and all(matrices.is_data(text, ids) for text in header[:2]):
            return _layout_without_header(edges, ids)
        ends = _columns_of_ids(edges, ids)
    source, target = ends
    layout = EdgeSchema(header=header, source=source, target=target, weight=table.column(_WEIGHT))
    _note_unused(table, layout)
    return layout


def read_edges(edges: Columns, ids: NodeIds, layout: EdgeSchema) -> Graph:
    if layout.is_matrix_market:
        return matrices.read_matrix_market(edges.table, ids)
    if edges.table.has_header and not layout.header:
        edges.drop_header()
    columns = [layout.source, layout.target]
    if layout.weight is not None:
        columns.append(layout.weight)
    edges.load(texts=columns)
    ends = _endpoints(edges, ids, layout)
    name = edges.table.path.name

    if layout.weight is None:
        graph = Graph.from_edges(ends, len(ids))
        repeats = ends.shape[1] - graph.num_edges
        if not repeats:
            return graph
        note(f"{name}: {repeats:,} rows repeat an edge, which counts once")
        return Graph.from_edges(graph.edges, len(ids))
    weights = _weights(edges, layout.weight)
    graph = Graph.from_edges(ends, len(ids), weights)
    repeats = np.count_nonzero(weights) - graph.num_edges
    if repeats:
        note(f"{name}: {repeats:,} rows repeat an edge, and their weights add up")
    return graph


def _endpoints(edges: Columns, ids: NodeIds, layout: EdgeSchema) -> np.ndarray:
    """The `[2, E]` sources and targets, as rows of the node table."""
    texts = np.stack([edges.text(layout.source), edges.text(layout.target)])
    ends = ids.rows(texts.ravel()).reshape(texts.shape)
    if (ends >= 0).all():
        return ends
    row, end = np.argwhere(ends.T < 0)[0]
    problem = f"node {texts[end, row]!r} is not among the nodes"
    similar = ids.similar(texts[end, row])
    if similar is None:
        problem += "; add it, or name the nodes' ids with id_column="
    else:
        problem += f", which have {similar!r}; write them alike"
    raise edges.table.error(edges.lines[row], problem)


def _weights(edges: Columns, column: int) -> np.ndarray:
    """Parsed from the text, since `Table.read` gives float32 and a graph's weights are float64."""
    weights = edges.table.parse(edges.text(column), edges.lines, "the weight")
    if np.isnan(weights).any():
        note(f"{edges.table.path.name}: an empty weight is taken as 1")
        weights = np.nan_to_num(weights, nan=1)
    if (weights < 0).any():
        problem = f"the weight {weights.min():g} is negative; use 0 or more"
        raise edges.table.error(edges.lines[weights.argmin()], problem)
    return weights


def _named_endpoints(header: list[str]) -> list[int] | None:
    keys = list(map(column_key, header))
    ends = []
    for pattern in (_SOURCE, _TARGET):
        found = [column for column, key in enumerate(keys) if pattern.fullmatch(key)]
        preferred = [column for column in found if keys[column] in ("source", "target")] or found
        if len(preferred) != 1:
            return None
        ends += preferred
    return ends


def _layout_without_header(edges: Columns, ids: NodeIds) -> EdgeSchema:
    edges.drop_header()
    first = edges.table.sample[0]
    layout = EdgeSchema()
    message = f"{edges.table.path.name} has no header: its first two columns are the edges"
    if len(first) == 3 and cells.number(first[2]) is not None:
        layout = EdgeSchema(weight=2)
        message += ", with weights in the third"
    matrices.refuse_other_rows(edges, ids)
    note(message)
    _note_unused(edges.table, layout)
    return layout


def _columns_of_ids(edges: Columns, ids: NodeIds) -> list[int]:
    """Find a source and a target with unusual names: the only two columns that can hold ids."""
    table = edges.table
    header = table.header
    weight = table.column(_WEIGHT)
    columns = [column for column, name in enumerate(header) if name and column != weight]
    if len(columns) > 2:
        edges.load(texts=range(len(header)))
        columns = [column for column in columns if (ids.rows(edges.text(column)) >= 0).all()]
    if len(columns) != 2:
        raise table.error(table.header_line, "name two of the columns source and target")
    note(f"{table.path.name}: the edges lead from {header[columns[0]]} to {header[columns[1]]}")
    return columns


def _note_unused(table: Table, layout: EdgeSchema) -> None:
    used = layout.source, layout.target, layout.weight
    unused = [name for column, name in enumerate(table.header) if name and column not in used]
    if unused:
        note(f"{table.path.name}: these columns are left out: {some_of(unused)}")
