"""Every guess about a graph's two tables. `reader.read` then follows the schema."""

from collections.abc import Collection, Sequence
from dataclasses import replace as replace_table
from typing import NamedTuple

from msgspec.structs import replace

from ....data import cells
from ....data.features import paired
from ....data.names import (
    ID_COLUMNS,
    LABEL_COLUMNS,
    ROW_NUMBER_COLUMNS,
    SURE_LABEL_COLUMNS,
    column_key,
    is_sum_name,
)
from ....data.reading import column_names, one_or_more
from ....data.tables import Table
from ....notices import note, some_of
from ....objectives import objective_named
from ..schema import NodeSchema
from .column_kinds import infer_kinds
from .columns import median
from .edge_table import infer_layout
from .node_ids import NodeIds
from .node_table import load_columns
from .source import Columns, Source
from .split_columns import is_split_column

# Beside a category, a column named y or target is more often a measurement.
_LABEL_NAMES = (*SURE_LABEL_COLUMNS, "category", *LABEL_COLUMNS)


class _Roles(NamedTuple):
    """The columns of one node table."""

    id: int
    labels: list[int]
    ignored: list[int]
    splits: list[int]
    others: list[int]


def infer_schema(source: Source, options: NodeSchema) -> NodeSchema:
    """Complete the user's options, for a new run."""
    nodes = source.nodes
    table = nodes.table
    ignored = [table.chosen(name, "ignore_columns") for name in options.ignore_columns]
    labels = [table.chosen(name, "label_column") for name in _label_columns(options)]
    given_id = [table.chosen(options.id_column, "id_column")] if options.id_column else []
    load_columns(nodes, options, {*labels, *given_id}, set(ignored) - {*labels, *given_id})

    free = _without(table, ignored)
    labels = labels or [_usual_label(nodes, free, options.objective)]
    id_column = given_id[0] if given_id else _usual_id(nodes, free, labels)
    _refuse_row_of_sums(nodes, id_column, labels, options.objective)
    roles = _roles(nodes, options, id_column, labels, ignored)
    kinds = infer_kinds(nodes, roles.others)
    header = table.header
    numeric = [column for column in roles.others if kinds.get(header[column], []) is None]
    fill_values = {header[column]: median(nodes, column) for column in numeric}
    return _completed(source, replace(options, columns=kinds, fill_values=fill_values), roles)


def adapt_schema(
    source: Source, stored: NodeSchema, is_own_data: bool, needs_labels: bool
) -> NodeSchema:
    """A run's schema, with the layout of these files. What each feature holds is never guessed.

    New data may lack the labels, call them and the ids by usual names, and bring its own split.
    """
    nodes = source.nodes
    table = nodes.table
    header = table.header
    feature_names = paired(header, stored.columns or {})
    features = {column for column, name in enumerate(header) if name in feature_names}
    ignored = _present(table, stored.ignore_columns, features)
    label_names = _label_columns(stored)
    labels = _present(table, label_names, features)
    if needs_labels and len(labels) < len(label_names) > 1:
        missing = [name for name in label_names if not _present(table, [name], features)]
        raise table.error(table.header_line, f"{missing[0]} is missing; add it")
    given_id = _present(table, [stored.id_column] if stored.id_column else [], features)
    load_columns(nodes, stored, {*labels, *given_id}, set(ignored) - {*labels, *given_id})

    free = _without(table, {*ignored, *features})
    if not labels and len(label_names) < 2:
        labels = _other_label(free, label_names, needs_labels)
    id_column = given_id[0] if given_id else _usual_id(nodes, free, labels)
    if not is_own_data:
        _refuse_row_of_sums(nodes, id_column, labels, stored.objective)
    roles = _roles(nodes, stored, id_column, labels, ignored)
    if stored.columns is None:  # They are matched by position.
        names = [header[column] for column in roles.others]
        numeric = [name for name in names if column_key(name) != "name"]
        stored = replace(stored, columns=dict.fromkeys(numeric))
    else:
        unused = [header[column] for column in roles.others if column not in features]
        if unused:
            reason = "the run was not trained on them"
            note(f"{table.path.name}: left out, since {reason}: {some_of(unused)}")
    return _completed(source, stored, roles)


def _label_columns(schema: NodeSchema) -> list[str]:
    return column_names(schema.label_column or ())


def _present(table: Table, names: Sequence[str], features: Collection[int]) -> list[int]:
    """Those of the named columns that this table has. A run's feature is never one of them."""
    found = []
    for name in names:
        try:
            found.append(table.chosen(name, "a column"))
        except ValueError:
            continue
    return [column for column in found if column not in features]


def _without(table: Table, columns: Collection[int]) -> Table:
    """The table in which those columns have no name, so that no guess finds them."""
    row = table.dialect.header
    names = ["" if column in columns else name for column, name in enumerate(row.cells)]
    return replace_table(table, dialect=table.dialect._replace(header=row._replace(cells=names)))


