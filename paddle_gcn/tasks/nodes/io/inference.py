"""Infers the schema of a graph's two tables. `reader.read` then follows it without guessing."""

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
    """The role of each column of a node table, by index. `others` are candidate features."""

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
    id_column = None
    if options.id_column:
        id_column = table.chosen(options.id_column, "id_column")
    _load_used_columns(nodes, options, id_column, labels, ignored)

    searchable = _without(table, ignored)
    if not labels:
        labels = [_usual_label(nodes, searchable, options.objective)]
    if id_column is None:
        id_column = _usual_id(nodes, searchable, labels)
    _refuse_row_of_sums(nodes, id_column, labels, options.objective)
    roles = _roles(nodes, options, id_column, labels, ignored)

    kinds = infer_kinds(nodes, roles.others)
    header = table.header
    fill_values = {}
    for column in roles.others:
        name = header[column]
        is_numeric = name in kinds and kinds[name] is None
        if is_numeric:
            fill_values[name] = median(nodes, column)
    return _completed(source, replace(options, columns=kinds, fill_values=fill_values), roles)


def adapt_schema(
    source: Source, stored: NodeSchema, is_own_data: bool, needs_labels: bool
) -> NodeSchema:
    """Adapt a run's schema to the layout of these files. The kinds of its features stay as stored.

    New data may lack the labels, use the usual names for labels and ids, and have its own split.
    """
    nodes = source.nodes
    table = nodes.table
    header = table.header
    feature_names = paired(header, stored.columns or {})
    features = {column for column, name in enumerate(header) if name in feature_names}
    ignored = _present(table, stored.ignore_columns, features)
    label_names = _label_columns(stored)
    labels = _present(table, label_names, features)
    has_several_targets = len(label_names) > 1
    if needs_labels and has_several_targets and len(labels) < len(label_names):
        missing = [name for name in label_names if not _present(table, [name], features)]
        raise table.error(table.header_line, f"the column {missing[0]} is missing; add it")
    id_column = None
    if stored.id_column:
        id_column = next(iter(_present(table, [stored.id_column], features)), None)
    _load_used_columns(nodes, stored, id_column, labels, ignored)

    searchable = _without(table, {*ignored, *features})
    if not labels and not has_several_targets:
        labels = _other_label(searchable, label_names, needs_labels)
    if id_column is None:
        id_column = _usual_id(nodes, searchable, labels)
    if not is_own_data:
        _refuse_row_of_sums(nodes, id_column, labels, stored.objective)
    roles = _roles(nodes, stored, id_column, labels, ignored)
    if stored.columns is None:  # The run has no feature names, so they are matched by position.
        names = [header[column] for column in roles.others]
        numeric = [name for name in names if column_key(name) != "name"]
        stored = replace(stored, columns=dict.fromkeys(numeric))
    else:
        unused = [header[column] for column in roles.others if column not in features]
        if unused:
            problem = "these columns are left out, since the run was not trained on them"
            note(f"{table.path.name}: {problem}: {some_of(unused)}")
    return _completed(source, stored, roles)


def _load_used_columns(
    nodes: Columns, schema: NodeSchema, id_column: int | None, labels: list[int], ignored: list[int]
) -> None:
    """Parse the table once. Ids and labels are read as text, even if they are also ignored."""
    as_text = set(labels)
    if id_column is not None:
        as_text.add(id_column)
    load_columns(nodes, schema, as_text=as_text, ignored=set(ignored) - as_text)


def _label_columns(schema: NodeSchema) -> list[str]:
    return column_names(schema.label_column or ())


def _present(table: Table, names: Sequence[str], features: Collection[int]) -> list[int]:
    """The indices of the named columns that this table has, except for the run's features."""
    found = []
    for name in names:
        try:
            found.append(table.chosen(name, "a column"))
        except ValueError:
            continue
    return [column for column in found if column not in features]


def _without(table: Table, columns: Collection[int]) -> Table:
    """The table with the names of `columns` blanked, so that a search by name skips them."""
    row = table.dialect.header
    names = ["" if column in columns else name for column, name in enumerate(row.cells)]
    return replace_table(table, dialect=table.dialect._replace(header=row._replace(cells=names)))


def _usual_label(nodes: Columns, table: Table, objective: str) -> int:
    """The label column, found by its name. One of mostly distinct classes is refused."""
    header = table.header
    sure = [name for name in header if column_key(name) in SURE_LABEL_COLUMNS]
    remedy = "name the label column with label_column="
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
    """The label column of new data that lacks the run's label column, if there is one."""
    was_usual = all(column_key(name) in LABEL_COLUMNS for name in stored_names)
    candidates = _LABEL_NAMES if was_usual else SURE_LABEL_COLUMNS
    column = table.column(candidates)
    if column is not None:
        return [column]
    if needs_labels:
        name = stored_names[0] if stored_names else "label"
        raise table.error(table.header_line, f"no column is named {name}; add the labels")
    return []


def _usual_id(nodes: Columns, table: Table, labels: list[int]) -> int:
    """The id column: one with a usual name, a unique one named like `user_id`, or a row index."""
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
        raise table.error(
            table.header_line, "no column is named id; name the id column with id_column="
        )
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
    sources = f"the ids are from {header[id_column] or 'the first column'}"
    if labels:
        sources += f", and the labels from {some_of([header[column] for column in labels])}"
    note(f"{file}: {sources}")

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
    """The schema with the file names, the roles of the columns and the layout of the edges."""
    table = source.nodes.table
    header = table.header

    def reference(column: int) -> str:
        """By name, since new data may have its columns in another order."""
        name = header[column]
        is_unique_name = table.has_header and name and header.count(name) == 1
        return name if is_unique_name else str(column + 1)

    id_column = ""  # A first column without a name.
    if header[roles.id] or schema.id_column:
        id_column = reference(roles.id)
    layout = infer_layout(source.edges, NodeIds(source.nodes, roles.id), schema.edge_layout)
    return replace(
        schema,
        nodes=source.file_name(source.nodes),
        decimal=table.decimal,
        id_column=id_column,
        label_column=one_or_more(list(map(reference, roles.labels))) or "",
        ignore_columns=list(map(reference, sorted(set(roles.ignored)))),
        split_columns=list(map(reference, roles.splits)),
        edges=source.file_name(source.edges),
        edge_decimal=source.edges.table.decimal,
        edge_layout=layout,
    )
