"""The edges of a user's graph, from a table with or without a header."""

import re
from array import array
from itertools import islice
from pathlib import Path

import numpy as np

from ...data.labels import label_text
from ...data.old_tables import Table, column_key
from ...graph.graph import Graph
from ...notices import note, some_of
from . import matrices

_SOURCE = re.compile(r"(source|src|from|start|origin)(node|vertex)?(id)?|(node|id|vertex)1|起点")
_TARGET = re.compile(
    r"(target|dst|dest|destination|tgt|to|end)(node|vertex)?(id)?|(node|id|vertex)2|终点"
)
_WEIGHT = ("weight", "weights", "edgeweight", "w", "权重")


def read_edges(path: Path, places: dict[str, int], encoding: str | None) -> Graph:
    table = Table.read(path, lambda cells: _named_ends(cells) is not None, encoding)
    if matrices.is_matrix_market(table):
        return matrices.read_matrix_market(table, places)
    columns, weight = _columns(table, places)
    if others := [t for n, t in enumerate(table.header) if t and n not in (*columns, weight)]:
        note(f"{path.name}: these columns are left out: {some_of(others)}")
    ends, lines, weights = array("q"), array("q"), []
    for line, cells in table.rows():
        for node in (cells[columns[0]], cells[columns[1]]):
            place = places[node] if node in places else places.get(label_text(node))
            if place is None:
                problem = f"node {node!r} is not among the nodes{_near(node, places)}"
                raise table.error(line, problem)
            ends.append(place)
        if weight is not None:
            lines.append(line)
            weights.append(cells[weight] or "1")
            if not cells[weight]:
                note(f"{path.name}: an empty weight is taken as 1")
    values = None if weight is None else table.numbers(weights, lambda n: (lines[n], "the weight"))
    if values is not None and (values < 0).any():
        line, value = lines[int(values.argmin())], values.min()
        raise table.error(line, f"the weight {value:g} is negative; use 0 or more")
    graph = Graph.from_edges(np.reshape(ends, (-1, 2)).T.astype(np.int64), len(places), values)
    if repeats := (len(ends) // 2 if values is None else (values > 0).sum()) - graph.num_edges:
        effect = "which counts once" if values is None else "and their weights add up"
        note(f"{path.name}: {repeats:,} rows repeat an edge, {effect}")
    return Graph.from_edges(graph.edges, len(places)) if repeats and values is None else graph


def _named_ends(header: list[str]) -> list[int] | None:
    keys = list(map(column_key, header))
    found = [[n for n, key in enumerate(keys) if end.fullmatch(key)] for end in (_SOURCE, _TARGET)]
    found = [[n for n in each if keys[n] in ("source", "target")] or each for each in found]
    return [each[0] for each in found] if all(len(each) == 1 for each in found) else None


def _columns(table: Table, places: dict[str, int]) -> tuple[list[int], int | None]:
    """The source and the target, and the weight."""

    def is_node(cell: str) -> bool:
        return cell in places or label_text(cell) in places

    name, first = table.path.name, table.header
    if named := _named_ends(first):
        return named, table.column(_WEIGHT)
    matrices.refuse_matrix(table, len(places), is_node)
    if len(first) > 1 and all(is_node(c) or table.number(c) is not None for c in first[:2]):
        table.drop_header()
        matrices.refuse_other_rows(table, len(places), is_node)
        is_weighted = len(table.header) == 3 and table.number(first[2]) is not None
        weights = ", with weights in the third" if is_weighted else ""
        note(f"{name} has no header: its first two columns are the edges{weights}")
        return [0, 1], 2 if is_weighted else None
    weight = table.column(_WEIGHT)
    columns = [n for n, cell in enumerate(first) if cell and n != weight]
    if len(columns) > 2:
        rows = [cells for _, cells in islice(table.rows(), 10_000)]
        columns = [n for n in columns if all(is_node(cells[n]) for cells in rows)]
    if len(columns) != 2:
        raise table.error(table.header_line, "name two of the columns source and target")
    note(f"{name}: the edges lead from {first[columns[0]]} to {first[columns[1]]}")
    return columns, weight


def _near(node: str, places: dict[str, int]) -> str:
    key = label_text(node).lstrip("0").casefold()
    near = next((known for known in places if known.lstrip("0").casefold() == key), None)
    if near is None:
        return "; add it, or name the nodes' ids with id_column="
    return f", which have {near!r}; write them alike"
