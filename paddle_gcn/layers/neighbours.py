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
    k, is_traced = require_count("k", k), is_symbolic(positions) or is_symbolic(graph_ids)
    points = positions if is_traced else _as_points(positions)
    shape = list(points.shape)
    if len(shape) < 2 or 0 in shape:
        raise ValueError(f"positions must be [N, D] or [B, N, D], and not empty; got {shape}")
    if graph_ids is not None:
        given = list(graph_ids.shape if is_traced else np.shape(graph_ids))
        if len(shape) > 2 or (given != shape[:1] and min(*given, shape[0], 0) == 0):
            raise ValueError(
                f"graph_ids must be [N] for positions of [N, D], got {given} and {shape}"
            )
    if is_traced:
        return _by_stock_operators(points, k, graph_ids)
    if graph_ids is None:
        sizes = np.full(math.prod(shape[:-2]), shape[-2], np.int64)
    else:
        sizes = as_sizes(graph_ids)
    points = points.reshape(-1, shape[-1])
    found = _search(points, sizes, min(k, int(sizes.max()) - 1))
    if np.count_nonzero(found >= 0) < sizes @ np.minimum(sizes - 1, k):
        raise ValueError("positions must be finite, and so must their squared distances")
    return of_neighbours(found, sizes, points.copy())


def _as_points(positions: Any) -> np.ndarray:
    if isinstance(positions, Tensor) and positions.dtype in (paddle.float16, paddle.bfloat16):
        positions = positions.astype("float32")
    is_viewable = isinstance(positions, Tensor) and dispatch.is_tuned(positions)
    points = dispatch.to_array(positions) if is_viewable else as_array(positions)
    return np.ascontiguousarray(points, None if points.dtype == np.float32 else np.float64)


def _search(points: np.ndarray, sizes: np.ndarray, k: int) -> np.ndarray:
    """A k-d tree wins where there are many more points than corners of a cell."""
    dimensions = points.shape[1]
    is_tree_quicker = int(sizes.max()) > 64 << dimensions
    if k and not is_tree_quicker and (len(sizes) > 1 or dimensions > _FEW_DIMENSIONS):
        return nearest.nearest_others(points, sizes, k)
    if not np.isfinite(points).all():
        raise ValueError("positions must be finite")
    found = np.full((len(points), k), -1, np.int32)
    for stop, size in zip(np.cumsum(sizes), sizes, strict=True):
        others = nearest_by_tree(points[stop - size : stop], k)
        found[stop - size : stop, : others.shape[1]] = np.where(
            others < size, others + stop - size, -1
        )
    return found


def nearest_by_tree(points: Any, k: int) -> np.ndarray:
    """`[N, min(k, N − 1)]`, the nearest first."""
    count, k = len(points), min(k, len(points) - 1)
    found = KDTree(points).query(points, np.arange(k + 1) + 1)[1]
    # Among equal points, a node need not come first in its own list, nor be in it at all.
    is_other = found != np.arange(count)[:, None]
    is_other[is_other.all(axis=1), -1] = False
    return found[is_other].reshape(count, k)


def _by_stock_operators(positions: Any, k: int, graph_ids: Any) -> Graph:
    positions = positions if is_symbolic(positions) else paddle.to_tensor(positions)
    positions = positions.detach().astype("float32")
    x = positions.unsqueeze(0) if positions.ndim == 2 else positions.flatten(0, -3)
    x = x - x.mean(axis=1, keepdim=True)  # Far from the origin, a product would lose the digits.
    batch, size, _ = native.sizes(x)
    numbers, everyone = native.numbers(size, x), native.numbers(batch * size, x)
    is_barred = numbers.unsqueeze(1) == numbers
    if graph_ids is None:
        graph_ids = (native.numbers(batch, x).unsqueeze(1) + 0 * numbers).flatten()
    else:
        graph_ids = native.constant(graph_ids, x, paddle.int64)
        is_barred = paddle.logical_or(is_barred, graph_ids.unsqueeze(1) != graph_ids)
    scores = paddle.matmul(x, x, transpose_y=True) - (x * x).sum(axis=2).unsqueeze(1) / 2
    # Barred pairs and k more columns fill the list of a small graph. They get a weight of 0.
    scores = paddle.concat(
        [scores - 1e36 * is_barred.astype(x.dtype), native.full([batch, size, k], -1e36, x)], 2
    )
    best, places = paddle.topk(scores, k, axis=2)
    is_edge, firsts = best.flatten() > -5e35, (native.numbers(batch, x) * size).reshape([-1, 1, 1])
    sources = (places + firsts).flatten() * is_edge.astype("int64")
    targets = (everyone.unsqueeze(1) + 0 * native.numbers(k, x)).flatten()
    return Graph.from_tensors(
        paddle.stack([sources, targets]),
        graph_ids,
        weights=is_edge.astype("float32"),
        positions=positions.flatten(0, -2),
    )
