"""The immutable `Graph`."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from . import normalize, spectrum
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
        self._sizes = np.array([self.num_nodes])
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

    @classmethod
    def from_networkx(cls, graph: Any, *, weight: str | None = "weight") -> Graph:
        """Node i is the i-th of `graph.nodes`. An edge u → v lets v gather from u.

        >>> import networkx
        >>> Graph.from_networkx(networkx.karate_club_graph(), weight=None)
        Graph(num_nodes=34, num_edges=156)
        """
        import networkx

        require_count("the number of nodes", len(graph))
        return cls(networkx.to_scipy_sparse_array(graph, weight=weight, dtype=float).T)

    @classmethod
    def batch(cls, graphs: Iterable[Graph]) -> Graph:
        """Several graphs side by side as one. Concatenate their signals in the same order.

        >>> Graph.batch([pg.grid_graph(1, 2), pg.grid_graph(1, 3)]).graph_ids.tolist()
        [0, 0, 1, 1, 1]
        """
        graphs = list(graphs)
        if not graphs or not all(isinstance(graph, Graph) for graph in graphs):
            raise ValueError("Graph.batch needs one or more Graph objects")
        blocks = [graph._adjacency for graph in graphs]
        offsets = np.cumsum([0, *(graph.num_nodes for graph in graphs)])
        weights = np.concatenate([block.data for block in blocks])
        sources = np.concatenate([b.indices + o for b, o in zip(blocks, offsets, strict=False)])
        starts = np.cumsum(np.concatenate([[0], *(np.diff(block.indptr) for block in blocks)]))
        positions = [graph._positions for graph in graphs if graph._positions is not None]
        joined = cls(
            sparse.csr_array((weights, sources, starts), shape=(offsets[-1],) * 2),
            positions=np.concatenate(positions) if len(positions) == len(graphs) else None,
        )
        joined._sizes = np.concatenate([graph._sizes for graph in graphs])
        return joined

    @property
    def num_graphs(self) -> int:
        """How many graphs this one is a batch of."""
        return len(self._sizes)

    @property
    def graph_ids(self) -> np.ndarray:
        """For each node, the graph of the batch that it belongs to."""
        return np.repeat(np.arange(self.num_graphs), self._sizes)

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
        graph = Graph(self._adjacency.maximum(self._adjacency.T), positions=self._positions)
        return graph._batched_as(self.graph_ids)

    def subgraph(self, nodes: Any) -> Graph:
        """The graph among the given nodes, which are renumbered in the order given."""
        nodes = as_nodes(nodes, self.num_nodes, "nodes")
        if nodes.ndim != 1 or len(np.unique(nodes)) != len(nodes):
            raise ValueError("nodes must be a flat list without repeats")
        positions = None if self._positions is None else self._positions[nodes]
        graph = Graph(self._adjacency[nodes][:, nodes], positions=positions)
        return graph._batched_as(self.graph_ids[nodes])

    def renormalized(self) -> sparse.csr_array:
        """Â = D̃^-1/2 (A + I) D̃^-1/2."""
        return normalize.symmetric(normalize.with_self_loops(self._adjacency))

    def first_order(self) -> sparse.csr_array:
        """I + D^-1/2 A D^-1/2, the operator that Â renormalizes."""
        return normalize.with_self_loops(normalize.symmetric(self._adjacency))

    def laplacian(self, *, normalized: bool = True) -> sparse.csr_array:
        """I − D^-1/2 A D^-1/2, or D − A if not `normalized`.

        >>> pg.grid_graph(1, 2).laplacian().toarray().tolist()
        [[1.0, -1.0], [-1.0, 1.0]]
        """
        if normalized:
            return normalize.identity(self.num_nodes) - normalize.symmetric(self._adjacency)
        return sparse.diags_array(self.degrees, format="csr") - self._adjacency

    def lambda_max(self) -> float:
        """The largest eigenvalue of the normalised Laplacian."""
        self._require_undirected("lambda_max")
        return self._cached("lambda_max", lambda: spectrum.largest_eigenvalue(self.laplacian()))

    def fourier_basis(self, num_eigenvectors: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The K lowest eigenvalues of the normalised Laplacian, by default all, and `[N, K]` U.

        >>> pg.grid_graph(1, 3).fourier_basis()[0].round(6).tolist()
        [0.0, 1.0, 2.0]
        """
        self._require_undirected("the Fourier basis")
        count = self.num_nodes if num_eigenvectors is None else num_eigenvectors
        if require_count("num_eigenvectors", count) > self.num_nodes:
            raise ValueError(f"num_eigenvectors is {count}, but there are {self.num_nodes} nodes")
        values, vectors = self._cached(
            ("fourier", count), lambda: spectrum.lowest_eigenpairs(self.laplacian(), count)
        )
        values.flags.writeable = vectors.flags.writeable = False
        return values, vectors

    def fourier_transform(self, x: Any, num_eigenvectors: int | None = None) -> np.ndarray:
        """x̂ = Uᵀx, for x of `[N]`, `[N, C]` or `[B, N, C]`."""
        x = as_array(x)
        if x.ndim == 0 or x.shape[-min(x.ndim, 2)] != self.num_nodes:
            raise ValueError(f"expected a signal on {self.num_nodes} nodes, got {list(x.shape)}")
        return self.fourier_basis(num_eigenvectors)[1].T @ x

    def inverse_fourier_transform(self, spectrum: Any) -> np.ndarray:
        """x = U x̂, for the K lowest coefficients as `[K]`, `[K, C]` or `[B, K, C]`."""
        spectrum = np.atleast_1d(as_array(spectrum))
        return self.fourier_basis(spectrum.shape[-min(spectrum.ndim, 2)])[1] @ spectrum

    def _require_undirected(self, user: str) -> None:
        if self.is_directed:
            raise ValueError(
                f"{user} needs an undirected graph (a symmetric A); "
                "symmetrise it with graph.symmetrized()"
            )

    def _batched_as(self, graph_ids: np.ndarray) -> Graph:
        """Finish a new graph by saying which graph of a batch each node is in."""
        if (np.diff(graph_ids) < 0).any():
            raise ValueError("the nodes of a batch must stay in the order of their graphs")
        self._sizes = np.unique(graph_ids, return_counts=True)[1]
        return self

    def _members(self) -> list[Graph]:
        if self.num_graphs == 1:
            return [self]
        groups = np.split(np.arange(self.num_nodes), np.cumsum(self._sizes)[:-1])
        return [self.subgraph(nodes) for nodes in groups]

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
