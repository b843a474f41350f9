"""One file of a TU data set: rows of numbers, as programs and spreadsheets save them.

`Table` does not fit these files: one line may mix separators, an empty line may be a missing
target, and node numbers need float64. So NumPy parses them.
"""

import io
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ....data.cells import Decimal
from ....data.labels import Written
from ....data.reading import require_fits
from ....data.tables import used_width
from ....notices import note

_HAS_NUMBER = re.compile(r"(^|[,;|\t]) *[-+.\d][-+.\deE ]*([,;|\t]|$)")


class _Row(NamedTuple):
    line: int  # From 1.
    text: str


def read_numbers(file: Path, text: str, decimal: Decimal | None) -> np.ndarray:
    """`[rows, columns]` float64. By default, 0,5 means 0.5 if the file has another separator."""
    text = _plain(text)
    top = _first_true(_HAS_NUMBER.search(line) and line[0] != "#" for line in io.StringIO(text))
    *skipped, body = text.split("\n", top)
    if re.search(r"\w", "".join(skipped)):
        note(f"{file.name}: the text above line {top + 1} is left out")
    body = _with_points(body, decimal)
    body = body.translate(str.maketrans(",;|\xa0", "    "))
    if not body.strip():
        return np.empty((0, 1))
    try:
        values = np.loadtxt(io.StringIO(body), ndmin=2)
        if np.isfinite(values).all():
            return values
    except ValueError:
        pass
    raise ValueError(f"{file}, {_first_mistake(body, top + 1)}")


def read_targets(
    file: Path, text: str, decimal: Decimal | None, counts: tuple[int, ...]
) -> Written:
    """A file of targets, some of which may be missing. It must have one of `counts` rows."""
    rows = _target_rows(file, _with_points(_plain(text), decimal), counts)
    cells = [re.split(r" *[,;|\t] *| +", row.text.strip(" \xa0")) for row in rows]
    width = max(1, *map(used_width, cells))
    for row, targets in zip(rows, cells, strict=True):
        if len(targets) < width and row.text.strip():
            problem = f"{len(targets)} targets, but other lines have {width}"
            raise ValueError(f"{file}, line {row.line}: {problem}")
    require_fits(file, 8 * len(cells) * width)
    table = np.array([(targets + [""] * width)[:width] for targets in cells], object)
    return Written(file, table, lines=[row.line for row in rows])


def _target_rows(file: Path, text: str, counts: tuple[int, ...]) -> list[_Row]:
    """The lines that hold targets. An empty line is a missing target only if the count needs it."""
    lines = text.removesuffix("\n").split("\n")
    rows = [_Row(number, line) for number, line in enumerate(lines, 1) if not line.startswith("#")]
    filled = [row for row in rows if row.text.strip()]
    top = _first_true(_HAS_NUMBER.search(row.text) or "nan" in row.text.lower() for row in filled)
    title = set(filled[:top])
    without_title = [row for row in rows if row not in title]
    for candidate in (filled, filled[top:], rows, without_title):
        if len(candidate) in counts:
            if top and filled[0] not in candidate:
                note(f"{file.name}: the text above line {candidate[0].line} is left out")
            return candidate
    raise ValueError(f"{file} has {len(filled) - top:,} rows, but should have {counts[0]:,}")


def _first_true(conditions: Iterable[object]) -> int:
    """The index of the first true condition, or 0 if there is none."""
    return next((index for index, condition in enumerate(conditions) if condition), 0)


def _plain(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text).replace("−", "-").replace('"', "")


def _with_points(body: str, decimal: Decimal | None) -> str:
    """Replace decimal commas with points."""
    if decimal == "point" or not re.search(r"\d,\d", body):
        return body
    if decimal == "comma" or re.search(r"\d[;\t|]|\d,\d+, \d", body):
        return re.sub(r"(?<=\d),(?=\d)", ".", body)
    return body


def _first_mistake(body: str, first_line: int) -> str:
    width = None
    for line, text in enumerate(body.split("\n"), first_line):
        cells = text.partition("#")[0].split()
        for cell in cells:
            if not re.fullmatch(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d{1,2})?", cell, re.ASCII):
                return f"line {line}: {cell!r} is not a number; correct it"
        width = width or len(cells)
        if cells and len(cells) != width:
            return (
                f"line {line}: {len(cells)} numbers, but the lines above have {width}; give each "
                "line the same count, and write decimals with a point"
            )
    return "it is not a table of numbers"
