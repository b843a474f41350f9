"""A column with a list of numbers in each cell, as the Geom-GCN sets have."""

import re
from collections.abc import Collection
from itertools import islice, pairwise

import numpy as np

from ....data import cells
from ....data.reading import require_fits
from .source import Columns

# Stricter than a cell's number: a leading zero shows a date or a telephone number.
_ITEM = re.compile(r"[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
_FEWEST_SPACED = 6  # Fewer numbers with only spaces between them may be a telephone number.


def list_length(texts: Collection[str]) -> int | None:
    """The length of the cells' vectors. It is 0 for other lists, and None for other cells."""
    # A single list among numbers is a typing mistake, so two are needed.
    first_lists = list(islice(filter(_is_list, texts), 2))
    if len(first_lists) < min(2, len(texts)):
        return None
    lengths = set()
    are_indices = True
    for items in map(_items, texts):
        if not _are_numbers(items):
            return None
        lengths.add(len(items))
        are_indices = are_indices and _may_be_indices(items)
    if are_indices or len(lengths) > 1:
        return 0
    return lengths.pop()


def vectors(nodes: Columns, column: int, length: int) -> np.ndarray:
    table = nodes.table
    name = table.header[column]
    texts = nodes.text(column)
    require_fits(table.path, (4 * len(texts) + len(name)) * length)  # Each feature gets a name.
    values = np.empty((len(texts), length), np.float32)
    for row, items in enumerate(map(_items, texts)):
        if len(items) != length or not _are_numbers(items):
            remedy = "correct it, or leave the column out with ignore_columns="
            problem = f"{name} is not a list of {length:,} numbers"
            raise table.error(nodes.lines[row], f"{problem}; {remedy}")
        values[row] = np.array(items, float)
    return values


def _items(text: str) -> list[str]:
    """Nested brackets and mixed separators are flattened."""
    return " ".join(cells.items(text.strip("[]()"))).split()


def _are_numbers(items: list[str]) -> bool:
    return all(map(_ITEM.fullmatch, set(items)))


def _is_list(text: str) -> bool:
    fewest = 2 if "[" in text or cells.has_separator(text) else _FEWEST_SPACED
    return len(_items(text)) >= fewest and cells.number(text.strip("()")) is None


def _may_be_indices(items: list[str]) -> bool:
    """Whether the items are increasing whole numbers."""
    if not all(map(str.isdecimal, items)):
        return False
    return all(a < b for a, b in pairwise(map(float, items)))
