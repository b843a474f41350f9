"""The fused kernel for few channels, which cannot fill a vector: each lane holds one sample.

A group of samples is transposed to `[nodes, channels, WIDEST]` on the way in and back on the way
out, so the layout never leaves the kernel.
"""

import functools

import numpy as np

from ..operator import Operator
from . import buffers
from .activation import gate
from .compiling import Dense1, Dense2, Dense3, Indices, Kernel, Pointer, Strided3, routine
from .gather import wide_gather
from .simd import WIDEST, address, at, fma, if_less, load, splat, store, transpose
from .threads import launch, parts_for, share
from .tiles import ROWS, vector_panel

_TILE = WIDEST  # Nodes. The last tile takes the remainder too.
_MOST_WEIGHTS, _MOST_CHANNELS = 256, 16
_MOST_VECTORS = 1 << 17  # In a group's transposed input.


def suits(operator: Operator, batch: int, channels: int, filters: int) -> bool:
    nodes = operator.num_targets, operator.num_sources
    return (
        min(batch, *nodes) >= WIDEST
        and max(channels, filters) <= _MOST_CHANNELS
        and operator.terms * channels * filters <= _MOST_WEIGHTS
        and max(nodes) * max(channels, filters) <= _MOST_VECTORS
    )


def fused(
    operator: Operator, x: np.ndarray, weight: np.ndarray, bias: np.ndarray, relu: bool,
    partner: np.ndarray, activated: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:  # fmt: skip
    """The same job as `convolution._fused`."""
    dtype, batch, (terms, channels, filters) = x.dtype, len(x), weight.shape
    width, partners, gated = terms * channels, partner.shape[2], activated.shape[2]
    *places, size = _layout(x.shape[1] * channels, width, filters, partners, gated)
    parts = parts_for(batch * operator.num_targets * (width + 4) * (filters + partners + 4))
    out = buffers.empty((batch, operator.num_targets, filters), dtype)
    scratch = buffers.per_thread(parts, size, dtype)
    launch(
        _convolve, dtype, parts, operator.starts, operator.sources, operator.values(dtype),
        x, weight, bias, relu, out, partner, activated, scratch, *places,
    )  # fmt: skip
    if not partners:
        return out, bias, bias
    totals = np.add.reduce(scratch[:, : partners * width + gated])
    return out, totals[: partners * width].reshape(partners, width), totals[partners * width :]


@functools.lru_cache(256)
def _layout(inputs: int, width: int, filters: int, partners: int, gated: int) -> list[int]:
    """Where each part of a thread's scratch ends. The first holds its totals."""
    vectors = (
        (partners * width + gated) // WIDEST + 1,
        partners * width + gated,
        width * filters // WIDEST + 1,
        2 * _TILE * width + 4,
        2 * _TILE * max(filters, gated) + ROWS,
        2 * _TILE * partners,
        inputs,
    )
    return (WIDEST * np.cumsum(vectors)).tolist()


@Kernel
def _convolve(
    part: int, parts: int, starts: Indices, sources: Indices, values: Dense1,
    x: Dense3, weight: Strided3, bias: Dense1, relu: bool, out: Dense3,
    partner: Dense3, activated: Dense3, scratch: Dense2,
    sums_at: int, weight_at: int, gathered_at: int, mixed_at: int, paired_at: int, signal_at: int,
) -> None:  # fmt: skip
    (batch, num_targets, filters), num_sources = out.shape, x.shape[1]
    (terms, channels, _), partners, gated = weight.shape, partner.shape[2], activated.shape[2]
    width, totals = terms * channels, at(address(scratch), part * scratch.shape[1])
    sums, w, gathered = at(totals, sums_at), at(totals, weight_at), at(totals, gathered_at)
    mixed, paired, signal = at(totals, mixed_at), at(totals, paired_at), at(totals, signal_at)
    bias_sums, node_size = at(sums, partners * width * WIDEST), channels * WIDEST
    ending = address(bias), bias.size, relu and not partners
    for index in range(weight_at):
        totals[index] = 0
    for index in range(width * filters):
        w[index] = weight[
            index // filters // channels, index // filters % channels, index % filters
        ]

    start, stop = share(-(-batch // WIDEST), part, parts)
    for group in range(start, stop):
        first = min(group * WIDEST, batch - WIDEST)  # The last group may overlap the one before.
        for tile in range(num_sources // _TILE):
            node, nodes = _span(tile, num_sources)
            target = at(signal, node * node_size)
            _move(address(x), first, num_sources, channels, node, nodes, target, True)
            if gated and filters:
                _move(address(activated), first, num_sources, gated, node, nodes, mixed, True)
                gate(target, mixed, relu, target, nodes * node_size, bias_sums, gated)
        for tile in range(num_targets // _TILE):
            node, nodes = _span(tile, num_targets)
            edges = at(address(starts), node * terms), address(sources), address(values)
            source = signal, 0, num_sources * node_size, node_size
            wide_gather(*edges, nodes * terms, *source, gathered, 0, 1)
            if filters:
                _mix(gathered, w, *ending, mixed, nodes, width, filters)
                _move(address(out), first, num_targets, filters, node, nodes, mixed, False)
            if partners:
                _move(address(partner), first, num_targets, partners, node, nodes, paired, True)
                if gated and not filters:
                    _move(address(activated), first, num_targets, gated, node, nodes, mixed, True)
                    gate(paired, mixed, relu, paired, nodes * gated * WIDEST, bias_sums, gated)
                _correlate(paired, gathered, sums, nodes, partners, width)
        for index in range((partners * width + gated) * WIDEST):
            totals[index // WIDEST] += (
                sums[index] if first + index % WIDEST >= group * WIDEST else 0
            )
            sums[index] = 0


@routine
def _span(tile: int, count: int) -> tuple[int, int]:
    node = tile * _TILE
    return node, _TILE if node + 2 * _TILE <= count else count - node


@routine
def _move(
    array: Pointer, first: int, num_nodes: int, channels: int,
    node: int, nodes: int, lanes: Pointer, inwards: bool,
) -> None:  # fmt: skip
    """Copy `array[first : first + WIDEST, node : node + nodes]` into the lanes, or out of them."""
    rows, count = at(array, (first * num_nodes + node) * channels), nodes * channels
    for block in range(0, count, WIDEST):
        column = min(block, count - WIDEST)
        outer, inner = (
            (at(rows, column), num_nodes * channels),
            (at(lanes, column * WIDEST), WIDEST),
        )
        source, target = (outer, inner) if inwards else (inner, outer)
        transpose(source[0], source[1], target[0], target[1])


@routine
def _mix(
    z: Pointer, w: Pointer, bias: Pointer, biases: int, relu: bool,
    y: Pointer, nodes: int, width: int, filters: int,
) -> None:  # fmt: skip
    """y = act(z w + bias) at each node."""
    zero, floor = splat(y, 0, WIDEST), splat(y, 0 if relu else -float("inf"), WIDEST)
    for node in range(nodes):
        source, target = at(z, node * width * WIDEST), at(y, node * filters * WIDEST)
        vector_panel(w, 1, filters, source, WIDEST, target, WIDEST, filters, width, False)
    for column in range(filters if biases or relu else 0):
        shift = splat(y, bias[column] if biases else 0, WIDEST)
        for index in range(column * WIDEST, nodes * filters * WIDEST, filters * WIDEST):
            value = load(y, index, WIDEST) + shift
            store(y, index, if_less(value, floor, zero, value))


@routine
def _correlate(
    p: Pointer, z: Pointer, sums: Pointer, nodes: int, partners: int, width: int
) -> None:
    """sums[i, j] += Σ p[node, i] · z[node, j], lane by lane and in blocks of 2 × 2."""
    for i0 in range(0, partners, 2):
        for j0 in range(0, width, 2):
            down, right = min(1, partners - 1 - i0) * WIDEST, min(1, width - 1 - j0) * WIDEST
            top = at(sums, (i0 * width + j0) * WIDEST)
            low = at(top, down * width)
            s0, s1 = load(top, 0, WIDEST), load(top, right, WIDEST)
            s2, s3 = load(low, 0, WIDEST), load(low, right, WIDEST)
            for node in range(nodes):
                a, b = at(p, (node * partners + i0) * WIDEST), at(z, (node * width + j0) * WIDEST)
                a0, a1 = load(a, 0, WIDEST), load(a, down, WIDEST)
                b0, b1 = load(b, 0, WIDEST), load(b, right, WIDEST)
                s0, s1, s2, s3 = fma(a0, b0, s0), fma(a0, b1, s1), fma(a1, b0, s2), fma(a1, b1, s3)
            store(top, 0, s0)
            store(top, right, s1)
            store(low, 0, s2)
            store(low, right, s3)
