"""act(Σₖ Sₖ X Wₖ + b) and its gradients, as jobs for whichever fused kernel suits the shape."""

import functools
from typing import Any, NamedTuple

import numpy as np

from ....graph.operator import Operator
from . import lanes, wide
from .fused_job import BACKWARD, FORWARD, WEIGHT_ONLY, Job


class Saved(NamedTuple):
    """What the gradients need of the forward pass."""

    x: np.ndarray
    weight: np.ndarray
    gates: np.ndarray | None  # Where the ReLU was open, if there is one. It may be the output.


def convolve(
    operator: Operator | None,
    x: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray | None,
    relu: bool,
) -> tuple[np.ndarray, np.ndarray | None]:
    """The output and the gates, for x of `[B, M, C]` and a weight of `[K, C, F]`. None is I."""
    no_signal, no_bias = _absent(x.dtype)
    job = Job(FORWARD, x, weight, no_bias if bias is None else bias, relu, no_signal)
    result = _kernel(operator, x, weight).run(operator, job, None, bias is not None)
    return result.out, result.gates if relu else None


def gradients(
    operator: Operator | None, saved: Saved, grad: np.ndarray, with_x: bool, with_bias: bool
) -> tuple[Any, ...]:
    """The gradients of x (empty unless `with_x`), the weight and, if asked, the bias."""
    (x, weight, gates), no_bias = saved, _absent(grad.dtype)[1]
    channels, relu = weight.shape[1], gates is not None
    run = _kernel(operator, x, weight).run
    if with_x or operator is None:  # Hₖ = Sₖᵀ G gives both dX = Σ Hₖ Wₖᵀ and dWₖ = Xᵀ Hₖ.
        back = weight.swapaxes(1, 2)[:, :, : channels * with_x]
        job = Job(BACKWARD, grad, back, no_bias, relu, x)
        result = run(operator and operator.transposed(), job, gates, with_bias)
        grad_weight = result.product
    else:  # dWₖ = (Sₖ X)ᵀ G needs no transposed operator.
        result = run(
            operator, Job(WEIGHT_ONLY, x, weight[:, :, :0], no_bias, relu, grad), gates, with_bias
        )
        grad_weight = result.product.swapaxes(1, 2)
    return result.out, grad_weight, result.bias_gradient


def _kernel(operator: Operator | None, x: np.ndarray, weight: np.ndarray) -> Any:
    return lanes if operator and lanes.suits(operator, len(x), *weight.shape[1:]) else wide


@functools.cache
def _absent(dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    return np.empty((0, 0, 0), dtype), np.empty(0, dtype)
