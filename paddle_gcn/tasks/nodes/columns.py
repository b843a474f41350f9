"""From the columns of a node table to features: numbers as they are, and few words one-hot."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ...data.labels import MISSING, label_text
from ...data.reading import BY_POSITION
from ...data.sources import plain_name
from ...data.tables import Table, column_key
from ...notices import note, some_of

_MOST_VALUES = 256  # Of a column that becomes one-hot.
_MOST_DENSE = 1 << 26
_ID_NAME = re.compile(
    r"(?i:(^|[^a-z])(id|uid|idx|index|no|nr|key|row|unnamed\W*\d*)\W*$)|[a-z]I[dD]$|编号|序号"
)


class Column(NamedTuple):
    name: str
    cells: Sequence[str]
    lines: Sequence[int]


def features_of(
    table: Table, columns: list[Column], wanted: Sequence[str] | None
) -> tuple[Any, list[str]]:
    """`[N, C]` features and their names. A run's `wanted` names settle how each column is read."""
    blocks, names, left_out = [], list[str](), dict[str, list[str]]()
    kinds = {plain_name(name): "numbers" for name in wanted or ()}
    kinds |= {plain_name(name.partition("=")[0]): "words" for name in wanted or () if "=" in name}
    for column in columns:
        kind = kinds.get(plain_name(column.name), "the run was not trained on them")
        kind = (
            _kind(table, column) if wanted is None else "numbers" if wanted == BY_POSITION else kind
        )
        if kind == "numbers":
            blocks.append(sparse.coo_array(_numbers(table, column)[:, None]))
            names.append(column.name)
        elif kind == "words":
            block, values = _one_hot(column)
            blocks.append(block)
            names += [f"{column.name}={value}" for value in values]
        else:
            left_out.setdefault(kind, []).append(column.name)
    for reason, dropped in left_out.items():
        note(f"{table.path.name}: left out, since {reason}: {some_of(dropped)}")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise table.error(table.header_line, f"two columns are named {repeated[0]}; rename one")
    if not names:
        return None, []
    features = sparse.hstack(blocks, "csr", np.float32)
    size = features.shape[0] * features.shape[1]
    return features if size > max(_MOST_DENSE, 10 * features.nnz) else features.toarray(), names


def _kind(table: Table, column: Column) -> str:
    """Whether the column holds "numbers" or "words", or else why it is left out."""
    counts = {
        cell: n for cell, n in Counter(column.cells).items() if cell.casefold() not in MISSING
    }
    filled, values = sum(counts.values()), {cell: table.number(cell) for cell in counts}
    if not filled:
        return "they are empty"
    if column_key(column.name) == "name":
        return "they are free text"
    if 2 * sum(n for cell, n in counts.items() if values[cell] is not None) > filled:
        numbers = np.array([value for value in values.values() if value is not None])
        is_whole = len(counts) > 0.9 * len(column.cells) and (numbers % 1 == 0).all()
        counts_up = (
            len(numbers) >= 10
            and np.ptp(numbers) == len(column.cells) - 1
            and numbers.min() in (0, 1)
        )
        is_id = is_whole and (counts_up or _ID_NAME.search(column.name))
        return "they only number the rows" if is_id else "numbers"
    distinct = len({cell.casefold() for cell in counts})
    words = sum(len(cell.split()) for cell in counts) / len(counts)
    is_few = distinct <= min(_MOST_VALUES, max(filled / 2, min(filled - 1, 3)))
    return "words" if is_few and words <= 4 else "they are free text, or have too many values"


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
