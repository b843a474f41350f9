"""The immutable `Graph`."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import pairwise
from operator import attrgetter, methodcaller
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ..checks import as_array, require_choice, require_count
from . import inputs, spectrum
from .edge_list import EdgeList, concatenate
from .inputs import NORMALIZATIONS, Matrix
from .operator import MAX_ENTRIES, Edges, Operator, membership


class Graph:
    """An immutable weighted graph. `A[i, j]` is the weight with which node i gathers from j.

    Args:
        adjacency: `[N, N]` SciPy, NumPy or Paddle matrix of finite weights >= 0. It is copied.
            Its non-zero entries are the edges, row by row.
        positions: optional `[N, D]` coordinates of the nodes.

    >>> graph = Graph([[0, 1], [1, 0]])
    >>> graph.renormalized().toarray().round(2).tolist()
    [[0.5, 0.5], [0.5, 0.5]]
    """

    def __init__(self, adjacency: Matrix, *, positions: ArrayLike | None = None) -> None:
        entries = inputs.as_matrix(adjacency).tocoo()
        edges = EdgeList(np.array([entries.col, entries.row], np.int32), entries.data)
        count = entries.shape[0]
        self._store(edges, np.array([count]), inputs.as_positions(positions, count))

    def _store(self, edges: EdgeList, sizes: np.ndarray, positions: np.ndarray | None) -> None:
        """Take over the arrays. `sizes` is the node count of each graph of the batch."""
        for array in (*edges, positions):
            if array is not None:
                array.flags.writeable = False
        self._edges = edges
        self._sizes = sizes
        self._positions = positions
        self._num_dropped_edges = 0
        self._num_nodes = count = int(sizes.sum())
        self._operator = Operator(Edges(edges.ends[0], edges.ends[1], count, count), edges.weights)

    @classmethod
    def _unchecked(cls, edges: EdgeList, sizes: np.ndarray, positions: np.ndarray | None) -> Graph:
        """A graph from arrays that the caller has already checked."""
        graph = cls.__new__(cls)
        graph._store(edges, sizes, positions)
        return graph

    @classmethod
    def from_edges(
        cls,
        edges: ArrayLike,
        num_nodes: int,
        weights: ArrayLike | None = None,
        *,
        positions: ArrayLike | None = None,
        edge_features: ArrayLike | None = None,
    ) -> Graph:
        """Build from a list of edges. Edge `(s, t)` adds its weight to `A[t, s]`.

        The edges keep their order. A repeated edge merges into its first occurrence, and an edge
        of weight 0 is left out.

        Args:
            edges: `[2, E]` sources and targets.
            num_nodes: N.
            weights: `[E]` finite weights >= 0, by default 1.
            positions: optional `[N, D]` coordinates of the nodes.
            edge_features: optional `[E, D]` features. Repeats of an edge must have the same.

        >>> Graph.from_edges([[0], [1]], num_nodes=2).adjacency.toarray().tolist()
        [[0.0, 0.0], [1.0, 0.0]]
        """
        num_nodes = require_count("num_nodes", num_nodes, maximum=MAX_ENTRIES)
        ends = inputs.as_edges(edges, num_nodes)
        features = inputs.as_edge_features(edge_features, ends.shape[1])
        given = EdgeList(ends, inputs.as_weights(weights, ends), features)
        coordinates = inputs.as_positions(positions, num_nodes)
        graph = cls._unchecked(given.merged(), np.array([num_nodes]), coordinates)
        graph._num_dropped_edges = ends.shape[1] - graph.num_edges
        return graph

    @classmethod
    def from_tensors(
        cls,
        edges: ArrayLike,
        graph_ids: ArrayLike,
        *,
        weights: ArrayLike | None = None,
        positions: ArrayLike | None = None,
        edge_features: ArrayLike | None = None,
    ) -> Graph:
        """Build a batch of graphs inside a network's `forward`, from the tensors of `collate`.

        While Paddle traces the network the edges stay symbolic, so an export takes any graph.

        Args:
            edges: `[2, E]` sources and targets, with the nodes counted through the whole batch.
            graph_ids: `[N]`, the graph of each node, counting up from 0.
            weights, positions, edge_features: as in `from_edges`.

        >>> Graph.from_tensors(paddle.to_tensor([[0], [1]]), paddle.to_tensor([0, 0, 1])).num_graphs
        2
        """
        from paddle_gcn.graph import traced  # It needs Paddle.

        arrays = edges, graph_ids, weights, positions, edge_features
        return traced.graph_of(Graph, cls._constant_batch, *arrays)

    @classmethod
    def _constant_batch(
        cls,
        edges: Any,
        graph_ids: ArrayLike,
        weights: Any,
        positions: ArrayLike | None,
        features: Any,
    ) -> Graph:
        """`from_tensors` in eager mode, where the values of the tensors can be read."""
        has_one_edge = list(getattr(edges, "shape", ())) == [2, 1]
        if has_one_edge and as_array(edges).tolist() == inputs.NO_EDGE:
            edges = np.empty((2, 0), int)
            if weights is not None:
                weights = weights[:0]
            if features is not None:
                features = features[:0]
        sizes = inputs.as_sizes(graph_ids)
        graph = cls.from_edges(
            edges, int(sizes.sum()), weights, positions=positions, edge_features=features
        )
        graph._sizes = sizes
        source_graphs, target_graphs = graph.graph_ids[graph._edges.ends]
        joins_two_graphs = source_graphs != target_graphs
        if joins_two_graphs.any():
            source, target = graph.edges[:, joins_two_graphs.argmax()]
            raise ValueError(
                f"the edge {source} → {target} joins two graphs of the batch; count the nodes "
                "through the whole batch, as collate does"
            )
        return graph

    @classmethod
    def from_networkx(cls, graph: Any, *, weight: str | None = "weight") -> Graph:
        """Node i is the i-th of `graph.nodes`. An edge u → v lets v gather from u.

        Args:
            graph: a NetworkX graph, directed or not.
            weight: the edge attribute that holds the weights. With None, they are all 1.

        >>> import networkx
        >>> Graph.from_networkx(networkx.karate_club_graph(), weight=None)
        Graph(num_nodes=34, num_edges=156)
        """
        import networkx

        require_count("the number of nodes", len(graph))
        return cls(networkx.to_scipy_sparse_array(graph, weight=weight, dtype=float).T)

    @classmethod
    def batch(cls, graphs: Iterable[Graph]) -> Graph:
        """The disjoint union of several graphs. Concatenate their node features in the same order.

        Args:
            graphs: one or more. Their nodes and edges keep their order.

        >>> Graph.batch([pg.grid_graph(1, 2), pg.grid_graph(1, 3)]).graph_ids.tolist()
        [0, 0, 1, 1, 1]
        """
        graphs = list(graphs)
        if not graphs or not all(isinstance(graph, Graph) for graph in graphs):
            raise ValueError("Graph.batch needs one or more Graph objects")
        sizes = np.concatenate([graph._sizes for graph in graphs])
        edge_lists = [graph._edges for graph in graphs]
        node_counts = [graph._num_nodes for graph in graphs]
        require_count("the number of nodes", sum(node_counts), maximum=MAX_ENTRIES)
        edges = concatenate(edge_lists)
        first_nodes = np.array([0, *node_counts[:-1]]).cumsum(dtype=np.int32)
        edges.ends[:] += first_nodes.repeat([len(each.weights) for each in edge_lists])
        known = [graph._positions for graph in graphs if graph._positions is not None]
        positions = np.concatenate(known) if len(known) == len(graphs) else None
        joined = cls._unchecked(edges, sizes, positions)
        joined._num_dropped_edges = sum(graph._num_dropped_edges for graph in graphs)
        return joined

    @property
    def num_graphs(self) -> int:
        """The number of graphs in this batch, or 1 for a single graph."""
        return len(self._sizes)

    @property
    def graph_ids(self) -> np.ndarray:
        """For each node, the graph of the batch that it belongs to."""
        return np.repeat(np.arange(self.num_graphs, dtype=np.int64), self._sizes)

    @property
    def num_nodes(self) -> int:
        return self._num_nodes

    @property
    def num_edges(self) -> int:
        """The non-zero entries of A, so an undirected edge counts twice."""
        return len(self._edges.weights)

    @property
    def edges(self) -> np.ndarray:
        """A copy of the `[2, E]` sources and targets. Every per-edge array follows their order."""
        return self._edges.ends.astype(np.int64)

    @property
    def weights(self) -> np.ndarray:
        """The read-only `[E]` weights."""
        return self._edges.weights

    @property
    def edge_features(self) -> np.ndarray | None:
        """The read-only `[E, D]` features, if the graph has any."""
        return self._edges.features

    @property
    def adjacency(self) -> sparse.csr_array:
        """A copy of A, in float64 CSR form."""
        return self._operator.to_matrix()

    @property
    def positions(self) -> np.ndarray | None:
        """The read-only `[N, D]` coordinates, if the graph has any."""
        if self._positions is not None and self._positions.dtype != np.float64:
            self._positions = self._positions.astype(np.float64)  # Converted on first use.
            self._positions.flags.writeable = False
        return self._positions

    @property
    def degrees(self) -> np.ndarray:
        """The `[N]` weighted row sums of A."""
        return self._operator.degrees()

    @property
    def is_directed(self) -> bool:
        """Whether A differs from its transpose by more than float32 rounding."""

        def compare() -> bool:
            a = self.adjacency
            return bool((abs(a - a.T) > 1e-6 * a).nnz)

        return self._operator.cached("directed", compare)

    def symmetrized(self) -> Graph:
        """The undirected graph with the weights `max(A, Aᵀ)`.

        The edges keep their order. Missing reverse edges are appended, with the same features.

        >>> Graph.from_edges([[0], [1]], 2).symmetrized().edges.tolist()
        [[0, 1], [1, 0]]
        """
        return Graph._unchecked(self._edges.symmetrized(), self._sizes, self._positions)

    def subgraph(self, nodes: ArrayLike) -> Graph:
        """The subgraph induced by the given nodes, which are renumbered in the order given.

        The edges that remain keep their order and their features.

        Args:
            nodes: `[K]` node indices, without repeats.

        >>> pg.grid_graph(1, 3).subgraph([2, 1])
        Graph(num_nodes=2, num_edges=2)
        """
        nodes = inputs.as_distinct_nodes(nodes, self.num_nodes)
        graph_ids = self.graph_ids[nodes]
        if (np.diff(graph_ids) < 0).any():
            raise ValueError("the nodes of a batch must stay in the order of their graphs")
        new_indices = np.full(self.num_nodes, -1, np.int32)
        new_indices[nodes] = np.arange(len(nodes))
        ends = new_indices[self._edges.ends]
        edges = self._edges._replace(ends=ends).take(ends.min(axis=0) >= 0)
        positions = None if self._positions is None else self._positions[nodes]
        _, sizes = np.unique(graph_ids, return_counts=True)
        return Graph._unchecked(edges, sizes, positions)

    def edge_subgraph(self, mask: ArrayLike) -> Graph:
        """The same nodes, and the chosen edges in their order, with their weights and features.

        Args:
            mask: `[E]` booleans in the order of `edges`. True keeps an edge.

        >>> Graph.from_edges([[0, 1], [1, 2]], 3).edge_subgraph([False, True]).edges.tolist()
        [[1], [2]]
        """
        if inputs.is_symbolic(mask):
            arrays = self.edges, self.graph_ids, self.weights, self.positions, self.edge_features
            from paddle_gcn.graph import traced  # It needs Paddle.

            return traced.TracedGraph(*arrays).edge_subgraph(mask)
        mask = as_array(mask)
        dtype = mask.dtype if mask.size else "bool"  # NumPy reads an empty list as floats.
        inputs.require_mask(mask.shape, dtype, self)
        return Graph._unchecked(
            self._edges.take(np.flatnonzero(mask)), self._sizes, self._positions
        )

    def with_self_loops(self) -> Graph:
        """The graph of A + I.

        The edges keep their order, and an existing self-loop gains 1 in weight. The self-loops of
        the other nodes are appended, with edge features of 0.

        >>> Graph.from_edges([[0, 1], [1, 1]], 2).with_self_loops().adjacency.toarray().tolist()
        [[1.0, 0.0], [1.0, 2.0]]
        """
        return self._operator.cached("graph with loops", self._with_self_loops)

    def _with_self_loops(self) -> Graph:
        ends, weights, features = self._edges
        is_loop = ends[0] == ends[1]
        lacks_loop = np.ones(self.num_nodes, bool)
        lacks_loop[ends[0, is_loop]] = False
        nodes = np.flatnonzero(lacks_loop).astype(np.int32)
        zeros = None
        if features is not None:
            zeros = np.zeros_like(features, shape=(len(nodes), features.shape[1]))
        loops = EdgeList(np.array([nodes, nodes]), np.ones(len(nodes)), zeros)
        edges = concatenate([EdgeList(ends, weights + is_loop, features), loops])
        return Graph._unchecked(edges, self._sizes, self._positions)

    def normalized(self, kind: Literal["symmetric", "row"] = "symmetric") -> Graph:
        """The graph of D^-1/2 A D^-1/2, or of D⁻¹ A. Â is `graph.with_self_loops().normalized()`.

        D holds the `degrees`, and a degree of 0 scales by 0. So in a directed graph, "symmetric"
        leaves out the edges from a node that no edge enters. The others keep their order.

        Args:
            kind: "symmetric", or "row" for weights that add up to 1 at each target.

        >>> pg.grid_graph(1, 3).normalized("row").weights.tolist()
        [1.0, 0.5, 0.5, 1.0]
        """
        require_choice("kind", kind, NORMALIZATIONS)
        return self._operator.cached(("normalized graph", kind), self._normalized, kind)

    def _normalized(self, kind: str) -> Graph:
        a = self._operator
        normalized = a.row_mean() if kind == "row" else a.symmetric()
        edges = self._edges._replace(weights=normalized.values)
        if not edges.weights.all():
            edges = edges.take(edges.weights != 0)
        graph = Graph._unchecked(edges, self._sizes, self._positions)
        graph._num_dropped_edges = self.num_edges - graph.num_edges
        return graph

    def renormalized(self) -> sparse.csr_array:
        """Â = D̃^-1/2 (A + I) D̃^-1/2.

        >>> pg.grid_graph(1, 2).renormalized().toarray().round(2).tolist()
        [[0.5, 0.5], [0.5, 0.5]]
        """
        return self._operator.renormalized().to_matrix()

    def first_order(self) -> sparse.csr_array:
        """I + D^-1/2 A D^-1/2, the operator that Â renormalizes.

        >>> pg.grid_graph(1, 2).first_order().toarray().tolist()
        [[1.0, 1.0], [1.0, 1.0]]
        """
        return self._operator.symmetric().plus_identity().to_matrix()

    def laplacian(self, *, normalized: bool = True) -> sparse.csr_array:
        """I − D^-1/2 A D^-1/2.

        Args:
            normalized: False gives D − A.

        >>> pg.grid_graph(1, 2).laplacian().toarray().tolist()
        [[1.0, -1.0], [-1.0, 1.0]]
        """
        if normalized:
            return self._operator.laplacian().to_matrix()
        return sparse.diags_array(self.degrees, format="csr") - self.adjacency

    def lambda_max(self) -> float:
        """The largest eigenvalue of the normalised Laplacian.

        >>> round(pg.grid_graph(2, 2).lambda_max(), 6)
        2.0
        """
        require_undirected(self, "lambda_max")
        return self._operator.cached(
            "lambda_max", lambda: spectrum.largest_eigenvalue(self.laplacian())
        )

    def fourier_basis(self, num_eigenvectors: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The K lowest eigenvalues of the normalised Laplacian and `[N, K]` U.

        Args:
            num_eigenvectors: K, by default N.

        >>> pg.grid_graph(1, 3).fourier_basis()[0].round(6).tolist()
        [0.0, 1.0, 2.0]
        """
        require_undirected(self, "the Fourier basis")
        count = num_eigenvectors
        if count is None:
            count = self.num_nodes
        if require_count("num_eigenvectors", count) > self.num_nodes:
            raise ValueError(f"num_eigenvectors is {count}, but there are {self.num_nodes} nodes")
        values, vectors = self._operator.cached(
            ("fourier", count), lambda: spectrum.lowest_eigenpairs(self.laplacian(), count)
        )
        values.flags.writeable = vectors.flags.writeable = False
        return values, vectors

    def fourier_transform(self, x: ArrayLike, num_eigenvectors: int | None = None) -> np.ndarray:
        """x̂ = Uᵀx.

        Args:
            x: `[N]`, `[N, C]` or `[B, N, C]`.
            num_eigenvectors: K, by default N. The result has K in place of N.

        >>> pg.grid_graph(3, 3).fourier_transform(np.ones((9, 2)), 4).shape
        (4, 2)
        """
        x = as_array(x)
        if x.ndim == 0 or x.shape[-min(x.ndim, 2)] != self.num_nodes:
            raise ValueError(f"expected a signal on {self.num_nodes} nodes, got {list(x.shape)}")
        return self.fourier_basis(num_eigenvectors)[1].T @ x

    def inverse_fourier_transform(self, spectrum: ArrayLike) -> np.ndarray:
        """x = U x̂.

        Args:
            spectrum: `[K]`, `[K, C]` or `[B, K, C]`, the K lowest coefficients. If the K-th
                eigenvalue repeats over 8 times, take them from `fourier_transform` with that K.

        >>> pg.grid_graph(3, 3).inverse_fourier_transform(np.ones(4)).shape
        (9,)
        """
        spectrum = np.atleast_1d(as_array(spectrum))
        return self.fourier_basis(spectrum.shape[-min(spectrum.ndim, 2)])[1] @ spectrum

    def _membership(self) -> Edges:
        return self._operator.cached("membership", lambda: membership(self.graph_ids).edges)

    def _padding(self) -> tuple[Edges, int]:
        def build() -> tuple[Edges, int]:
            max_nodes = int(self._sizes.max())
            nodes = np.arange(self.num_nodes, dtype=np.int32)
            is_node = np.arange(max_nodes) < self._sizes[:, None]
            padded_rows = np.flatnonzero(is_node).astype(np.int32)
            return Edges(nodes, padded_rows, self.num_nodes, self.num_graphs * max_nodes), max_nodes

        return self._operator.cached("padding", build)

    def __deepcopy__(self, memo: dict[int, object]) -> Graph:
        return self

    def __repr__(self) -> str:
        return f"Graph(num_nodes={self.num_nodes}, num_edges={self.num_edges})"


