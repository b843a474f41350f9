"""What a cell holds: nothing, a number, or a list. Every reader follows these rules."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np

MISSING = frozenset(["", "?", "na", "n/a", "#n/a", "#na", "<na>", "nan", "null", "\\n", "-", "—"])
LARGEST = 1e38  # About the largest value that float32 holds.

Decimal = Literal["point", "comma", "either"]
"""The decimal mark. The other mark groups thousands. With "either", `1,234` has decimals."""

_TRUTH = {"true": 1, "false": 0, "wahr": 1, "falsch": 0, "vrai": 1, "faux": 0}
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,' ])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
_CURRENCY = re.compile(r"^(-?)[$€£¥]\s?|\s?[$€£¥%]$")
_LIST_SEPARATOR = re.compile("[|;,；，、]")
_QUOTED = re.compile(r"""'([^']*)'|"([^"]*)\"""")
_BRACKETS = "[]", "()", "{}"


class AmbiguousNumber(ValueError):
    """A number such as 1,234, in a file that does not show which mark is the decimal mark."""


def is_missing(cell: str) -> bool:
    return cell.casefold() in MISSING


def number(cell: str, decimal: Decimal | None = "either") -> float | None:
    """The value of a cell, or None if it is not a number.

    True is 1, 5% is 0.05, and (5) is −5 as in accounts. Currency signs are dropped.
    """
    if cell.casefold() in _TRUTH:
        return float(_TRUTH[cell.casefold()])
    text = unicodedata.normalize("NFKC", cell).replace("−", "-")
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    text = _without_grouping(_CURRENCY.sub(r"\1", text), decimal)
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        return None
    if "_" in text or not abs(value) < LARGEST:  # Python reads 1_0 as 10.
        return None
    if cell.endswith("%"):
        return value / 100
    return value


def _without_grouping(text: str, decimal: Decimal | None) -> str:
    grouped = _GROUPED.fullmatch(text)
    if not grouped:
        return text
    mark = grouped[1]
    if _MAYBE_THOUSANDS.fullmatch(text):
        if decimal is None:
            raise AmbiguousNumber
        mark_name = "comma" if mark == "," else "point"
        if decimal in ("either", mark_name):
            return text
    return text.replace(mark, "")


def shows_decimal_mark(text: str) -> bool:
    """Whether the mark in a number must be decimal: it is in 0,5, but not in 1,234 or 0,1."""
    is_pair_of_flags = re.fullmatch("[01],[01]", text)
    return not (is_pair_of_flags or _MAYBE_THOUSANDS.fullmatch(text))


def numbers(
    cells: Sequence[str] | np.ndarray,
    decimal: Decimal | None,
    error: Callable[[int, str], ValueError],
) -> np.ndarray:
    """float64, with NaN for missing values. `error` takes a cell's index and the problem."""
    values: dict[str, float] = {}
    for index, cell in enumerate(cells):
        if cell in values:
            continue
        try:
            value = np.nan if is_missing(cell) else number(cell, decimal)
        except AmbiguousNumber:
            whole = re.sub("[.,]", "", cell)
            raise error(
                index,
                f"is {cell!r}, which is ambiguous: it may be {whole} or have decimals; drop any "
                "grouping of thousands, or pass decimal=point or decimal=comma",
            ) from None
        if value is None:
            problem = "which is not a number; correct it, or leave it empty if it is missing"
            raise error(index, f"is {cell[:60]!r}, {problem}")
        values[cell] = value
    return np.fromiter(map(values.__getitem__, cells), float, len(cells))


def is_bracketed(cell: str) -> bool:
    return cell[:1] + cell[-1:] in _BRACKETS


def has_separator(cell: str) -> bool:
    return bool(_LIST_SEPARATOR.search(cell))


def items(cell: str, at_spaces: bool = True) -> list[str]:
    """The items of a list such as `a|b`, `0,1,1`, `[0.5 2]` or `['cat', 'dog']`.

    With `at_spaces`, a cell without any other separator is split at its spaces.
    """
    if is_bracketed(cell):
        cell = cell[1:-1].strip()
        if cell[:1] in ("'", '"'):
            return [single or double for single, double in _QUOTED.findall(cell)]
    if has_separator(cell):
        found = [item.strip() for item in _LIST_SEPARATOR.split(cell)]
    elif at_spaces:
        found = cell.split()
    else:
        found = [cell]
    return [item for item in found if item]
