"""A user's own graph, from a table of nodes and a table of edges."""

from collections import Counter
from pathlib import Path
from string import digits
from typing import Any, NamedTuple

import numpy as np

from ...data.features import Kind, names_of, paired
from ...data.labels import Written
from ...data.old_tables import Table, column_key
from ...data.reading import Reading, one_or_more
from ...data.sources import plain_name
from ...notices import note, some_of
from ...objectives import objective_named
from .columns import Column, features_of
from .data import NodeData, run_order
from .edge_table import read_edges
from .split_columns import given_parts, split

_ID = ("id", "nodeid", "node", "vertexid", "vertex", "name", "编号", "节点")
_LABEL = ("label", "labels", "class", "classlabel", "标签", "类别")
_MAYBE_LABEL = ("category", "target", "y")
_TOTAL = ("total", "totals", "grandtotal", "sum", "合计", "总计")


class Trained(NamedTuple):
    """What a run has settled about its tables."""

    columns: dict[str, Kind] | None  # Without names for its features, it takes every other column.
    node_ids: list[str] | None


def read_graph(
    name: str, nodes: Path, edges: Path, directed: bool, reading: Reading, run: Trained | None
) -> NodeData:
    wanted = (run and run.columns) or {}
    table = _open(nodes, reading, list(wanted))
    if not (rows := list(table.rows())):
        raise ValueError(f"{nodes} has no rows below its header")
    lines, cells = [line for line, _ in rows], zip(*(row for _, row in rows), strict=True)
    del rows
    columns = [Column(title, each, lines) for title, each in zip(table.header, cells, strict=True)]
    header, taken = table.header, paired(table.header, wanted)
    ignored = set(_given(table, reading.ignore_columns, "ignore_columns", reading, {}))
    chosen = _given(table, reading.label_columns, "label_column", reading, taken)
    keys = _given(table, filter(None, [reading.id_column]), "id_column", reading, taken)
    # A run's features are never guessed to be ids, labels or the split, whatever their names.
    table.header = ["" if n in ignored or t in taken else t for n, t in enumerate(header)]
    if not chosen and len(reading.label_columns) < 2:
        chosen = _usual_label(table, columns, reading)
    key = keys[0] if keys else _usual_id(table, columns, chosen)

    objective = objective_named(reading.objective)
    places, titles = _places(table, columns[key]), [header[n] for n in chosen]
    width = 1 if objective.has_classes else len(reading.classes)
    written = Written(nodes.name, np.full((len(lines), width), ""))
    if chosen and (reading.needs_labels or objective.has_classes):
        targets = np.array([columns[n].cells for n in chosen], object).T
        written = Written(nodes, targets, titles, lines, "either")
    labels, class_names = objective.read(written, reading.classes)
    strata = objective.strata(labels)
    is_last_a_node = objective.has_classes and strata[-1] >= 0
    if not is_last_a_node and plain_name(last := columns[key].cells[-1]) in _TOTAL:
        raise table.error(lines[-1], f"{last!r} looks like a row of sums; remove it, or move it up")
    if reading.needs_labels and objective.has_classes and len(class_names) < 2:
        raise ValueError(f"{nodes} labels fewer than two classes; label more nodes")
    labelled = f", and the labels from {some_of(titles)}" if titles else ""
    note(f"{nodes.name}: the ids are from {columns[key].name or 'the first column'}{labelled}")

    used = {key, *chosen, *ignored}
    others = [each for n, each in enumerate(columns) if n not in used]
    if any(not each.name and any(each.cells) for each in others):
        note(f"{nodes.name}: a column without a name is left out")
    unsettled = [each for each in others if each.name and each.name not in taken]
    parts, rest = given_parts(table, unsettled, len(lines))
    rest += [each._replace(name=taken[each.name]) for each in others if each.name in taken]
    settled = wanted if run else None
    if run and run.columns is None:
        rest = [c for c in others if c.name and column_key(c.name) not in ("name", "split")]
        settled = dict.fromkeys(each.name for each in rest)
    features, kinds = features_of(table, rest, settled)
    graph = read_edges(edges, places, reading.encoding)
    order = run_order(list(places), run and run.node_ids)  # So a random split is the run's own.
    train, validation, test = (order[part] for part in split(strata[order], parts[order]))
    more: dict[str, Any] = {
        "node_ids": list(places),
        "feature_names": [each for column in kinds.items() for each in names_of(*column)],
        "columns": kinds,
        "read_with": _by_name(reading, header, key, chosen, ignored).stored(),
        "objective": reading.objective,
        "is_split_drawn": bool((parts < 0).all()),
    }
    graph = graph if directed else graph.symmetrized()
    return NodeData(name, graph, features, labels, class_names, train, validation, test, **more)


