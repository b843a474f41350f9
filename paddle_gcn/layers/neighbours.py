"""Graphs of nearest neighbours, of points or of a layer's features."""

import math
from typing import Any

import numpy as np
import paddle
from paddle import Tensor
from scipy.spatial import KDTree

from ..checks import as_array, require_count
from ..graph.graph import Graph, of_neighbours
from ..graph.inputs import as_sizes, is_symbolic
from ..ops import dispatch, native
from ..ops.kernels.edges import nearest
from .tracing import traced

_FEW_DIMENSIONS = 8


@traced
def knn_graph(positions: Any, k: int, *, graph_ids: Any = None) -> Graph:
    """The graph in which each node gathers from its `k` nearest others, or from all if fewer.

    Edges are listed node by node, the nearest first. Of equally near nodes, any may be taken.
    A traced search holds the distances of all pairs of nodes at once.

    Args:
        positions: `[N, D]` coordinates or features, as an array or any tensor. `[B, N, D]` gives
            a batch of B graphs, with B·N nodes. The graph keeps them as constants, so no gradient
            reaches them through it.
        k: the number of neighbours.
        graph_ids: `[N]`, for a batch of graphs of different sizes, as in `Graph.graph_ids`.

    >>> knn_graph([[0.0], [1.0], [3.0]], k=1).edges.tolist()
    [[1, 0, 1], [0, 1, 2]]
    >>> knn_graph(paddle.rand([4, 10, 32]), k=3).num_graphs
    4
    """
    k = require_count("k", k)
    is_traced = is_symbolic(positions) or is_symbolic(graph_ids)
    points = positions if is_traced else _as_points(positions)
    shape = list(points.shape)
    if len(shape) < 2 or 0 in shape:
        raise ValueError(f"positions must be [N, D] or [B, N, D], and not empty; got {shape}")
    if graph_ids is not None:
        given = list(graph_ids.shape if is_traced else np.shape(graph_ids))
        has_unknown_size = min(*given, shape[0], 0) < 0
        if len(shape) > 2 or (given != shape[:1] and not has_unknown_size):
            raise ValueError(
                f"graph_ids must be [N] for positions of [N, D], got {given} and {shape}"
            )
    if is_traced:
        return _by_native_operators(points, k, graph_ids)
    if graph_ids is None:
        sizes = np.full(math.prod(shape[:-2]), shape[-2], np.int64)
    else:
        sizes = as_sizes(graph_ids)
    points = points.reshape(-1, shape[-1])
    found = _search(points, sizes, min(k, int(sizes.max()) - 1))
    if np.count_nonzero(found >= 0) < sizes @ np.minimum(sizes - 1, k):
        raise ValueError("positions must be finite, and so must their squared distances")
    return of_neighbours(found, sizes, points.copy())


def _as_points(positions: Tensor | np.ndarray) -> np.ndarray:
    if isinstance(positions, Tensor) and positions.dtype in (paddle.float16, paddle.bfloat16):
        positions = positions.astype("float32")
    if isinstance(positions, Tensor) and dispatch.is_tuned(positions):
        points = dispatch.to_array(positions)
    else:
        points = as_array(positions)
    if points.dtype == np.float32:
        return np.ascontiguousarray(points)
    return np.ascontiguousarray(points, np.float64)


def _search(points: np.ndarray, sizes: np.ndarray, k: int) -> np.ndarray:
    """`[N, k]` neighbours, or −1. A k-d tree beats brute force if N is far above 2ᴰ."""
    dimensions = points.shape[1]
    is_tree_quicker = int(sizes.max()) > 64 << dimensions
    if k and not is_tree_quicker and (len(sizes) > 1 or dimensions > _FEW_DIMENSIONS):
        return nearest.nearest_others(points, sizes, k)
    if not np.isfinite(points).all():
        raise ValueError("positions must be finite")
    found = np.full((len(points), k), -1, np.int32)
    for stop, size in zip(np.cumsum(sizes), sizes, strict=True):
        start = stop - size
        others = nearest_by_tree(points[start:stop], k)
        found[start:stop, : others.shape[1]] = np.where(others < size, others + start, -1)
    return found


def nearest_by_tree(points: np.ndarray, k: int) -> np.ndarray:
    """`[N, min(k, N − 1)]`, the nearest first."""
    count = len(points)
    k = min(k, count - 1)
    found = KDTree(points).query(points, np.arange(k + 1) + 1)[1]
    # Among equal points, a node need not come first in its own list, nor be in it at all.
    is_other = found != np.arange(count)[:, None]
    is_other[is_other.all(axis=1), -1] = False
    return found[is_other].reshape(count, k)


def _by_native_operators(positions: Tensor, k: int, graph_ids: Tensor | None) -> Graph:
    if not is_symbolic(positions):
        positions = paddle.to_tensor(positions)
    positions = positions.detach().astype("float32")
    x = positions.unsqueeze(0) if positions.ndim == 2 else positions.flatten(0, -3)
    x = x - x.mean(axis=1, keepdim=True)  # Far from the origin, a product would lose the digits.
    batch, size, _ = native.sizes(x)
    indices = native.numbers(size, x)
    all_nodes = native.numbers(batch * size, x)
    is_excluded = indices.unsqueeze(1) == indices
    if graph_ids is None:
        graph_ids = (native.numbers(batch, x).unsqueeze(1) + 0 * indices).flatten()
    else:
        graph_ids = native.constant(graph_ids, x, paddle.int64)
        is_excluded = paddle.logical_or(is_excluded, graph_ids.unsqueeze(1) != graph_ids)
    scores = paddle.matmul(x, x, transpose_y=True) - (x * x).sum(axis=2).unsqueeze(1) / 2
    # In a graph of k nodes or fewer, excluded pairs and k more columns fill up the top k.
    # Those edges get the weight 0.
    scores = paddle.concat(
        [scores - 1e36 * is_excluded.astype(x.dtype), native.full([batch, size, k], -1e36, x)], 2
    )
    best, columns = paddle.topk(scores, k, axis=2)
    is_edge = best.flatten() > -5e35
    first_nodes = (native.numbers(batch, x) * size).reshape([-1, 1, 1])
    sources = (columns + first_nodes).flatten() * is_edge.astype("int64")
    targets = (all_nodes.unsqueeze(1) + 0 * native.numbers(k, x)).flatten()
    return Graph.from_tensors(
        paddle.stack([sources, targets]),
        graph_ids,
        weights=is_edge.astype("float32"),
        positions=positions.flatten(0, -2),
    )
