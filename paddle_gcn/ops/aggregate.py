"""act(Σⱼ wᵢⱼ xⱼ + b), with edge weights that are learned."""

from collections.abc import Sequence

import numpy as np
from paddle import Tensor

from . import dispatch, rows
from .kernels.activation import activation_gradients
from .kernels.edges import edge_products, weighted_sum
from .operator import Operator


def aggregate(
    edges: Operator, x: Tensor, weights: Tensor, bias: Tensor | None = None, relu: bool = False
) -> Tensor:
    """`[B, N, H·D]` to the same. Each of H heads has its own weights, `[B or 1, E, H]`.

    The weights follow the order of the operator's entries, whose own values are not used.
    """
    return dispatch.run(_tuned, _portable, (x, weights, bias), edges, relu)


def _portable(
    x: Tensor, weights: Tensor, bias: Tensor | None, edges: Operator, relu: bool
) -> Tensor:
    heads = weights.shape[2]

    def row_sums(table: np.ndarray) -> Tensor:
        block = rows.take(x, edges.sources[table])
        block = block.reshape([-1, *table.shape, heads, x.shape[2] // heads])
        summed = (block * rows.take(weights, table).unsqueeze(-1)).sum(axis=2)
        return summed.reshape([-1, len(table), x.shape[2]])

    return rows.activate(rows.reduce_rows(edges, x, row_sums), bias, relu)


def _tuned(
    x: np.ndarray, weights: np.ndarray, bias: np.ndarray | None, edges: Operator, relu: bool
) -> tuple[np.ndarray, dispatch.Pullback]:
    by_head = (*x.shape[:2], weights.shape[2], x.shape[2] // weights.shape[2])
    plus = None if bias is None else bias.reshape(by_head[2:])
    out = weighted_sum(edges, x.reshape(by_head), weights, plus=plus, relu=relu).reshape(x.shape)

    def pullback(grad: np.ndarray, wanted: Sequence[bool]) -> dispatch.Gradients:
        grad, grad_bias = activation_gradients(grad, out, relu, wanted[2])
        grad_x = weighted_sum(edges, grad.reshape(by_head), weights, transpose=True)
        grad_weights = edge_products(edges, grad.reshape(by_head), x.reshape(by_head))
        if len(weights) != len(x):
            grad_weights = grad_weights.sum(axis=0, keepdims=True)
        return grad_x.reshape(x.shape), grad_weights, grad_bias

    return out, pullback
