"""Pooling over fixed groups of nodes."""

import weakref
from typing import Any

import numpy as np
import paddle
from numpy.typing import ArrayLike
from paddle import Tensor

from ..checks import as_array, require_choice
from ..graph.graph import Graph, membership_of
from ..graph.grid import edges_to_blocks
from ..graph.operator import Edges, membership
from .adjacency import reduced, require_graph
from .messages import Reduction
from .signals import Signal
from .tracing import traced


def _pool(owner: object, x: Tensor, groups: Edges, reduce: str) -> Tensor:
    signal = Signal(owner, x, groups.num_sources)
    return signal.restore(reduced(groups, signal.batch, reduce))


class GridPool(paddle.nn.Layer):
    """The max, mean or sum over each `size` × `size` block of a pixel grid.

    Maps `[..., H·W, C]` to `[..., h·w, C]`, with `(h, w)` in `output_shape`. Where `size` does
    not divide a side, the last block is short: no pixel is dropped and none is padded.

    Args:
        height, width: H and W.
        size: the side of a block.
        reduce: "max", "mean" or "sum".

    >>> pool = GridPool(28, 28)
    >>> pool.output_shape, tuple(pool(paddle.rand([8, 784, 3])).shape)
    ((14, 14), (8, 196, 3))
    """

    def __init__(
        self, height: int, width: int, *, size: int = 2, reduce: Reduction = "max"
    ) -> None:
        super().__init__()
        require_choice("reduce", reduce, ("max", "mean", "sum"))
        self._blocks = edges_to_blocks(height, width, size)
        self._reduce = reduce
        self.output_shape = (-(-height // size), -(-width // size))

    @traced
    def forward(self, x: Tensor) -> Tensor:
        return _pool(self, x, self._blocks, self._reduce)


class ClusterPool(paddle.nn.Layer):
    """The max, mean or sum over the nodes of each cluster, such as those of `coarsen`.

    Maps `[..., N, C]` to `[..., K, C]`.

    Args:
        clusters: `[N]`, each node's cluster from 0 to K − 1. It is part of the `state_dict`.
        reduce: "max", "mean" or "sum".

    >>> ClusterPool([0, 0, 1])(paddle.to_tensor([[1.0], [5.0], [-2.0]])).tolist()
    [[5.0], [-2.0]]
    """

    def __init__(self, clusters: ArrayLike, *, reduce: Reduction = "max") -> None:
        super().__init__()
        require_choice("reduce", reduce, ("max", "mean", "sum"))
        self._groups = _checked_clusters(clusters)
        self._reduce = reduce
        self.register_buffer("clusters", paddle.to_tensor(self._groups.targets, "int64"))
        self._eager = [self.clusters]  # While jit.save traces, the attribute is a placeholder.
        self._version = _version(self.clusters)

    @traced
    def forward(self, x: Tensor) -> Tensor:
        if paddle.in_dynamic_mode():
            self._eager[0] = self.clusters
        stored = self._eager[0]
        if _version(stored) != self._version:  # It has changed, as after loading a state_dict.
            self._groups = _checked_clusters(stored.numpy().astype(np.int64))
            self._version = _version(stored)
        return _pool(self, x, self._groups, self._reduce)


def _version(tensor: Tensor) -> tuple[object, int]:
    """A value that changes whenever the tensor does. Nothing is read back from the device."""
    if "set_value" not in vars(tensor):  # It leaves `inplace_version` as it is, so wrap it.
        reference = weakref.ref(tensor)

        def set_value(*arguments: Any, **named: Any) -> None:
            changed: Any = reference()
            Tensor.set_value(changed, *arguments, **named)
            vars(changed)["version_token"] = object()

        vars(tensor).update(set_value=set_value, version_token=object())
    return vars(tensor)["version_token"], tensor.inplace_version


def _checked_clusters(clusters: ArrayLike) -> Edges:
    clusters = as_array(clusters)
    is_list = clusters.ndim == 1 and clusters.size and clusters.dtype.kind in "iu"
    if not is_list or clusters.min() != 0 or len(np.unique(clusters)) != clusters.max() + 1:
        raise ValueError("clusters must give each node an integer from 0 to K - 1, using them all")
    return membership(clusters).edges


@traced
def readout(x: Tensor, graph: Graph, reduce: Reduction = "sum") -> Tensor:
    """The sum, mean or max over the nodes of each graph: `[..., N, C]` to `[..., num_graphs, C]`.

    Args:
        x: the node features.
        graph: a `Graph.batch`, or one graph.
        reduce: "max", "mean" or "sum".

    >>> batch = pg.Graph.batch([pg.grid_graph(1, 2), pg.grid_graph(1, 3)])
    >>> readout(paddle.ones([5, 1]), batch).tolist()
    [[2.0], [3.0]]
    """
    return _pool(readout, x, membership_of(require_graph(readout, graph)), reduce)
