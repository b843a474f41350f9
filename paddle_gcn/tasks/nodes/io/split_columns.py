"""The training, validation and test split: from a table's columns, or else at random."""

import re

import numpy as np

from ....data import cells
from ....data.names import SPLIT_COLUMNS, SPLITS, column_key, split_word
from ....data.splits import hold_out
from .source import Columns

_NO_SPLIT = -1
_UNUSED = {"none", "unlabeled", "unlabelled", "unused"}
_MASK_AFFIXES = re.compile("^(is|in|mask)|mask$")
_FLAG_WORDS = {"yes": 1, "no": 0, "": 0}


def masked_split(name: str) -> str | None:
    """The split that a mask column stands for, such as "train" for `train_mask`."""
    return split_word(_MASK_AFFIXES.sub("", column_key(name)))


def is_split_column(name: str, texts: np.ndarray) -> bool:
    if column_key(name) == "split":
        return True
    distinct = set(texts)
    if _is_mask(name, distinct):
        return True
    words = {text.casefold() for text in distinct if not _is_unused(text)}
    fewest = 1 if column_key(name) in SPLIT_COLUMNS else 2
    return len(words) >= fewest and all(map(split_word, words))


def given_splits(nodes: Columns, columns: list[int]) -> np.ndarray:
    """Each node's index in SPLITS, or −1."""
    splits = np.full(len(nodes.lines), _NO_SPLIT)
    for column in columns:
        found = _splits_in(nodes, column)
        clashes = (found >= 0) & (splits >= 0) & (found != splits)
        if clashes.any():
            name = nodes.table.header[column]
            problem = f"{name} puts the node in a second split"
            remedy = "correct it, or use ignore_columns="
            raise nodes.table.error(nodes.lines[clashes.argmax()], f"{problem}; {remedy}")
        splits = np.maximum(splits, found)
    return splits


def split(labels: np.ndarray, given: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The given splits, or else 60, 20 and 20% of each class's labelled nodes."""
    is_labelled = labels >= 0
    train, validation, test = (
        np.flatnonzero((given == index) & is_labelled) for index in range(len(SPLITS))
    )
    if not len(train):
        train = np.flatnonzero((given < 0) & is_labelled)
    if (given < 0).all() and np.bincount(labels[train]).max(initial=0) > 2:
        train, test = (train[rows] for rows in hold_out(labels[train], 0.2))
    if len(train) and not len(validation):
        train, validation = (train[rows] for rows in hold_out(labels[train], 0.25))
    return train, validation, test


def _splits_in(nodes: Columns, column: int) -> np.ndarray:
    name = nodes.table.header[column]
    texts = nodes.text(column)
    is_mask = _is_mask(name, set(texts))
    flagged = masked_split(name)
    index_of: dict[str, int] = {}
    for row, text in enumerate(texts):
        if text in index_of:
            continue
        word = split_word(text)
        if is_mask and _flag(text):
            word = flagged
        if not (word or is_mask or _is_unused(text)):
            problem = f"{name} is {text!r}; write train, validation, test or nothing"
            raise nodes.table.error(nodes.lines[row], problem)
        index_of[text] = SPLITS.index(word) if word else _NO_SPLIT
    return np.array([index_of[text] for text in texts])


def _is_mask(name: str, distinct: set[str]) -> bool:
    return masked_split(name) is not None and all(_flag(text) in (0, 1) for text in distinct)


def _flag(text: str) -> float | None:
    return _FLAG_WORDS.get(text.casefold(), cells.number(text))


def _is_unused(text: str) -> bool:
    return cells.is_missing(text) or text.casefold() in _UNUSED
