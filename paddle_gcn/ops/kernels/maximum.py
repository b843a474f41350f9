"""The maximum over each row's sources, and its gradient."""

import numpy as np

from ...graph.operator import Edges
from . import buffers
from .compiling import Dense3, Kernel
from .rows import Rows, rows_of
from .simd import LANES, address, at, if_less, load_some, maximum, splat, store_some
from .threads import launch, parts_for, share


def gather_max(edges: Edges, x: np.ndarray) -> np.ndarray:
    out = buffers.empty((len(x), edges.num_targets, x.shape[2]), x.dtype)
    parts = parts_for(_work(edges, x))
    launch(_forward, x.dtype, parts, rows_of(edges), x, out)
    return out


def gather_max_gradient(
    edges: Edges, x: np.ndarray, out: np.ndarray, grad: np.ndarray
) -> np.ndarray:
    grad_x = buffers.empty(x.shape, x.dtype)
    parts = min(parts_for(_work(edges, x)), max(len(x), 1))  # Scattering: a sample to a thread.
    launch(_backward, x.dtype, parts, rows_of(edges), x, out, grad, grad_x)
    return grad_x


def _work(edges: Edges, x: np.ndarray) -> int:
    return 8 * len(x) * edges.count * (x.shape[2] + LANES)


@Kernel
def _forward(part: int, parts: int, rows: Rows, x: Dense3, out: Dense3) -> None:
    starts, sources = address(rows.starts), address(rows.sources)
    batch, num_targets, channels = out.shape
    start, stop = share(num_targets, part, parts)
    for sample in range(batch):
        signal = at(address(x), sample * x.shape[1] * channels)
        for row in range(start, stop):
            first, last = starts[row], starts[row + 1]
            target = at(address(out), (sample * num_targets + row) * channels)
            for column in range(0, channels, LANES):
                left = channels - column
                best = splat(signal, -np.inf if last > first else 0.0, LANES)
                for edge in range(first, last):
                    best = maximum(
                        best, load_some(signal, sources[edge] * channels + column, left, LANES)
                    )
                store_some(target, column, best, left)


@Kernel
def _backward(
    part: int, parts: int, rows: Rows, x: Dense3, out: Dense3, grad: Dense3, grad_x: Dense3
) -> None:
    starts, sources = address(rows.starts), address(rows.sources)
    batch, num_targets, channels = out.shape
    size, zero = x.shape[1] * channels, splat(address(x), 0, LANES)
    start, stop = share(batch, part, parts)
    for sample in range(start, stop):
        signal, result = at(address(x), sample * size), at(address(grad_x), sample * size)
        for index in range(size):
            result[index] = 0
        for row in range(num_targets):
            for column in range(0, channels, LANES):
                here, left = (sample * num_targets + row) * channels + column, channels - column
                best = load_some(address(out), here, left, LANES)
                unclaimed = load_some(address(grad), here, left, LANES)
                for edge in range(starts[row], starts[row + 1]):
                    index = sources[edge] * channels + column
                    claim = if_less(load_some(signal, index, left, LANES), best, zero, unclaimed)
                    unclaimed = unclaimed - claim
                    store_some(result, index, load_some(result, index, left, LANES) + claim, left)
