"""How a table is written: its separator, its header row and its decimal mark."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain
from typing import NamedTuple

from .cells import Decimal, shows_decimal_mark

MAX_CELL_LENGTH = 131_072

_SEPARATORS = "\t;|, "
_MOST_TITLE_ROWS = 30
_SAMPLE_ROWS = 90
_SAMPLE_LENGTH = 1 << 22
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|.+")
_COMMENT = re.compile(r"[#%]|//|sep=")
_COMMENTED_HEADER = re.compile(r"^[#%]\s+(?=\S+\s+\S+(\s+\S+)?\s*$)")  # As in "# From To".


class Row(NamedTuple):
    line: int  # Where it begins, from 1.
    cells: list[str]
    start: int  # Its first character in the text.
    end: int


class Dialect(NamedTuple):
    separator: str
    header: Row
    sample: list[Row]  # The first rows below the header.


def find_dialect(source: object, text: str, is_header: Callable[[list[str]], bool]) -> Dialect:
    """The header is the first row that `is_header` accepts, or else the first full row."""
    samples = {separator: _sample(text, separator) for separator in _SEPARATORS}
    for separator, rows in samples.items():
        header = _accepted_header(rows, is_header)
        if header is not None:
            return _dialect(separator, header, rows)
    separator = _commonest_separator(samples)
    rows = samples[separator]
    return _dialect(separator, _first_full_row(source, text, rows), rows)


def _dialect(separator: str, header: Row, rows: list[Row]) -> Dialect:
    return Dialect(separator, header, [row for row in rows if row.line > header.line])


def find_decimal(text: str, separator: str) -> Decimal | None:
    """The decimal mark that the table's numbers show, or None if they leave it ambiguous."""
    may_have_commas = separator != "," or '"' in text
    with_commas = _fractions(text, ",", separator) if may_have_commas else iter(())
    first_comma = next(with_commas, None)
    if first_comma is None and separator != ";":  # Semicolons are usual where commas are decimal.
        return "point"
    has_commas = False
    if first_comma is not None:
        has_commas = any(map(shows_decimal_mark, chain([first_comma], with_commas)))
    has_points = any(map(shows_decimal_mark, _fractions(text, ".", separator)))
    if has_commas == has_points:
        return None
    return "comma" if has_commas else "point"


def _fractions(text: str, mark: str, separator: str) -> Iterator[str]:
    """The cells that are numbers with one `mark`, such as 12,5 or 1.234,5 for a comma."""
    if mark not in text:
        return
    whole = r"\d{1,3}(?:[.,]\d{3}){1,9}|\d{1,40}"
    quote = '"' if mark == separator else '"?'
    before = rf"(?<![^{separator} \r\n])"
    after = rf"(?![^{separator} \r\n])"
    cell = rf"{before}{quote}[-−]?((?:{whole})[{mark}]\d+)%?{quote}{after}"
    for match in re.finditer(cell, text):
        if match[1].count(mark) == 1:
            yield match[1]


def _accepted_header(rows: list[Row], is_header: Callable[[list[str]], bool]) -> Row | None:
    """The first row that `is_header` accepts, if the separator splits it and most rows below it."""
    for index, row in enumerate(rows[:_MOST_TITLE_ROWS]):
        are_split = [len(below.cells) > 1 for below in rows[index + 1 :]]
        is_next_split = not are_split or are_split[0]
        are_most_split = 2 * sum(are_split) >= len(are_split)
        if len(row.cells) > 1 and is_next_split and are_most_split and is_header(row.cells):
            return row
    return None


def _commonest_separator(samples: dict[str, list[Row]]) -> str:
    split_rows = {
        separator: float(sum(len(row.cells) > 1 for row in rows))
        for separator, rows in samples.items()
    }
    split_rows[" "] /= 2  # Spaces also occur inside cells.
    separator = max(split_rows, key=split_rows.__getitem__)
    is_one_column = separator == " " and 4 * split_rows[" "] < len(samples[" "])
    return "\t" if is_one_column else separator


def _first_full_row(source: object, text: str, rows: list[Row]) -> Row:
    """The first row with about as many filled cells as most rows have. Titles have fewer."""
    rows = [row for row in rows if not _COMMENT.match(row.cells[0])]
    if not rows and len(text) > MAX_CELL_LENGTH:
        raise ValueError(f"{source} begins with a cell of over {MAX_CELL_LENGTH:,} characters")
    if not rows:
        raise ValueError(f"{source} has no rows")
    filled = [sum(map(bool, row.cells)) for row in rows]
    usual = Counter(reversed(filled)).most_common(1)[0][0]
    fewest = max(min(usual, 2), 0.6 * usual)
    return next(row for row, count in zip(rows, filled, strict=True) if count >= fewest)


def _sample(text: str, separator: str) -> list[Row]:
    """The first rows that are not blank."""
    ends = [0]

    def lines() -> Iterator[str]:
        for match in _LINE.finditer(text):
            if match.start() > _SAMPLE_LENGTH:
                return
            ends.append(match.end())
            if separator == " ":
                yield _COMMENTED_HEADER.sub("#", match[0]).expandtabs(1)
            else:
                yield match[0]

    rows: list[Row] = []
    lines_before = 0
    try:
        for cells in csv.reader(lines(), delimiter=separator, skipinitialspace=True):
            cells = [cell.strip() for cell in cells]
            if any(cells) and not cells[0].startswith("```"):
                rows.append(Row(lines_before + 1, cells, ends[lines_before], ends[-1]))
            if len(rows) == _SAMPLE_ROWS:
                break
            lines_before = len(ends) - 1
    except csv.Error:  # Under the wrong separator, a line is one overlong cell.
        pass
    return rows
