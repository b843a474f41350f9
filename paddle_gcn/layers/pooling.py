"""Pooling over fixed groups of nodes."""

import numpy as np
import paddle
from paddle import Tensor
from scipy import sparse

from .. import ops
from ..graph.grid import grid_blocks
from ..graph.matrices import require_choice
from ..graph.normalize import row_mean
from .base import as_batch, traced


class _Groups:
    """Reduces the nodes of each group, given each node's group number."""

    def __init__(self, groups: np.ndarray, reduce: str) -> None:
        require_choice("reduce", reduce, ("max", "mean", "sum"))
        members = sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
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
