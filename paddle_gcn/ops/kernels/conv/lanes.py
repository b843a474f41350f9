"""The fused kernel for few channels, which cannot fill a vector: each lane holds one sample.

A group of samples is transposed to `[nodes, channels, WIDEST]` on the way in and back on the way
out, so the layout never leaves the kernel.
"""

import functools
from typing import NamedTuple

import numpy as np

from ....graph.operator import Operator
from ..edges.rows import SparseMatrix, matrix_of
from ..runtime import buffers
from ..runtime.compiling import Bits3, Dense2, Dense3, Kernel, routine
from ..runtime.simd import WIDEST, address, at
from ..runtime.threads import launch, parts_for, share
from .fused_job import BACKWARD, FORWARD, WEIGHT_ONLY, Job, Result
from .gather import RowRange, Samples, gather
from .lane_tiles import Group, correlate, finish, gate, mix, move

_TILE = WIDEST  # Nodes. The last tile takes the remainder too.
_MOST_WEIGHTS, _MOST_CHANNELS = 256, 16
_MOST_VECTORS = 1 << 17  # In a group's transposed input.


def suits(operator: Operator, batch: int, channels: int, filters: int) -> bool:
    if batch < WIDEST or max(channels, filters) > _MOST_CHANNELS:
        return False
    nodes = operator.num_targets, operator.edges.num_sources
    return (
        min(nodes) >= WIDEST
        and operator.terms * channels * filters <= _MOST_WEIGHTS
        and max(nodes) * max(channels, filters) <= _MOST_VECTORS
    )


class _Layout(NamedTuple):
    """Where each part of a thread's scratch starts. The first holds its totals."""

    sums: int
    weight: int
    gathered: int
    mixed: int
    paired: int
    signal: int
    size: int


class _Arrays(NamedTuple):
    out: Dense3
    gates: Bits3
    scratch: Dense2


def run(operator: Operator, job: Job, gates: np.ndarray | None, has_bias: bool) -> Result:
    """The gates of a ReLU are a bit for each output."""
    dtype, batch, (terms, channels, filters) = job.x.dtype, len(job.x), job.weight.shape
    width, others, nodes = terms * channels, job.other.shape[2], operator.num_targets
    out = buffers.empty((batch, nodes, filters), dtype)
    _, *gated = (out, job.x, job.other)[job.mode].shape  # Whichever is of the layer's output.
    if gates is None:
        gates = np.empty((-(-batch // WIDEST), *gated), np.int32)
    layout = _layout(job.x.shape[1] * channels, width, filters, others, gated[1])
    parts = parts_for(batch * nodes * (width + 4) * (filters + others + 4))
    scratch = buffers.per_thread(parts, layout.size, dtype)
    arrays = _Arrays(out, gates, scratch)
    launch(_convolve, dtype, parts, matrix_of(operator, dtype), job, arrays, layout)
    if job.mode == FORWARD:
        return Result(out, gates)
    totals, size = np.add.reduce(scratch[:, : others * width + gated[1]]), others * width
    product = totals[:size].reshape(others, terms, channels).swapaxes(0, 1)
    return Result(out, None, product, totals[size:])


@functools.lru_cache(256)
def _layout(inputs: int, width: int, filters: int, others: int, gated: int) -> _Layout:
    vectors = (
        (others * width + gated) // WIDEST + 1,
        others * width + gated,
        width * filters // WIDEST + 1,
        2 * _TILE * width,
        2 * _TILE * filters,
        2 * _TILE * others,
        inputs,
    )
    return _Layout._make((WIDEST * np.cumsum(vectors)).tolist())


@Kernel
def _convolve(
    part: int, parts: int, matrix: SparseMatrix, job: Job, arrays: _Arrays, layout: _Layout
) -> None:
    (mode, x, weight, bias, relu, other), (out, gates, scratch) = job, arrays
    (batch, num_targets, filters), num_sources = out.shape, x.shape[1]
    (terms, channels, _), others, gated = weight.shape, other.shape[2], gates.shape[2]
    width, totals = terms * channels, at(address(scratch), part * scratch.shape[1])
    sums, w = at(totals, layout.sums), at(totals, layout.weight)
    gathered, mixed = at(totals, layout.gathered), at(totals, layout.mixed)
    paired, signal = at(totals, layout.paired), at(totals, layout.signal)
    bias_sums = at(sums, others * width * WIDEST)
    mix_first = terms == 1 and filters < channels and mode == FORWARD  # There is less to gather.
    node_size = (filters if mix_first else channels) * WIDEST
    signals = Samples(signal, 1, num_sources * node_size, node_size)
    starts, sources, values = (
        address(matrix.starts),
        address(matrix.sources),
        address(matrix.values),
    )
    for index in range(layout.weight):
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
            move(Group(address(x), first, num_sources, channels), node, nodes, landing, True)
            if mix_first:
                mix(landing, w, target, nodes, width, filters)
            if mode == BACKWARD:
                gate(target, at(bits, node * gated), relu, bias_sums, nodes, gated)
        for tile in range(num_targets // _TILE):
            node, nodes = _span(tile, num_targets)
            rows = RowRange(at(starts, node * terms), sources, values, nodes * terms)
            gather(rows, signals, mixed if mix_first else gathered, 0, node_size)
            if mode != WEIGHT_ONLY:
                if not mix_first:
                    mix(gathered, w, mixed, nodes, width, filters)
                if mode == FORWARD:
                    ending = address(bias), bias.size, relu, at(bits, node * gated)
                    finish(mixed, *ending, nodes, filters)
                move(Group(address(out), first, num_targets, filters), node, nodes, mixed, False)
            if mode != FORWARD:
                move(Group(address(other), first, num_targets, others), node, nodes, paired, True)
                if mode == WEIGHT_ONLY:
                    gate(paired, at(bits, node * gated), relu, bias_sums, nodes, gated)
                correlate(paired, gathered, sums, nodes, others, width)
        for index in range(0 if mode == FORWARD else (others * width + gated) * WIDEST):
            is_new = first + index % WIDEST >= group * WIDEST
            totals[index // WIDEST] += sums[index] if is_new else 0
            sums[index] = 0


@routine
def _span(tile: int, count: int) -> tuple[int, int]:
    node = tile * _TILE
    return node, _TILE if node + 2 * _TILE <= count else count - node
