"""Stock-operator building blocks of the portable forms.

Rows of equal degree are reduced together as a dense block. That needs no scatter, so it is
deterministic on a GPU, differentiable twice and exportable to ONNX.
"""

import math
from collections.abc import Callable

import numpy as np
import paddle
from paddle import Tensor

from .operator import Operator


def constant(array: np.ndarray, like: Tensor) -> Tensor:
    """Made afresh on each call: a tensor cached outside a layer's buffers breaks export."""
    return paddle.to_tensor(array, dtype=like.dtype)


def take(x: Tensor, indices: np.ndarray) -> Tensor:
    """`x[:, indices]`, for indices of any shape."""
    flat = paddle.index_select(x, paddle.to_tensor(indices.ravel(), dtype="int64"), axis=1)
    return flat.reshape([-1, *indices.shape, *x.shape[2:]])


def reduce_rows(operator: Operator, x: Tensor, reduce: Callable[[np.ndarray], Tensor]) -> Tensor:
    """Join `reduce(edges)` over the `[rows, degree]` edge tables. An empty row gives 0."""
    tables, places = operator.edges_by_degree
    blocks = [
        reduce(edges) if edges.size else paddle.zeros_like(take(x, np.zeros(len(edges), int)))
        for edges in tables
    ]
    return blocks[0] if len(blocks) == 1 else take(paddle.concat(blocks, axis=1), places)


def sparse_product(operator: Operator, x: Tensor) -> Tensor:
    """S x: `[B, M, C]` to `[B, N·K, C]`."""
    if operator.num_edges > max(10_000, 0.9 * math.prod(operator.matrix.shape)):  # A Fourier basis.
        return paddle.matmul(constant(operator.matrix.toarray(), x), x)

    def weighted_sum(edges: np.ndarray) -> Tensor:
        weights = constant(operator.matrix.data[edges, None], x)
        return (take(x, operator.sources[edges]) * weights).sum(axis=2)

    return reduce_rows(operator, x, weighted_sum)


def activate(y: Tensor, bias: Tensor | None, relu: bool) -> Tensor:
    y = y if bias is None else y + bias
    return paddle.where(y <= 0, paddle.zeros_like(y), y) if relu else y  # F.relu turns NaN to 0.
