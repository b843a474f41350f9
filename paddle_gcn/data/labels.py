"""Class names, and the numbers that stand for them."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .limits import MAX_CLASSES


def class_names_of(source: object, labels: Iterable[str]) -> list[str]:
    """The distinct labels, with 2 before 10."""
    names = set(labels)
    if len(names) > MAX_CLASSES:
        raise ValueError(f"{source} has {len(names):,} classes, and the limit is {MAX_CLASSES:,}")
    return sorted(names, key=lambda name: (_natural_order(name), name))


def _natural_order(name: str) -> list[Any]:
    parts = re.split(r"(^-?\d{1,18}|\d{1,18})", name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def label_text(label: object) -> str:
    """3 and 3.0 are one class."""
    return re.sub(
        r"^(-?\d+)[.,]0+$", r"\1", label.decode() if isinstance(label, bytes) else str(label)
    )


def numbered(labels: Iterable[str], class_names: Sequence[str]) -> np.ndarray:
    """Each label's place in `class_names`, or −1."""
    places = {name: place for place, name in enumerate(class_names)}
    return np.array([places.get(label, -1) for label in labels], np.int64)


def require_labels(source: object, labels: np.ndarray, count: int, classes: int) -> None:
    is_list = labels.shape == (count,) and count > 0 and labels.dtype.kind in "iu"
    if not (is_list and labels.min() >= 0 and labels.max() < classes):
        raise ValueError(
            f"{source} needs one or more examples in each split, and for each "
            f"an integer label from 0 to {classes - 1}"
        )
