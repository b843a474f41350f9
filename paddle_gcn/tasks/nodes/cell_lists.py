"""A column with a list of numbers in each cell, as the Geom-GCN sets have."""

import re
from collections.abc import Collection, Sequence
from itertools import islice, pairwise

import numpy as np

from ...data.old_tables import Table
from ...data.reading import require_fits

_NUMBER = re.compile(r"[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
_FEWEST_SPACED = 6  # Fewer numbers with only spaces between them may be a telephone number.


def list_length(cells: Collection[str]) -> int | None:
    """The length of the cells' vectors. It is 0 for other lists, and None if they are no lists."""
    some = list(islice(filter(_is_list, cells), 2))  # One among numbers is a typing mistake.
    if len(some) < min(2, len(cells)) or not all(map(_has_only_numbers, cells)):
        return None
    lengths = {len(_items(cell)) for cell in cells}
    return lengths.pop() if len(lengths) == 1 and not all(map(_may_be_indices, cells)) else 0


def vectors(
    table: Table, name: str, cells: Sequence[str], lines: Sequence[int], length: int
) -> np.ndarray:
    require_fits(table.path, 4 * len(cells) * length)
    values = np.empty((len(cells), length), np.float32)
    for row, (cell, line) in enumerate(zip(cells, lines, strict=True)):
        if len(items := _items(cell)) != length or not _has_only_numbers(cell):
            remedy = "correct it, or leave the column out with ignore_columns="
            raise table.error(line, f"{name} is no list of {length:,} numbers; {remedy}")
        values[row] = np.array(items, float)
    return values


def _items(cell: str) -> list[str]:
    return cell.strip("[]()").replace(",", " ").replace(";", " ").replace("|", " ").split()


def _has_only_numbers(cell: str) -> bool:
    return all(map(_NUMBER.fullmatch, set(_items(cell))))


def _is_list(cell: str) -> bool:
    fewest = 2 if re.search(r"[\[,;|]", cell) else _FEWEST_SPACED
    return len(_items(cell)) >= fewest and Table.number(cell.strip("()")) is None


def _may_be_indices(cell: str) -> bool:
    items = _items(cell)
    return all(map(str.isdecimal, items)) and all(float(a) < float(b) for a, b in pairwise(items))
