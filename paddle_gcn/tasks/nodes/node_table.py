"""A user's own graph, from a table of nodes and a table of edges."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...data.labels import Written
from ...data.reading import BY_POSITION, Reading
from ...data.sources import plain_name
from ...data.tables import Table, column_key
from ...notices import note, some_of
from ...objectives import objective_named
from .columns import Column, features_of
from .data import NodeData
from .edge_table import read_edges
from .split_columns import given_parts, split

_ID = ("id", "nodeid", "node", "vertexid", "vertex", "name", "编号", "节点")
_LABEL = ("label", "labels", "class", "classlabel", "标签", "类别")
_MAYBE_LABEL = ("category", "target", "y")
_TOTAL = ("total", "totals", "grandtotal", "sum", "合计", "总计")


def read_graph(name: str, nodes: Path, edges: Path, directed: bool, reading: Reading) -> NodeData:
    table = _open(nodes, reading)
    rows = list(table.rows())
    if not rows:
        raise ValueError(f"{nodes} has no rows below its header")
    lines, cells = [line for line, _ in rows], zip(*(row for _, row in rows), strict=True)
    del rows
    columns = [Column(title, each, lines) for title, each in zip(table.header, cells, strict=True)]
    ignored = {_optional(table, each, "ignore_columns", reading) for each in reading.ignore_columns}
    for place in ignored - {None}:
        table.header = [title if n != place else "" for n, title in enumerate(table.header)]

    objective = objective_named(reading.objective)
    chosen = _label_columns(table, columns, reading)
    key = _id_column(table, columns, chosen, reading)
    places, titles = _places(table, columns[key]), [columns[place].name for place in chosen]
    written = Written(
        nodes.name, np.array([columns[n].cells for n in chosen], object).T, titles, lines, table
    )
    if not (chosen and (reading.needs_labels or objective.has_classes)):
        width = 1 if objective.has_classes else len(reading.classes)
        written = Written(nodes.name, np.full((len(lines), width), ""))
    labels, class_names = objective.read(written, reading.classes)
    strata = objective.strata(labels)
    is_last_a_node = objective.has_classes and strata[-1] >= 0
    if not is_last_a_node and plain_name(last := columns[key].cells[-1]) in _TOTAL:
        raise table.error(lines[-1], f"{last!r} looks like a row of sums; remove it, or move it up")
    if reading.needs_labels and objective.has_classes and len(class_names) < 2:
        raise ValueError(f"{nodes} labels fewer than two classes; label more nodes")
    labelled = f", and the labels from {some_of(titles)}" if titles else ""
    note(f"{nodes.name}: the ids are from {columns[key].name or 'the first column'}{labelled}")

    others = [each for n, each in enumerate(columns) if n not in (key, *chosen, *ignored)]
    if any(not each.name and any(each.cells) for each in others):
        note(f"{nodes.name}: a column without a name is left out")
    others = [each for each in others if each.name]
    parts, rest = given_parts(table, others, len(lines))
    if reading.features == BY_POSITION:
        rest = [each for each in others if column_key(each.name) not in ("name", "split")]
    features, names = features_of(table, rest, reading.features)
    graph = read_edges(edges, places, reading.encoding)
    graph = graph if directed else graph.symmetrized()
    more = {"node_ids": list(places), "feature_names": names, "objective": reading.objective}
    return NodeData(name, graph, features, labels, class_names, *split(strata, parts), **more)  # type: ignore[arg-type]


def _open(path: Path, reading: Reading) -> Table:
    def is_header(cells: list[str]) -> bool:
        keys = set(map(column_key, cells))
        ids = [column_key(reading.id_column)] if reading.id_column else _ID
        labels = list(map(column_key, reading.label_columns)) or _LABEL + _MAYBE_LABEL
        return not is_numbered and bool(keys & set(ids) and keys & set(labels))

    is_numbered = all(
        map(str.isdecimal, [reading.id_column or "", *(reading.label_columns or [""])])
    )
    table = Table.read(path, is_header, reading.encoding)
    if not is_numbered:
        return table
    label = table.chosen(reading.label_columns[0], "label_column")
    if objective_named(reading.objective).has_classes:
        is_data = any(cells[label] == table.header[label] for _, cells in table.rows())
    else:
        is_data = (
            table.header[label].lower() in ("", "nan")
            or table.number(table.header[label]) is not None
        )
    if is_data:
        note(f"{path.name} has no header")
        table.drop_header()
    return table


def _optional(table: Table, name: str, option: str, reading: Reading) -> int | None:
    """New data for a run need not have every column that the run's own data had."""
    try:
        return table.chosen(name, option)
    except ValueError:
        if reading.classes:
            return None
        raise


