"""Tables as people save them: any separator, a title above the header, blank rows, no header."""

from __future__ import annotations

import io
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..notices import some_of
from . import cells
from .byte_tables import read_bytes
from .cells import Decimal
from .dialects import MAX_CELL_LENGTH, Dialect, find_decimal, find_dialect
from .names import column_key
from .text import read_text

if TYPE_CHECKING:
    import pandas

_CELLS_AT_ONCE = 1 << 21


class Rows(NamedTuple):
    """Some columns of a table, without its blank rows and its repeated headers."""

    lines: np.ndarray  # [n], from 1.
    numbers: np.ndarray  # [n, K] float32, with NaN for missing values.
    texts: dict[int, np.ndarray]  # [n] strings for each column.


@dataclass(frozen=True)
class Table:
    """A file whose dialect is known. Columns are numbered from 0."""

    path: Path
    text: str = field(repr=False)
    dialect: Dialect
    decimal: Decimal | None
    has_header: bool = True

    @classmethod
    def open(
        cls,
        path: Path,
        is_header: Callable[[list[str]], bool],
        encoding: str | None = None,
        decimal: Decimal | None = None,
    ) -> Table:
        """The header is the first row that `is_header` accepts, or else the first full row."""
        text = read_text(path, encoding)
        if "\0" in text:
            raise ValueError(f"{path} is not a text table; save it as CSV, or check encoding=")
        dialect = find_dialect(path, text, is_header)
        return cls(path, text, dialect, decimal or find_decimal(text, dialect.separator))

    def without_header(self) -> Table:
        """The same table with its first row as data, and columns named "column 1" and so on."""
        return replace(self, has_header=False)

    @property
    def header_line(self) -> int:
        return self.dialect.header.line

    @property
    def header(self) -> list[str]:
        first = self.dialect.header.cells
        if self.has_header:
            return first
        width = max(map(used_width, [first, *(row.cells for row in self.dialect.sample)]))
        return [f"column {number}" for number in range(1, width + 1)]

    @property
    def sample(self) -> list[list[str]]:
        """The first rows of data, each as wide as the header."""
        rows = self.dialect.sample
        if not self.has_header:
            rows = [self.dialect.header, *rows]
        width = len(self.header)
        return [(row.cells + [""] * width)[:width] for row in rows]

    def column(self, names: Sequence[str]) -> int | None:
        """The first of `names` in the header, whatever its letter case and punctuation."""
        keys = list(map(column_key, self.header))
        name = next((name for name in names if name in keys), None)
        if name is None:
            return None
        if keys.count(name) > 1:
            raise self.error(self.header_line, f"two columns are named {name}; rename one")
        return keys.index(name)

    def chosen(self, name: str, option: str) -> int:
        """The column that the user gave by its name, or by its number from 1. The last is −1."""
        header = self.header
        if header.count(name) == 1:
            return header.index(name)
        if re.fullmatch(r"-?\d{1,9}", name):
            number = int(name)
            if 0 < number <= len(header):
                return number - 1
            if -used_width(header) <= number < 0:
                return used_width(header) + number
        has_letters = any(map(str.isalpha, name))
        index = None
        if has_letters:
            index = self.column([column_key(name)])
        if index is None:
            columns = some_of(list(filter(None, header)))
            raise ValueError(f"{self.path} has no column {name!r} for {option}= (it has {columns})")
        return index

    def error(self, line: int, message: str) -> ValueError:
        return ValueError(f"{self.path}, line {line}: {message}")

    def read(self, numbers: Sequence[int] = (), texts: Sequence[int] | None = None) -> Rows:
        """Read the columns `numbers` and `texts`. By default, all other columns are text."""
        if texts is None:
            texts = sorted(set(range(len(self.header))) - set(numbers))
        chunks = [
            Rows(
                lines,
                self._numbers(frame, list(numbers), lines),
                {column: self._texts(frame, column, lines) for column in texts},
            )
            for frame, lines in self._frames(numbers)
        ]
        return Rows(
            np.concatenate([chunk.lines for chunk in chunks]),
            np.concatenate([chunk.numbers for chunk in chunks]),
            {column: np.concatenate([each.texts[column] for each in chunks]) for column in texts},
        )

    def read_pixels(self, pixels: Sequence[int], texts: Sequence[int]) -> Rows:
        """As `read`, but the numbers are uint8 if the table is plain and they are all bytes."""
        separator = self.dialect.separator
        found = read_bytes(self.text, self._start, separator, len(self.header), pixels, texts)
        first_row = self.text[self.dialect.header.start : self._start]
        repeats_header = self.has_header and self.text.find(first_row, self._start) >= 0
        if found is None or repeats_header:
            return self.read(pixels, texts)
        values, cells_of = found
        return Rows(self._first_line + np.arange(len(values)), values, cells_of)

    @property
    def _start(self) -> int:
        """Where the data begins in the text."""
        if self.has_header:
            return self.dialect.header.end
        return self.dialect.header.start

    @property
    def _first_line(self) -> int:
        return len(self.text[: self._start].splitlines()) + 1

    def parse(self, texts: np.ndarray, lines: np.ndarray, name: str) -> np.ndarray:
        """A column of text as float64, with NaN for missing values."""
        return cells.numbers(
            texts, self.decimal, lambda row, problem: self.error(lines[row], f"{name} {problem}")
        )

    def _frames(self, numbers: Sequence[int]) -> Iterator[tuple[pandas.DataFrame, np.ndarray]]:
        """Chunks of rows, with their line numbers. pandas parses `numbers` where it can."""
        import pandas

        header = self.dialect.header
        next_line = self._first_line
        # One column more than any row should have, so that a row that is too long is detected.
        width = 1 + max(len(row.cells) for row in (header, *self.dialect.sample))
        as_text = set(range(width))
        # pandas would silently take an ambiguous point as the decimal mark.
        is_point_ambiguous = self.decimal is None and "." in self.text
        if not is_point_ambiguous:
            as_text -= set(numbers)
        separator = r"\s+" if self.dialect.separator == " " else self.dialect.separator
        decimal_mark = "," if self.decimal == "comma" else "."
        body = io.BytesIO((self.text[self._start :] or "\n").encode())
        try:
            reader = pandas.read_csv(
                body,
                sep=separator,
                names=range(width),
                index_col=False,
                dtype=dict.fromkeys(as_text, object),
                decimal=decimal_mark,
                keep_default_na=False,
                na_values=[""],
                skipinitialspace=True,
                skip_blank_lines=False,
                low_memory=False,
                chunksize=max(1, _CELLS_AT_ONCE // width),
            )
            for frame in _without_warnings(reader):
                line_counts = self._line_counts(frame)
                lines = next_line + np.cumsum(line_counts) - line_counts
                next_line += int(line_counts.sum())
                is_data = self._is_data(frame, lines)
                if is_data.all():
                    yield frame, lines
                else:
                    yield frame[is_data], lines[is_data]
        except pandas.errors.ParserError as error:
            raise self._parser_error(str(error)) from None

    def _line_counts(self, frame: pandas.DataFrame) -> np.ndarray:
        """The number of lines in each row. A quoted cell may span several."""
        counts = np.ones(len(frame), np.int64)
        if '"' not in self.text:
            return counts
        for column in _text_columns(frame):
            texts = frame[column].tolist()
            counts += [text.count("\n") if isinstance(text, str) else 0 for text in texts]
        return counts

    def _is_data(self, frame: pandas.DataFrame, lines: np.ndarray) -> np.ndarray:
        """Which rows are data: not blank, not a repeated header and not a Markdown code fence.

        Fast tests pick the suspect rows, and only those are examined. A long row is an error.
        """
        header = self.header
        is_filled = frame.notna().to_numpy()
        is_long = is_filled[:, len(header) :].any(axis=1)
        is_data = is_filled.any(axis=1)
        first = next(column for column, name in enumerate(header) if name)
        is_like_header = (frame[first] == header[first]).to_numpy()
        may_be_blank = is_data & (is_filled.sum(axis=1) < 2)
        if may_be_blank.any():
            first_cells = _strings(frame[0].to_numpy(object))
            may_be_blank &= np.array([not text or text.startswith("```") for text in first_cells])
        for row in np.flatnonzero(is_long | is_like_header | may_be_blank):
            found = _strings(frame.iloc[row].to_numpy(object))
            if used_width(found) > len(header):
                problem = f"{used_width(found)} cells, but the header has {len(header)}"
                raise self.error(lines[row], problem)
            is_header = list(found[: len(header)]) == header  # Concatenated files repeat it.
            is_data[row] = any(found) and not (is_header or found[0].startswith("```"))
        return is_data

    def _numbers(
        self, frame: pandas.DataFrame, columns: list[int], lines: np.ndarray
    ) -> np.ndarray:
        """The columns as float32. Those that pandas could not parse follow the rules of `cells`."""
        values = np.empty((len(frame), len(columns)), np.float32)
        is_plain = ~np.isin(columns, _text_columns(frame))
        with np.errstate(over="ignore"):
            if is_plain.all():
                values = frame[columns].to_numpy(np.float32)
            else:
                values[:, is_plain] = frame[np.array(columns)[is_plain]].to_numpy(np.float32)
        is_plain &= ~np.isinf(values).any(axis=0)
        for index in np.flatnonzero(~is_plain):
            texts = self._texts(frame, columns[index], lines)
            values[:, index] = self.parse(texts, lines, self.header[columns[index]])
        return values

    def _texts(self, frame: pandas.DataFrame, column: int, lines: np.ndarray) -> np.ndarray:
        texts = _strings(frame[column].to_numpy(object))
        lengths = list(map(len, texts))
        if max(lengths, default=0) > MAX_CELL_LENGTH:
            problem = f"a cell is longer than {MAX_CELL_LENGTH:,} characters"
            raise self.error(
                lines[np.argmax(lengths)], f"{problem}; shorten it, or close its quote"
            )
        return texts

    def _parser_error(self, message: str) -> ValueError:
        lines_above = self._first_line - 1
        long_row = re.search(r"in line (\d+), saw (\d+)", message)
        if long_row:
            problem = f"{long_row[2]} cells, but the header has {len(self.header)}"
            return self.error(lines_above + int(long_row[1]), problem)
        open_quote = re.search(r"inside string starting at row (\d+)", message)
        if open_quote:
            return self.error(lines_above + int(open_quote[1]) + 1, "a quote is not closed")
        return ValueError(f"{self.path} cannot be read as CSV ({message.strip()})")


def _without_warnings(reader: Iterator[pandas.DataFrame]) -> Iterator[pandas.DataFrame]:
    """pandas warns of a first row that is too long, which `_is_data` refuses."""
    while True:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            frame = next(reader, None)
        if frame is None:
            return
        yield frame


def _text_columns(frame: pandas.DataFrame) -> list[int]:
    return [column for column, dtype in frame.dtypes.items() if dtype.kind not in "biuf"]


def _strings(values: np.ndarray) -> np.ndarray:
    """The cells as stripped text. pandas has NaN for an empty cell, and NaN differs from itself."""
    return np.array([str(value).strip() if value == value else "" for value in values], object)


def used_width(row: Sequence[str] | np.ndarray) -> int:
    """The length of a row without its trailing empty cells."""
    return max((number for number, cell in enumerate(row, start=1) if cell), default=0)
