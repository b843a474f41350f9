"""The backward pass of `act(· + bias)`, which every fused primitive ends with."""

from typing import NamedTuple

import numpy as np

from ..runtime import buffers
from ..runtime.compiling import Dense1, Dense2, Kernel, Pointer, routine
from ..runtime.simd import WIDEST, address, at, if_less, load, load_some, splat, store, store_some
from ..runtime.threads import launch, parts_for, share


class ReluPointers(NamedTuple):
    """The inputs and the outputs of `relu_backward`."""

    grad: Pointer
    out: Pointer  # The ReLU's output, which serves as its mask.
    masked: Pointer
    sums: Pointer  # For the bias's gradient.


def activation_gradients(
    grad: np.ndarray, relu_output: np.ndarray | None, has_bias: bool
) -> tuple[np.ndarray, np.ndarray | None]:
    """The gradients of the activation's `[..., F]` input and of the `[F]` bias."""
    if relu_output is None and not has_bias:
        return grad, None
    filters = grad.shape[-1]
    parts = parts_for(16 * grad.size)
    relu = relu_output is not None
    flat = grad.reshape(-1, filters)
    masked = buffers.empty(grad.shape, grad.dtype)
    if relu_output is None:  # The kernel needs an array here, but does not read it.
        relu_output = grad
    out = relu_output.ravel()
    sums = buffers.per_thread(parts, WIDEST * filters, grad.dtype)
    sums.fill(0)
    launch(_relu_backward, grad.dtype, parts, flat, out, relu, masked.ravel(), sums)
    return masked, np.add.reduce(sums[:, : WIDEST * filters].reshape(-1, filters))


@Kernel
def _relu_backward(
    part: int, parts: int, grad: Dense2, out: Dense1, relu: bool, masked: Dense1, sums: Dense2
) -> None:
    start, stop = share(len(grad), part, parts)
    filters = grad.shape[1]
    first = start * filters
    total = at(address(sums), part * sums.shape[1])
    g = at(address(grad), first)
    y = at(address(out), first)
    result = at(address(masked), first)
    relu_backward(ReluPointers(g, y, result, total), relu, stop * filters - first, filters)


@routine
def relu_backward(pointers: ReluPointers, relu: bool, size: int, filters: int) -> None:
    """masked = grad, or 0 where the ReLU was inactive. Its rows are added to `[WIDEST, F]` sums."""
    grad, out, masked, sums = pointers
    period = WIDEST * filters  # After this many floats, lanes and filters line up again.
    zero = splat(sums, 0, WIDEST)
    for base in range(0, size, period):
        for offset in range(0, min(period, size - base), WIDEST):
            index = base + offset
            remaining = size - base - offset
            value = load_some(grad, index, remaining, WIDEST)
            if relu:
                value = if_less(zero, load_some(out, index, remaining, WIDEST), value, zero)
            store_some(masked, index, value, remaining)
            store(sums, offset, load(sums, offset, WIDEST) + value)
