"""A table with a row for each picture: its pixels, and perhaps its label."""

import contextlib
import math
import re
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from ...data.labels import Written
from ...data.old_tables import Table
from ...data.reading import Reading, one_or_more
from ...notices import note, some_of
from .folders import Part, part_named

LABEL = ("label", "labels", "class", "target", "digit", "y", "category")
ID = ("id", "imageid", "index", "unnamed0")
SPLIT = ("split", "part", "set", "subset", "partition", "usage")
_SUMMARY = re.compile(r"(grand )?totals?|sum|summe|average|mean|合计|总计|平均", re.IGNORECASE)


def given_columns(table: Table, reading: Reading) -> tuple[list[int], list[int], Reading]:
    """The places of the labels and of what is ignored, and the reading with their names.

    New data for a run may lack what it does not need.
    """
    labels, ignored = list[int](), list[int]()
    for places, names, option, is_needed in (
        (labels, reading.label_columns, "label_column", reading.needs_labels),
        (ignored, reading.ignore_columns, "ignore_columns", not reading.classes),
    ):
        for name in names:
            with contextlib.suppress(*[] if is_needed else [ValueError]):
                places.append(table.chosen(name, option))

    def named(place: int) -> str:
        name = table.header[place]
        is_own = table.header.count(name) == 1 and name not in ("", f"column {place + 1}")
        return name if is_own else str(place + 1)

    label, others = one_or_more(list(map(named, labels))), list(map(named, ignored))
    return labels, ignored, reading._replace(label_column=label, ignore_columns=others)


def read_pixel_table(path: Path, reading: Reading) -> tuple[list[Part], Reading]:
    """The pictures are flat rows."""
    table = Table.read(path, _is_row, reading.encoding)
    names = [cell for cell in table.header if cell]
    numbers = list(map(table.number, names))
    counts_up = numbers[0] in (0, 1) and numbers == [
        (numbers[0] or 0) + n for n in range(len(names))
    ]
    is_named = (
        sum(table.number(name) is None for name in names) > 1 or table.column(LABEL) is not None
    )
    if not (is_named or counts_up):
        note(f"{path.name} has no header")
        table.drop_header()
    columns = [place for place, name in enumerate(table.header) if name]
    columns = [place for place in columns if place not in (table.column(ID), table.column(SPLIT))]
    labels, ignored, named = given_columns(table, reading)
    if not reading.needs_labels and is_square(len(columns)):  # A number would hit a pixel.
        labels, ignored = [], []
    labels = labels or [place for place in [table.column(LABEL)] if place is not None]
    columns = [place for place in columns if place not in (*labels, *ignored)]
    numbered = [n for n in columns if re.search(r"\d", table.header[n])]
    if labels and not is_square(len(columns)) and len(numbered) > 3 and is_square(len(numbered)):
        names = [table.header[n] for n in columns if n not in numbered]
        note(f"{path.name}: left out, since they are no pixels: {some_of(names)}")
        columns = numbered
    if not labels and not is_square(len(columns)):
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
    pixels = np.array(rows)
    count = len(rows) if reading.is_old else _count_above_sums(table, pixels, texts, lines)
    written = Written(path, np.array(texts[:count], object), names, lines[:count], "either")
    whole = Part(pixels[:count], written)
    split = table.column(SPLIT)
    if split is None or split in (*labels, *ignored) or not reading.needs_labels:
        return [whole], named
    return _by_split(table, split, whole), named


def _by_split(table: Table, column: int, whole: Part) -> list[Part]:
    rows_of: dict[str, list[int]] = {}
    for row, (line, cells) in zip(range(len(whole.pictures)), table.rows(), strict=False):
        if not part_named(cells[column]):
            raise table.error(line, f"the split is {cells[column]!r}; write train, val or test")
        rows_of.setdefault(part_named(cells[column]), []).append(row)
    parts = []
    for name, rows in rows_of.items():
        lines = np.array(whole.written.lines)[rows].tolist()
        written = whole.written._replace(cells=whole.written.cells[rows], lines=lines)
        parts.append(Part(whole.pictures[rows], written, name))
    return parts


def _count_above_sums(table: Table, pixels: np.ndarray, texts: list[Any], lines: list[int]) -> int:
    """The number of rows without those that a spreadsheet adds at the end."""
    count = len(pixels)
    while count > 1 and _SUMMARY.fullmatch("".join(last := texts[count - 1])):
        if texts.count(last) > 1:
            break
        count -= 1
    sums, top = pixels[:count].sum(axis=0, dtype=float), int(pixels[:count].sum(axis=1).argmax())
    if count > 3 and sums.any() and np.allclose(2 * pixels[top], sums, rtol=1e-3):
        if top < count - 1:
            raise table.error(lines[top], "this row is the sum of the others; delete it")
        count -= 1
    for line in lines[count:]:
        note(f"{table.path.name}, line {line}: left out, since it sums up the other rows")
    return count


def _in_order(table: Table, columns: list[int]) -> list[int]:
    """Names such as pixel0, pixel1 … give the order, wherever the columns stand."""
    names = {n: table.header[n] for n in columns}
    if len({re.sub(r"\d+", "0", name) for name in names.values()}) > 1:
        return columns
    return sorted(columns, key=lambda n: list(map(int, re.findall(r"\d{1,9}", names[n]))))


def _is_row(cells: list[str]) -> bool:
    """The header, or without one the first picture."""
    return sum(map(bool, cells)) > 4 and all(re.search(r"\d", cell) for cell in cells[2:4])


def is_square(count: int) -> bool:
    return any(channels * math.isqrt(count // channels) ** 2 == count for channels in (1, 3))


def _label_at_an_end(table: Table, columns: list[int]) -> int:
    """The first or the last column, whichever is plainly unlike the pixel beside it."""
    if len(columns) < 5 or not is_square(len(columns) - 1):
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
