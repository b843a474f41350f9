"""The fused kernel for too few channels to fill a SIMD vector: each lane holds one sample.

A group of samples is transposed to `[nodes, channels, WIDEST]` on the way in and back on the way
out, so this layout never leaves the kernel. In between, the steps are those of `wide.py`.
"""

import functools
from typing import NamedTuple

import numpy as np

from ....graph.operator import Operator
from ..edges.rows import CsrMatrix, matrix_of
from ..runtime import buffers
from ..runtime.compiling import Bits3, Dense2, Dense3, Kernel, routine
from ..runtime.simd import WIDEST, address, at
from ..runtime.threads import launch, parts_for, share
from .fused_job import BACKWARD, FORWARD, WEIGHT_ONLY, ConvJob, ConvResult
from .gather import RowRange, SampleRange, gather
from .lane_tiles import (
    SampleGroup,
    add_outer_products,
    bias_and_relu,
    mask_gradient,
    multiply_lanes,
    transpose_group,
)

_TILE = WIDEST  # Nodes. The last tile takes the remainder too.
_MOST_WEIGHTS = 256
_MOST_CHANNELS = 16
_MOST_VECTORS = 1 << 17  # In a group's transposed input.


def suits(operator: Operator, batch: int, channels: int, filters: int) -> bool:
    """Whether the batch fills the lanes, and the layer is small enough for this kernel."""
    if batch < WIDEST or max(channels, filters) > _MOST_CHANNELS:
        return False
    nodes = operator.num_targets, operator.edges.num_sources
    return (
        min(nodes) >= WIDEST
        and operator.terms * channels * filters <= _MOST_WEIGHTS
        and max(nodes) * max(channels, filters) <= _MOST_VECTORS
    )


class _Layout(NamedTuple):
    """The offset of each array in a thread's scratch memory. Its totals are at offset 0."""

    sums: int  # otherᵀ Z and the bias's gradient, lane by lane.
    weight: int
    gathered: int  # A tile of Z.
    out_tile: int
    other_tile: int
    signal: int  # The group's x, transposed.
    size: int  # Of the whole scratch memory.


class _Arrays(NamedTuple):
    out: Dense3
    relu_mask: Bits3
    scratch: Dense2


