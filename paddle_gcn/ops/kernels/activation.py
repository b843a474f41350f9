"""The backward pass of `act(· + bias)`, which every fused primitive ends with."""

import numpy as np

from . import buffers
from .compiling import Dense1, Dense2, Kernel, Pointer, routine
from .simd import WIDEST, address, at, if_less, load, load_some, splat, store, store_some
from .threads import launch, parts_for, share


def activation_gradients(
    grad: np.ndarray, out: np.ndarray, relu: bool, has_bias: bool
) -> tuple[np.ndarray, np.ndarray | None]:
    """The gradients of the activation's `[..., F]` input and of the `[F]` bias."""
    if not (relu or has_bias):
        return grad, None
    filters, parts = out.shape[-1], parts_for(16 * out.size)
    gated = buffers.empty(out.shape, out.dtype)
    sums = buffers.per_thread(parts, WIDEST * filters, out.dtype)
    sums.fill(0)
    launch(_gate, out.dtype, parts, grad.ravel(), out.ravel(), relu, gated.ravel(), sums, filters)
    return gated, np.add.reduce(sums[:, : WIDEST * filters].reshape(-1, filters))


@Kernel
def _gate(
    part: int, parts: int, grad: Dense1, out: Dense1, relu: bool,
    gated: Dense1, sums: Dense2, filters: int,
) -> None:  # fmt: skip
    start, stop = share(grad.size // filters, part, parts)
    first, total = start * filters, at(address(sums), part * sums.shape[1])
    g, y, result = at(address(grad), first), at(address(out), first), at(address(gated), first)
    gate(g, y, relu, result, stop * filters - first, total, filters)


@routine
def gate(
    grad: Pointer, out: Pointer, relu: bool, gated: Pointer, size: int, sums: Pointer, filters: int
) -> None:
    """gated = grad, or 0 where the ReLU was shut. Its rows are added to `[WIDEST, F]` sums."""
    period = WIDEST * filters  # After this many floats, lanes and filters line up again.
    zero = splat(sums, 0, WIDEST)
    for base in range(0, size, period):
        for offset in range(0, min(period, size - base), WIDEST):
            index, left = base + offset, size - base - offset
            value = load_some(grad, index, left, WIDEST)
            if relu:
                value = if_less(zero, load_some(out, index, left, WIDEST), value, zero)
            store_some(gated, index, value, left)
            store(sums, offset, load(sums, offset, WIDEST) + value)
