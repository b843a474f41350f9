"""Read a table with one row per image: its pixels, and optionally its label."""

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
    chosen_columns,
    column_indices,
    column_references,
    how_to_choose_label,
    is_id_column,
    open_table,
    split_in_cell,
    with_choices_by_name,
    with_table_schema,
)
from .flat_rows import is_square
from .schema import ImageSchema, TableSchema
from .source import Source, WrittenSplit

# The least `_first_column_score`, in either direction, that identifies the label column.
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
    if not source.needs_labels and is_square(len(pixels)):
        # The table has only pixels, so a column number stored by the run would select a pixel.
        labels = []
        ignored = []
    if not labels:
        named_label = table.column(LABEL_COLUMNS)
        if named_label is not None and named_label not in ignored:
            labels = [named_label]
    pixels = [column for column in pixels if column not in (*labels, *ignored)]
    if labels:
        pixels = _without_extra_columns(table, pixels)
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
    split_references = column_references(table, splits)
    others = sorted(set(named) - {*pixels, *labels, *splits})
    table_schema = TableSchema(
        file=table.path.name,
        form="header" if table.has_header else "no_header",
        decimal=table.decimal,
        label_columns=column_references(table, labels),
        split_column=split_references[0] if splits else None,
        other_columns=column_references(table, others),
    )
    schema = with_choices_by_name(source, table, schema)
    return structs.replace(schema, layout="pixel_table", tables=(table_schema,))


def _open(source: Source, schema: ImageSchema) -> Table:
    """The table was first opened as a list of files. Find its header again, as a pixel table."""
    table = open_table(source, source.path, schema)
    dialect = find_dialect(table.path, table.text, _is_wide_row)
    if dialect.separator != table.dialect.separator:
        decimal = schema.decimal or find_decimal(table.text, dialect.separator)
        table = replace(table, decimal=decimal)
    return replace(table, dialect=dialect)


def _is_wide_row(row: list[str]) -> bool:
    """Whether a row may be the header or, in a table without one, the first image."""
    has_digits = [bool(re.search(r"\d", cell)) for cell in row]
    return sum(map(bool, row)) > 4 and (all(has_digits[2:4]) or 2 * sum(has_digits) > len(row))


def _has_header(table: Table) -> bool:
    numbers = [cells.number(cell) for cell in table.header if cell]
    counts_up = any(numbers == list(range(start, start + len(numbers))) for start in (0, 1))
    return counts_up or numbers.count(None) > 1 or table.column(LABEL_COLUMNS) is not None


def _without_extra_columns(table: Table, columns: list[int]) -> list[int]:
    """Drop extra columns, such as comments, if the numbered columns alone form a square."""
    header = table.header
    numbered = [column for column in columns if re.search(r"\d", header[column])]
    if is_square(len(columns)) or len(numbered) < 4 or not is_square(len(numbered)):
        return columns
    names = [header[column] for column in sorted(set(columns) - set(numbered))]
    note(f"{table.path.name}: left out, since they are not pixels: {some_of(names)}")
    return numbered


def _label_at_an_end(source: Source, table: Table, columns: list[int]) -> int:
    """The first or the last column: whichever clearly differs from the pixel next to it."""
    if len(columns) < 5 or not is_square(len(columns) - 1):
        advice = "name the other columns with label_column= and ignore_columns="
        raise ValueError(
            f"{table.path}: {len(columns)} columns do not form a square image with a label; "
            + how_to_choose_label(source, advice)
        )
    sample = table.sample
    if len(sample) < 2:
        raise ValueError(
            f"{table.path} is too small: give two or more classes of three images each"
        )
    ends = [columns[0], columns[1], columns[-1], columns[-2]]
    score = _first_column_score([[row[column] for row in sample] for column in ends])
    if abs(score) < _CLEAR_IN_SAMPLE:  # The rows may be sorted by their class.
        texts = table.read(texts=ends).texts
        score = _first_column_score([texts[column].tolist() for column in ends])
    if abs(score) < _CLEAR_IN_ALL_ROWS:
        advice = f"pass label_column={columns[0] + 1} or label_column={columns[-1] + 1}"
        raise ValueError(
            f"{table.path}: the label may be the first or the last column; "
            + how_to_choose_label(source, advice)
        )
    if score > 0:
        note(f"{table.path.name}: the labels are from the first column")
        return columns[0]
    note(f"{table.path.name}: the labels are from the last column")
    return columns[-1]


