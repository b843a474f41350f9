"""One file of a TU data set: rows of numbers, as programs and spreadsheets save them."""

import io
import re
from pathlib import Path

import numpy as np

from ...notices import note


def read_numbers(file: Path, text: str, decimal_commas: bool) -> np.ndarray:
    """`[rows, columns]` float64. With `decimal_commas`, or any semicolon, 0,5 is a half."""
    text = re.sub(r"\r\n?", "\n", text).replace("−", "-").replace('"', "")
    skipped = ""
    for line in io.StringIO(text):
        if re.search(r"(^|[,;|\t]) *[-+.\d][-+.\deE ]*([,;|\t]|$)", line) and line[0] != "#":
            break
        skipped += line
    skipped = skipped if len(skipped) < len(text) else ""
    if re.search(r"\w", skipped):
        note(f"{file.name}: the text above line {skipped.count(chr(10)) + 1} is left out")
    body = text[len(skipped) :]
    if re.search(r"\d,\d", body) and (decimal_commas or re.search(r"\d[;\t|]|\d,\d+, \d", body)):
        body = re.sub(r"(?<=\d),(?=\d)", ".", body)
    body = body.translate(str.maketrans(",;|\xa0", "    "))
    if not body.strip():
        return np.empty((0, 1))
    try:
        values = np.loadtxt(io.StringIO(body), ndmin=2)
        if np.isfinite(values).all():
            return values
    except ValueError:
        pass
    raise ValueError(f"{file}, {_first_mistake(body, skipped.count(chr(10)) + 1)}")


def _first_mistake(body: str, first_line: int) -> str:
    width = None
    for line, text in enumerate(body.split("\n"), first_line):
        cells = text.partition("#")[0].split()
        for cell in cells:
            if not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?", cell, re.ASCII):
                return f"line {line}: {cell!r} is not a number; correct it"
        width = width or len(cells)
        if cells and len(cells) != width:
            return (
                f"line {line}: {len(cells)} numbers, but the lines above have {width}; give each "
                "line the same count, and write decimals with a point"
            )
    return "it is no table of numbers"
