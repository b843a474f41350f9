"""Tables as people save them: any separator, a title above the header, blank rows, no header."""

import csv
import gzip
import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from ..notices import note, some_of
from .names import plain_name
from .text import decode

_SEPARATORS = "\t;|, "
_MOST_TITLE_ROWS, _MOST_BYTES = 30, 512 << 20
_COMMENT = re.compile(r"[#%]|//|sep=")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,' \xa0\u202f])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
_WORDS = {"true": "1", "false": "0", "wahr": "1", "falsch": "0", "vrai": "1", "faux": "0"}

Row = tuple[int, list[str]]  # The line's number, and its cells.


def decoded(source: object, content: bytes, encoding: str | None) -> str:
    return decode(source, content, encoding)


def _content(path: Path) -> bytes:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rb") as file:
            if path.stat().st_size <= _MOST_BYTES >= len(content := file.read(_MOST_BYTES + 1)):
                return bytes(content)
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise ValueError(f"cannot unpack {path}: {error}") from None
    raise ValueError(f"{path} is above the limit of {_MOST_BYTES >> 20} MiB of text; use less data")


@dataclass
class Table:
    path: Path
    text: str
    separator: str
    header_line: int
    header: list[str]
    _told: set[str] = field(default_factory=set)

    @classmethod
    def read(
        cls, path: Path, is_header: Callable[[list[str]], bool], encoding: str | None
    ) -> "Table":
        """The header is the first row that `is_header` accepts, or else the first full row."""
        text = decoded(path, _content(path), encoding)
        tops = {each: _top_rows(path, text, each) for each in _SEPARATORS}
        for separator, rows in tops.items():
            for (line, cells), (_, below) in islice(
                pairwise([*rows, *rows[-1:]]), _MOST_TITLE_ROWS
            ):
                if min(len(cells), len(below)) > 1 and is_header(cells) and _is_split(rows, line):
                    return cls(path, text, separator, line, cells)
        counts = {each: sum(len(cells) > 1 for _, cells in rows) for each, rows in tops.items()}
        separator = max(counts, key=lambda each: counts[each] / (2 if each == " " else 1))
        if 2 * counts[separator] < len(tops[separator]) and separator == " ":
            separator = "\t"  # One column.
        rows = [row for row in tops[separator] if not _COMMENT.match(row[1][0])]
        if not rows:
            raise ValueError(f"{path} has no rows")
        usual = Counter(_filled(cells) for _, cells in rows[::-1]).most_common(1)[0][0]
        full = (row for row in rows if _filled(row[1]) >= max(min(usual, 2), usual * 0.6))
        return cls(path, text, separator, *next(full))

    def drop_header(self) -> None:
        """Take the first row as data."""
        self.header_line -= 1
        width = max(place for place, cell in enumerate(self.header, start=1) if cell)
        self.header = [f"column {number}" for number in range(1, width + 1)]

    def column(self, names: Sequence[str]) -> int | None:
        """The place of the first of `names` in the header, whatever its case and punctuation."""
        header = list(map(column_key, self.header))
        name = next((name for name in names if name in header), None)
        if name is not None and header.count(name) > 1:
            raise self.error(self.header_line, f"two columns are named {name}; rename one")
        return None if name is None else header.index(name)

    def chosen(self, name: str, option: str) -> int:
        """The column that the user gave by its name, or by its number from 1. The last is −1."""
        if self.header.count(name) == 1:
            return self.header.index(name)
        width = max(place for place, cell in enumerate(self.header, start=1) if cell)
        if (
            re.fullmatch(r"-?\d{1,9}", name)
            and -width <= int(name) <= len(self.header)
            and int(name)
        ):
            return int(name) - 1 if int(name) > 0 else width + int(name)
        place = self.column([column_key(name)]) if re.search(r"[^\W\d_]", name) else None
        if place is None:
            columns = some_of(list(filter(None, self.header)))
            raise ValueError(f"{self.path} has no column {name!r} for {option}= (it has {columns})")
        return place

    def rows(self) -> Iterator[Row]:
        """The rows below the header, each as wide as it is."""
        width = len(self.header)
        for line, cells in _rows(self.path, self.text, self.separator):
            if line > self.header_line and cells != self.header:  # Joined files repeat it.
                if len(cells) == width:
                    yield line, cells
                elif any(cells[width:]):
                    raise self.error(line, f"{len(cells)} cells, but the header has {width}")
                else:
                    yield line, cells[:width] + [""] * (width - len(cells))

    def numbers(self, cells: Sequence[str], where: Callable[[int], tuple[int, str]]) -> np.ndarray:
        """The cells as float64. `where` gives a cell's line and column name, for an error."""
        try:
            values = np.array(cells, float)
            if (np.abs(values) < 1e38).all() and not self._has_decimal_commas | self._is_unsure:
                return values
        except ValueError:
            pass
        known = {cell: self.number(cell) for cell in set(cells)}
        for place, cell in enumerate(cells):
            grouped = _MAYBE_THOUSANDS.fullmatch(cell)
            is_unclear = grouped and grouped[1] != ("," if self._has_decimal_commas else ".")
            if is_unclear or known[cell] is None:
                line, name = where(place)
                cause = "ambiguous; drop any grouping" if is_unclear else "not a number; correct it"
                raise self.error(line, f"{name} is {cell!r}, which is {cause}")
            guess = (
                "brackets" if cell[0] == "(" else "decimals" if grouped and self._is_unsure else ""
            )
            if guess and guess not in self._told:
                self._told.add(guess)
                line, name = where(place)
                remedy = "drop the brackets" if cell[0] == "(" else "drop the grouping of thousands"
                problem = f"{name} is {cell!r}, which is ambiguous and is read as {known[cell]:g}"
                note(f"{self.path}, line {line}: {problem}; if that is wrong, {remedy}")
        return np.array([known[cell] for cell in cells], float)

    @cached_property
    def _decimals(self) -> list[str]:
        """The numbers with a comma or, if there are none, those with a point."""
        cell = r'(?m)(?:^|[;|\t]) *"?[-−]?(\d+{}\d+)%?"? *(?=[;|\t\r]|$)'
        with_commas = re.findall(cell.format(","), self.text) if self.separator != "," else []
        return with_commas or re.findall(cell.format(r"\."), self.text * (self.separator == ";"))

    @cached_property
    def _is_unsure(self) -> bool:
        """Whether all those could be thousands, in a table of a country that uses both marks."""
        could_be = all(map(_MAYBE_THOUSANDS.fullmatch, self._decimals))
        return self.separator == ";" and bool(self._decimals) and could_be

    @cached_property
    def _has_decimal_commas(self) -> bool:
        is_sure = not all(map(_MAYBE_THOUSANDS.fullmatch, self._decimals))
        return (is_sure or self._is_unsure) and "," in self._decimals[0]

    @staticmethod
    def number(cell: str) -> float | None:
        text = unicodedata.normalize("NFKC", _WORDS.get(cell.lower(), cell)).replace("−", "-")
        text = re.sub(r"^(-?)[$€£¥]\s?|\s?[$€£¥%]$", r"\1", re.sub(r"^\((.*)\)$", r"-\1", text))
        if (grouped := _GROUPED.fullmatch(text)) and not _MAYBE_THOUSANDS.fullmatch(text):
            text = text.replace(grouped[1], "")
        try:
            value = float(text.replace(",", ".")) / (100 if cell.endswith("%") else 1)
        except ValueError:
            return None
        return value if abs(value) < 1e38 and "_" not in text else None

    def error(self, line: int, message: str) -> ValueError:
        return ValueError(f"{self.path}, line {line}: {message}")


