"""The backward pass of `act(· + bias)`, which every fused primitive ends with."""

import numpy as np

from . import buffers
from .compiling import Dense1, Dense2, Kernel
from .simd import LANES, address, at, if_less, load, load_some, splat, store, store_some
from .threads import launch, parts_for, share


def activation_gradients(
    grad: np.ndarray, out: np.ndarray, relu: bool, has_bias: bool
) -> tuple[np.ndarray, np.ndarray | None]:
    """The gradients of the activation's `[..., F]` input and of the `[F]` bias."""
    if not (relu or has_bias):
        return grad, None
    filters, parts = out.shape[-1], parts_for(16 * out.size)
    gated = buffers.empty(out.shape, out.dtype) if relu else grad
    sums = buffers.per_thread(parts, LANES * filters, out.dtype)
    sums.fill(0)
    launch(_gate, out.dtype, parts, grad.ravel(), out.ravel(), relu, gated.ravel(), sums, filters)
    return gated, sums[:, : LANES * filters].reshape(-1, filters).sum(axis=0)


@Kernel
def _gate(
    part: int, parts: int, grad: Dense1, out: Dense1, relu: bool,
    gated: Dense1, sums: Dense2, filters: int,
) -> None:  # fmt: skip
    period = LANES * filters  # After this many floats, lanes and filters line up again.
    total = at(address(sums), part * sums.shape[1])
    zero = splat(total, 0, LANES)
    start, stop = share(-(-grad.size // period), part, parts)
    for base in range(start * period, stop * period, period):
        for offset in range(0, min(period, grad.size - base), LANES):
            index, left = base + offset, grad.size - base - offset
            value = load_some(address(grad), index, left)
            if relu:
                value = if_less(zero, load_some(address(out), index, left), value, zero)
                store_some(address(gated), index, value, left)
            store(total, offset, load(total, offset, LANES) + value)
