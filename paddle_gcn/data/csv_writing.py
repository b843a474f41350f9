"""Write CSV that a spreadsheet displays unchanged."""

import csv
import io
import re
from collections.abc import Sequence

_FORMULA_STARTS = tuple("=+-@\t\r")
_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|inf)", re.ASCII)


def to_csv(rows: Sequence[Sequence[object]]) -> bytes:
    """A number stays a number, no text becomes a formula, and a BOM marks non-ASCII."""
    out = io.StringIO()
    csv.writer(out).writerows([_without_formula(str(cell)) for cell in row] for row in rows)
    text = out.getvalue()
    if text.isascii():
        return text.encode("ascii")
    return text.encode("utf-8-sig", errors="backslashreplace")


def _without_formula(cell: str) -> str:
    if cell.startswith(_FORMULA_STARTS) and not _NUMBER.fullmatch(cell):
        return "'" + cell
    return cell
