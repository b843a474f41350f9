"""Which nodes train, validate and test: as a table's columns say, or else at random."""

import re

import numpy as np

from ...data.labels import MISSING
from ...data.old_tables import Table, column_key
from ...data.splits import hold_out
from ...notices import note
from .columns import Column

_PARTS = {"train": 0, "training": 0, "test": 2, "testing": 2}
_PARTS |= dict.fromkeys(["val", "valid", "validation", "dev"], 1)
_NEITHER = MISSING | {"none", "unlabeled", "unlabelled", "unused"}
_MASK = re.compile(f"(?:is|in|mask)?({'|'.join(_PARTS)})(?:mask|set|split)?")
_FLAGS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False, "": False}


def given_parts(table: Table, columns: list[Column], count: int) -> tuple[np.ndarray, list[Column]]:
    """Each node's part, or −1, and the columns that remain."""
    parts, used = np.full(count, -1), []
    for column in columns:
        key, values = column_key(column.name), {cell.casefold() for cell in column.cells}
        is_worded = values <= _PARTS.keys() | _NEITHER and len(values & _PARTS.keys()) > 1
        flags = {value: _FLAGS.get(value.removesuffix(".0")) for value in values}
        if key == "split" or is_worded:
            for line, cell in zip(column.lines, column.cells, strict=True):
                if cell.casefold() not in _PARTS.keys() | _NEITHER:
                    raise table.error(
                        line, f"split is {cell!r}; write train, validation, test or nothing"
                    )
            found = np.array([_PARTS.get(cell.casefold(), -1) for cell in column.cells])
        elif (mask := _MASK.fullmatch(key)) and None not in flags.values():
            found = np.where(
                [bool(flags[cell.casefold()]) for cell in column.cells], _PARTS[mask[1]], -1
            )
        else:
            continue
        if (clashes := (found >= 0) & (parts >= 0) & (found != parts)).any():
            problem = f"{column.name} puts the node in a second part of the split; correct it"
            raise table.error(column.lines[clashes.argmax()], f"{problem}, or use ignore_columns=")
        parts = np.maximum(parts, found)
        used.append(column.name)
    if used:
        note(f"{table.path.name}: the split is from {', '.join(used)}")
    return parts, [column for column in columns if column.name not in used]


def split(labels: np.ndarray, given: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The given parts, or else 60, 20 and 20% of each class's labelled nodes."""
    train, validation, test = (np.flatnonzero((given == k) & (labels >= 0)) for k in range(3))
    if not len(train):
        train = np.flatnonzero((given < 0) & (labels >= 0))
    if (given < 0).all() and np.bincount(labels[train]).max(initial=0) > 2:
        train, test = (train[part] for part in hold_out(labels[train], 0.2))
    if len(train) and not len(validation):
        train, validation = (train[part] for part in hold_out(labels[train], 0.25))
    return train, validation, test
