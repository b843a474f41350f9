"""A table with a row for each picture: its pixels, and perhaps its label."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from msgspec import structs

from ....data import cells
from ....data.dialects import find_decimal, find_dialect
from ....data.labels import Written
from ....data.names import LABEL_COLUMNS, SPLIT_COLUMNS, is_sum_name
from ....data.tables import Table
from ....notices import note, some_of
from .columns import (
    as_described,
    chosen_columns,
    columns_of,
    how_to_choose_label,
    is_id_column,
    open_table,
    references,
    split_in_cell,
    with_choices_by_name,
)
from .flat_rows import is_square
from .schema import ImageSchema, TableSchema
from .source import Source, WrittenSplit

# How much more one end of the rows must differ from its neighbour than the other end does.
_CLEAR_IN_SAMPLE = 0.6
_CLEAR_IN_ALL_ROWS = 0.2


def infer_pixel_table(source: Source, schema: ImageSchema) -> ImageSchema:
    table = _open(source, schema)
    if not _has_header(table):
        note(f"{table.path.name} has no header")
        table = table.without_header()
    header = table.header
    split = table.column(SPLIT_COLUMNS)
    named = [column for column, name in enumerate(header) if name]
    pixels = [column for column in named if column != split and not is_id_column(header[column])]
    labels, ignored = chosen_columns(source, table, schema)
    if not source.needs_labels and is_square(len(pixels)):  # A number would hit a pixel.
        labels = []
        ignored = []
    usual = None if labels else table.column(LABEL_COLUMNS)
    if usual is not None and usual not in ignored:
        labels = [usual]
    pixels = [column for column in pixels if column not in (*labels, *ignored)]
    if labels:
        pixels = _without_remarks(table, pixels)
    elif not is_square(len(pixels)):
        labels = [_label_at_an_end(source, table, pixels)]
        pixels.remove(labels[0])
    if not labels and source.needs_labels:
        problem = "no column is named label, so it can only be predicted"
        raise table.error(table.header_line, problem)
    has_splits = source.needs_labels and schema.obeys_split_column
    splits = []
    if has_splits and split is not None and split not in labels + ignored:
        splits = [split]
    described = TableSchema(
        file=table.path.name,
        form="header" if table.has_header else "no_header",
        decimal=table.decimal,
        label_columns=references(table, labels),
        split_column=next(iter(references(table, splits)), None),
        other_columns=references(table, sorted(set(named) - {*pixels, *labels, *splits})),
    )
    schema = with_choices_by_name(source, table, schema)
    return structs.replace(schema, layout="pixel_table", tables=(described,))


def _open(source: Source, schema: ImageSchema) -> Table:
    """Its text was read to see whether it lists files. Pixels have another kind of header."""
    table = open_table(source, source.path, schema)
    dialect = find_dialect(table.path, table.text, _is_wide_row)
    if dialect.separator != table.dialect.separator:
        decimal = schema.decimal or find_decimal(table.text, dialect.separator)
        table = replace(table, decimal=decimal)
    return replace(table, dialect=dialect)


def _is_wide_row(row: list[str]) -> bool:
    """The header, or without one the first picture."""
    has_digits = [bool(re.search(r"\d", cell)) for cell in row]
    return sum(map(bool, row)) > 4 and (all(has_digits[2:4]) or 2 * sum(has_digits) > len(row))


def _has_header(table: Table) -> bool:
    numbers = [cells.number(cell) for cell in table.header if cell]
    counts_up = any(numbers == list(range(start, start + len(numbers))) for start in (0, 1))
    return counts_up or numbers.count(None) > 1 or table.column(LABEL_COLUMNS) is not None


def _without_remarks(table: Table, columns: list[int]) -> list[int]:
    header = table.header
    numbered = [column for column in columns if re.search(r"\d", header[column])]
    if is_square(len(columns)) or len(numbered) < 4 or not is_square(len(numbered)):
        return columns
    names = [header[column] for column in sorted(set(columns) - set(numbered))]
    note(f"{table.path.name}: left out, since they are no pixels: {some_of(names)}")
    return numbered


def _label_at_an_end(source: Source, table: Table, columns: list[int]) -> int:
    """The first or the last column, whichever is plainly unlike the pixel beside it."""
    if len(columns) < 5 or not is_square(len(columns) - 1):
        advice = "name the other columns with label_column= and ignore_columns="
        raise ValueError(
            f"{table.path}: {len(columns)} columns are no square picture with a label; "
            + how_to_choose_label(source, advice)
        )
    sample = table.sample
    if len(sample) < 2:
        raise ValueError(
            f"{table.path} is too small: give two or more classes of three images each"
        )
    ends = [columns[0], columns[1], columns[-1], columns[-2]]
    lead = _lead_of_first([[row[column] for row in sample] for column in ends])
    if abs(lead) < _CLEAR_IN_SAMPLE:  # The rows may be sorted by their class.
        texts = table.read(texts=ends).texts
        lead = _lead_of_first([texts[column].tolist() for column in ends])
    if abs(lead) < _CLEAR_IN_ALL_ROWS:
        advice = f"pass label_column={columns[0] + 1} or label_column={columns[-1] + 1}"
        raise ValueError(
            f"{table.path}: the label may be the first or the last column; "
            + how_to_choose_label(source, advice)
        )
    note(f"{table.path.name}: the labels are from the {'first' if lead > 0 else 'last'} column")
    return columns[0] if lead > 0 else columns[-1]


def _lead_of_first(ends: Sequence[list[str]]) -> float:
    """From the cells of the first, the second, the last and the last but one column."""
    from scipy import stats  # It is slow to import.

    numbers = {cell: cells.number(cell) for column in ends for cell in set(column)}
    values = [[-1 if numbers[cell] is None else numbers[cell] for cell in each] for each in ends]
    first = stats.ks_2samp(values[0], values[1], method="asymp").statistic
    last = stats.ks_2samp(values[2], values[3], method="asymp").statistic
    return float(first - last)


def read_pixel_table(source: Source, schema: ImageSchema) -> list[WrittenSplit]:
    """The pictures are flat rows."""
    described = schema.tables[0]
    table = as_described(_open(source, schema), described)
    header = table.header
    labels = columns_of(table, described.label_columns)
    splits = columns_of(table, [described.split_column])
    others = {*labels, *splits, *columns_of(table, described.other_columns)}
    pixels = _in_order({n: name for n, name in enumerate(header) if name and n not in others})
    # Bytes are quicker to read, but no white above 255 applies to them.
    read_rows = table.read_pixels if schema.white in (None, 255) else table.read
    rows = read_rows(pixels, labels + splits)
    if not len(rows.lines):
        raise ValueError(f"{table.path} has no rows below its header")
    row_sums = rows.numbers.sum(axis=1, dtype=np.float32)
    if np.isnan(row_sums).any():
        row, column = np.argwhere(np.isnan(rows.numbers))[0]
        raise table.error(rows.lines[row], f"{header[pixels[column]]} is missing; write its value")
    texts = np.empty((len(rows.lines), len(labels)), object)
    for index, column in enumerate(labels):
        texts[:, index] = rows.texts[column]
    names = [header[column] for column in labels]
    written = Written(table.path, texts, names, rows.lines, table.decimal)
    count = len(texts)
    if not schema.keeps_sums:
        count = _count_above_sums(rows.numbers, row_sums, written)
        for line in rows.lines[count:]:
            note(f"{table.path.name}, line {line}: left out, since it sums up the other rows")
    groups: dict[str | None, slice | np.ndarray] = {None: slice(count)}
    if splits:
        groups = dict(_rows_by_split(rows.texts[splits[0]][:count], written))
    return [
        WrittenSplit(
            rows.numbers[group], written._replace(cells=texts[group], lines=rows.lines[group]), name
        )
        for name, group in groups.items()
    ]


def _in_order(names: dict[int, str]) -> list[int]:
    """Names such as pixel0, pixel1 … give the order, wherever the columns stand."""
    if len({re.sub(r"\d+", "0", name) for name in names.values()}) > 1:
        return list(names)
    return sorted(names, key=lambda n: list(map(int, re.findall(r"\d{1,9}", names[n]))))


def _rows_by_split(texts: np.ndarray, written: Written) -> list[tuple[str | None, np.ndarray]]:
    split_of = {text: split_in_cell(text) for text in set(texts)}
    rows: dict[str | None, list[int]] = {}
    for row, text in enumerate(texts):
        if split_of[text] is None:
            raise written.error(row, f"the split is {text!r}; write train, val or test")
        rows.setdefault(split_of[text], []).append(row)
    return [(name, np.array(group)) for name, group in rows.items()]


def _count_above_sums(pixels: np.ndarray, row_sums: np.ndarray, written: Written) -> int:
    """The number of rows without those that a spreadsheet adds at the end."""
    labels = written.cells
    count = len(pixels)
    while count > 1 and is_sum_name("".join(labels[count - 1])):
        if (labels == labels[count - 1]).all(axis=1).sum() > 1:
            break
        count -= 1
    top = int(row_sums[:count].argmax())
    total = row_sums[:count].sum(dtype=float)
    may_be_sum = count > 3 and total != 0 and np.isclose(2 * row_sums[top], total, rtol=1e-2)
    if may_be_sum and np.allclose(pixels[top], pixels[:count].sum(0, dtype=float) / 2, rtol=1e-3):
        if top < count - 1:
            raise written.error(top, "this row is the sum of the others; delete it")
        count -= 1
    return count
