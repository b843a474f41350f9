"""Read a user's matrix into checked CSR form."""

from typing import Any

import numpy as np
from scipy import sparse


def as_array(values: Any) -> np.ndarray:
    """View a list, a NumPy array or a dense Paddle tensor as a NumPy array."""
    return np.asarray(values.numpy() if hasattr(values, "numpy") else values)


def as_matrix(matrix: Any, *, allow_negative: bool = False) -> sparse.csr_array:
    """Copy a square SciPy, NumPy or Paddle matrix into float64 CSR, adding duplicates."""
    if hasattr(matrix, "is_sparse") and matrix.is_sparse():
        matrix = _from_paddle_sparse(matrix)
    if not sparse.issparse(matrix):
        given, matrix = type(matrix).__name__, as_array(matrix)
        if matrix.dtype.kind not in "biuf":
            raise TypeError(f"expected a matrix of real numbers, got {given} of {matrix.dtype}")
        if matrix.dtype == np.float16:
            matrix = matrix.astype(np.float32)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.shape[0] == 0:
        raise ValueError(
            f"expected a square [N, N] matrix with N >= 1, got shape {list(matrix.shape)}; "
            "for a list of edges use Graph.from_edges"
        )
    if matrix.dtype.kind == "c":
        raise TypeError(f"expected a matrix of real numbers, got {matrix.dtype}")

    entries = sparse.coo_array(matrix)
    weights = entries.data.astype(np.float64)
    allowed = np.isfinite(weights) & (allow_negative | (weights >= 0))
    if not allowed.all():
        bad = np.argmin(allowed)
        raise ValueError(
            f"entry [{entries.row[bad]}, {entries.col[bad]}] is {weights[bad]}, but weights "
            f"must be finite{'' if allow_negative else ' and not negative'}"
        )
    result = sparse.csr_array((weights, (entries.row, entries.col)), shape=entries.shape)
    result.eliminate_zeros()
    return result


def _from_paddle_sparse(tensor: Any) -> sparse.sparray:
    values, shape = tensor.values().numpy(), tuple(tensor.shape)
    if tensor.is_sparse_csr():
        return sparse.csr_array((values, tensor.cols().numpy(), tensor.crows().numpy()), shape)
    return sparse.coo_array((values, tuple(tensor.indices().numpy())), shape)


def as_nodes(nodes: Any, num_nodes: int, name: str) -> np.ndarray:
    """Check that every value is a node number, so that no kernel has to."""
    nodes = as_array(nodes)
    if nodes.size == 0:
        return nodes.astype(np.int64)
    if nodes.dtype.kind not in "iu":
        raise ValueError(f"{name} must hold integers, got {nodes.dtype}")
    for node in (nodes.min(), nodes.max()):
        if not 0 <= node < num_nodes:
            raise ValueError(f"{name} names node {node}, but the nodes are 0 to {num_nodes - 1}")
    return nodes


def require_count(name: str, value: Any, minimum: int = 1) -> int:
    """Return `value` as an int, or raise if it is no whole number of at least `minimum`."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < minimum:
        raise ValueError(f"{name} must be an integer of at least {minimum}, got {value!r}")
    return int(value)


def require_choice(name: str, value: Any, choices: tuple[Any, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")