def renormalize(adjacency: Matrix | Graph) -> sparse.csr_array:
    """Â = D̃^-1/2 (A + I) D̃^-1/2 of an `[N, N]` matrix or a `Graph`, as a new SciPy CSR array.

    Args:
        adjacency: A, as a `Graph` or a SciPy, NumPy or Paddle matrix. It is not changed.

    >>> renormalize([[0, 1, 0], [1, 0, 1], [0, 1, 0]]).diagonal().round(3).tolist()
    [0.5, 0.333, 0.5]
    """
    return as_graph(adjacency).renormalized()


def as_graph(adjacency: Matrix | Graph) -> Graph:
    if isinstance(adjacency, Graph):
        return adjacency
    return Graph(adjacency)


# The rest is for the package's own use. As methods of `Graph`, these would be public names.
# The four getters also take a `TracedGraph`. Unlike functions, they cost no Python frame.

# The adjacency matrix A. Its cache holds what layers derive from the graph, such as Â.
operator_of: Callable[[Graph], Operator] = attrgetter("_operator")
edges_of: Callable[[Graph], Edges] = attrgetter("_operator.edges")
# An edge from each node to its graph of the batch.
membership_of: Callable[[Graph], Edges] = methodcaller("_membership")
# An edge from each node to its row in a padded batch, and the node count of the largest graph.
padding_of: Callable[[Graph], tuple[Edges, int]] = methodcaller("_padding")


