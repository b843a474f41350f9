"""A user's own graph, from a table of nodes and a table of edges."""

from collections.abc import Sequence
from pathlib import Path

from ...data.labels import class_names_of, numbered, tidy_labels
from ...data.reading import BY_POSITION, Reading
from ...data.sources import plain_name
from ...data.tables import Table, column_key
from ...notices import note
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

    label = _label_column(table, columns, reading)
    key = _id_column(table, columns, label, reading)
    places = _places(table, columns[key])
    texts = [""] * len(lines)
    if label is not None:
        texts = tidy_labels(nodes.name, columns[label].cells, reading.classes)
    if not texts[-1] and plain_name(last := columns[key].cells[-1]) in _TOTAL:
        raise table.error(lines[-1], f"{last!r} looks like a row of sums; remove it, or move it up")
    class_names = class_names_of(nodes, texts, reading.classes)
    if reading.needs_labels and len(class_names) < 2:
        raise ValueError(f"{nodes} labels fewer than two classes; label more nodes")
    labelled = "" if label is None else f", and the labels from {columns[label].name}"
    note(f"{nodes.name}: the ids are from {columns[key].name or 'the first column'}{labelled}")

    others = [each for n, each in enumerate(columns) if n not in (key, label, *ignored)]
    if any(not each.name and any(each.cells) for each in others):
        note(f"{nodes.name}: a column without a name is left out")
    others = [each for each in others if each.name]
    parts, rest = given_parts(table, others, len(lines))
    if reading.features == BY_POSITION:
        rest = [each for each in others if column_key(each.name) not in ("name", "split")]
    features, names = features_of(table, rest, reading.features)
    graph, labels = read_edges(edges, places, reading.encoding), numbered(texts, class_names)
    graph = graph if directed else graph.symmetrized()
    more = {"node_ids": list(places), "feature_names": names}
    return NodeData(name, graph, features, labels, class_names, *split(labels, parts), **more)  # type: ignore[arg-type]


def _open(path: Path, reading: Reading) -> Table:
    def is_header(cells: list[str]) -> bool:
        keys = set(map(column_key, cells))
        ids = [column_key(reading.id_column)] if reading.id_column else _ID
        labels = (
            [column_key(reading.label_column)] if reading.label_column else _LABEL + _MAYBE_LABEL
        )
        return not is_numbered and bool(keys & set(ids) and keys & set(labels))

    is_numbered = all(
        (name or "").isdecimal() for name in (reading.id_column, reading.label_column)
    )
    table = Table.read(path, is_header, reading.encoding)
    label = table.chosen(str(reading.label_column), "label_column") if is_numbered else None
    if label is not None and any(cells[label] == table.header[label] for _, cells in table.rows()):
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


def _label_column(table: Table, columns: list[Column], reading: Reading) -> int | None:
    given = reading.label_column
    if given and (place := _optional(table, given, "label_column", reading)) is not None:
        return place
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
        problem = f"{names} may hold the classes" if found else "no column is named label"
        raise table.error(table.header_line, f"{problem}; name the one with label_column=")
    if _are_names(values := [cell for cell in columns[found[0]].cells if cell]) or (
        column_key(names) == "y" and table.column(["x"]) is not None
    ):
        problem = f"{names} has {len(set(values)):,} values for {len(values):,} nodes"
        raise table.error(table.header_line, f"{problem}; name the classes with label_column=")
    return found[0]


def _are_names(labels: Sequence[str]) -> bool:
    return len(set(labels)) == len(labels) > 3 or len(set(labels)) > max(10, len(labels) / 2)


def _id_column(table: Table, columns: list[Column], label: int | None, reading: Reading) -> int:
    place = None
    if reading.id_column:
        place = _optional(table, reading.id_column, "id_column", reading)
    place = table.column(_ID) if place is None else place
    if place is not None:
        return place
    distinct = [
        n
        for n, each in enumerate(columns)
        if n != label and len(set(each.cells)) == len(each.cells)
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
