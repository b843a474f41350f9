"""Stratified splits."""

import numpy as np


def hold_out(labels: np.ndarray, share: float, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Indices to keep and to hold out. Each class keeps at least one, and gives one if it can."""
    held = np.zeros(len(labels), bool)
    for members in shuffled_classes(labels, seed):
        count = max(1, round(share * len(members)))
        count = min(count, len(members) - 1)
        held[members[:count]] = True
    return np.flatnonzero(~held), np.flatnonzero(held)


def fold_numbers(labels: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Each example's fold. The members of each class are assigned to the folds in turn."""
    numbers = np.empty(len(labels), np.int64)
    numbers[np.concatenate(shuffled_classes(labels, seed))] = np.arange(len(labels)) % folds
    return numbers


def shuffled_classes(labels: np.ndarray, seed: int) -> list[np.ndarray]:
    """For each class, the indices of its members in random order."""
    shuffled = np.random.RandomState(seed).permutation(len(labels))
    order = shuffled[np.argsort(labels[shuffled], kind="stable")]
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
