"""The fused kernel: gather a tile of nodes, and use it while it is still in the cache."""

import functools
from typing import NamedTuple

import numpy as np

from ..operator import Operator
from . import buffers, lanes
from .activation import activation_gradients, gate
from .compiling import Dense1, Dense2, Dense3, Indices, Kernel, Strided3
from .gather import narrow_gather, wide_gather
from .simd import LANES, WIDEST, address, at
from .threads import launch, parts_for, share
from .tiles import ROWS, finish, multiply, round_up

_SAMPLES = 4  # Samples in a tile. They share the cost of reading each edge.
_TILE_FLOATS = 1536
_CACHED_FLOATS = 1 << 17  # Of one sample's gradient, if the kernel is to gate it on the way.


def convolve(
    operator: Operator, x: np.ndarray, weight: np.ndarray, bias: np.ndarray | None, relu: bool
) -> tuple[np.ndarray, np.ndarray]:
    """`act(Σₖ Sₖ x weight[k] + bias)`, for x of `[B, M, C]` and a weight of `[K, C, F]`.

    It also returns the gates, from which `gradients` reads where the ReLU was open.
    """
    none, no_bias = _absent(x.dtype)
    fused = lanes.fused if lanes.suits(operator, len(x), *weight.shape[1:]) else _fused
    return fused(operator, x, weight, no_bias if bias is None else bias, relu, none, none)[:2]


