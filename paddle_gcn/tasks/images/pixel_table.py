"""A table with a row for each picture: its pixels, and perhaps its label."""

import math
import re
from pathlib import Path

import numpy as np
from scipy import stats

from ...data.labels import Written
from ...data.reading import Reading
from ...data.tables import Table
from ...notices import note, some_of

_LABEL = ("label", "labels", "class", "target", "digit", "y", "category")
_ID = ("id", "imageid", "index", "unnamed0")


def read_pixel_table(path: Path, reading: Reading) -> tuple[np.ndarray, Written]:
    """`[n, pixels]`, and the labels."""
    table = Table.read(path, _is_row, reading.encoding)
    names = [cell for cell in table.header if cell]
    numbers = list(map(table.number, names))
    counts_up = numbers[0] in (0, 1) and numbers == [
        (numbers[0] or 0) + n for n in range(len(names))
    ]
    is_named = (
        sum(table.number(name) is None for name in names) > 1 or table.column(_LABEL) is not None
    )
    if not (is_named or counts_up):
        note(f"{path.name} has no header")
        table.drop_header()
    labels = [
        table.chosen(name, "label_column")
        for name in reading.label_columns
        if reading.needs_labels or name in table.header
    ]
    labels = labels or [place for place in [table.column(_LABEL)] if place is not None]
    others = {*labels, table.column(_ID)}
    others |= {
        table.chosen(name, "ignore_columns")
        for name in reading.ignore_columns
        if not reading.classes or name in table.header
    }
    columns = [place for place, name in enumerate(table.header) if name and place not in others]
    numbered = [n for n in columns if re.search(r"\d", table.header[n])]
    if labels and not _is_square(len(columns)) and len(numbered) > 3 and _is_square(len(numbered)):
        names = [table.header[n] for n in columns if n not in numbered]
        note(f"{path.name}: left out, since they are no pixels: {some_of(names)}")
        columns = numbered
    if not labels and not _is_square(len(columns)):
        labels = [_label_at_an_end(table, columns)]
        end = "first" if labels == columns[:1] else "last"
        note(f"{path.name}: the labels are from the {end} column")
        columns.remove(labels[0])
    if not labels and reading.needs_labels:
        raise table.error(
            table.header_line, "no column is named label, so it can only be predicted"
        )
    columns = _in_order(table, columns)
    rows, texts, lines = [], [], []
    for line, cells in table.rows():
        where = lambda n, line=line: (line, table.header[columns[n]])  # noqa: E731
        rows.append(table.numbers([cells[n] for n in columns], where).astype(np.float32))
        texts.append([cells[place] for place in labels])
        lines.append(line)
    if not rows:
        raise ValueError(f"{path} has no rows below its header")
    names = [table.header[place] for place in labels]
    return np.array(rows), Written(path.stem, np.array(texts, object), names, lines, table)


def _in_order(table: Table, columns: list[int]) -> list[int]:
    """Names such as pixel0, pixel1 … give the order, wherever the columns stand."""
    names = {n: table.header[n] for n in columns}
    if len({re.sub(r"\d+", "0", name) for name in names.values()}) > 1:
        return columns
    return sorted(columns, key=lambda n: list(map(int, re.findall(r"\d{1,9}", names[n]))))


def _is_row(cells: list[str]) -> bool:
    """The header, or without one the first picture."""
    return sum(map(bool, cells)) > 4 and all(re.search(r"\d", cell) for cell in cells[2:4])


def _is_square(count: int) -> bool:
    return any(channels * math.isqrt(count // channels) ** 2 == count for channels in (1, 3))


def _label_at_an_end(table: Table, columns: list[int]) -> int:
    """The first or the last column, whichever is plainly unlike the pixel beside it."""
    if len(columns) < 5 or not _is_square(len(columns) - 1):
        raise ValueError(
            f"{table.path}: {len(columns)} columns are no square picture with a label; name the "
            "other columns with label_column= and ignore_columns="
        )
    ends = [columns[0], columns[1], columns[-1], columns[-2]]
    cells = [[row[n] for n in ends] for _, row in table.rows()]
    if len(cells) < 2:
        raise ValueError(
            f"{table.path} is too small: give two or more classes of three images each"
        )
    values = np.array(
        [[-1 if (v := table.number(cell)) is None else v for cell in row] for row in cells]
    ).T
    first, last = (
        stats.ks_2samp(values[k], values[k + 1], method="asymp").statistic for k in (0, 2)
    )
    if abs(first - last) < 0.2:
        raise ValueError(
            f"{table.path}: the label may be the first or the last column; pass "
            f"label_column={columns[0] + 1} or label_column={columns[-1] + 1}"
        )
    return columns[0] if first > last else columns[-1]
