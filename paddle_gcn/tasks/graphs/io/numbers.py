"""One file of a TU data set: rows of numbers, as programs and spreadsheets save them.

These are no `Table`: one line may mix its separators, an empty line may be a missing target, and
node numbers need float64. NumPy's parser does all that.
"""

import io
import re
from pathlib import Path

import numpy as np

from ....data.cells import Decimal
from ....data.labels import Written
from ....data.reading import require_fits
from ....notices import note

_HAS_NUMBER = re.compile(r"(^|[,;|\t]) *[-+.\d][-+.\deE ]*([,;|\t]|$)")


def read_numbers(file: Path, text: str, decimal: Decimal | None) -> np.ndarray:
    """`[rows, columns]` float64. Unless `decimal` says, 0,5 is a half beside other separators."""
    text = _plain(text)
    is_data = (_HAS_NUMBER.search(line) and line[0] != "#" for line in io.StringIO(text))
    top = next((place for place, found in enumerate(is_data) if found), 0)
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
    """The same for targets, which may be missing. There must be one of `counts` rows."""
    lines = _with_points(_plain(text), decimal).removesuffix("\n").split("\n")
    every = [(line, text) for line, text in enumerate(lines, 1) if not text.startswith("#")]
    filled = [row for row in every if row[1].strip()]
    is_data = (_HAS_NUMBER.search(text) or "nan" in text.lower() for _, text in filled)
    top = next((place for place, found in enumerate(is_data) if found), 0)
    # An empty line is a missing target only if the count asks for that.
    title = set(filled[:top])
    choices = filled, filled[top:], every, [row for row in every if row not in title]
    rows = next((each for each in choices if len(each) in counts), None)
    if rows is None:
        raise ValueError(f"{file} has {len(filled) - top:,} rows, but should have {counts[0]:,}")
    if top and filled[0] not in rows:
        note(f"{file.name}: the text above line {rows[0][0]} is left out")
    cells = [re.split(r" *[,;|\t] *| +", text.strip(" \xa0")) for _, text in rows]
    width = max(max(n for n, cell in enumerate(["0", *each]) if cell) for each in cells) or 1
    for (line, text), each in zip(rows, cells, strict=True):
        if len(each) < width and text.strip():
            raise ValueError(f"{file}, line {line}: {len(each)} targets, but others have {width}")
    require_fits(file, 8 * len(cells) * width)
    table = np.array([(each + [""] * width)[:width] for each in cells], object)
    return Written(file, table, None, [line for line, _ in rows])


def _plain(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text).replace("−", "-").replace('"', "")


def _with_points(body: str, decimal: Decimal | None) -> str:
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
    return "it is no table of numbers"