def column_key(name: str) -> str:
    """A column's name without its case, its punctuation and a remark in brackets."""
    return plain_name(re.sub(r"\(.*\)$", "", name))


def _top_rows(path: Path, text: str, separator: str) -> list[Row]:
    rows = list[Row]()
    try:
        rows.extend(islice(_rows(path, text[: 1 << 22], separator), 3 * _MOST_TITLE_ROWS))
    except ValueError:  # Under the wrong separator, a line is one overlong cell.
        return rows
    return rows


def _is_split(rows: list[Row], header_line: int) -> bool:
    """Whether most rows below a header have several cells too."""
    below = [len(cells) > 1 for line, cells in rows if line > header_line]
    return 2 * sum(below) >= len(below)


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _rows(path: Path, text: str, separator: str) -> Iterator[Row]:
    lines: Iterator[str] = (match[0] for match in re.finditer(r"[^\r\n]*(\r\n?|\n)|.+", text))
    if separator == " ":
        lines = (
            re.sub(r"^[#%]\s+(?=\S+\s+\S+\s*\S*\s*$)", "#", line).expandtabs(1) for line in lines
        )
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            if any(stripped := list(map(str.strip, cells))) and not cells[0].startswith("```"):
                yield reader.line_num, stripped
    except csv.Error as error:
        cause = f"not CSV ({error})"
        if "field limit" in cause:
            limit = f"{csv.field_size_limit():,} characters"
            cause = f"a cell is longer than {limit}; shorten it, or close its quote"
        raise ValueError(f"{path}, line {reader.line_num}: {cause}") from error
