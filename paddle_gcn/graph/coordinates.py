"""MoNet's pseudo-coordinates: a small vector for each edge."""

import numpy as np
from scipy import sparse

from .normalize import degree_power


def pseudo_coordinates(
    looped: sparse.csr_array, positions: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The `[U, D]` distinct coordinates of the entries (i, j) of Ã, and which each entry has.

    They are `position[j] − position[i]`, or without positions `(1/√d̃ᵢ, 1/√d̃ⱼ)`.
    """
    entries = looped.tocoo()
    if positions is None:
        scale = degree_power(looped, -0.5)
        coordinates = np.stack([scale[entries.row], scale[entries.col]], axis=1)
    else:
        coordinates = positions[entries.col] - positions[entries.row]
    kinds = np.zeros(len(coordinates), np.int64)
    for column in coordinates.T:  # Many times quicker than np.unique(axis=0).
        values, ranks = np.unique(column, return_inverse=True)
        _, firsts, kinds = np.unique(
            kinds * len(values) + ranks, return_index=True, return_inverse=True
        )
    return coordinates[firsts], kinds
