"""Read users' matrices, edge lists and tensors into checked arrays."""

import sys
from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ..checks import as_array

Matrix: TypeAlias = ArrayLike | sparse.sparray | sparse.spmatrix  # Or a Paddle tensor.

_FOR_WEIGHTS = (
    "To learn the edges, call layer(x, graph=graph, edge_weights=w), or give GCNLayer a dense "
    "tensor as graph="
)

NORMALIZATIONS = "symmetric", "row"
NO_EDGE = [[-1], [-1]]  # Stands for an empty list of edges where no empty array can pass.


class _CountsEdges(Protocol):
    """A `Graph` or a `TracedGraph`."""

    _num_dropped_edges: int

    @property
    def num_edges(self) -> Any: ...


def is_symbolic(values: object) -> bool:
    """Whether this is the placeholder that stands for a tensor while Paddle traces a network."""
    paddle = sys.modules.get("paddle")  # Where Paddle is not loaded, there is no tensor.
    return paddle is not None and paddle.is_tensor(values) and not isinstance(values, paddle.Tensor)


def require_constant(name: str, values: object, advice: str = _FOR_WEIGHTS) -> None:
    """Refuse a tensor whose gradient would be lost in a NumPy array."""
    if is_symbolic(values):
        raise TypeError(f"{name} is a traced tensor; build the graph with Graph.from_tensors")
    if isinstance(values, list | tuple):
        if values and not np.isscalar(values[0]):  # A flat list of numbers needs no search.
            for value in values:
                require_constant(name, value, advice)
    elif not getattr(values, "stop_gradient", True) and sys.modules["paddle"].is_grad_enabled():
        raise ValueError(
            f"the tensor given as {name} needs a gradient, but a Graph holds constants. "
            f"{advice}. Otherwise pass its .detach()"
        )


def as_matrix(
    matrix: Any, *, allow_negative: bool = False, is_square: bool = True
) -> sparse.csr_array:
    """Copy a SciPy, NumPy or Paddle matrix into float64 CSR, adding duplicates."""
    require_constant("the adjacency", matrix)
    if hasattr(matrix, "is_sparse") and matrix.is_sparse():
        matrix = _from_paddle_sparse(matrix)
    if not sparse.issparse(matrix):
        given = type(matrix).__name__
        matrix = as_array(matrix)
        if matrix.dtype.kind not in "biuf":
            raise TypeError(f"expected a matrix of real numbers, got {given} of {matrix.dtype}")
        if matrix.dtype == np.float16:
            matrix = matrix.astype(np.float32)
    if matrix.ndim != 2 or 0 in matrix.shape or (is_square and len(set(matrix.shape)) > 1):
        expected = "square [N, N]" if is_square else "[N, M]"
        raise ValueError(
            f"expected a {expected} matrix with N >= 1, got shape {list(matrix.shape)}; "
            "for a list of edges use Graph.from_edges"
        )
    if matrix.dtype.kind == "c":
        raise TypeError(f"expected a matrix of real numbers, got {matrix.dtype}")

    entries = sparse.coo_array(matrix)
    weights = entries.data.astype(np.float64)
    _require_valid(weights, entries.col, entries.row, allow_negative)
    result = sparse.csr_array((weights, (entries.row, entries.col)), shape=entries.shape)
    result.eliminate_zeros()
    return result


def _require_valid(
    weights: np.ndarray, sources: np.ndarray, targets: np.ndarray, allow_negative: bool
) -> None:
    allowed = np.isfinite(weights) & (allow_negative | (weights >= 0))
    if not allowed.all():
        bad = np.argmin(allowed)
        rule = "finite" if allow_negative else "finite and not negative"
        raise ValueError(
            f"entry [{targets[bad]}, {sources[bad]}] is {weights[bad]}, but weights must be {rule}"
        )


def _from_paddle_sparse(tensor: Any) -> sparse.sparray:
    values = tensor.values().numpy()
    shape = tuple(tensor.shape)
    if tensor.is_sparse_csr():
        return sparse.csr_array((values, tensor.cols().numpy(), tensor.crows().numpy()), shape)
    return sparse.coo_array((values, tuple(tensor.indices().numpy())), shape)


def as_nodes(nodes: ArrayLike, num_nodes: int, name: str) -> np.ndarray:
    """Check that every value is a node index, so that no kernel has to."""
    require_constant(name, nodes)
    nodes = as_array(nodes)
    if nodes.size == 0:
        return nodes.astype(np.int64)
    if nodes.dtype.kind not in "iu":
        raise ValueError(f"{name} must hold integers, got {nodes.dtype}")
    for node in (nodes.min(), nodes.max()):
        if not 0 <= node < num_nodes:
            raise ValueError(f"{name} names node {node}, but the nodes are 0 to {num_nodes - 1}")
    return nodes