def _first_column_score(ends: Sequence[list[str]]) -> float:
    """Above 0 if the first column looks more like the label, and below 0 if the last does.

    Neighbouring pixels have similar distributions, so each end is compared with its neighbour by
    the Kolmogorov–Smirnov statistic. `ends` has the first, second, last and second-last column.
    """
    from scipy import stats  # It is slow to import.

    numbers = {cell: cells.number(cell) for column in ends for cell in set(column)}
    values = [[-1 if numbers[cell] is None else numbers[cell] for cell in each] for each in ends]
    first = stats.ks_2samp(values[0], values[1], method="asymp").statistic
    last = stats.ks_2samp(values[2], values[3], method="asymp").statistic
    return float(first - last)


def read_pixel_table(source: Source, schema: ImageSchema) -> list[WrittenSplit]:
    """The images of each split, still as flat rows."""
    table_schema = schema.tables[0]
    table = with_table_schema(_open(source, schema), table_schema)
    header = table.header
    label_columns = column_indices(table, table_schema.label_columns)
    split_columns = column_indices(table, [table_schema.split_column])
    other_columns = column_indices(table, table_schema.other_columns)
    not_pixels = {*label_columns, *split_columns, *other_columns}
    pixel_names = {n: name for n, name in enumerate(header) if name and n not in not_pixels}
    pixel_columns = _in_order(pixel_names)

    # `read_pixels` is faster, but may give uint8, whose white level is always 255.
    if schema.white in (None, 255):
        rows = table.read_pixels(pixel_columns, label_columns + split_columns)
    else:
        rows = table.read(pixel_columns, label_columns + split_columns)
    if not len(rows.lines):
        raise ValueError(f"{table.path} has no rows below its header")
    row_sums = rows.numbers.sum(axis=1, dtype=np.float32)
    if np.isnan(row_sums).any():
        row, column = np.argwhere(np.isnan(rows.numbers))[0]
        name = header[pixel_columns[column]]
        raise table.error(rows.lines[row], f"{name} is missing; write its value")

    labels = np.empty((len(rows.lines), len(label_columns)), object)
    for index, column in enumerate(label_columns):
        labels[:, index] = rows.texts[column]
    names = [header[column] for column in label_columns]
    written = Written(table.path, labels, names=names, lines=rows.lines, decimal=table.decimal)

    num_images = len(labels)
    if not schema.keeps_sums:
        num_images = _count_without_totals(rows.numbers, row_sums, written)
        for line in rows.lines[num_images:]:
            note(f"{table.path.name}, line {line}: left out, since it sums up the other rows")

    # Without a split column, a slice avoids a copy of the pixels.
    rows_of_split: dict[str | None, slice | np.ndarray] = {None: slice(num_images)}
    if split_columns:
        split_cells = rows.texts[split_columns[0]][:num_images]
        rows_of_split = dict(_rows_by_split(split_cells, written))
    splits = []
    for split_name, chosen in rows_of_split.items():
        split_labels = written._replace(cells=labels[chosen], lines=rows.lines[chosen])
        splits.append(WrittenSplit(rows.numbers[chosen], split_labels, split_name))
    return splits


def _in_order(names: dict[int, str]) -> list[int]:
    """Sort the pixel columns by the numbers in their names, such as pixel0, pixel1 and so on."""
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


def _count_without_totals(pixels: np.ndarray, row_sums: np.ndarray, written: Written) -> int:
    """The number of rows above the totals that a spreadsheet may add at the end."""
    labels = written.cells
    count = len(pixels)
    # First by label, such as "Total". A label that occurs twice is a class.
    while count > 1 and is_sum_name("".join(labels[count - 1])):
        if (labels == labels[count - 1]).all(axis=1).sum() > 1:
            break
        count -= 1
    # Then by value: a row of totals is half of the sum of all rows.
    largest = int(row_sums[:count].argmax())
    total = row_sums[:count].sum(dtype=float)
    may_be_sum = count > 3 and total != 0 and np.isclose(2 * row_sums[largest], total, rtol=1e-2)
    if may_be_sum and np.allclose(
        pixels[largest], pixels[:count].sum(0, dtype=float) / 2, rtol=1e-3
    ):
        if largest < count - 1:
            raise written.error(largest, "this row is the sum of the others; delete it")
        count -= 1
    return count