def gradients(
    operator: Operator, x: np.ndarray, weight: np.ndarray, relu: bool,
    gates: np.ndarray, grad: np.ndarray, with_x: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:  # fmt: skip
    """The gradients of `convolve`'s x (empty unless `with_x`), weight and bias."""
    (terms, channels, filters), (none, no_bias) = weight.shape, _absent(x.dtype)
    grad_bias, fused = None, _fused
    if lanes.suits(operator, len(x), channels, filters):
        fused = lanes.fused
    elif len(x) < 2 * _SAMPLES or grad.shape[1] * filters > _CACHED_FLOATS:
        (grad, grad_bias), gates = activation_gradients(grad, gates, relu, True), none
    if with_x:  # Hₖ = Sₖᵀ G gives both dX = Σ Hₖ Wₖᵀ and dWₖ = Xᵀ Hₖ.
        flipped = weight.swapaxes(1, 2)
        grad_x, product, sums = fused(operator.transposed, grad, flipped, no_bias, relu, x, gates)
        grad_weight = product.reshape(channels, terms, filters).swapaxes(0, 1)
    else:  # dWₖ = (Sₖ X)ᵀ G needs no transposed operator.
        grad_x, product, sums = fused(operator, x, weight[:, :, :0], no_bias, relu, grad, gates)
        grad_weight = product.T
    return grad_x, grad_weight, sums if grad_bias is None else grad_bias


@functools.cache
def _absent(dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    return np.empty((0, 0, 0), dtype), np.empty(0, dtype)


class _Layout(NamedTuple):
    """Where each part of a thread's scratch starts. The first holds `partnerᵀ Z`."""

    sums: int
    weight: int
    mixed: int
    gathered: int
    gated: int
    size: int
    tile_nodes: int


@functools.lru_cache(256)
def _layout(width: int, filters: int, partners: int, gated: tuple[int, int]) -> _Layout:
    nodes = ROWS * min(16, max(4, _TILE_FLOATS // (ROWS * max(width, filters))))
    sizes = (
        round_up(partners, ROWS) * round_up(width, LANES),
        WIDEST * gated[1],
        (width + 1) * round_up(filters, LANES),
        nodes * round_up(filters, LANES),
        _SAMPLES * (nodes * width + WIDEST),
        _SAMPLES * gated[0] * gated[1],
    )
    return _Layout._make([*np.cumsum([round_up(size, WIDEST) for size in sizes]).tolist(), nodes])


def _fused(
    operator: Operator, x: np.ndarray, weight: np.ndarray, bias: np.ndarray, relu: bool,
    partner: np.ndarray, gates: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:  # fmt: skip
    """With Z = [S₁x ‖ … ‖ Sₖx], return `Z weight`, `partnerᵀ Z` and the bias's gradient.

    With a partner this is a backward pass. The gradient is then x, or the partner if the weight
    is empty, and it first goes back through the activation. Its `gates` are here its output.
    Without a partner, the second result is the `gates` of the backward pass to come.
    """
    dtype, batch, (terms, channels, filters) = x.dtype, len(x), weight.shape
    width, partners = terms * channels, partner.shape[2]
    layout = _layout(width, filters, partners, gates.shape[1:])
    parts = parts_for(batch * operator.num_targets * (width + 16) * (filters + partners + 16))
    out = buffers.empty((batch, operator.num_targets, filters), dtype)
    scratch = buffers.per_thread(parts, layout.size, dtype)
    launch(
        _convolve, dtype, parts, operator.starts, operator.sources, operator.values(dtype),
        x, weight, bias, relu, out, partner, gates, scratch, *layout[:5], layout.tile_nodes,
    )  # fmt: skip
    if not partners:
        return out, out, bias
    totals, stride = np.add.reduce(scratch[:, : layout.weight]), round_up(width, LANES)
    product = totals[: partners * stride].reshape(partners, stride)[:, :width]
    return out, product, np.add.reduce(totals[layout.sums :].reshape(WIDEST, -1))


@Kernel
def _convolve(
    part: int, parts: int, starts: Indices, sources: Indices, values: Dense1,
    x: Dense3, weight: Strided3, bias: Dense1, relu: bool, out: Dense3,
    partner: Dense3, activated: Dense3, scratch: Dense2,
    sums_at: int, weight_at: int, mixed_at: int, gathered_at: int, gated_at: int, tile_nodes: int,
) -> None:  # fmt: skip
    (batch, num_targets, filters), partners = out.shape, partner.shape[2]
    terms, channels, _ = weight.shape
    width, x_sample, p_sample = terms * channels, x.shape[1] * channels, num_targets * partners
    padded, stride = -(-filters // LANES) * LANES, -(-width // LANES) * LANES
    z_sample, g_sample = tile_nodes * width + WIDEST, activated.shape[1] * activated.shape[2]
    product = at(address(scratch), part * scratch.shape[1])
    w, mixed = at(product, weight_at), at(product, mixed_at)
    gathered, gated, b = at(product, gathered_at), at(product, gated_at), at(w, width * padded)
    for index in range(mixed_at):
        product[index] = 0
    for term in range(terms):
        for channel in range(channels):
            for column in range(filters):
                w[(term * channels + channel) * padded + column] = weight[term, channel, column]
    for column in range(bias.size):
        b[column] = bias[column]

    groups, tiles = -(-batch // _SAMPLES), -(-num_targets // tile_nodes)
    step = tiles if g_sample else 1  # The thread that gates a sample takes all of its tiles.
    start, stop = share(groups * tiles // step, part, parts)
    for unit in range(start * step, stop * step):
        first, node = unit // tiles * _SAMPLES, unit % tiles * tile_nodes
        samples, nodes = min(_SAMPLES, batch - first), min(tile_nodes, num_targets - node)
        signal, paired = at(address(x), first * x_sample), at(address(partner), first * p_sample)
        if g_sample:
            if node == 0:
                y, sums = at(address(activated), first * g_sample), at(product, sums_at)
                grad = signal if filters else paired
                gate(grad, y, relu, gated, samples * g_sample, sums, activated.shape[2])
            signal, paired = (gated, paired) if filters else (signal, gated)
        edges = at(address(starts), node * terms), address(sources), address(values), nodes * terms
        source = signal, x_sample, samples * x_sample, channels
        if channels > LANES // 2:
            wide_gather(*edges, *source, gathered, z_sample, samples)
        else:
            narrow_gather(*edges, *source, gathered, z_sample, samples)
        for sample in range(samples):
            z, row = at(gathered, sample * z_sample), (first + sample) * num_targets + node
            y, p = at(address(out), row * filters), at(paired, sample * p_sample + node * partners)
            if filters:
                multiply(z, width, 1, w, padded, mixed, padded, nodes, filters, width, False)
                finish(mixed, padded, b, relu and not partners, y, filters, nodes, filters)
            if partners:
                multiply(p, 1, partners, z, width, product, stride, partners, width, nodes, True)
