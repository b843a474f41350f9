"""Filters on the 4-neighbour pixel grid, for `[H, W, C]` signals.

On a grid, the Laplacian L is a sum of shifted slices, so no edge list is built. Each function takes
NumPy arrays, which is the fast form, or tensors, which can be exported.
"""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
import paddle
from paddle import Tensor
from scipy import sparse

Planes = TypeVar("Planes", np.ndarray, Tensor)


def namespace(x: np.ndarray | Tensor) -> Any:
    """NumPy or Paddle, for the functions that have one name in both."""
    return np if isinstance(x, np.ndarray) else paddle


def joined(parts: Sequence[Planes]) -> Planes:
    """Along the channels."""
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts, axis=-1)
    return paddle.concat(list(parts), axis=-1)


def padded(x: Planes, width: int) -> Planes:
    """With a border of zeros."""
    if isinstance(x, np.ndarray):
        return np.pad(x, [(width, width), (width, width), (0, 0)])
    return paddle.nn.functional.pad(x, [width, width, width, width, 0, 0])


def diffused(x: Planes, steps: int) -> Planes:
    """(I − L/5)ᵏ X: k means over each pixel and its neighbours. That is a blur of σ² = 0.4 k."""
    for _ in range(steps):
        around = padded(x, 1)
        total = x + around[2:, 1:-1]
        total += around[:-2, 1:-1]
        total += around[1:-1, 2:]
        total += around[1:-1, :-2]
        x = total * 0.2
    return x


def coarsened(x: Planes) -> Planes:
    """The mean of each 2×2 block. An odd last row or column is dropped."""
    rows = x[:-1:2] + x[1::2]
    return (rows[:, :-1:2] + rows[:, 1::2]) * 0.25


def derivatives(x: Planes, is_known: Planes) -> tuple[Planes, Planes, Planes]:
    """The length of the gradient, and the larger and the smaller eigenvalue of the Hessian.

    `is_known` is `[H, W, 1]` of 1 and 0. Where a diagonal neighbour is unknown, ∂²/∂x∂y is 0.
    """
    sqrt = namespace(x).sqrt
    around = padded(x, 1)
    above, below = around[:-2, 1:-1], around[2:, 1:-1]
    left, right = around[1:-1, :-2], around[1:-1, 2:]
    dy = (below - above) * 0.5
    dx = (right - left) * 0.5
    dyy = above + below - 2 * x
    dxx = left + right - 2 * x
    known = padded(is_known, 1)
    factor = known[2:, 2:] * known[:-2, :-2] * known[2:, :-2] * known[:-2, 2:] * 0.25
    dxy = (around[2:, 2:] + around[:-2, :-2] - around[2:, :-2] - around[:-2, 2:]) * factor
    mean = (dxx + dyy) * 0.5
    skew = (dxx - dyy) * 0.5
    radius = sqrt(skew * skew + dxy * dxy)
    return sqrt(dx * dx + dy * dy), mean + radius, mean - radius


def sampled(x: Planes, rows: Planes, columns: Planes, scale: int) -> Planes:
    """`[n, C]` bilinear values at some pixels of a grid that is `scale` times as fine.

    The pixels must lie at least `scale` from the border.
    """
    if isinstance(x, np.ndarray):
        return _sampled_array(x, rows, columns, scale)
    width = paddle.shape(x)[1].astype("int64")
    table = x.reshape([-1, x.shape[2]])
    if scale == 1:
        return paddle.index_select(table, rows * width + columns)
    y = (rows.astype(x.dtype) + 0.5) / scale - 0.5
    z = (columns.astype(x.dtype) + 0.5) / scale - 0.5
    corners = y.floor().astype("int64") * width + z.floor().astype("int64")
    down = (y - y.floor()).unsqueeze(1)
    across = (z - z.floor()).unsqueeze(1)

    def along_row(indices: Tensor) -> Tensor:
        left = paddle.index_select(table, indices)
        return left + across * (paddle.index_select(table, indices + 1) - left)

    upper = along_row(corners)
    return upper + down * (along_row(corners + width) - upper)


def _sampled_array(x: np.ndarray, rows: np.ndarray, columns: np.ndarray, scale: int) -> np.ndarray:
    """As a sparse product, which makes one pass over the result."""
    width = x.shape[1]
    table = x.reshape(-1, x.shape[2])
    if scale == 1:
        return table.take(rows * width + columns, axis=0)
    top, down = np.divmod(2 * rows + 1 - scale, 2 * scale)
    left, across = np.divmod(2 * columns + 1 - scale, 2 * scale)
    down = down.astype(x.dtype) / (2 * scale)
    across = across.astype(x.dtype) / (2 * scale)
    weights = np.empty((len(rows), 4), x.dtype)
    weights[:, 3] = down * across
    weights[:, 2] = down - weights[:, 3]
    weights[:, 1] = across - weights[:, 3]
    weights[:, 0] = 1 - down - weights[:, 1]
    indices = (top * width + left)[:, None] + [0, 1, width, width + 1]
    indptr = np.arange(0, indices.size + 1, 4)
    matrix = sparse.csr_array((weights.ravel(), indices.ravel(), indptr), (len(rows), len(table)))
    return matrix @ table
