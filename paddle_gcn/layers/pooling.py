"""Pooling over fixed groups of nodes."""

from typing import Any

import numpy as np
import paddle
from paddle import Tensor

from .. import ops
from ..graph.coarsening import membership
from ..graph.graph import Graph
from ..graph.grid import grid_blocks
from ..graph.matrices import as_array, require_choice
from ..graph.normalize import row_mean
from .base import as_batch, require_graph, traced


class _Groups:
    """Reduces the nodes of each group, given each node's group number."""

    def __init__(self, groups: np.ndarray, reduce: str) -> None:
        require_choice("reduce", reduce, ("max", "mean", "sum"))
        members = membership(groups)
        self.groups, self.reduce = groups, reduce
        self._operator = ops.Operator(row_mean(members) if reduce == "mean" else members)

    def pool(self, owner: object, x: Tensor) -> Tensor:
        batch = as_batch(owner, x, len(self.groups))
        y = (ops.gather_max if self.reduce == "max" else ops.propagate)(self._operator, batch)
        return y if x.ndim == 3 else y.squeeze(0)


class GridPool(paddle.nn.Layer):
    """The max, mean or sum over each `size` × `size` block of a pixel grid.

    Maps `[..., H·W, C]` to `[..., h·w, C]`, with `(h, w)` in `output_shape`. Where `size` does
    not divide a side, the last block is short: no pixel is dropped and none is padded.

    >>> pool = GridPool(28, 28)
    >>> pool.output_shape, tuple(pool(paddle.rand([8, 784, 3])).shape)
    ((14, 14), (8, 196, 3))
    """

    def __init__(self, height: int, width: int, *, size: int = 2, reduce: str = "max") -> None:
        super().__init__()
        self._blocks = _Groups(grid_blocks(height, width, size), reduce)
        self.output_shape = (-(-height // size), -(-width // size))

    @traced
    def forward(self, x: Tensor) -> Tensor:
        return self._blocks.pool(self, x)


class ClusterPool(paddle.nn.Layer):
    """The max, mean or sum over the nodes of each cluster, such as those of `coarsen`.

    Maps `[..., N, C]` to `[..., K, C]`. `clusters` gives each node a number from 0 to K − 1,
    and is part of the `state_dict`.

    >>> ClusterPool([0, 0, 1])(paddle.to_tensor([[1.0], [5.0], [-2.0]])).tolist()
    [[5.0], [-2.0]]
    """

    def __init__(self, clusters: Any, *, reduce: str = "max") -> None:
        super().__init__()
        self._groups = _Groups(_checked_clusters(clusters), reduce)
        self.register_buffer("clusters", paddle.to_tensor(self._groups.groups))
        self._eager = [self.clusters]  # While jit.save traces, the attribute is a placeholder.

    @traced
    def forward(self, x: Tensor) -> Tensor:
        stored = self._eager[0].numpy()
        if not np.array_equal(stored, self._groups.groups):  # A state_dict has been loaded.
            self._groups = _Groups(_checked_clusters(stored.astype(np.int64)), self._groups.reduce)
        return self._groups.pool(self, x)


def _checked_clusters(clusters: Any) -> np.ndarray:
    clusters = as_array(clusters)
    is_list = clusters.ndim == 1 and clusters.size and clusters.dtype.kind in "iu"
    if not is_list or clusters.min() != 0 or len(np.unique(clusters)) != clusters.max() + 1:
        raise ValueError("clusters must give each node an integer from 0 to K - 1, using them all")
    return clusters.astype(np.int64)


@traced
def readout(x: Tensor, graph: Graph, reduce: str = "sum") -> Tensor:
    """The sum, mean or max over the nodes of each graph: `[..., N, C]` to `[..., num_graphs, C]`.

    >>> batch = pg.Graph.batch([pg.grid_graph(1, 2), pg.grid_graph(1, 3)])
    >>> readout(paddle.ones([5, 1]), batch).tolist()
    [[2.0], [3.0]]
    """
    graph = require_graph(readout, graph)
    groups = graph._cached(("readout", reduce), lambda: _Groups(graph.graph_ids, reduce))
    return groups.pool(readout, x)