def require_undirected(graph: Graph | None, user: str) -> None:
    if isinstance(graph, Graph) and graph.is_directed:
        raise ValueError(
            f"{user} needs an undirected graph (a symmetric A); "
            "symmetrise it with graph.symmetrized()"
        )


def batched_as(graph: Graph, graph_ids: np.ndarray) -> Graph:
    """The same graph, divided into a batch. No edge may join two graphs of the batch."""
    return Graph._unchecked(graph._edges, inputs.as_sizes(graph_ids), graph.positions)


def of_neighbours(neighbours: np.ndarray, sizes: np.ndarray, positions: np.ndarray) -> Graph:
    """A batch, unchecked, from each node's `[N, K]` distinct neighbours in its own graph, or −1."""
    count, k = neighbours.shape
    ends = np.array([neighbours.ravel(), np.arange(count, dtype=np.int32).repeat(k)], np.int32)
    if ends[0].min(initial=0) < 0:
        ends = np.ascontiguousarray(ends[:, ends[0] >= 0])
    return Graph._unchecked(EdgeList(ends, np.ones(ends.shape[1])), sizes, positions)


def part_of(graph: Graph, nodes: np.ndarray, edge_indices: np.ndarray) -> Graph:
    """The subgraph of some nodes and some edges among them, at a cost independent of the rest."""
    edges = graph._edges.take(edge_indices)
    order = np.argsort(nodes).astype(np.int32)
    edges = edges._replace(ends=order[np.searchsorted(nodes[order], edges.ends)])
    positions = None if graph.positions is None else graph.positions[nodes]
    return Graph._unchecked(edges, np.array([len(nodes)]), positions)


def without_edges(graph: Graph) -> Graph:
    return Graph._unchecked(graph._edges.take(slice(0)), graph._sizes, graph.positions)


def members(batch: Graph) -> list[Graph]:
    """The graphs of a batch."""
    if batch.num_graphs == 1:
        return [batch]
    graph_of_edge = batch.graph_ids[batch._edges.ends[0]]
    edges = batch._edges.take(np.argsort(graph_of_edge, kind="stable"))
    edge_indptr = [0, *np.bincount(graph_of_edge, minlength=batch.num_graphs).cumsum().tolist()]
    node_indptr = [0, *batch._sizes.cumsum().tolist()]
    graphs = []
    for k, (first, stop) in enumerate(pairwise(node_indptr)):
        its_edges = edges.take(slice(edge_indptr[k], edge_indptr[k + 1]))
        its_edges = its_edges._replace(ends=its_edges.ends - first)
        positions = None if batch.positions is None else batch.positions[first:stop]
        graphs.append(Graph._unchecked(its_edges, batch._sizes[k : k + 1], positions))
    return graphs