def run(
    operator: Operator, job: ConvJob, relu_mask: np.ndarray | None, has_bias: bool
) -> ConvResult:
    """Run one pass. This kernel's ReLU mask is a bit for each output, in an int32 per vector."""
    dtype = job.x.dtype
    batch, num_sources, _ = job.x.shape
    terms, channels, filters = job.weight.shape
    width = terms * channels
    other_channels = job.other.shape[2]
    nodes = operator.num_targets
    out = buffers.empty((batch, nodes, filters), dtype)
    # The mask belongs to the layer's output. This array is that output, or its gradient.
    if job.mode == FORWARD:
        masked = out
    elif job.mode == BACKWARD:
        masked = job.x
    else:
        masked = job.other
    _, mask_nodes, mask_channels = masked.shape
    if relu_mask is None:
        relu_mask = np.empty((-(-batch // WIDEST), mask_nodes, mask_channels), np.int32)
    layout = _layout(num_sources * channels, width, filters, other_channels, mask_channels)
    parts = parts_for(batch * nodes * (width + 4) * (filters + other_channels + 4))
    scratch = buffers.per_thread(parts, layout.size, dtype)
    arrays = _Arrays(out, relu_mask, scratch)
    launch(_convolve, dtype, parts, matrix_of(operator, dtype), job, arrays, layout)
    if job.mode == FORWARD:
        return ConvResult(out, relu_mask)
    size = other_channels * width
    totals = np.add.reduce(scratch[:, : size + mask_channels])
    product = totals[:size].reshape(other_channels, terms, channels).swapaxes(0, 1)
    return ConvResult(out, None, product, totals[size:])


@functools.lru_cache(256)
def _layout(
    inputs: int, width: int, filters: int, other_channels: int, mask_channels: int
) -> _Layout:
    vectors = (
        (other_channels * width + mask_channels) // WIDEST + 1,
        other_channels * width + mask_channels,
        width * filters // WIDEST + 1,
        2 * _TILE * width,
        2 * _TILE * filters,
        2 * _TILE * other_channels,
        inputs,
    )
    return _Layout._make((WIDEST * np.cumsum(vectors)).tolist())


@Kernel
def _convolve(
    part: int, parts: int, matrix: CsrMatrix, job: ConvJob, arrays: _Arrays, layout: _Layout
) -> None:
    mode, x, weight, bias, relu, other = job
    out, relu_mask, scratch = arrays
    batch, num_targets, filters = out.shape
    num_sources = x.shape[1]
    terms, channels, _ = weight.shape
    other_channels = other.shape[2]
    mask_channels = relu_mask.shape[2]
    width = terms * channels
    totals = at(address(scratch), part * scratch.shape[1])
    sums = at(totals, layout.sums)
    w = at(totals, layout.weight)
    gathered = at(totals, layout.gathered)
    out_tile = at(totals, layout.out_tile)
    other_tile = at(totals, layout.other_tile)
    signal = at(totals, layout.signal)
    bias_sums = at(sums, other_channels * width * WIDEST)
    # S (x W) leaves less to gather than (S x) W, if the layer has fewer filters than channels.
    multiply_first = terms == 1 and filters < channels and mode == FORWARD
    node_size = (filters if multiply_first else channels) * WIDEST
    signals = SampleRange(signal, 1, num_sources * node_size, node_size)
    indptr = address(matrix.indptr)
    sources = address(matrix.sources)
    values = address(matrix.values)
    for index in range(layout.weight):
        totals[index] = 0
    for row in range(width):
        for column in range(filters):
            w[row * filters + column] = weight[row // channels, row % channels, column]

    start, stop = share(-(-batch // WIDEST), part, parts)
    for group in range(start, stop):
        first = min(group * WIDEST, batch - WIDEST)  # The last group may overlap the one before.
        group_mask = at(address(relu_mask), group * relu_mask.shape[1] * mask_channels)
        # Transpose the whole group first, since a gather may read any of its nodes.
        for tile in range(num_sources // _TILE):
            node, nodes = _span(tile, num_sources)
            target = at(signal, node * node_size)
            transposed = gathered if multiply_first else target
            x_group = SampleGroup(address(x), first, num_sources, channels)
            transpose_group(x_group, node, nodes, transposed, True)
            if multiply_first:
                multiply_lanes(transposed, w, target, nodes, width, filters)
            if mode == BACKWARD:
                tile_mask = at(group_mask, node * mask_channels)
                mask_gradient(target, tile_mask, relu, bias_sums, nodes, mask_channels)
        for tile in range(num_targets // _TILE):
            node, nodes = _span(tile, num_targets)
            rows = RowRange(at(indptr, node * terms), sources, values, nodes * terms)
            target = out_tile if multiply_first else gathered
            gather(rows, signals, target, 0, node_size)
            if mode != WEIGHT_ONLY:
                if not multiply_first:
                    multiply_lanes(gathered, w, out_tile, nodes, width, filters)
                if mode == FORWARD:
                    tile_mask = at(group_mask, node * mask_channels)
                    bias_and_relu(
                        out_tile, address(bias), bias.size, relu, tile_mask, nodes, filters
                    )
                out_group = SampleGroup(address(out), first, num_targets, filters)
                transpose_group(out_group, node, nodes, out_tile, False)
            if mode != FORWARD:
                other_group = SampleGroup(address(other), first, num_targets, other_channels)
                transpose_group(other_group, node, nodes, other_tile, True)
                if mode == WEIGHT_ONLY:
                    tile_mask = at(group_mask, node * mask_channels)
                    mask_gradient(other_tile, tile_mask, relu, bias_sums, nodes, mask_channels)
                add_outer_products(other_tile, gathered, sums, nodes, other_channels, width)
        # Add up the lanes, except for samples that the group before has already counted.
        num_sums = 0 if mode == FORWARD else (other_channels * width + mask_channels) * WIDEST
        for index in range(num_sums):
            is_new = first + index % WIDEST >= group * WIDEST
            totals[index // WIDEST] += sums[index] if is_new else 0
            sums[index] = 0


@routine
def _span(tile: int, count: int) -> tuple[int, int]:
    """The first node of a tile, and its number of nodes."""
    node = tile * _TILE
    is_last = node + 2 * _TILE > count
    return node, count - node if is_last else _TILE
