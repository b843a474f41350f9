"""Shared by lists of files and pixel tables: opening a table, and referring to its columns."""

import contextlib
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from ....data.names import ID_COLUMNS, ROW_NUMBER_COLUMNS, column_key, split_in_name, split_word
from ....data.reading import column_names, one_or_more
from ....data.tables import Table
from .finding import has_picture_suffix
from .schema import ImageSchema, TableSchema
from .source import Source

_FILE_COLUMN = re.compile(r"(image|img|file|picture|photo)?(file)?(name|path|id)?|文件名|图片")
_IDS = {*ID_COLUMNS, *ROW_NUMBER_COLUMNS} - {"name"}  # A column "name" may hold the class.


def is_file_column(name: str) -> bool:
    return bool(column_key(name) and _FILE_COLUMN.fullmatch(column_key(name)))


def is_id_column(name: str) -> bool:
    return column_key(name) in _IDS


def is_list_header(cells: list[str]) -> bool:
    is_data = any(has_picture_suffix(cell) or cell.isdecimal() for cell in cells)
    return not is_data and any(map(is_file_column, cells))


def split_in_cell(cell: str) -> str | None:
    return split_word(cell) or split_in_name(cell)


def open_table(source: Source, path: Path, schema: ImageSchema) -> Table:
    if path not in source.tables:
        source.tables[path] = Table.open(path, is_list_header, schema.encoding, schema.decimal)
    return source.tables[path]


def with_table_schema(table: Table, table_schema: TableSchema) -> Table:
    return replace(table, has_header=table_schema.form == "header", decimal=table_schema.decimal)


def column_references(table: Table, columns: Iterable[int]) -> tuple[str, ...]:
    """How the schema refers to each column: by a unique name, or else by its number from 1."""
    header = table.header

    def reference(column: int) -> str:
        name = header[column]
        has_unique_name = table.has_header and name and header.count(name) == 1
        return name if has_unique_name else str(column + 1)

    return tuple(map(reference, columns))


def column_indices(table: Table, names: Iterable[str | None]) -> list[int]:
    """The inverse of `column_references`. It skips None."""
    columns = []
    for name in filter(None, names):
        try:
            columns.append(table.chosen(name, ""))
        except ValueError:
            problem = f"there is no column {name!r}, which the run's data had; add it"
            raise table.error(table.header_line, problem) from None
    return columns


def chosen_columns(
    source: Source, table: Table, schema: ImageSchema
) -> tuple[list[int], list[int]]:
    """The indices of the label columns and of the ignored columns that the user chose.

    New data for an existing run may lack the columns that it does not need.
    """
    label_names = column_names(schema.label_column or ())
    if not source.classes:  # Data for a new run.
        labels = [table.chosen(name, "label_column") for name in label_names]
        return labels, [table.chosen(name, "ignore_columns") for name in schema.ignore_columns]
    ignored = _present(table, schema.ignore_columns)
    if not source.needs_labels:
        return _present(table, label_names), ignored
    has_usual_labels = table.has_header and set(source.label_columns) <= set(table.header)
    if has_usual_labels and not label_names:
        label_names = list(source.label_columns)
    return column_indices(table, label_names), ignored


def _present(table: Table, names: Iterable[str]) -> list[int]:
    columns = []
    for name in names:
        with contextlib.suppress(ValueError):
            columns.append(table.chosen(name, ""))
    return columns


def with_choices_by_name(source: Source, table: Table, schema: ImageSchema) -> ImageSchema:
    """Store the user's columns by name, since another file may have them in another order."""
    if source.classes:
        return schema
    labels, ignored = chosen_columns(source, table, schema)
    label_column = one_or_more(column_references(table, labels))
    return structs.replace(
        schema, label_column=label_column, ignore_columns=column_references(table, ignored)
    )


def how_to_choose_label(source: Source, advice: str) -> str:
    """The advice for an ambiguous label column. Only training has the option label_column=."""
    if source.classes:
        return "name the label's column label, and drop the others"
    return advice
