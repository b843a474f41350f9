"""The backward pass of `act(· + bias)`, which every fused primitive ends with."""

from typing import NamedTuple

import numpy as np

from ..runtime import buffers
from ..runtime.compiling import Dense1, Dense2, Kernel, Pointer, routine
from ..runtime.simd import WIDEST, address, at, if_less, load, load_some, splat, store, store_some
from ..runtime.threads import launch, parts_for, share


class Gate(NamedTuple):
    """A gradient on its way back through an activation, and where the results go."""

    grad: Pointer
    out: Pointer
    gated: Pointer
    sums: Pointer


def activation_gradients(
    grad: np.ndarray, relu_output: np.ndarray | None, has_bias: bool
) -> tuple[np.ndarray, np.ndarray | None]:
    """The gradients of the activation's `[..., F]` input and of the `[F]` bias."""
    if relu_output is None and not has_bias:
        return grad, None
    filters, parts, relu = grad.shape[-1], parts_for(16 * grad.size), relu_output is not None
    flat, gated = grad.reshape(-1, filters), buffers.empty(grad.shape, grad.dtype)
    out = (grad if relu_output is None else relu_output).ravel()
    sums = buffers.per_thread(parts, WIDEST * filters, grad.dtype)
    sums.fill(0)
    launch(_gate, grad.dtype, parts, flat, out, relu, gated.ravel(), sums)
    return gated, np.add.reduce(sums[:, : WIDEST * filters].reshape(-1, filters))


@Kernel
def _gate(
    part: int, parts: int, grad: Dense2, out: Dense1, relu: bool, gated: Dense1, sums: Dense2
) -> None:
    (start, stop), filters = share(len(grad), part, parts), grad.shape[1]
    first, total = start * filters, at(address(sums), part * sums.shape[1])
    g, y, result = at(address(grad), first), at(address(out), first), at(address(gated), first)
    gate(Gate(g, y, result, total), relu, stop * filters - first, filters)


@routine
def gate(job: Gate, relu: bool, size: int, filters: int) -> None:
    """gated = grad, or 0 where the ReLU was shut. Its rows are added to `[WIDEST, F]` sums."""
    grad, out, gated, sums = job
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
