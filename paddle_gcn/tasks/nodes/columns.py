"""From the columns of a node table to features: numbers as they are, and few words one-hot."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ...data.features import Kind
from ...data.labels import MISSING, label_text
from ...data.old_tables import Table, column_key
from ...notices import note, some_of
from .cell_lists import list_length, vectors

_MOST_VALUES = 256  # Of a column that becomes one-hot.
_MOST_DENSE = 1 << 26
_LISTS = "they hold lists of indices or of unequal length, where a vector is needed"
_ID_NAME = re.compile(
    r"(?i:(^|[^a-z])(id|uid|idx|index|no|nr|key|row|unnamed\W*\d*)\W*$)|[a-z]I[dD]$|编号|序号"
)


class Column(NamedTuple):
    name: str
    cells: Sequence[str]
    lines: Sequence[int]


def features_of(
    table: Table, columns: list[Column], settled: dict[str, Kind] | None
) -> tuple[Any, dict[str, Kind]]:
    """`[N, C]` features, and the columns that give them. A run has `settled` how each is read."""
    blocks, kinds, left_out = [], dict[str, Kind](), dict[str, list[str]]()
    counts, unused = Counter(each.name for each in columns), "the run was not trained on them"
    for column in columns:
        kind = _kind(table, column) if settled is None else settled.get(column.name, unused)
        if isinstance(kind, str):
            left_out.setdefault(kind, []).append(column.name)
            continue
        if counts[column.name] > 1:
            raise table.error(table.header_line, f"two columns are named {column.name}; rename one")
        if isinstance(kind, list):
            block, kind = _one_hot(column)
        else:
            block = vectors(table, *column, kind) if kind else _numbers(table, column)[:, None]
        blocks.append(sparse.coo_array(block))
        kinds[column.name] = kind
    if _LISTS in left_out and not kinds:
        problem = f"cannot read {some_of(left_out[_LISTS])} as features, since {_LISTS}"
        raise table.error(table.header_line, f"{problem}; rewrite them, or use ignore_columns=")
    for reason, dropped in left_out.items():
        note(f"{table.path.name}: left out, since {reason}: {some_of(dropped)}")
    if not kinds:
        return None, {}
    features = sparse.hstack(blocks, "csr", np.float32)
    size = features.shape[0] * features.shape[1]
    return features if size > max(_MOST_DENSE, 10 * features.nnz) else features.toarray(), kinds


def _kind(table: Table, column: Column) -> Kind | str:
    """What the column holds, or else why it is left out."""
    counts = {
        cell: n for cell, n in Counter(column.cells).items() if cell.casefold() not in MISSING
    }
    if not (filled := sum(counts.values())):
        return "they are empty"
    if column_key(column.name) == "name":
        return "they are free text"
    if (length := list_length(counts)) is not None:
        return length or _LISTS
    values = {cell: value for cell in counts if (value := table.number(cell)) is not None}
    if 2 * sum(counts[cell] for cell in values) > filled:
        numbers, rows = np.array(list(values.values())), len(column.cells)
        is_whole = len(counts) > 0.9 * rows and (numbers % 1 == 0).all()
        counts_up = len(numbers) >= 10 and np.ptp(numbers) == rows - 1 and numbers.min() in (0, 1)
        is_id = is_whole and (counts_up or _ID_NAME.search(column.name))
        return "they only number the rows" if is_id else None
    distinct = len({cell.casefold() for cell in counts})
    words = sum(len(cell.split()) for cell in counts) / len(counts)
    is_few = distinct <= min(_MOST_VALUES, max(filled / 2, min(filled - 1, 3)))
    return [] if is_few and words <= 4 else "they are free text, or have too many values"


def _numbers(table: Table, column: Column) -> np.ndarray:
    gaps = {cell for cell in set(column.cells) if cell.casefold() in MISSING}
    cells = ["0" if cell in gaps else cell for cell in column.cells] if gaps else column.cells
    try:
        values = table.numbers(cells, lambda n: (column.lines[n], column.name))
    except ValueError as error:
        raise ValueError(f"{error}, or leave the column out with ignore_columns=") from None
    if gaps:
        is_gap = np.array([cell in gaps for cell in column.cells])
        if is_gap.all():
            raise table.error(table.header_line, f"the column {column.name} is empty; fill it in")
        values[is_gap] = median = np.median(values[~is_gap])
        note(
            f"{table.path.name}: {is_gap.sum():,} gaps in {column.name} get its median, {median:g}"
        )
    return values.astype(np.float32)


def _one_hot(column: Column) -> tuple[sparse.coo_array, list[str]]:
    """An empty cell sets no value. Letter case makes no difference."""
    spellings: dict[str, str] = {}
    for cell, _ in Counter(column.cells).most_common():
        spellings.setdefault(label_text(cell).casefold(), label_text(cell))
    keys = sorted(spellings.keys() - {""}) or [""]
    places = {key: place for place, key in enumerate(keys) if key}
    found = np.array([places.get(label_text(cell).casefold(), -1) for cell in column.cells])
    rows = np.flatnonzero(found >= 0)
    block = sparse.coo_array(
        (np.ones(len(rows), np.float32), (rows, found[rows])), (len(found), len(keys))
    )
    return block, [spellings[key] for key in keys]
