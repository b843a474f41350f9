"""The fused kernel: gather a tile of nodes, and use it while it is still in the cache."""

import functools
from typing import NamedTuple

import numpy as np

from ...graph.operator import Operator
from . import buffers
from .activation import Gate, activation_gradients, gate
from .compiling import Dense2, Dense3, Kernel
from .fused_job import BACKWARD, FORWARD, WEIGHT_ONLY, Job, Result
from .gather import RowRange, Samples, narrow_gather, wide_gather
from .rows import SparseMatrix, matrix_of
from .simd import LANES, WIDEST, address, at
from .threads import launch, parts_for, share
from .tiles import ROWS, Strided, Tile, finish, multiply, round_up

_SAMPLES = 4  # Samples in a tile. They share the cost of reading each edge.
_TILE_FLOATS = 1536
_CACHED_FLOATS = 1 << 17  # Of one sample's gradient, if the kernel is to gate it on the way.


class _Layout(NamedTuple):
    """Where each part of a thread's scratch starts. The first holds `otherᵀ Z`."""

    sums: int
    weight: int
    mixed: int
    gathered: int
    gated: int
    size: int
    tile_nodes: int
    gates_inside: bool


class _Arrays(NamedTuple):
    out: Dense3
    activated: Dense3  # The forward pass's output, if the kernel gates the gradient.
    scratch: Dense2


@functools.lru_cache(256)
def _layout(width: int, filters: int, others: int, gated: tuple[int, int]) -> _Layout:
    nodes = ROWS * min(16, max(4, _TILE_FLOATS // (ROWS * max(width, filters))))
    sizes = (
        round_up(others, ROWS) * round_up(width, LANES),
        WIDEST * gated[1],
        (width + 1) * round_up(filters, LANES),
        nodes * round_up(filters, LANES),
        _SAMPLES * (nodes * width + WIDEST),
        _SAMPLES * gated[0] * gated[1],
    )
    ends = np.cumsum([round_up(size, WIDEST) for size in sizes]).tolist()
    return _Layout._make([*ends, nodes, gated[1] > 0])


def run(operator: Operator, job: Job, gates: np.ndarray | None) -> Result:
    """The gates of a ReLU are its output."""
    dtype, batch, (terms, channels, filters) = job.x.dtype, len(job.x), job.weight.shape
    width, others, nodes = terms * channels, job.other.shape[2], operator.num_targets
    activated, bias_gradient = job.other, None
    if job.mode != FORWARD:
        activated = job.other[:, :0, :0]
        grad = job.x if job.mode == BACKWARD else job.other
        if batch >= 2 * _SAMPLES and grad[0].size <= _CACHED_FLOATS:
            activated = grad if gates is None else gates
        else:
            grad, bias_gradient = activation_gradients(grad, gates, True)
            job = job._replace(x=grad) if job.mode == BACKWARD else job._replace(other=grad)
    layout = _layout(width, filters, others, activated.shape[1:])
    parts = parts_for(batch * nodes * (width + 16) * (filters + others + 16))
    out = buffers.empty((batch, nodes, filters), dtype)
    scratch = buffers.per_thread(parts, layout.size, dtype)
    arrays = _Arrays(out, activated, scratch)
    launch(_convolve, dtype, parts, matrix_of(operator, dtype), job, arrays, layout)
    if job.mode == FORWARD:
        return Result(out, out)
    totals, stride = np.add.reduce(scratch[:, : layout.weight]), round_up(width, LANES)
    if layout.gates_inside:
        bias_gradient = np.add.reduce(totals[layout.sums :].reshape(WIDEST, -1))
    product = totals[: others * stride].reshape(others, stride)[:, :width]
    return Result(out, None, product, bias_gradient)


@Kernel
def _convolve(
    part: int, parts: int, matrix: SparseMatrix, job: Job, arrays: _Arrays, layout: _Layout
) -> None:
    (mode, x, weight, bias, relu, other), (out, activated, scratch) = job, arrays
    (batch, num_targets, filters), others = out.shape, other.shape[2]
    (terms, channels, _), tile_nodes = weight.shape, layout.tile_nodes
    width, x_sample, p_sample = terms * channels, x.shape[1] * channels, num_targets * others
    padded, stride = -(-filters // LANES) * LANES, -(-width // LANES) * LANES
    z_sample, g_sample = tile_nodes * width + WIDEST, activated.shape[1] * activated.shape[2]
    product = at(address(scratch), part * scratch.shape[1])
    w, mixed = at(product, layout.weight), Tile(at(product, layout.mixed), padded)
    gathered, gated = at(product, layout.gathered), at(product, layout.gated)
    b, sources, values = at(w, width * padded), address(matrix.sources), address(matrix.values)
    for index in range(layout.mixed):
        product[index] = 0
    for term in range(terms):
        for channel in range(channels):
            for column in range(filters):
                w[(term * channels + channel) * padded + column] = weight[term, channel, column]
    for column in range(bias.size):
        b[column] = bias[column]

    groups, tiles = -(-batch // _SAMPLES), -(-num_targets // tile_nodes)
    step = tiles if layout.gates_inside else 1  # The thread that gates a sample takes all of it.
    start, stop = share(groups * tiles // step, part, parts)
    for unit in range(start * step, stop * step):
        first, node = unit // tiles * _SAMPLES, unit % tiles * tile_nodes
        samples, nodes = min(_SAMPLES, batch - first), min(tile_nodes, num_targets - node)
        signal, paired = at(address(x), first * x_sample), at(address(other), first * p_sample)
        if layout.gates_inside:
            if node == 0:
                y, sums = at(address(activated), first * g_sample), at(product, layout.sums)
                grad = signal if mode == BACKWARD else paired
                gate(Gate(grad, y, gated, sums), relu, samples * g_sample, activated.shape[2])
            signal, paired = (gated, paired) if mode == BACKWARD else (signal, gated)
        rows = RowRange(at(address(matrix.starts), node * terms), sources, values, nodes * terms)
        signals = Samples(signal, samples, x_sample, channels)
        if channels > LANES // 2:
            wide_gather(rows, signals, gathered, z_sample)
        else:
            narrow_gather(rows, signals, gathered, z_sample)
        for sample in range(samples):
            z, row = at(gathered, sample * z_sample), (first + sample) * num_targets + node
            if mode != WEIGHT_ONLY:
                multiply(Strided(z, width, 1), Tile(w, padded), mixed, nodes, filters, width, False)
                result = Tile(at(address(out), row * filters), filters)
                finish(mixed, b, relu and mode == FORWARD, result, nodes, filters)
            if mode != FORWARD:
                flipped = Strided(at(paired, sample * p_sample + node * others), 1, others)
                multiply(flipped, Tile(z, width), Tile(product, stride), others, width, nodes, True)
