"""The fused graph convolution act(Σₖ Sₖ X Wₖ + b) and its gradients, on NumPy arrays.

`ops.convolve` calls this module on a CPU. It describes each pass as a job, and hands it to one of
two kernels. `wide` is the general one, whose vectors hold the channels of a node. `lanes` is faster
for a batch with few channels, since its vectors hold one value of several samples.
"""

import functools
from types import ModuleType
from typing import NamedTuple

import numpy as np

from ....graph.operator import Operator
from . import lanes, wide
from .fused_job import BACKWARD, FORWARD, WEIGHT_ONLY, ConvJob


class SavedForBackward(NamedTuple):
    """What the backward pass needs from the forward pass."""

    x: np.ndarray
    weight: np.ndarray
    relu_mask: np.ndarray | None  # None without a ReLU. It may be the output itself.


def convolve(
    operator: Operator | None,
    x: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray | None,
    relu: bool,
) -> tuple[np.ndarray, np.ndarray | None]:
    """The `[B, N, F]` output and the ReLU mask, for x of `[B, M, C]` and a weight of `[K, C, F]`.

    An operator of None is the identity, which makes this a dense layer.
    """
    no_other, no_bias = _empty_operands(x.dtype)
    has_bias = bias is not None
    if bias is None:
        bias = no_bias
    job = ConvJob(FORWARD, x, weight, bias, relu, no_other)
    result = _choose_kernel(operator, x, weight).run(operator, job, None, has_bias)
    relu_mask = result.relu_mask if relu else None
    return result.out, relu_mask


def gradients(
    operator: Operator | None,
    saved: SavedForBackward,
    grad: np.ndarray,
    with_x: bool,
    with_bias: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The gradients of x (empty unless `with_x`), the weight and, if `with_bias`, the bias.

    `grad` is the output's gradient. Below, G is `grad` times the ReLU mask.
    """
    x, weight, relu_mask = saved
    relu = relu_mask is not None
    _, no_bias = _empty_operands(grad.dtype)
    kernel = _choose_kernel(operator, x, weight)  # As in the forward pass, which made the mask.

    if operator is not None and not with_x:
        # dWₖ = (Sₖ X)ᵀ G needs no transposed operator.
        job = ConvJob(WEIGHT_ONLY, x, weight[:, :, :0], no_bias, relu, grad)
        result = kernel.run(operator, job, relu_mask, with_bias)
        return result.out, result.product.swapaxes(1, 2), result.bias_gradient

    # One gather, Hₖ = Sₖᵀ G, gives both dX = Σₖ Hₖ Wₖᵀ and dWₖ = Xᵀ Hₖ.
    transposed_weight = weight.swapaxes(1, 2)
    if not with_x:
        transposed_weight = transposed_weight[:, :, :0]  # Then dX has no channels to compute.
    transposed = None if operator is None else operator.transposed()
    job = ConvJob(BACKWARD, grad, transposed_weight, no_bias, relu, x)
    result = kernel.run(transposed, job, relu_mask, with_bias)
    return result.out, result.product, result.bias_gradient


def _choose_kernel(operator: Operator | None, x: np.ndarray, weight: np.ndarray) -> ModuleType:
    _, channels, filters = weight.shape
    if operator is not None and lanes.suits(operator, len(x), channels, filters):
        return lanes
    return wide


@functools.cache
def _empty_operands(dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    """Placeholders for a job's `other` and `bias`, since a compiled kernel cannot take None."""
    return np.empty((0, 0, 0), dtype), np.empty(0, dtype)
