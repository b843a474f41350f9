"""The general fused kernel: gather a tile of nodes, and multiply it while it is in the cache.

A tile is a range of target nodes, in up to four samples. For each tile, the kernel

1. gathers Z = [S₁x ‖ … ‖ Sₖx] into the thread's scratch memory,
2. writes act(Z W + b) to the output, and
3. in a backward pass, adds otherᵀ Z to the thread's share of the weight's gradient.

So Z never exists for the whole graph. `fused_job.py` says what x and `other` are in each mode.

`run` is the entry point. It looks up the `_Plan` for the job's shapes, allocates the output, and
calls `launch`, which shares the tiles among the threads. `_make_kernel` holds the compiled loop.
"""

import functools
from typing import NamedTuple

import numpy as np

from ....graph.operator import Operator
from ..dense.activation import ReluPointers, activation_gradients, relu_backward
from ..dense.tiles import (
    PANEL,
    ROWS,
    Destination,
    Strided,
    Taps,
    Tile,
    multiply,
    multiply_taps,
    pack,
    round_up,
    unpad,
)
from ..edges.rows import CsrMatrix, matrix_of, taps_of
from ..runtime import buffers
from ..runtime.compiling import Dense1, Dense2, Dense3, Kernel
from ..runtime.simd import LANES, WIDEST, address, at
from ..runtime.threads import get_num_threads, launch, parts_for, share
from .fused_job import BACKWARD, FORWARD, WEIGHT_ONLY, ConvJob, ConvResult
from .gather import RowRange, SampleRange, gather

Shape = tuple[int, ...]

_SAMPLES = 4  # Samples in a tile. They share the cost of reading each edge.
_TILE_FLOATS = 3072  # The size to aim at, for one sample of a tile.
_TILE_NODES_WITH_TAPS = 198  # Nothing is gathered then, so a tile can be large.
_MANY_NODES = 400  # A smaller graph is split into tiles of equal size.
_MOST_MASKED_FLOATS = 1 << 17  # Of one sample's gradient, for `_MASK_BY_SAMPLE`.
_ALIASING = 128  # Rows whose length is a multiple of this evict each other from the cache.

# When a backward pass applies the ReLU mask to the output's gradient, and sums it for the bias.
_MASK_BEFORE = 0  # In a pass of its own before the kernel, if at all.
_MASK_BY_SAMPLE = 1  # For whole samples at once, since a gather may read any of their nodes.
_MASK_BY_TILE = 2  # For each tile, which is possible if the gradient is not gathered.


class _Layout(NamedTuple):
    """The offset of each array in a thread's scratch memory. otherᵀ Z is at offset 0."""

    bias_sums: int  # Partial sums of the bias's gradient.
    bias: int
    weight: int  # Packed into panels.
    padded_out: int  # A tile of the output, if its rows do not fill whole vectors.
    gathered: int  # Z.
    masked: int  # The output's gradient times the ReLU mask.
    size: int  # Of the whole scratch memory.
    tile_nodes: int
    z_row: int  # The row stride of Z.
    masking: int  # One of the `_MASK_` constants.


class _Arrays(NamedTuple):
    out: Dense3
    relu_mask: Dense3  # The forward pass's output. It is read only if the kernel applies the mask.
    scratch: Dense2


class _Plan(NamedTuple):
    """Everything that follows from a job's shapes, so that it is worked out only once."""

    kernel: Kernel
    matrix: CsrMatrix
    layout: _Layout
    parts: int
    out_shape: Shape
    scratch_shape: Shape
    product_shape: Shape
    num_bias_sums: int  # 0 if the kernel does not sum the bias's gradient.


