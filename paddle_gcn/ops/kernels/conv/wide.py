"""The fused kernel: gather a tile of nodes, and use it while it is still in the cache."""

import functools
from typing import Any, NamedTuple

import numpy as np

from ....graph.operator import Operator
from ..dense.activation import Gate, activation_gradients, gate
from ..dense.tiles import (
    PANEL,
    ROWS,
    Strided,
    Sum,
    Taps,
    Tile,
    multiply,
    multiply_taps,
    pack,
    round_up,
    unpad,
)
from ..edges.rows import SparseMatrix, matrix_of, taps_of
from ..runtime import buffers
from ..runtime.compiling import Dense1, Dense2, Dense3, Kernel
from ..runtime.simd import LANES, WIDEST, address, at
from ..runtime.threads import get_num_threads, launch, parts_for, share
from .fused_job import BACKWARD, FORWARD, WEIGHT_ONLY, Job, Result
from .gather import RowRange, Samples, gather

_SAMPLES = 4  # Samples in a tile. They share the cost of reading each edge.
_TILE_FLOATS, _TAPPED_NODES, _MANY_NODES = 3072, 198, 400
_CACHED_FLOATS = 1 << 17  # Of one sample's gradient, if the kernel is to gate it on the way.
_ALIASING = 128  # Rows of a multiple of so many floats push each other out of the cache.
# Where the gradient passes the ReLU's gates. A gather may read any node of a sample.
_BEFORE, _BY_SAMPLE, _BY_TILE = range(3)


class _Layout(NamedTuple):
    """Where each part of a thread's scratch starts. The first holds `otherᵀ Z`."""

    sums: int
    bias: int
    weight: int
    mixed: int
    gathered: int
    gated: int
    size: int
    tile_nodes: int
    z_row: int
    gating: int


class _Arrays(NamedTuple):
    out: Dense3
    activated: Dense3  # The forward pass's output, if the kernel gates the gradient.
    scratch: Dense2