def as_distinct_nodes(nodes: ArrayLike, num_nodes: int) -> np.ndarray:
    """`[K]` node indices, at least one and without repeats."""
    nodes = as_nodes(nodes, num_nodes, "nodes")
    if nodes.ndim != 1 or not nodes.size or len(np.unique(nodes)) != len(nodes):
        raise ValueError(
            "nodes must be a flat list of one or more nodes, without repeats: [K], and got "
            f"{list(nodes.shape)} with {len(np.unique(nodes))} distinct nodes"
        )
    return nodes


def as_edges(edges: ArrayLike, num_nodes: int) -> np.ndarray:
    """`[2, E]` int32 sources and targets."""
    edges = as_nodes(edges, num_nodes, "edges")
    if not edges.size:
        edges = edges.reshape(2, 0)
    require_edge_shape(edges.shape)
    return edges.astype(np.int32, order="C")


def require_edge_shape(shape: Sequence[int]) -> None:
    if len(shape) != 2 or shape[0] != 2:
        message = f"edges must be [2, E] (sources, targets), got {list(shape)}"
        if len(shape) == 2 and shape[1] == 2:
            message += "; for a list of pairs, pass np.transpose(edges) or edges.T"
        raise ValueError(message)


def explain_edge_count(graph: _CountsEdges) -> str:
    """The end of an error message, which says why a per-edge array may be too long."""
    if not graph._num_dropped_edges:
        return ""
    given = graph.num_edges + graph._num_dropped_edges
    return (
        f"; of the {given} edges given, repeated ones were merged and those of "
        "weight 0 left out, so follow graph.edges"
    )


def require_mask(shape: Sequence[int], dtype: object, graph: _CountsEdges) -> None:
    """Check an edge mask. A length that is unknown in tracing matches any other."""
    count = graph.num_edges if isinstance(graph.num_edges, int) else "E"
    if len(shape) != 1 or (count != "E" and shape[0] not in (count, -1)):
        raise ValueError(
            f"mask must be [{count}], one for each edge, got {list(shape)}"
            + explain_edge_count(graph)
        )
    if "bool" not in str(dtype).lower():
        raise TypeError(f"mask must hold booleans, got {dtype}; compare it, as in mask > 0")


def as_weights(weights: ArrayLike | None, edges: np.ndarray) -> np.ndarray:
    if weights is None:
        return np.ones(edges.shape[1])
    require_constant("weights", weights)
    weights = as_array(weights).astype(np.float64)
    if weights.shape != edges.shape[1:]:
        raise ValueError(f"weights must be [{edges.shape[1]}], got {list(weights.shape)}")
    _require_valid(weights, edges[0], edges[1], allow_negative=False)
    return weights


def as_positions(positions: ArrayLike | None, num_nodes: int) -> np.ndarray | None:
    if positions is None:
        return None
    advice = "To learn from them, take pg.gather(positions, graph) into edge_weights="
    return _as_rows("positions", positions, num_nodes, advice).astype(np.float64, copy=False)


def as_edge_features(features: ArrayLike | None, num_edges: int) -> np.ndarray | None:
    if features is None:
        return None
    advice = "To learn them, pass edge_features= to the layer's call, as you would edge_weights="
    return _as_rows("edge_features", features, num_edges, advice)


def _as_rows(name: str, values: ArrayLike, count: int, advice: str) -> np.ndarray:
    require_constant(name, values, advice)
    values = np.array(as_array(values))
    if values.ndim != 2 or len(values) != count:
        raise ValueError(f"{name} must be [{count}, D], got {list(values.shape)}")
    if values.dtype.kind not in "biuf":
        values = values.astype(np.float64)
    if not np.isfinite(values).all():
        raise ValueError(f"{name} must be finite")
    return values


def as_sizes(graph_ids: ArrayLike) -> np.ndarray:
    """The node count of each graph of a batch."""
    ids = as_array(graph_ids)
    if ids.ndim != 1 or not ids.size or ids.dtype.kind not in "iu":
        raise ValueError(
            f"graph_ids must be [N] integers with N >= 1, got {list(ids.shape)} of {ids.dtype}"
        )
    ids = ids.astype(np.int64)
    steps = np.diff(ids)
    if ids[0] != 0 or ((steps != 0) & (steps != 1)).any():
        raise ValueError("graph_ids must count up from 0 without gaps, as in [0, 0, 1, 2, 2]")
    return np.bincount(ids)
