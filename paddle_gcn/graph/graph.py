"""The immutable `Graph`."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from . import normalize
from .matrices import as_array, as_matrix, as_nodes, require_count

T = TypeVar("T")


class Graph:
    """An immutable weighted graph. `A[i, j]` is the weight with which node i gathers from j.

    Args:
        adjacency: `[N, N]` SciPy, NumPy or Paddle matrix of finite weights >= 0. It is copied.
        positions: optional `[N, D]` coordinates of the nodes.

    >>> graph = Graph([[0, 1], [1, 0]])
    >>> graph.renormalized().toarray().round(2).tolist()
    [[0.5, 0.5], [0.5, 0.5]]
    """

    def __init__(self, adjacency: Any, *, positions: Any = None) -> None:
        self._adjacency = as_matrix(adjacency)
        self._positions = None if positions is None else self._checked_positions(positions)
        self._cache: dict[Hashable, Any] = {}

    @classmethod
    def from_edges(
        cls, edges: Any, num_nodes: int, weights: Any = None, *, positions: Any = None
    ) -> Graph:
        """Build from `[2, E]` sources and targets. Edge `(s, t)` adds its weight to `A[t, s]`.

        >>> Graph.from_edges([[0], [1]], num_nodes=2).adjacency.toarray().tolist()
        [[0.0, 0.0], [1.0, 0.0]]
        """
        num_nodes = require_count("num_nodes", num_nodes)
        edges = as_nodes(edges, num_nodes, "edges")
        if edges.size == 0:
            edges = edges.reshape(2, 0)
        if edges.ndim != 2 or len(edges) != 2:
            raise ValueError(f"edges must be [2, E] (sources, targets), got {list(edges.shape)}")
        sources, targets = edges.astype(np.int32)
        weights = np.ones(len(sources)) if weights is None else as_array(weights).astype(float)
        if weights.shape != sources.shape:
            raise ValueError(f"weights must be [{len(sources)}], got {list(weights.shape)}")
        entries = sparse.coo_array((weights, (targets, sources)), shape=(num_nodes, num_nodes))
        return cls(entries, positions=positions)

    @property
    def num_nodes(self) -> int:
        return int(self._adjacency.shape[0])

    @property
    def num_edges(self) -> int:
        """The non-zero entries of A, so an undirected edge counts twice."""
        return int(self._adjacency.nnz)

    @property
    def adjacency(self) -> sparse.csr_array:
        """A copy of A, in float64 CSR form."""
        return self._adjacency.copy()

    @property
    def positions(self) -> np.ndarray | None:
        """The read-only `[N, D]` coordinates, if the graph has any."""
        return self._positions

    @property
    def degrees(self) -> np.ndarray:
        """The `[N]` weighted row sums of A."""
        return self._adjacency.sum(axis=1)

    @property
    def is_directed(self) -> bool:
        """Whether A differs from its transpose by more than float32 rounding."""
        a = self._adjacency
        return self._cached("directed", lambda: bool((abs(a - a.T) > 1e-6 * a).nnz))

    def symmetrized(self) -> Graph:
        """The undirected graph with the weights `max(A, Aᵀ)`."""
        return Graph(self._adjacency.maximum(self._adjacency.T), positions=self._positions)

    def subgraph(self, nodes: Any) -> Graph:
        """The graph among the given nodes, which are renumbered in the order given."""
        nodes = as_nodes(nodes, self.num_nodes, "nodes")
        if nodes.ndim != 1 or len(np.unique(nodes)) != len(nodes):
            raise ValueError("nodes must be a flat list without repeats")
        positions = None if self._positions is None else self._positions[nodes]
        return Graph(self._adjacency[nodes][:, nodes], positions=positions)

    def renormalized(self) -> sparse.csr_array:
        """Â = D̃^-1/2 (A + I) D̃^-1/2."""
        return normalize.symmetric(normalize.with_self_loops(self._adjacency))

    def _cached(self, key: Hashable, build: Callable[[], T]) -> T:
        """Keep what layers derive from this graph for as long as the graph lives."""
        if key not in self._cache:
            self._cache[key] = build()
        return self._cache[key]

    def _checked_positions(self, positions: Any) -> np.ndarray:
        positions = as_array(positions).astype(np.float64)
        if positions.ndim != 2 or len(positions) != self.num_nodes:
            raise ValueError(
                f"positions must be [{self.num_nodes}, D], got {list(positions.shape)}"
            )
        if not np.isfinite(positions).all():
            raise ValueError("positions must be finite")
        positions.flags.writeable = False
        return positions

    def __deepcopy__(self, memo: dict[int, Any]) -> Graph:
        return self

    def __repr__(self) -> str:
        return f"Graph(num_nodes={self.num_nodes}, num_edges={self.num_edges})"


def renormalize(adjacency: Any) -> sparse.csr_array:
    """Â = D̃^-1/2 (A + I) D̃^-1/2 of an `[N, N]` matrix or a `Graph`, as a new SciPy CSR array.

    >>> renormalize([[0, 1, 0], [1, 0, 1], [0, 1, 0]]).diagonal().round(3).tolist()
    [0.5, 0.333, 0.5]
    """
    return as_graph(adjacency).renormalized()


def as_graph(adjacency: Any) -> Graph:
    return adjacency if isinstance(adjacency, Graph) else Graph(adjacency)
