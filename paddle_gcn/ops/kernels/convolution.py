"""The fused kernel: gather a tile of nodes, and use it while it is still in the cache."""

import numpy as np

from ..operator import Operator
from . import buffers
from .compiling import Dense1, Dense2, Dense3, Indices, Kernel, Pointer, routine
from .simd import LANES, address, at, fma, load, load_some, splat, store
from .threads import launch, parts_for, share
from .tiles import ROWS, finish, multiply, round_up

_SAMPLES = 4  # Samples in a tile. They share the cost of reading each edge.
_TILE_FLOATS = 1536


def convolve(
    operator: Operator,
    x: np.ndarray,
    weight: np.ndarray | None = None,
    bias: np.ndarray | None = None,
    relu: bool = False,
    partner: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """With Z = [S₁x ‖ … ‖ Sₖx], return `act(Z weight + bias)` and `partnerᵀ Z`.

    x is `[B, M, C]`, weight `[K·C, F]` and partner `[B, N, P]`. A result whose operand is
    None is empty. The backward pass is this same kernel on the transposed operator.
    """
    dtype, (batch, _, channels) = x.dtype, x.shape
    width = operator.terms * channels
    weight = np.empty((width, 0), dtype) if weight is None else weight
    partner = np.empty((0, 0, 0), dtype) if partner is None else partner
    filters, partners = weight.shape[1], partner.shape[2]
    padded = weight
    if filters % LANES or not weight.flags.c_contiguous:
        padded = np.zeros((width, round_up(filters, LANES)), dtype)
        padded[:, :filters] = weight

    nodes = ROWS * min(16, max(4, _TILE_FLOATS // (ROWS * max(width, filters))))
    parts = parts_for(batch * operator.num_targets * (width + 16) * (filters + partners + 16))
    out = buffers.empty((batch, operator.num_targets, filters), dtype)
    rows, stride = round_up(partners, ROWS), round_up(width, LANES)
    tile_floats = nodes * padded.shape[1] + _SAMPLES * (nodes * width + LANES)
    scratch = buffers.per_thread(parts, rows * stride + tile_floats, dtype)
    launch(
        _convolve, dtype, parts, operator.starts, operator.sources, operator.values(dtype),
        operator.terms, x, padded, np.zeros(filters, dtype) if bias is None else bias, relu,
        out, partner, scratch, nodes,
    )  # fmt: skip
    if not partners:
        return out, partner
    return out, scratch[:, : partners * stride].sum(axis=0).reshape(partners, stride)[:, :width]


@Kernel
def _convolve(
    part: int, parts: int, starts: Indices, sources: Indices, values: Dense1, terms: int,
    x: Dense3, weight: Dense2, bias: Dense1, relu: bool, out: Dense3,
    partner: Dense3, scratch: Dense2, tile_nodes: int,
) -> None:  # fmt: skip
    batch, num_sources, channels = x.shape
    num_targets, filters, partners = out.shape[1], out.shape[2], partner.shape[2]
    width, padded = weight.shape
    x_sample, z_sample = num_sources * channels, tile_nodes * width + LANES
    stride = -(-width // LANES) * LANES
    product_size = -(-partners // ROWS) * ROWS * stride
    product = at(address(scratch), part * scratch.shape[1])
    mixed = at(product, product_size)
    gathered = at(mixed, tile_nodes * padded)
    for index in range(product_size):
        product[index] = 0

    tiles = -(-num_targets // tile_nodes)
    start, stop = share(-(-batch // _SAMPLES) * tiles, part, parts)
    for unit in range(start, stop):
        first, node = unit // tiles * _SAMPLES, unit % tiles * tile_nodes
        samples, nodes = min(_SAMPLES, batch - first), min(tile_nodes, num_targets - node)
        _gather(
            at(address(starts), node * terms), address(sources), address(values), nodes * terms,
            at(address(x), first * x_sample), x_sample, (batch - first) * x_sample, channels,
            gathered, z_sample, samples,
        )  # fmt: skip
        for sample in range(samples):
            z, row = at(gathered, sample * z_sample), (first + sample) * num_targets + node
            if filters:
                w, y = address(weight), at(address(out), row * filters)
                multiply(z, width, 1, w, padded, mixed, padded, nodes, filters, width, False)
                finish(mixed, padded, address(bias), relu, y, filters, nodes, filters)
            if partners:
                p = at(address(partner), row * partners)
                multiply(p, 1, partners, z, width, product, stride, partners, width, nodes, True)


@routine
def _gather(
    starts: Pointer, sources: Pointer, values: Pointer, rows: int,
    x: Pointer, x_sample: int, x_size: int, channels: int,
    z: Pointer, z_sample: int, samples: int,
) -> None:  # fmt: skip
    """z[sample, row] = Σ value · x[sample, source], four vectors to each pass over the edges.

    A row's last vector spills into the next row, so passes go from right to left.
    """
    for slot in range(-(-channels // LANES) * samples - 1, -1, -4):
        x0, z0 = _offsets(slot, samples, x_sample, z_sample)
        x1, z1 = _offsets(slot - 1, samples, x_sample, z_sample)
        x2, z2 = _offsets(slot - 2, samples, x_sample, z_sample)
        x3, z3 = _offsets(slot - 3, samples, x_sample, z_sample)
        last_safe = x_size - LANES - max(x0, x1, x2, x3)
        for row in range(rows):
            s0 = s1 = s2 = s3 = splat(z, 0, LANES)
            for edge in range(starts[row], starts[row + 1]):
                value, offset = splat(z, values[edge], LANES), sources[edge] * channels
                source = at(x, offset)
                if offset <= last_safe:
                    v0, v1 = load(source, x0, LANES), load(source, x1, LANES)
                    v2, v3 = load(source, x2, LANES), load(source, x3, LANES)
                else:
                    left = x_size - offset
                    v0, v1 = load_some(source, x0, left - x0), load_some(source, x1, left - x1)
                    v2, v3 = load_some(source, x2, left - x2), load_some(source, x3, left - x3)
                s0, s1 = fma(value, v0, s0), fma(value, v1, s1)
                s2, s3 = fma(value, v2, s2), fma(value, v3, s3)
            target = at(z, row * channels)
            store(target, z0, s0)
            store(target, z1, s1)
            store(target, z2, s2)
            store(target, z3, s3)


@routine
def _offsets(slot: int, samples: int, x_sample: int, z_sample: int) -> tuple[int, int]:
    vector, sample = divmod(max(slot, 0), samples)
    return sample * x_sample + vector * LANES, sample * z_sample + vector * LANES