@functools.lru_cache(256)
def _layout(
    shape: tuple[int, ...],
    count: int,
    others: int,
    gating: int,
    gated: tuple[int, ...],
    has_taps: bool,
) -> _Layout:
    terms, channels, filters = shape
    width = terms * channels
    nodes = ROWS * min(16, max(8, _TILE_FLOATS // (ROWS * max(width, filters))))
    nodes = _TAPPED_NODES if has_taps else nodes  # They need no room.
    if count < _MANY_NODES:  # A last tile of a few nodes would take nearly as long as a full one.
        nodes = round_up(-(-count // max(1, round(count / nodes))), ROWS)
    z_row = width + 16 * (terms == 1 and width % _ALIASING == 0)
    sizes = (
        others * round_up(width, LANES),
        WIDEST * gated[1],
        round_up(filters, PANEL),
        width * round_up(filters, PANEL),
        nodes * round_up(filters, LANES),
        channels if has_taps else _SAMPLES * (nodes * z_row + WIDEST),
        _SAMPLES * gated[0] * gated[1] + nodes * (gated[1] + 16) + WIDEST,
    )
    ends = np.cumsum([round_up(size, 16) for size in sizes]).tolist()
    return _Layout._make([*ends, nodes, z_row, gating])


class _Plan(NamedTuple):
    """All that a job's shapes decide."""

    kernel: Kernel
    matrix: SparseMatrix
    layout: _Layout
    parts: int
    out: tuple[int, ...]
    scratch: tuple[int, ...]
    product: tuple[int, ...]
    sums: int


@functools.lru_cache(256)
def _plan_of_identity(*facts: Any) -> _Plan:
    return _plan(None, *facts)


def _plan(operator: Operator | None, mode: int, is_gated: bool, *facts: Any) -> _Plan:
    (batch, sources, _), (terms, channels, filters), others, dtype, _ = facts
    nodes = sources if operator is None else operator.num_targets
    gating, gated = _BEFORE, (0, 0)
    if is_gated and (operator is None or mode == WEIGHT_ONLY):
        gating, gated = _BY_TILE, (0, channels if mode == BACKWARD else others)
    elif is_gated and batch >= 2 * _SAMPLES and sources * channels <= _CACHED_FLOATS:
        gating, gated = _BY_SAMPLE, (sources, channels)
    parts = parts_for(batch * nodes * (terms * channels + 16) * (filters + others + 16))
    nothing = np.empty(0, np.int32)
    kernel, matrix = _with_gather, SparseMatrix(nothing, nothing, np.empty(0, dtype))
    if operator and channels % LANES == 0 and (taps := taps_of(operator, dtype)):
        kernel, matrix = _with_taps, taps
    elif operator:
        matrix = matrix_of(operator, dtype)
    layout = _layout(facts[1], min(nodes, _MANY_NODES), others, gating, gated, kernel is _with_taps)
    return _Plan(
        kernel,
        matrix,
        layout,
        parts,
        (batch, nodes, filters),
        buffers.apart(parts, layout.size),
        (terms, others, channels),
        gated[1],
    )


def run(operator: Operator | None, job: Job, gates: np.ndarray | None, has_bias: bool) -> Result:
    """The gates of a ReLU are its output. No operator means I, for x of `[1, N, C]`."""
    mode, x, weight, _, _, other = job
    dtype, is_gated = x.dtype, mode != FORWARD and (has_bias or gates is not None)
    # A plan is found by everything that it depends on, so it cannot go stale.
    facts = mode, is_gated, x.shape, weight.shape, other.shape[2], dtype, get_num_threads()
    plan = (
        operator.cached(facts, _plan, operator, *facts) if operator else _plan_of_identity(*facts)
    )
    out, scratch = buffers.empty(plan.out, dtype), buffers.empty(plan.scratch, dtype)
    bias_gradient = None
    if is_gated and plan.layout.gating == _BEFORE:
        grad, bias_gradient = activation_gradients(x, gates, True)
        job = job._replace(x=grad)
    arrays = _Arrays(out, (x if mode == BACKWARD else other) if gates is None else gates, scratch)
    launch(plan.kernel, dtype, plan.parts, plan.matrix, job, arrays, plan.layout)
    if mode == FORWARD:
        return Result(out, out)
    product, sums = np.empty(plan.product, dtype), np.empty(plan.sums, dtype)
    launch(_collect, dtype, 1, scratch, plan.layout.sums, product, sums)
    return Result(out, None, product, sums if plan.sums else bias_gradient)


@Kernel
def _collect(
    part: int, parts: int, scratch: Dense2, start: int, product: Dense3, sums: Dense1
) -> None:
    """Add up what the parts have found."""
    (terms, others, channels), first = product.shape, address(scratch)
    stride = -(-terms * channels // LANES) * LANES
    for row in range(1, len(scratch)):
        own = at(first, row * scratch.shape[1])
        for index in range(start + WIDEST * sums.size):
            first[index] += own[index]
    for row in range(terms * others):
        source = at(first, row % others * stride + row // others * channels)
        for index in range(channels):
            address(product)[row * channels + index] = source[index]
    for column in range(sums.size):
        total = first[start + column]
        for lane in range(1, WIDEST):
            total += first[start + lane * sums.size + column]
        address(sums)[column] = total


def _fused(has_taps: bool) -> Kernel:
    """With taps, the rows of the signal feed the products from where they lie."""

    def convolve(
        part: int, parts: int, matrix: SparseMatrix, job: Job, arrays: _Arrays, layout: _Layout
    ) -> None:
        (mode, x, weight, bias, relu, other), (out, activated, scratch) = job, arrays
        (batch, num_targets, filters), others = out.shape, other.shape[2]
        (terms, channels, _), tile_nodes, z_row = weight.shape, layout.tile_nodes, layout.z_row
        width, x_sample, p_sample = terms * channels, x.shape[1] * channels, num_targets * others
        z_sample, y, is_identity = (
            tile_nodes * z_row + WIDEST,
            address(activated),
            not matrix.starts.size,
        )
        start = at(address(scratch), part * scratch.shape[1])
        product, sums = Tile(start, -(-width // LANES) * LANES), at(start, layout.sums)
        b, w = Tile(at(start, layout.bias), 0), Strided(at(start, layout.weight), PANEL, width)
        mixed = Tile(at(start, layout.mixed), -(-filters // LANES) * LANES)
        gathered, gated = at(start, layout.gathered), at(start, layout.gated)
        sources, values = address(matrix.sources), address(matrix.values)
        for index in range(layout.weight):
            start[index] = 0
        for index in range(
            channels * has_taps
        ):  # Nothing is gathered, so this can be a row of zeros.
            gathered[index] = 0
        for column in range(bias.size):
            b.start[column] = bias[column]
        w_term, w_row, w_step = weight.strides
        for term in range(terms):
            own = at(address(weight), term * w_term // x.itemsize)
            rows = Strided(own, w_row // x.itemsize, w_step // x.itemsize)
            pack(rows, channels, filters, at(w.start, term * channels * PANEL), width)

        groups, tiles = -(-batch // _SAMPLES), -(-num_targets // tile_nodes)
        step = tiles if layout.gating == _BY_SAMPLE else 1  # A thread takes all of what it gates.
        first_unit, stop = share(groups * tiles // step, part, parts)
        for unit in range(first_unit * step, stop * step):
            first, node = unit // tiles * _SAMPLES, unit % tiles * tile_nodes
            samples, nodes = min(_SAMPLES, batch - first), min(tile_nodes, num_targets - node)
            signal = at(address(x), first * x_sample)
            if layout.gating == _BY_SAMPLE:
                if node == 0:
                    through = Gate(signal, at(y, first * x_sample), gated, sums)
                    gate(through, relu, samples * x_sample, channels)
                signal = gated
            if not (has_taps or is_identity):
                edges = RowRange(
                    at(address(matrix.starts), node * terms), sources, values, nodes * terms
                )
                signals = Samples(signal, samples, x_sample, channels)
                gather(edges, signals, gathered, z_sample, z_row // terms)
            for sample in range(samples):
                z, row = (
                    Tile(at(gathered, sample * z_sample), z_row),
                    (first + sample) * num_targets + node,
                )
                paired = at(address(other), (first + sample) * p_sample + node * others)
                if has_taps:
                    z, taps = (
                        Tile(at(signal, sample * x_sample), channels),
                        Taps(at(sources, node * terms), terms, gathered),
                    )
                elif is_identity:
                    z = Tile(at(signal, node * width), width)
                if layout.gating == _BY_TILE and mode == BACKWARD:
                    rows_at_once = nodes if z_row == width else 1
                    for done in range(0, nodes, rows_at_once):
                        grad, into = at(z.start, done * width), at(gated, done * z_row)
                        through = Gate(grad, at(y, (row + done) * width), into, sums)
                        gate(through, relu, rows_at_once * width, width)
                    z = Tile(gated, z_row)
                elif layout.gating == _BY_TILE:
                    gate(
                        Gate(paired, at(y, row * others), gated, sums), relu, nodes * others, others
                    )
                    paired = gated
                if mode != WEIGHT_ONLY:
                    target = Tile(at(address(out), row * filters), filters)
                    result = Sum(mixed if filters % LANES else target, b, relu and mode == FORWARD)
                    if has_taps:
                        multiply_taps(
                            Strided(z.start, z.row, 1),
                            w,
                            result,
                            nodes,
                            filters,
                            channels,
                            taps,
                            None,
                        )
                    else:
                        multiply(Strided(z.start, z.row, 1), w, result, nodes, filters, width)
                    if filters % LANES:
                        unpad(mixed, target, nodes, filters)
                if mode == FORWARD:
                    continue
                operands = Strided(paired, 1, others), Strided(z.start, z.row, 1)
                if has_taps:
                    for term in range(terms):
                        sum_of_term = Tile(at(product.start, term * channels), product.row)
                        added, one = (
                            Sum(sum_of_term, sum_of_term, False),
                            Taps(at(taps.sources, term), terms, gathered),
                        )
                        multiply_taps(*operands, added, others, channels, nodes, None, one)
                else:
                    multiply(*operands, Sum(product, product, False), others, width, nodes)

    convolve.__name__ += "_taps" * has_taps
    return Kernel(convolve)


_with_gather, _with_taps = _fused(False), _fused(True)
