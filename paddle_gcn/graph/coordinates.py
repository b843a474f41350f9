"""MoNet's pseudo-coordinates: a small vector for each edge."""

import numpy as np

from .operator import Operator


def pseudo_coordinates(
    looped: Operator, positions: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The `[U, D]` distinct coordinates of the entries (i, j) of Ã, and which each entry has.

    They are `position[j] − position[i]`, or without positions `(1/√d̃ᵢ, 1/√d̃ⱼ)`.
    """
    if positions is None:
        scale = looped.degree_power(-0.5)
        coordinates = np.stack([looped.at_targets(scale), looped.at_sources(scale)], axis=1)
    else:
        coordinates = looped.at_sources(positions) - looped.at_targets(positions)
    kinds = np.zeros(len(coordinates), np.int64)
    for column in coordinates.T:  # Many times quicker than np.unique(axis=0).
        values, ranks = np.unique(column, return_inverse=True)
        _, firsts, kinds = np.unique(
            kinds * len(values) + ranks, return_index=True, return_inverse=True
        )
    return coordinates[firsts], kinds
