"""MoNet's pseudo-coordinates: a small vector for each edge."""

import numpy as np

from .operator import Operator


def pseudo_coordinates(looped: Operator, positions: np.ndarray | None) -> np.ndarray:
    """`[E, D]`, for the entries (i, j) of Ã: `position[j] − position[i]`, or `(1/√d̃ᵢ, 1/√d̃ⱼ)`."""
    if positions is not None:
        return looped.at_sources(positions) - looped.at_targets(positions)
    scale = looped.degree_power(-0.5)
    return np.stack([looped.at_targets(scale), looped.at_sources(scale)], axis=1)


def distinct(coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The `[U, D]` distinct rows, and which of them each row is."""
    kinds = np.zeros(len(coordinates), np.int64)
    for column in coordinates.T:  # Many times quicker than np.unique(axis=0).
        values, ranks = np.unique(column, return_inverse=True)
        _, firsts, kinds = np.unique(
            kinds * len(values) + ranks, return_index=True, return_inverse=True
        )
    return coordinates[firsts], kinds


def few_distinct(coordinates: np.ndarray, most: int) -> tuple[np.ndarray, ...]:
    """`distinct`, or nothing if there are more than `most`. A sample often shows that at once."""
    sample = coordinates[:: len(coordinates) // 64 + 1].tolist()
    if len(set(map(tuple, sample))) > most:
        return ()
    found = distinct(coordinates)
    return found if len(found[0]) <= most else ()