def run(
    operator: Operator | None, job: ConvJob, relu_mask: np.ndarray | None, has_bias: bool
) -> ConvResult:
    """Run one pass. An operator of None is the identity, and x must then be `[1, N, C]`.

    This kernel's ReLU mask is the forward output itself: it is positive where the ReLU is active.
    """
    mode, x, weight, _, _, other = job
    dtype = x.dtype
    needs_masking = mode != FORWARD and (has_bias or relu_mask is not None)
    # The key holds everything that the plan depends on, so a cached plan cannot go stale.
    key = mode, needs_masking, x.shape, weight.shape, other.shape[2], dtype, get_num_threads()
    if operator is None:
        plan = _cached_plan(None, *key)
    else:
        plan = operator.cached(key, _plan, operator, *key)
    out = buffers.empty(plan.out_shape, dtype)
    scratch = buffers.empty(plan.scratch_shape, dtype)

    bias_gradient = None
    if needs_masking and plan.layout.masking == _MASK_BEFORE:
        masked_grad, bias_gradient = activation_gradients(x, relu_mask, has_bias=True)
        job = job._replace(x=masked_grad)
    if relu_mask is None:  # The kernel needs an array here, but does not read it.
        relu_mask = x if mode == BACKWARD else other
    arrays = _Arrays(out, relu_mask, scratch)
    launch(plan.kernel, dtype, plan.parts, plan.matrix, job, arrays, plan.layout)
    if mode == FORWARD:
        return ConvResult(out, out)

    product = np.empty(plan.product_shape, dtype)
    bias_sums = np.empty(plan.num_bias_sums, dtype)
    launch(_reduce, dtype, 1, scratch, plan.layout.bias_sums, product, bias_sums)
    if plan.num_bias_sums:
        bias_gradient = bias_sums
    return ConvResult(out, None, product, bias_gradient)


def _plan(
    operator: Operator | None,
    mode: int,
    needs_masking: bool,
    x_shape: Shape,
    weight_shape: Shape,
    other_channels: int,
    dtype: np.dtype,
    _num_threads: int,  # Only for the cache's key: `parts_for` reads the setting itself.
) -> _Plan:
    batch, num_sources, _ = x_shape
    terms, channels, filters = weight_shape
    num_targets = num_sources if operator is None else operator.num_targets

    masking = _MASK_BEFORE
    masked_nodes = 0  # Of each sample, that the scratch memory must hold beyond one tile.
    masked_channels = 0
    is_gradient_gathered = operator is not None and mode == BACKWARD
    has_many_small_samples = batch >= 2 * _SAMPLES and num_sources * channels <= _MOST_MASKED_FLOATS
    if needs_masking and not is_gradient_gathered:
        masking = _MASK_BY_TILE
        masked_channels = channels if mode == BACKWARD else other_channels
    elif needs_masking and has_many_small_samples:
        masking = _MASK_BY_SAMPLE
        masked_nodes = num_sources
        masked_channels = channels

    kernel, matrix = _kernel_and_matrix(operator, channels, dtype)
    layout = _layout(
        weight_shape,
        num_targets=min(num_targets, _MANY_NODES),  # So that all larger graphs share a layout.
        other_channels=other_channels,
        masking=masking,
        masked_nodes=masked_nodes,
        masked_channels=masked_channels,
        has_taps=kernel is _with_taps,
    )
    work = batch * num_targets * (terms * channels + 16) * (filters + other_channels + 16)
    parts = parts_for(work)
    return _Plan(
        kernel=kernel,
        matrix=matrix,
        layout=layout,
        parts=parts,
        out_shape=(batch, num_targets, filters),
        scratch_shape=buffers.per_thread_shape(parts, layout.size),
        product_shape=(terms, other_channels, channels),
        num_bias_sums=masked_channels,
    )


_cached_plan = functools.lru_cache(256)(_plan)  # For the identity. An operator keeps its own plans.


def _kernel_and_matrix(
    operator: Operator | None, channels: int, dtype: np.dtype
) -> tuple[Kernel, CsrMatrix]:
    if operator is None:  # An empty matrix stands for the identity.
        no_indices = np.empty(0, np.int32)
        return _with_gather, CsrMatrix(no_indices, no_indices, np.empty(0, dtype))
    if channels % LANES == 0:
        taps = taps_of(operator, dtype)
        if taps is not None:
            return _with_taps, taps
    return _with_gather, matrix_of(operator, dtype)


