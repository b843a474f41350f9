"""Graphs of nearest neighbours."""

from typing import Any

import numpy as np
from scipy.spatial import KDTree

from ..checks import require_count
from .graph import Graph
from .inputs import as_positions


def knn_graph(positions: Any, k: int) -> Graph:
    """The graph in which each node gathers from its `k` nearest others, or from all if fewer.

    Args:
        positions: `[N, D]` coordinates, which the graph keeps.
        k: the number of neighbours. Edges are listed node by node, the nearest first.

    >>> knn_graph([[0.0], [1.0], [3.0]], k=1).edges.tolist()
    [[1, 0, 1], [0, 1, 2]]
    """
    count = require_count("the number of positions", len(positions))
    points = as_positions(positions, count)
    nearest = nearest_others(points, require_count("k", k))
    edges = np.array([nearest.ravel(), np.repeat(np.arange(count), nearest.shape[1])])
    return Graph.from_edges(edges, count, positions=points)


def nearest_others(points: Any, k: int) -> np.ndarray:
    """`[N, min(k, N − 1)]`, the nearest first."""
    count, k = len(points), min(k, len(points) - 1)
    nearest = KDTree(points).query(points, np.arange(k + 1) + 1)[1]
    # Among equal points, a node need not come first in its own list, nor be in it at all.
    is_other = nearest != np.arange(count)[:, None]
    is_other[is_other.all(axis=1), -1] = False
    return nearest[is_other].reshape(count, k)
