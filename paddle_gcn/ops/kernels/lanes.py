"""The fused kernel for few channels, which cannot fill a vector: each lane holds one sample.

A group of samples is transposed to `[nodes, channels, WIDEST]` on the way in and back on the way
out, so the layout never leaves the kernel.
"""

import functools

import numpy as np

from ..operator import Operator
from . import buffers
from .compiling import Bits3, Dense1, Dense2, Dense3, Indices, Kernel, Strided3, routine
from .gather import wide_gather
from .lane_tiles import correlate, finish, gate, mix, move
from .simd import WIDEST, address, at
from .threads import launch, parts_for, share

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
    partner: np.ndarray, gates: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:  # fmt: skip
    """The same job as `convolution._fused`, but the gates are a bit for each output."""
    dtype, batch, (terms, channels, filters) = x.dtype, len(x), weight.shape
    width, partners, gated = terms * channels, partner.shape[2], gates.shape[2]
    *places, size = _layout(x.shape[1] * channels, width, filters, partners, gated)
    parts = parts_for(batch * operator.num_targets * (width + 4) * (filters + partners + 4))
    out = buffers.empty((batch, operator.num_targets, filters), dtype)
    scratch = buffers.per_thread(parts, size, dtype)
    if not partners:
        gates = np.empty((-(-batch // WIDEST), *out.shape[1:]), np.int32)
    launch(
        _convolve, dtype, parts, operator.starts, operator.sources, operator.values(dtype),
        x, weight, bias, relu, out, partner, gates, scratch, *places,
    )  # fmt: skip
    if not partners:
        return out, gates, bias
    totals = np.add.reduce(scratch[:, : partners * width + gated])
    return out, totals[: partners * width].reshape(partners, width), totals[partners * width :]


@functools.lru_cache(256)
def _layout(inputs: int, width: int, filters: int, partners: int, gated: int) -> list[int]:
    """Where each part of a thread's scratch ends. The first holds its totals."""
    vectors = (
        (partners * width + gated) // WIDEST + 1,
        partners * width + gated,
        width * filters // WIDEST + 1,
        2 * _TILE * width,
        2 * _TILE * filters,
        2 * _TILE * partners,
        inputs,
    )
    return (WIDEST * np.cumsum(vectors)).tolist()


@Kernel
def _convolve(
    part: int, parts: int, starts: Indices, sources: Indices, values: Dense1,
    x: Dense3, weight: Strided3, bias: Dense1, relu: bool, out: Dense3,
    partner: Dense3, gates: Bits3, scratch: Dense2,
    sums_at: int, weight_at: int, gathered_at: int, mixed_at: int, paired_at: int, signal_at: int,
) -> None:  # fmt: skip
    (batch, num_targets, filters), num_sources = out.shape, x.shape[1]
    (terms, channels, _), partners, gated = weight.shape, partner.shape[2], gates.shape[2]
    width, totals = terms * channels, at(address(scratch), part * scratch.shape[1])
    sums, w, gathered = at(totals, sums_at), at(totals, weight_at), at(totals, gathered_at)
    mixed, paired, signal = at(totals, mixed_at), at(totals, paired_at), at(totals, signal_at)
    bias_sums = at(sums, partners * width * WIDEST)
    mix_first = terms == 1 and filters < channels and not partners  # There is less to gather.
    node_size = (filters if mix_first else channels) * WIDEST
    for index in range(weight_at):
        totals[index] = 0
    for row in range(width):
        for column in range(filters):
            w[row * filters + column] = weight[row // channels, row % channels, column]

    start, stop = share(-(-batch // WIDEST), part, parts)
    for group in range(start, stop):
        first = min(group * WIDEST, batch - WIDEST)  # The last group may overlap the one before.
        bits = at(address(gates), group * gates.shape[1] * gated)
        for tile in range(num_sources // _TILE):
            node, nodes = _span(tile, num_sources)
            target = at(signal, node * node_size)
            landing = gathered if mix_first else target
            move(address(x), first, num_sources, channels, node, nodes, landing, True)
            if mix_first:
                mix(landing, w, target, nodes, width, filters)
            if partners and filters:
                gate(target, at(bits, node * gated), relu, bias_sums, nodes, gated)
        for tile in range(num_targets // _TILE):
            node, nodes = _span(tile, num_targets)
            edges = at(address(starts), node * terms), address(sources), address(values)
            source = signal, 0, num_sources * node_size, node_size
            landing = mixed if mix_first else gathered
            wide_gather(*edges, nodes * terms, *source, landing, 0, 1)
            if filters:
                if not mix_first:
                    mix(gathered, w, mixed, nodes, width, filters)
                if not partners:
                    ending = address(bias), bias.size, relu, at(bits, node * gated)
                    finish(mixed, *ending, nodes, filters)
                move(address(out), first, num_targets, filters, node, nodes, mixed, False)
            if partners:
                move(address(partner), first, num_targets, partners, node, nodes, paired, True)
                if not filters:
                    gate(paired, at(bits, node * gated), relu, bias_sums, nodes, gated)
                correlate(paired, gathered, sums, nodes, partners, width)
        for index in range((partners * width + gated) * WIDEST if partners else 0):
            is_new = first + index % WIDEST >= group * WIDEST
            totals[index // WIDEST] += sums[index] if is_new else 0
            sums[index] = 0


@routine
def _span(tile: int, count: int) -> tuple[int, int]:
    node = tile * _TILE
    return node, _TILE if node + 2 * _TILE <= count else count - node