def _usual_label(nodes: Columns, table: Table, objective: str) -> int:
    header = table.header
    sure = [name for name in header if column_key(name) in SURE_LABEL_COLUMNS]
    remedy = "name the one with label_column="
    if len(sure) > 1:
        raise table.error(table.header_line, f"{' or '.join(sure)} may hold the labels; {remedy}")
    column = table.column(_LABEL_NAMES)
    if column is None:
        raise table.error(table.header_line, f"no column is named label; {remedy}")

    values = list(filter(None, nodes.text(column)))
    num_distinct = len(set(values))
    are_names = num_distinct > max(10, len(values) / 2) or num_distinct == len(values) > 3
    is_coordinate = column_key(header[column]) == "y" and table.column(["x"]) is not None
    if is_coordinate or (objective_named(objective).has_classes and are_names):
        problem = f"{header[column]} has {num_distinct:,} values for {len(values):,} nodes"
        remedy = "name the labels with label_column=, and for numbers pass objective=regression"
        raise table.error(table.header_line, f"{problem}; {remedy}")
    return column


def _other_label(table: Table, stored_names: list[str], needs_labels: bool) -> list[int]:
    """The labels of new data that lacks the run's own column."""
    was_usual = all(column_key(name) in LABEL_COLUMNS for name in stored_names)
    column = table.column(_LABEL_NAMES if was_usual else SURE_LABEL_COLUMNS)
    if column is None and needs_labels:
        name = stored_names[0] if stored_names else "label"
        raise table.error(table.header_line, f"no column is named {name}; add the labels")
    return [] if column is None else [column]


def _usual_id(nodes: Columns, table: Table, labels: list[int]) -> int:
    named = table.column(ID_COLUMNS)
    if named is not None:
        return named

    def can_be_ids(column: int) -> bool:
        return column not in labels and len(set(nodes.text(column))) == len(nodes.lines)

    keys = list(map(column_key, table.header))
    found = [column for column, key in enumerate(keys) if key.endswith("id") and can_be_ids(column)]
    is_first_an_index = column_key(nodes.table.header[0]) in ("", *ROW_NUMBER_COLUMNS)
    if not found and is_first_an_index and can_be_ids(0):
        return 0
    if len(found) != 1:
        raise table.error(table.header_line, "no column is named id; name the one with id_column=")
    return found[0]


def _refuse_row_of_sums(nodes: Columns, id_column: int, labels: list[int], objective: str) -> None:
    last = nodes.text(id_column)[-1]
    has_label = any(not cells.is_missing(nodes.text(column)[-1]) for column in labels)
    if is_sum_name(last) and not (has_label and objective_named(objective).has_classes):
        problem = f"{last!r} looks like a row of sums; remove it, or move it up"
        raise nodes.table.error(nodes.lines[-1], problem)


def _roles(
    nodes: Columns, schema: NodeSchema, id_column: int, labels: list[int], ignored: list[int]
) -> _Roles:
    """Sort the remaining columns into the split and the candidates for features."""
    header = nodes.table.header
    file = nodes.table.path.name
    label_names = some_of([header[column] for column in labels])
    labelled = f", and the labels from {label_names}" if labels else ""
    note(f"{file}: the ids are from {header[id_column] or 'the first column'}{labelled}")

    used = {id_column, *labels, *ignored}
    features = paired(header, schema.columns or {})
    roles = _Roles(id_column, labels, ignored, splits=[], others=[])
    for column, name in enumerate(header):
        if column in used:
            continue
        if not name:
            if any(nodes.text(column)):
                note(f"{file}: a column without a name is left out")
        elif name in features or column not in nodes.texts:
            roles.others.append(column)
        elif name in schema.split_columns or is_split_column(name, nodes.text(column)):
            roles.splits.append(column)
        else:
            roles.others.append(column)
    if roles.splits:
        note(f"{file}: the split is from {', '.join(header[column] for column in roles.splits)}")
    return roles


def _completed(source: Source, schema: NodeSchema, roles: _Roles) -> NodeSchema:
    table = source.nodes.table
    header = table.header

    def reference(column: int) -> str:
        """By name, since new data may have its columns in another order."""
        name = header[column]
        return name if table.has_header and name and header.count(name) == 1 else str(column + 1)

    is_id_named = bool(header[roles.id] or schema.id_column)
    layout = infer_layout(source.edges, NodeIds(source.nodes, roles.id), schema.edge_layout)
    return replace(
        schema,
        nodes=source.file_name(source.nodes),
        decimal=table.decimal,
        id_column=reference(roles.id) if is_id_named else "",
        label_column=one_or_more(list(map(reference, roles.labels))) or "",
        ignore_columns=list(map(reference, sorted(set(roles.ignored)))),
        split_columns=list(map(reference, roles.splits)),
        edges=source.file_name(source.edges),
        edge_decimal=source.edges.table.decimal,
        edge_layout=layout,
    )