def _label_columns(table: Table, columns: list[Column], reading: Reading) -> list[int]:
    given = [_optional(table, name, "label_column", reading) for name in reading.label_columns]
    found = [place for place in given if place is not None]
    if len(given) > 1 and reading.needs_labels and None in given:
        name = reading.label_columns[given.index(None)]
        raise table.error(table.header_line, f"the column {name} is missing; add it")
    if found or len(given) > 1:
        return found
    return [] if (place := _usual_label(table, columns, reading)) is None else [place]


def _usual_label(table: Table, columns: list[Column], reading: Reading) -> int | None:
    found = [n for n, name in enumerate(table.header) if column_key(name) in _LABEL]
    if not found and not reading.label_column:
        features = set(map(column_key, reading.features or ()))
        place = table.column([name for name in _MAYBE_LABEL if name not in features])
        found = [] if place is None else [place]
    if found and reading.classes:  # The run has settled it.
        return min(
            found,
            key=lambda n: (
                _LABEL.index(key) if (key := column_key(table.header[n])) in _LABEL else 0
            ),
        )
    if not found and not reading.needs_labels:
        return None
    names = " or ".join(table.header[n] for n in found)
    if len(found) != 1:
        problem = f"{names} may hold the labels" if found else "no column is named label"
        raise table.error(table.header_line, f"{problem}; name the one with label_column=")
    values = [cell for cell in columns[found[0]].cells if cell]
    is_position = column_key(names) == "y" and table.column(["x"]) is not None
    if is_position or (objective_named(reading.objective).has_classes and _are_names(values)):
        problem = f"{names} has {len(set(values)):,} values for {len(values):,} nodes"
        remedy = "name the labels with label_column=, and for numbers pass objective=regression"
        raise table.error(table.header_line, f"{problem}; {remedy}")
    return found[0]


def _are_names(labels: Sequence[str]) -> bool:
    return len(set(labels)) == len(labels) > 3 or len(set(labels)) > max(10, len(labels) / 2)


def _id_column(table: Table, columns: list[Column], labels: list[int], reading: Reading) -> int:
    place = None
    if reading.id_column:
        place = _optional(table, reading.id_column, "id_column", reading)
    place = table.column(_ID) if place is None else place
    if place is not None:
        return place
    distinct = [
        n
        for n, each in enumerate(columns)
        if n not in labels and len(set(each.cells)) == len(each.cells)
    ]
    found = [n for n in distinct if column_key(table.header[n]).endswith("id")]
    found = found or [
        n
        for n in distinct[:1]
        if n == 0 and column_key(columns[0].name) in ("", "unnamed0", "index")
    ]
    if len(found) != 1:
        raise table.error(table.header_line, "no column is named id; name the one with id_column=")
    return found[0]


def _places(table: Table, ids: Column) -> dict[str, int]:
    places: dict[str, int] = {}
    for line, node in zip(ids.lines, ids.cells, strict=True):
        if not node or node in places:
            raise table.error(line, f"the id {node!r} is empty or repeated; give each node its own")
        places[node] = len(places)
    return places