def _by_name(reading: Reading, header: list[str], key: int, labels: list[int], ignored: Any) -> Any:
    """The options with names for numbers, since new data may have its columns in another order."""
    counts = Counter(header)
    names = [t if counts[t] == 1 and t.strip(digits) else str(n) for n, t in enumerate(header, 1)]
    if header[0] == "column 1" or all(map(str.isdecimal, filter(None, header))):
        return reading
    return reading._replace(
        id_column=names[key] if header[key] else reading.id_column,
        label_column=reading.label_column and one_or_more([names[n] for n in labels]),
        ignore_columns=[names[n] for n in sorted(ignored)],
    )


def _open(path: Path, reading: Reading, features: list[str]) -> Table:
    def is_header(cells: list[str]) -> bool:
        keys = set(map(column_key, cells)) - {""}
        return not is_numbered and bool(keys & ids and keys & others)

    ids = {column_key(reading.id_column)} if reading.id_column else set(_ID)
    ids.update(_ID if reading.classes else ())
    others = set(map(column_key, [*(reading.label_columns or _LABEL + _MAYBE_LABEL), *features]))
    given = reading.id_column or "", *(reading.label_columns or [""])
    is_numbered = all(name.removeprefix("-").isdecimal() for name in given)
    table = Table.read(path, is_header, reading.encoding)
    if not is_numbered:
        return table
    label = table.chosen(reading.label_columns[0], "label_column")
    first = table.header[label]
    is_data = first.lower() in ("", "nan") or table.number(first) is not None
    if objective_named(reading.objective).has_classes:
        is_data = any(cells[label] == first for _, cells in table.rows())
    if is_data:
        note(f"{path.name} has no header")
        table.drop_header()
    return table


def _given(table: Table, names: Any, option: str, reading: Reading, taken: Any) -> list[int]:
    """The columns that an option names. New data need not have all that the run's own data had."""
    places = []
    for name in names:
        try:
            places.append(table.chosen(name, option))
        except ValueError:
            if not reading.classes:
                raise
            if option == "label_column" and reading.needs_labels and len(names) > 1:
                raise table.error(table.header_line, f"{name} is missing; add it") from None
    return [place for place in places if table.header[place] not in taken]


def _usual_label(table: Table, columns: list[Column], reading: Reading) -> list[int]:
    found = [n for n, name in enumerate(table.header) if column_key(name) in _LABEL]
    if (found and reading.classes) or not (found or reading.label_column):
        found = [n for n in [table.column(_LABEL + _MAYBE_LABEL)] if n is not None]
    if (found and reading.classes) or not (found or reading.needs_labels):
        return found
    names = " or ".join(table.header[n] for n in found)
    if len(found) != 1:
        problem = f"{names} may hold the labels" if found else "no column is named label"
        raise table.error(table.header_line, f"{problem}; name the one with label_column=")
    values = [cell for cell in columns[found[0]].cells if cell]
    are_names = len(set(values)) > max(10, len(values) / 2) or len(set(values)) == len(values) > 3
    is_position = column_key(names) == "y" and table.column(["x"]) is not None
    if is_position or (objective_named(reading.objective).has_classes and are_names):
        problem = f"{names} has {len(set(values)):,} values for {len(values):,} nodes"
        remedy = "name the labels with label_column=, and for numbers pass objective=regression"
        raise table.error(table.header_line, f"{problem}; {remedy}")
    return found


def _usual_id(table: Table, columns: list[Column], labels: list[int]) -> int:
    if (place := table.column(_ID)) is not None:
        return place
    distinct = [n for n, each in enumerate(columns) if len(set(each.cells)) == len(each.cells)]
    found = [n for n in distinct if n not in labels and column_key(table.header[n]).endswith("id")]
    if not found and 0 in distinct and 0 not in labels:
        found = [0] if column_key(columns[0].name) in ("", "unnamed0", "index") else []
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
