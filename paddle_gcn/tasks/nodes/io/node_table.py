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

_TEXT_NAMES = {"", *ID_COLUMNS, *LABEL_COLUMNS, *SPLIT_COLUMNS}


def open_nodes(path: Path, schema: NodeSchema) -> Columns:
    labels = column_names(schema.label_column)
    given = [schema.id_column, *(labels or [""])]
    is_numbered = all(name.removeprefix("-").isdecimal() for name in given)
    id_keys = set(ID_COLUMNS)
    if schema.id_column:
        id_keys = {column_key(schema.id_column), *(ID_COLUMNS if schema.class_names else ())}
    other_keys = set(map(column_key, [*labels, *(schema.columns or ())]))
    if schema.class_names or not schema.label_column:
        other_keys.update(LABEL_COLUMNS)

    def is_header(row: list[str]) -> bool:
        keys = set(map(column_key, row)) - {""}
        return not is_numbered and bool(keys & id_keys and keys & other_keys)

    nodes = Columns(Table.open(path, is_header, schema.encoding, schema.decimal))
    if is_numbered and _begins_with_data(nodes, labels[0], schema.objective):
        note(f"{path.name} has no header")
        nodes.drop_header()
    return nodes


def _begins_with_data(nodes: Columns, label_column: str, objective: str) -> bool:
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
    """Parse as numbers what begins with numbers and can only be a feature, and the rest as text."""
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
    except ValueError:  # Words follow further down, or a mistake that the text will show.
        nodes.load(texts=used)
    if not len(nodes.lines):
        raise ValueError(f"{table.path} has no rows below its header")
    # A median that fills gaps is taken in float64, which only the text has.
    with_gaps = [column for column, values in nodes.numbers.items() if np.isnan(values).any()]
    nodes.load(texts=with_gaps)
    for column in with_gaps:
        del nodes.numbers[column]


def _may_be_no_feature(name: str) -> bool:
    key = column_key(name)
    return key in _TEXT_NAMES or key.endswith("id") or is_id_name(name) or bool(masked_split(name))
