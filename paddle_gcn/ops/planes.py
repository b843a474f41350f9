"""Filters on the 4-neighbour pixel grid, for `[H, W, C]` signals.

On a grid, the Laplacian L is a sum of shifted slices, so no edge list is built. Each function takes
NumPy arrays, which is the fast form, or tensors, which can be exported. Arrays are kept channel
after channel in memory, since NumPy is slow along an axis of three or four values.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import paddle
from paddle import Tensor
from scipy import sparse

Planes = TypeVar("Planes", np.ndarray, Tensor)

_STRIP = 32  # Rows whose intermediate values stay in the cache.
_TRANSPOSED_STRIP = 8  # The same for a transpose of many channels.


def namespace(x: np.ndarray | Tensor) -> Any:
    """NumPy or Paddle, for the functions that have one name in both."""
    return np if isinstance(x, np.ndarray) else paddle


def joined(parts: Sequence[Planes]) -> Planes:
    """Concatenate along the channels."""
    if not isinstance(parts[0], np.ndarray):
        return paddle.concat(list(parts), axis=-1)
    if parts[0].ndim == 2:
        return np.concatenate(parts, axis=-1)
    height, width = parts[0].shape[:2]
    out = _empty(height, width, sum(part.shape[2] for part in parts), parts[0].dtype)
    return np.concatenate(parts, axis=-1, out=out)


def joined_by_pixel(parts: Sequence[Planes]) -> Planes:
    """The same, with each pixel's channels together in memory, as `sampled` reads them."""
    if not isinstance(parts[0], np.ndarray):
        return joined(parts)
    out = np.empty((*parts[0].shape[:2], sum(part.shape[2] for part in parts)), parts[0].dtype)
    for top in range(0, len(out), _TRANSPOSED_STRIP):
        rows = slice(top, top + _TRANSPOSED_STRIP)
        out[rows] = joined([part[rows] for part in parts])
    return out


def padded(x: Planes, width: int) -> Planes:
    """Pad with a border of zeros."""
    if isinstance(x, np.ndarray):
        out = _empty(x.shape[0] + 2 * width, x.shape[1] + 2 * width, x.shape[2], x.dtype)
        out.fill(0)
        out[width : width + x.shape[0], width : width + x.shape[1]] = x
        return out
    # Paddle Inference crashes on `pad`, and the ONNX form of `pad3d` fills with stray values.
    for axis in (0, 1):
        zeros: list[Tensor] = [paddle.zeros_like(paddle.slice(x, [axis], [0], [1]))] * width
        x = paddle.concat([*zeros, x, *zeros], axis)
    return x


def diffused(x: Planes, steps: int) -> Planes:
    """(I − L/5)ᵏ X: k means over each pixel and its neighbours. That is a blur of σ² = 0.4 k."""
    (result,) = _in_strips(lambda strip: [_diffused(strip, steps)], [x], reach=steps)
    return result


def _diffused(x: Planes, steps: int) -> Planes:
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


def derivatives(x: Planes, is_known: Planes) -> list[Planes]:
    """The length of the gradient, and the larger and the smaller eigenvalue of the Hessian.

    `is_known` is `[H, W, 1]` of 1 and 0. Where a diagonal neighbour is unknown, ∂²/∂x∂y is 0.
    """
    return _in_strips(_derivatives, [x, is_known], reach=1)


def _derivatives(x: Planes, is_known: Planes) -> list[Planes]:
    sqrt = namespace(x).sqrt
    around = padded(x, 1)
    above = around[:-2, 1:-1]
    below = around[2:, 1:-1]
    left = around[1:-1, :-2]
    right = around[1:-1, 2:]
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
    return [sqrt(dx * dx + dy * dy), mean + radius, mean - radius]


def sampled(x: Planes, rows: Planes, columns: Planes, scale: int) -> Planes:
    """`[n, C]` bilinear values at some pixels of a grid that is `scale` times as fine.

    `scale` is 1 or even, and the pixels must lie at least that far from the border.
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
    top = (rows - scale // 2) // scale
    left = (columns - scale // 2) // scale
    phases = (rows - top * scale - scale // 2) * scale + columns - left * scale - scale // 2
    weights = _bilinear_weights(scale, x.dtype).take(phases, axis=0)
    corners = top * width + left
    indices = np.empty((len(rows), 4), np.int64)
    for corner, step in enumerate((0, 1, width, width + 1)):
        indices[:, corner] = corners + step
    indptr = np.arange(0, indices.size + 1, 4, dtype=np.int64)
    matrix = sparse.csr_array((weights.ravel(), indices.ravel(), indptr), (len(rows), len(table)))
    return matrix @ table


@functools.cache
def _bilinear_weights(scale: int, dtype: np.dtype) -> np.ndarray:
    """`[scale², 4]`: for each pixel between the centres of four cells, their weights."""
    fractions = (np.arange(scale) + 0.5) / scale
    along_axis = np.stack([1 - fractions, fractions], axis=1)
    return np.kron(along_axis, along_axis).astype(dtype)


def _empty(height: int, width: int, channels: int, dtype: np.dtype) -> np.ndarray:
    return np.empty((channels, height, width), dtype).transpose(1, 2, 0)


def _in_strips(
    function: Callable[..., list[Planes]], inputs: list[Planes], reach: int
) -> list[Planes]:
    """`function(*inputs)`, for a filter that looks `reach` rows up and down."""
    if not isinstance(inputs[0], np.ndarray) or len(inputs[0]) <= _STRIP:
        return function(*inputs)
    height = len(inputs[0])
    outputs: list[np.ndarray] = []
    for top in range(0, height, _STRIP):
        start = max(0, top - reach)
        strips = function(*(x[start : top + _STRIP + reach] for x in inputs))
        if not outputs:
            outputs = [_empty(height, each.shape[1], each.shape[2], each.dtype) for each in strips]
        for output, strip in zip(outputs, strips, strict=True):
            output[top : top + _STRIP] = strip[top - start :][:_STRIP]
    return outputs
