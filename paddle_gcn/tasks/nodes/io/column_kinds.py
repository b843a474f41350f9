"""Infers what each column of a node table holds: numbers, categories, vectors, or no feature."""

import re
from collections import Counter

import numpy as np

from ....data import cells
from ....data.features import Kind
from ....data.names import column_key
from ....notices import note, some_of
from .cell_lists import list_length
from .source import Columns

_MOST_CATEGORIES = 256  # Of a column that is one-hot encoded.
_MOST_WORDS_IN_A_CELL = 4  # On average. Longer cells are free text.
_LISTS = "they hold lists of indices or of unequal length, where a vector is needed"
_ROW_NUMBERS = "they only number the rows"
_ID_NAME = re.compile(
    r"(?i:(^|[^a-z])(id|uid|idx|index|no|nr|key|row|unnamed(\W*\d+)?)\W*$)|[a-z]I[dD]$|编号|序号"
)


def is_id_name(name: str) -> bool:
    return bool(_ID_NAME.search(name))


def infer_kinds(nodes: Columns, candidates: list[int]) -> dict[str, Kind]:
    """The kind of each column that is a feature. The others get a note."""
    table = nodes.table
    header = table.header
    kinds: dict[str, Kind] = {}
    left_out: dict[str, list[str]] = {}
    for column in candidates:
        kind = _kind(nodes, column, header[column])
        if isinstance(kind, str):
            left_out.setdefault(kind, []).append(header[column])
        else:
            kinds[header[column]] = kind
    if _LISTS in left_out and not kinds:
        problem = f"cannot read {some_of(left_out[_LISTS])} as features, since {_LISTS}"
        raise table.error(table.header_line, f"{problem}; rewrite them, or use ignore_columns=")
    for reason, names in left_out.items():
        note(f"{table.path.name}: these columns are left out, since {reason}: {some_of(names)}")
    return kinds


def _kind(nodes: Columns, column: int, name: str) -> Kind | str:
    """The kind of the column or, as a string, the reason why it is left out."""
    num_rows = len(nodes.lines)
    if column not in nodes.texts:
        distinct = np.unique(nodes.numbers[column])
        return _ROW_NUMBERS if _are_ids(distinct, num_rows, name) else None

    counts = Counter(nodes.texts[column])
    counts = Counter({text: n for text, n in counts.items() if not cells.is_missing(text)})
    if not counts:
        return "they are empty"
    if column_key(name) == "name":
        return "they are free text"
    length = list_length(counts)
    if length is not None:
        return length or _LISTS
    parsed = {text: cells.number(text) for text in counts}
    values = {text: value for text, value in parsed.items() if value is not None}
    is_mostly_numeric = 2 * sum(counts[text] for text in values) > counts.total()
    if is_mostly_numeric:
        distinct = np.array(list(values.values()))
        return _ROW_NUMBERS if _are_ids(distinct, num_rows, name) else None
    if _are_categories(counts):
        return []  # The categories are collected when the column is read.
    return "they are free text, or have too many values"


def _are_ids(distinct: np.ndarray, num_rows: int, name: str) -> bool:
    if len(distinct) <= 0.9 * num_rows or (distinct % 1 != 0).any():
        return False
    counts_up = distinct.min() in (0, 1) and np.ptp(distinct) == num_rows - 1
    return is_id_name(name) or (len(distinct) >= 10 and bool(counts_up))


def _are_categories(counts: Counter[str]) -> bool:
    filled = counts.total()
    # Categories repeat: twice on average or, in a table of a few rows, at least one of them.
    most_repeating = max(filled / 2, min(filled - 1, 3))
    most = min(_MOST_CATEGORIES, most_repeating)
    num_distinct = len({text.casefold() for text in counts})
    mean_words = sum(len(text.split()) for text in counts) / len(counts)
    return num_distinct <= most and mean_words <= _MOST_WORDS_IN_A_CELL
