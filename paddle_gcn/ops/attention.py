"""αᵢⱼ = softmaxⱼ LeakyReLU(tᵢ + sⱼ), over the edges into each node."""

from collections.abc import Sequence

import numpy as np
import paddle
from paddle import Tensor

from . import dispatch, rows
from .kernels import softmax
from .operator import Operator


def edge_softmax(edges: Operator, scores: Tensor, slope: float) -> Tensor:
    """`[B, N, 2·H]` scores, t and then s for each of H heads, to `[B, E, H]` weights."""
    return dispatch.run(_tuned, _portable, (scores,), edges, slope)


def _portable(scores: Tensor, edges: Operator, slope: float) -> Tensor:
    (own, other), blocks = paddle.split(scores, 2, axis=2), []
    tables = [table for table in edges.edges_by_degree[0] if table.size]
    for table in tables:
        logits = rows.take(own, edges.targets[table]) + rows.take(other, edges.sources[table])
        logits = paddle.where(logits > 0, logits, rows.constant(np.array(slope), logits) * logits)
        # Paddle Inference's passes break a softmax between transposes.
        largest = logits.max(axis=2, keepdim=True)
        largest.stop_gradient = True
        powers = paddle.exp(logits - largest)
        weights = powers / powers.sum(axis=2, keepdim=True)
        blocks.append(weights.reshape([-1, table.size, own.shape[2]]))
    places = np.argsort(np.concatenate([table.ravel() for table in tables]))
    return rows.take(paddle.concat(blocks, axis=1), places)


def _tuned(
    scores: np.ndarray, edges: Operator, slope: float
) -> tuple[np.ndarray, dispatch.Pullback]:
    out = softmax.edge_softmax(edges, scores, slope)

    def pullback(grad: np.ndarray, wanted: Sequence[bool]) -> dispatch.Gradients:
        return (softmax.edge_softmax_gradient(edges, scores, slope, out, grad),)

    return out, pullback
