"""Opens a table of nodes: its header row, and one pass over its columns."""

from collections.abc import Collection
from pathlib import Path

import numpy as np

from ....data import cells
from ....data.features import paired
from ....data.names import ID_COLUMNS, LABEL_COLUMNS, SPLIT_COLUMNS, column_key
from ....data.reading import column_names
from ....data.tables import Table
from ....notices import note
from ....objectives import objective_named
from ..schema import NodeSchema
from .column_kinds import is_id_name
from .source import Columns
from .split_columns import masked_split

# Columns with these names may hold ids, labels or the split, so they are first read as text.
_TEXT_NAMES = {"", *ID_COLUMNS, *LABEL_COLUMNS, *SPLIT_COLUMNS}


def open_nodes(path: Path, schema: NodeSchema) -> Columns:
    """Open a node table. Its header is the first row that names the id and another known column.

    If the ids and the labels are both given by number, the table may have no header.
    """
    labels = column_names(schema.label_column)
    is_numbered = bool(labels) and all(map(_is_column_number, [schema.id_column, *labels]))
    is_for_run = bool(schema.class_names)  # New data for a run may also use the usual names.

    id_keys = set()
    if schema.id_column:
        id_keys.add(column_key(schema.id_column))
    if is_for_run or not schema.id_column:
        id_keys.update(ID_COLUMNS)
    other_keys = set(map(column_key, [*labels, *(schema.columns or ())]))
    if is_for_run or not schema.label_column:
        other_keys.update(LABEL_COLUMNS)

    def is_header(row: list[str]) -> bool:
        keys = set(map(column_key, row)) - {""}
        return not is_numbered and bool(keys & id_keys and keys & other_keys)

    nodes = Columns(Table.open(path, is_header, schema.encoding, schema.decimal))
    if is_numbered and _begins_with_data(nodes, labels[0], schema.objective):
        note(f"{path.name} has no header")
        nodes.drop_header()
    return nodes


def _is_column_number(name: str) -> bool:
    return name.removeprefix("-").isdecimal()


def _begins_with_data(nodes: Columns, label_column: str, objective: str) -> bool:
    """Whether the first row is a node: its label is a number, or a class that occurs again."""
    table = nodes.table
    if table.header == list(map(str, range(len(table.header)))):  # As pandas numbers columns.
        return False
    column = table.without_header().chosen(label_column, "label_column")
    first = table.without_header().sample[0][column]
    if not objective_named(objective).has_classes:
        return cells.is_missing(first) or cells.number(first) is not None
    if column >= len(table.header):
        return True
    return any(row[column] == first for row in table.sample) or first in nodes.text(column)


def load_columns(
    nodes: Columns, schema: NodeSchema, as_text: Collection[int], ignored: Collection[int]
) -> None:
    """Parse the feature columns whose first rows are numbers as numbers, and the rest as text."""
    table = nodes.table
    header = table.header
    kinds = schema.columns or {}
    not_numbers = {
        title for title, name in paired(header, kinds).items() if kinds[name] is not None
    }
    used = [column for column in range(len(header)) if column not in ignored]
    sample = table.sample
    numbers = [
        column
        for column in used
        if column not in as_text
        and header[column] not in not_numbers
        and not _may_be_no_feature(header[column])
        and all(cells.number(text) is not None for text in {row[column] for row in sample})
    ]
    try:
        nodes.load(numbers, sorted(set(used) - set(numbers)))
    except ValueError:  # Text follows further down. If it is a mistake, it is reported later.
        nodes.load(texts=used)
    if not len(nodes.lines):
        raise ValueError(f"{table.path} has no rows below its header")
    # The median that fills missing values is computed in float64, so it needs the text.
    incomplete = [column for column, values in nodes.numbers.items() if np.isnan(values).any()]
    nodes.load(texts=incomplete)
    for column in incomplete:
        del nodes.numbers[column]


def _may_be_no_feature(name: str) -> bool:
    key = column_key(name)
    return key in _TEXT_NAMES or key.endswith("id") or is_id_name(name) or bool(masked_split(name))
