"""The fused kernel: gather a tile of nodes, and use it while it is still in the cache."""

import functools
from typing import NamedTuple

import numpy as np

from ...graph.operator import Operator
from . import buffers
from .activation import Gate, activation_gradients, gate
from .compiling import Dense2, Dense3, Kernel
from .fused_job import BACKWARD, FORWARD, WEIGHT_ONLY, Job, Result
from .gather import RowRange, Samples, gather
from .rows import SparseMatrix, matrix_of
from .simd import LANES, WIDEST, address, at
from .threads import launch, parts_for, share
from .tiles import PANEL, ROWS, Strided, Sum, Tile, multiply, pack, round_up, unpad

_SAMPLES = 4  # Samples in a tile. They share the cost of reading each edge.
_TILE_FLOATS = 3072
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
def _layout(shape: tuple[int, ...], others: int, gating: int, gated: tuple[int, ...]) -> _Layout:
    terms, channels, filters = shape
    width = terms * channels
    nodes = ROWS * min(16, max(8, _TILE_FLOATS // (ROWS * max(width, filters))))
    z_row = width + 16 * (terms == 1 and width % _ALIASING == 0)
    sizes = (
        others * round_up(width, LANES),
        WIDEST * gated[1],
        round_up(filters, PANEL),
        width * round_up(filters, PANEL),
        nodes * round_up(filters, LANES),
        _SAMPLES * (nodes * z_row + WIDEST),
        _SAMPLES * gated[0] * gated[1] + nodes * (gated[1] + 16) + WIDEST,
    )
    ends = np.cumsum([round_up(size, 16) for size in sizes]).tolist()
    return _Layout._make([*ends, nodes, z_row, gating])


@functools.cache
def _identity(dtype: np.dtype) -> SparseMatrix:
    return SparseMatrix(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, dtype))


def run(operator: Operator | None, job: Job, gates: np.ndarray | None) -> Result:
    """The gates of a ReLU are its output. No operator means I, for x of `[1, N, C]`."""
    mode, x, weight, _, _, other = job
    dtype, (batch, nodes, _), (terms, channels, filters) = x.dtype, x.shape, weight.shape
    matrix = _identity(dtype) if operator is None else matrix_of(operator, dtype)
    nodes = nodes if operator is None else operator.num_targets
    width, others, activated, gating, gated = (
        terms * channels,
        other.shape[2],
        other,
        _BEFORE,
        (0, 0),
    )
    if mode != FORWARD:
        grad = x if mode == BACKWARD else other
        if operator is None or mode == WEIGHT_ONLY:
            gating, gated = _BY_TILE, (0, grad.shape[2])
        elif batch >= 2 * _SAMPLES and grad.size <= batch * _CACHED_FLOATS:
            gating, gated = _BY_SAMPLE, grad.shape[1:]
        else:
            grad, bias_gradient = activation_gradients(grad, gates, True)
            job = job._replace(x=grad)
        activated = grad if gates is None else gates
    layout = _layout(weight.shape, others, gating, gated)
    parts = parts_for(batch * nodes * (width + 16) * (filters + others + 16))
    out = buffers.empty((batch, nodes, filters), dtype)
    scratch = buffers.per_thread(parts, layout.size, dtype)
    launch(_convolve, dtype, parts, matrix, job, _Arrays(out, activated, scratch), layout)
    if mode == FORWARD:
        return Result(out, out)
    totals, stride = np.add.reduce(scratch[:, : layout.bias]), round_up(width, LANES)
    if gating != _BEFORE:
        bias_gradient = np.add.reduce(
            totals[layout.sums :][: WIDEST * gated[1]].reshape(WIDEST, -1)
        )
    product = totals[: others * stride].reshape(others, stride)[:, :width]
    return Result(out, None, product, bias_gradient)


@Kernel
def _convolve(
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
        if not is_identity:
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
            if is_identity:
                z = Tile(at(signal, node * width), width)
            if layout.gating == _BY_TILE and mode == BACKWARD:
                rows_at_once = nodes if z_row == width else 1
                for done in range(0, nodes, rows_at_once):
                    grad, into = at(z.start, done * width), at(gated, done * z_row)
                    through = Gate(grad, at(y, (row + done) * width), into, sums)
                    gate(through, relu, rows_at_once * width, width)
                z = Tile(gated, z_row)
            elif layout.gating == _BY_TILE:
                gate(Gate(paired, at(y, row * others), gated, sums), relu, nodes * others, others)
                paired = gated
            if mode != WEIGHT_ONLY:
                target = Tile(at(address(out), row * filters), filters)
                result = Sum(mixed if filters % LANES else target, b, relu and mode == FORWARD)
                multiply(Strided(z.start, z.row, 1), w, result, nodes, filters, width)
                if filters % LANES:
                    unpad(mixed, target, nodes, filters)
            if mode != FORWARD:
                flipped, added = Strided(paired, 1, others), Sum(product, product, False)
                multiply(flipped, Strided(z.start, z.row, 1), added, others, width, nodes)
