"""Σⱼ wᵢⱼ xⱼ, with constant or learned weights."""

from collections.abc import Sequence

import numpy as np
import paddle
from paddle import Tensor

from ..graph.neighbour_tables import NeighbourTable, neighbour_tables
from ..graph.operator import Edges, Operator
from . import dispatch, native
from .checks import require_shape
from .grid import convolutions as on_grid
from .grid.pooling import block_means
from .kernels.dense.activation import activation_gradients
from .kernels.edges.sums import constant, edge_products, epilogue, weighted, weighted_sum


def propagate(operator: Operator, x: Tensor) -> Tensor:
    """S x: `[B, M, C]` to `[B, N·K, C]`."""
    if not operator.is_constant:
        return propagate_heads(operator.edges, x, operator.values)
    require_shape("x", x, (None, operator.edges.num_sources, None), x.dtype)
    return dispatch.run(_tuned, _portable, (x,), operator)


def propagate_heads(
    edges: Edges, x: Tensor, weights: Tensor, bias: Tensor | None = None, relu: bool = False
) -> Tensor:
    """act(Σⱼ wᵢⱼ xⱼ + b) on `[B, M, H·D]`. Each of H heads has its weights: `[B or 1, E, H]`."""
    require_shape("x", x, (None, edges.num_sources, None), x.dtype)
    require_heads(edges, x, weights)
    require_shape("the bias", bias, (x.shape[2],), x.dtype)
    return dispatch.run(_tuned_heads, _portable_heads, (x, weights, bias), edges, relu)


def require_heads(edges: Edges, x: Tensor, weights: Tensor) -> None:
    batch = 1 if weights.shape[0] == 1 else x.shape[0]
    require_shape("the weights", weights, (batch, edges.count, None), x.dtype)
    if x.shape[2] % weights.shape[2]:
        raise ValueError(f"{weights.shape[2]} heads cannot share {x.shape[2]} channels")


def values_of(operator: Operator, like: Tensor) -> Tensor:
    """The operator's values as a `[B or 1, E, 1]` tensor."""
    if not operator.is_constant:
        return operator.values
    return native.kept(operator, "values", lambda: operator.values[None, :, None], like)


def _portable(x: Tensor, operator: Operator) -> Tensor:
    edges = operator.edges
    if operator.terms == 1:
        stencil = on_grid.stencil_for(operator, x)
        if stencil is not None:
            return on_grid.propagate(operator, stencil, x)
    if edges.blocks is not None and x.dtype == paddle.float32:  # Paddle's pooling rounds to it.
        means = block_means(x, edges.blocks)  # Pooling weighs all pixels of a block alike.
        totals = operator.cached("degrees", operator.degrees)
        if np.allclose(totals, 1, rtol=1e-12, atol=0):
            return means
        return means * native.kept(operator, "totals", lambda: totals[None, :, None], x)
    is_dense = edges.count > max(10_000, 0.9 * edges.num_sources * edges.num_targets)
    if is_dense:  # Such as a Fourier basis.
        matrix = native.kept(operator, "dense", lambda: operator.to_matrix().toarray(), x)
        return paddle.matmul(matrix, x)
    if paddle.in_dynamic_mode() or not edges.count:  # In eager mode, tables are no faster.
        return native.add_up(native.take(x, edges, "sources") * values_of(operator, x), edges)
    with native.full_precision():
        return _by_neighbour_tables(x, operator)


def _by_neighbour_tables(x: Tensor, operator: Operator) -> Tensor:
    """One row holds a node's values in all samples, so that few and long rows are gathered."""
    *hub_tables, last_table = neighbour_tables(operator)
    rows = native.flatten(x.transpose([1, 0, 2]), 1)
    rows = paddle.concat([rows, native.full([1, native.size(rows, 1)], 0, x)])
    for table in hub_tables:
        rows = paddle.concat([rows, _table_sums(table, rows).squeeze(1)])
    result = _table_sums(last_table, rows)
    return result.reshape([operator.edges.num_targets, -1, x.shape[2]]).transpose([1, 0, 2])


def _table_sums(table: NeighbourTable, rows: Tensor) -> Tensor:
    """`[M, B·C]` to `[rows of the table, 1, B·C]`."""
    indices = native.constant(table.sources.ravel(), rows, paddle.int64)
    weights = native.constant(table.weights[:, None], rows)
    neighbours = paddle.index_select(rows, indices).reshape([*table.sources.shape, -1])
    return paddle.matmul(weights, neighbours)


def _portable_heads(
    x: Tensor, weights: Tensor, bias: Tensor | None, edges: Edges, relu: bool
) -> Tensor:
    return native.activate(native.add_up(weighted_messages(edges, x, weights), edges), bias, relu)


def weighted_messages(edges: Edges, x: Tensor, weights: Tensor | None) -> Tensor:
    """The `[B, E, H·D]` products wᵢⱼ xⱼ, by native operators."""
    messages = native.take(x, edges, "sources")
    if weights is None:
        return messages
    heads = weights.shape[2]
    if heads > 1:  # Repeat each head's weight, since a tensor without edges cannot be reshaped.
        width = x.shape[2] // heads
        key = "heads of channels", heads, width
        indices = native.kept(edges, key, lambda: np.arange(heads).repeat(width), x, paddle.int64)
        weights = paddle.index_select(weights, indices, axis=2)
    return messages * weights


def _tuned(x: np.ndarray, operator: Operator) -> dispatch.Forward:
    def product(matrix: Operator, values: np.ndarray) -> np.ndarray:
        return weighted_sum(constant(matrix, values.dtype), values[:, :, None])[:, :, 0]

    def pullback(grad: np.ndarray, needs_grad: Sequence[bool]) -> dispatch.Gradients:
        # `transposed` would turn each term by itself, so take all terms as one tall matrix.
        whole = operator
        if operator.terms > 1:
            whole = Operator(operator.edges, operator.values)
        return [product(whole.transposed(), grad)]

    return dispatch.Forward(product(operator, x), pullback)


def _tuned_heads(
    x: np.ndarray, weights: np.ndarray, bias: np.ndarray | None, edges: Edges, relu: bool
) -> dispatch.Forward:
    heads = weights.shape[2], x.shape[2] // weights.shape[2]
    shape = len(x), edges.num_targets, *heads
    plus = None if bias is None else bias.reshape(1, 1, *heads)
    end = epilogue(x.dtype, plus=plus, relu=relu)
    out = weighted_sum(weighted(edges, weights), x.reshape(*x.shape[:2], *heads), end)
    out = out.reshape(*shape[:2], x.shape[2])

    def pullback(
        grad: np.ndarray,
        needs_grad: Sequence[bool],
        x: np.ndarray,
        weights: np.ndarray,
        relu_mask: np.ndarray | None,
    ) -> dispatch.Gradients:
        grad, grad_bias = activation_gradients(grad, relu_mask, needs_grad[2])
        grad = grad.reshape(shape)
        grad_x = grad_weights = None
        if needs_grad[0]:
            grad_x = weighted_sum(weighted(edges.reversed(), weights), grad).reshape(x.shape)
        if needs_grad[1]:
            grad_weights = edge_products(edges, grad, x.reshape(*x.shape[:2], *heads))
            if len(weights) != len(x):
                grad_weights = grad_weights.sum(axis=0, keepdims=True)
        return grad_x, grad_weights, grad_bias

    relu_mask = out if relu else None
    return dispatch.Forward(out, pullback, (x, weights, relu_mask))
