"""CSV files as spreadsheets save them: any separator, a title above the header, blank rows."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import charset_normalizer
import numpy as np

from .limits import require_fits
from .sources import plain_name

_ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]
_SEPARATORS = ",;\t| "
_MOST_TITLE_ROWS = 30
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")

Row = tuple[int, list[str]]  # The line's number, and its cells.


@dataclass
class Table:
    """`header` is the first row that `is_header` accepts, under the first separator with one."""

    path: Path
    text: str
    separator: str
    header_line: int
    header: list[str]

    @classmethod
    def read(cls, path: Path, is_header: Callable[[list[str]], bool], expected: str) -> "Table":
        require_fits(path, 4 * path.stat().st_size)
        match = charset_normalizer.from_path(path, threshold=1, cp_isolation=_ENCODINGS).best()
        text = unicodedata.normalize("NFC", str(match or "")).removeprefix("\ufeff")
        for separator in _SEPARATORS:
            for line, cells in islice(_rows(path, text[: 1 << 22], separator), _MOST_TITLE_ROWS):
                if is_header(cells):
                    return cls(path, text, separator, line, cells)
        raise ValueError(f"{path} has no {expected}; save it as CSV with one")

    def column(self, names: Sequence[str]) -> int | None:
        """The place of the first of `names` in the header, whatever its case and punctuation."""
        header = [plain_name(cell) for cell in self.header]
        name = next((name for name in names if name in header), None)
        if name is not None and header.count(name) > 1:
            raise self.error(self.header_line, f"two columns are named {name}; rename one")
        return None if name is None else header.index(name)

    def rows(self) -> Iterator[Row]:
        """The rows below the header, each as wide as it is."""
        width = len(self.header)
        for line, cells in _rows(self.path, self.text, self.separator):
            if line > self.header_line and cells != self.header:  # Joined files repeat it.
                if any(cells[width:]):
                    raise self.error(line, f"{len(cells)} cells, but the header has {width}")
                yield line, cells[:width] + [""] * (width - len(cells))

    def numbers(self, row: Row, columns: Sequence[int]) -> np.ndarray:
        cells = [row[1][column] for column in columns]
        try:
            values = np.array(cells, np.float32)
            if np.isfinite(values).all() and not self._has_decimal_commas:
                return values
        except ValueError:
            pass
        return np.array([self._number(row, column) for column in columns], np.float32)

    @cached_property
    def _has_decimal_commas(self) -> bool:
        return self.separator == ";" and bool(re.search(r'\d,\d+"? *(;|\r|\n|$)', self.text))

    def _number(self, row: Row, column: int) -> float:
        cell, name = row[1][column], self.header[column] or f"column {column + 1}"
        grouped = _MAYBE_THOUSANDS.fullmatch(cell)
        if grouped and grouped[1] != ("," if self._has_decimal_commas else "."):
            raise self.error(row[0], f"{name} is {cell!r}, which is ambiguous; drop any grouping")
        text = {"true": "1", "false": "0"}.get(cell.lower(), cell.replace("−", "-"))
        try:
            value = float(text.replace(",", ".").removesuffix("%")) / (100 if "%" in text else 1)
        except ValueError:
            value = math.nan
        if not abs(value) < 1e38:
            problem = f"{name} is {cell!r}, which is not a number"
            raise self.error(row[0], f"{problem}; correct it, or remove the column")
        return value

    def error(self, line: int, message: str) -> ValueError:
        return ValueError(f"{self.path}, line {line}: {message}")


def _rows(path: Path, text: str, separator: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            if any(stripped := [cell.strip() for cell in cells]):
                yield reader.line_num, stripped
    except csv.Error as error:
        raise ValueError(f"{path}, line {reader.line_num}: not CSV ({error})") from error


def to_csv(rows: Sequence[Sequence[object]]) -> bytes:
    """CSV that a spreadsheet opens as text: no cell is a formula, and a BOM marks non-ASCII."""
    out = io.StringIO()
    csv.writer(out).writerows([_as_text(str(cell)) for cell in row] for row in rows)
    return out.getvalue().encode("ascii" if out.getvalue().isascii() else "utf-8-sig")


def _as_text(cell: str) -> str:
    is_formula = cell.startswith(tuple("=+-@\t\r")) and not re.fullmatch(r"[-+]?[\d.]+", cell)
    return "'" + cell if is_formula else cell