@functools.lru_cache(256)
def _layout(
    weight_shape: Shape,
    num_targets: int,
    other_channels: int,
    masking: int,
    masked_nodes: int,
    masked_channels: int,
    has_taps: bool,
) -> _Layout:
    terms, channels, filters = weight_shape
    width = terms * channels
    if has_taps:
        nodes = _TILE_NODES_WITH_TAPS
    else:
        nodes = ROWS * min(16, max(8, _TILE_FLOATS // (ROWS * max(width, filters))))
    if (
        num_targets < _MANY_NODES
    ):  # A last tile of a few nodes would be nearly as slow as a full one.
        tiles = max(1, round(num_targets / nodes))
        nodes = round_up(-(-num_targets // tiles), ROWS)
    z_row = width
    if terms == 1 and width % _ALIASING == 0:
        z_row += 16

    product = other_channels * round_up(width, LANES)
    bias_sums = WIDEST * masked_channels
    bias = round_up(filters, PANEL)
    weight = width * round_up(filters, PANEL)
    padded_out = nodes * round_up(filters, LANES)
    gathered = channels if has_taps else _SAMPLES * (nodes * z_row + WIDEST)
    masked = _SAMPLES * masked_nodes * masked_channels + nodes * (masked_channels + 16) + WIDEST
    sizes = product, bias_sums, bias, weight, padded_out, gathered, masked
    ends = np.cumsum([round_up(size, 16) for size in sizes]).tolist()
    return _Layout._make([*ends, nodes, z_row, masking])


def _make_kernel(has_taps: bool) -> Kernel:
    """`has_taps` is a compile-time constant, so each kernel holds only its own branches.

    With taps (see `taps_of`), nothing is gathered: the products read the rows of x directly.
    """

    def convolve(
        part: int, parts: int, matrix: CsrMatrix, job: ConvJob, arrays: _Arrays, layout: _Layout
    ) -> None:
        mode, x, weight, bias, relu, other = job
        out, relu_mask, scratch = arrays
        batch, num_targets, filters = out.shape
        terms, channels, _ = weight.shape
        other_channels = other.shape[2]
        width = terms * channels  # Of Z.
        tile_nodes = layout.tile_nodes
        z_row = layout.z_row
        is_identity = not matrix.indptr.size
        sources = address(matrix.sources)
        values = address(matrix.values)
        mask = address(relu_mask)

        # The strides from one sample to the next.
        x_sample = x.shape[1] * channels
        other_sample = num_targets * other_channels
        z_sample = tile_nodes * z_row + WIDEST

        # The arrays in this part's scratch memory.
        memory = at(address(scratch), part * scratch.shape[1])
        product = Tile(memory, -(-width // LANES) * LANES)
        bias_sums = at(memory, layout.bias_sums)
        b = Tile(at(memory, layout.bias), 0)
        w = Strided(at(memory, layout.weight), PANEL, width)
        padded_out = Tile(at(memory, layout.padded_out), -(-filters // LANES) * LANES)
        gathered = at(memory, layout.gathered)
        masked = at(memory, layout.masked)

        # Zero the sums, copy the bias, and pack the weight.
        for index in range(layout.weight):
            memory[index] = 0
        if has_taps:  # A row of zeros stands in for a missing neighbour.
            for index in range(channels):
                gathered[index] = 0
        for column in range(bias.size):
            b.start[column] = bias[column]
        w_term, w_row, w_step = weight.strides
        for term in range(terms):
            term_start = at(address(weight), term * w_term // x.itemsize)
            term_weight = Strided(term_start, w_row // x.itemsize, w_step // x.itemsize)
            pack(term_weight, channels, filters, at(w.start, term * channels * PANEL), width)

        # A unit of work is one tile of one group of samples. A part that masks whole samples must
        # take all of their tiles.
        groups = -(-batch // _SAMPLES)
        tiles = -(-num_targets // tile_nodes)
        step = tiles if layout.masking == _MASK_BY_SAMPLE else 1
        start, stop = share(groups * tiles // step, part, parts)
        for unit in range(start * step, stop * step):
            first_sample = unit // tiles * _SAMPLES
            node = unit % tiles * tile_nodes
            samples = min(_SAMPLES, batch - first_sample)
            nodes = min(tile_nodes, num_targets - node)
            signal = at(address(x), first_sample * x_sample)
            if layout.masking == _MASK_BY_SAMPLE:
                if node == 0:
                    group_mask = at(mask, first_sample * x_sample)
                    pointers = ReluPointers(signal, group_mask, masked, bias_sums)
                    relu_backward(pointers, relu, samples * x_sample, channels)
                signal = masked

            # Step 1: gather Z.
            if not (has_taps or is_identity):
                indptr = at(address(matrix.indptr), node * terms)
                rows = RowRange(indptr, sources, values, nodes * terms)
                signals = SampleRange(signal, samples, x_sample, channels)
                gather(rows, signals, gathered, z_sample, z_row // terms)

            for sample in range(samples):
                row = (first_sample + sample) * num_targets + node
                other_offset = (first_sample + sample) * other_sample + node * other_channels
                other_tile = at(address(other), other_offset)
                z = Tile(at(gathered, sample * z_sample), z_row)
                if has_taps:
                    z = Tile(at(signal, sample * x_sample), channels)
                    taps = Taps(at(sources, node * terms), terms, gathered)
                elif is_identity:
                    z = Tile(at(signal, node * width), width)

                if layout.masking == _MASK_BY_TILE and mode == BACKWARD:  # Z is the gradient.
                    rows_at_once = nodes if z_row == width else 1
                    for done in range(0, nodes, rows_at_once):
                        grad = at(z.start, done * width)
                        grad_mask = at(mask, (row + done) * width)
                        pointers = ReluPointers(
                            grad, grad_mask, at(masked, done * z_row), bias_sums
                        )
                        relu_backward(pointers, relu, rows_at_once * width, width)
                    z = Tile(masked, z_row)
                elif layout.masking == _MASK_BY_TILE:  # `other` is the gradient.
                    pointers = ReluPointers(
                        other_tile, at(mask, row * other_channels), masked, bias_sums
                    )
                    relu_backward(pointers, relu, nodes * other_channels, other_channels)
                    other_tile = masked
                z_matrix = Strided(z.start, z.row, 1)

                # Step 2: out = act(Z W + b).
                if mode != WEIGHT_ONLY:
                    out_tile = Tile(at(address(out), row * filters), filters)
                    target = padded_out if filters % LANES else out_tile
                    result = Destination(target, b, relu and mode == FORWARD)
                    if has_taps:
                        multiply_taps(z_matrix, w, result, nodes, filters, channels, taps, None)
                    else:
                        multiply(z_matrix, w, result, nodes, filters, width)
                    if filters % LANES:
                        unpad(padded_out, out_tile, nodes, filters)
                if mode == FORWARD:
                    continue

                # Step 3: product += otherᵀ Z.
                other_t = Strided(other_tile, 1, other_channels)
                if has_taps:
                    for term in range(terms):
                        block = Tile(at(product.start, term * channels), product.row)
                        added = Destination(block, block, False)
                        tap = Taps(at(taps.sources, term), terms, gathered)
                        multiply_taps(
                            other_t, z_matrix, added, other_channels, channels, nodes, None, tap
                        )
                else:
                    added = Destination(product, product, False)
                    multiply(other_t, z_matrix, added, other_channels, width, nodes)

    if has_taps:
        convolve.__name__ += "_taps"  # Each kernel needs its own name in the disk cache.
    return Kernel(convolve)


_with_gather = _make_kernel(has_taps=False)
_with_taps = _make_kernel(has_taps=True)


@Kernel
def _reduce(
    part: int, parts: int, scratch: Dense2, sums_offset: int, product: Dense3, bias_sums: Dense1
) -> None:
    """Add up the parts' shares of otherᵀ Z and of the bias's gradient, in a fixed order."""
    terms, other_channels, channels = product.shape
    totals = address(scratch)  # The first part's row collects the others.
    stride = -(-terms * channels // LANES) * LANES
    for row in range(1, len(scratch)):
        partial = at(totals, row * scratch.shape[1])
        for index in range(sums_offset + WIDEST * bias_sums.size):
            totals[index] += partial[index]
    for row in range(terms * other_channels):
        source = at(totals, row % other_channels * stride + row // other_channels * channels)
        for index in range(channels):
            address(product)[row * channels + index] = source[index]
    for column in range(bias_sums.size):
        total = totals[sums_offset + column]
        for lane in range(1, WIDEST):
            total += totals[sums_offset + lane * bias_sums.size + column]
        address(bias_sums)[column] = total
