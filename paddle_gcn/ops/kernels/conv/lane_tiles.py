"""Dense routines on a tile of `[nodes, channels, WIDEST]`, where each lane holds one sample."""

from typing import NamedTuple

from ..runtime.compiling import Pointer, routine
from ..runtime.simd import (
    WIDEST,
    Vector,
    at,
    fma,
    if_less,
    keep_lanes,
    load,
    nonzero_lanes,
    splat,
    store,
    transpose,
)


class SampleGroup(NamedTuple):
    """The `WIDEST` samples from `first` on, of an array of `[B, num_nodes, channels]`."""

    array: Pointer
    first: int
    num_nodes: int
    channels: int


@routine
def transpose_group(
    group: SampleGroup, node: int, nodes: int, lanes: Pointer, into_lanes: bool
) -> None:
    """Transpose `nodes` nodes of the group, from `node` on, into `lanes` or else out of it."""
    array, first, num_nodes, channels = group
    rows = at(array, (first * num_nodes + node) * channels)
    count = nodes * channels
    for block in range(0, count, WIDEST):
        column = min(block, count - WIDEST)  # The last block may overlap the one before.
        outer = at(rows, column), num_nodes * channels
        inner = at(lanes, column * WIDEST), WIDEST
        source, target = (outer, inner) if into_lanes else (inner, outer)
        transpose(source[0], source[1], target[0], target[1])


@routine
def multiply_lanes(
    z: Pointer, w: Pointer, y: Pointer, nodes: int, width: int, filters: int
) -> None:
    """y = z w, in blocks of four nodes and two filters."""
    z_node = width * WIDEST
    y_node = filters * WIDEST
    for block in range(0, nodes, 4):
        node = min(block, nodes - 4)
        for left in range(0, filters, 2):
            right = min(left + 1, filters - 1)
            s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = splat(y, 0, WIDEST)
            for row in range(width):
                source = at(z, node * z_node + row * WIDEST)
                weights = at(w, row * filters)
                a = splat(y, weights[left], WIDEST)
                b = splat(y, weights[right], WIDEST)
                v0 = load(source, 0, WIDEST)
                v1 = load(source, z_node, WIDEST)
                v2 = load(source, 2 * z_node, WIDEST)
                v3 = load(source, 3 * z_node, WIDEST)
                s0 = fma(a, v0, s0)
                s1 = fma(a, v1, s1)
                s2 = fma(a, v2, s2)
                s3 = fma(a, v3, s3)
                t0 = fma(b, v0, t0)
                t1 = fma(b, v1, t1)
                t2 = fma(b, v2, t2)
                t3 = fma(b, v3, t3)
            _store_four(at(y, node * y_node + left * WIDEST), y_node, s0, s1, s2, s3)
            _store_four(at(y, node * y_node + right * WIDEST), y_node, t0, t1, t2, t3)


@routine
def _store_four(target: Pointer, step: int, v0: Vector, v1: Vector, v2: Vector, v3: Vector) -> None:
    store(target, 0, v0)
    store(target, step, v1)
    store(target, 2 * step, v2)
    store(target, 3 * step, v3)


@routine
def bias_and_relu(
    y: Pointer,
    bias: Pointer,
    bias_size: int,
    relu: bool,
    relu_mask: Pointer,
    nodes: int,
    filters: int,
) -> None:
    """y = act(y + bias), and set a bit of the ReLU mask for each lane where that is not 0."""
    if not (bias_size or relu):
        return
    zero = splat(y, 0, WIDEST)
    floor = splat(y, 0 if relu else -float("inf"), WIDEST)
    for column in range(filters):
        shift = splat(y, bias[column] if bias_size else 0, WIDEST)
        for node in range(nodes):
            index = node * filters + column
            value = load(y, index * WIDEST, WIDEST) + shift
            value = if_less(value, floor, zero, value)
            store(y, index * WIDEST, value)
            relu_mask[index] = nonzero_lanes(value)


@routine
def mask_gradient(
    grad: Pointer, relu_mask: Pointer, relu: bool, sums: Pointer, nodes: int, filters: int
) -> None:
    """Apply the ReLU mask to the gradient, and add its nodes to the sums for the bias."""
    for column in range(filters):
        total = load(sums, column * WIDEST, WIDEST)
        for node in range(nodes):
            index = node * filters + column
            bits = relu_mask[index] if relu else -1  # −1 has every bit set.
            value = keep_lanes(load(grad, index * WIDEST, WIDEST), bits)
            store(grad, index * WIDEST, value)
            total = total + value
        store(sums, column * WIDEST, total)


@routine
def add_outer_products(
    p: Pointer, z: Pointer, sums: Pointer, nodes: int, p_width: int, width: int
) -> None:
    """sums[i, j] += Σ p[node, i] · z[node, j], in blocks of four i and two j."""
    for i in range(0, p_width, 4):
        last = (p_width - 1 - i) * WIDEST  # Surplus rows and columns repeat the last one.
        i1 = min(WIDEST, last)
        i2 = min(2 * WIDEST, last)
        i3 = min(3 * WIDEST, last)
        for j in range(0, width, 2):
            j1 = min(1, width - 1 - j) * WIDEST
            top = at(sums, (i * width + j) * WIDEST)
            r1 = at(top, i1 * width)
            r2 = at(top, i2 * width)
            r3 = at(top, i3 * width)
            s0 = load(top, 0, WIDEST)
            t0 = load(top, j1, WIDEST)
            s1 = load(r1, 0, WIDEST)
            t1 = load(r1, j1, WIDEST)
            s2 = load(r2, 0, WIDEST)
            t2 = load(r2, j1, WIDEST)
            s3 = load(r3, 0, WIDEST)
            t3 = load(r3, j1, WIDEST)
            for node in range(nodes):
                left = at(p, (node * p_width + i) * WIDEST)
                right = at(z, (node * width + j) * WIDEST)
                a = load(right, 0, WIDEST)
                b = load(right, j1, WIDEST)
                v0 = load(left, 0, WIDEST)
                v1 = load(left, i1, WIDEST)
                v2 = load(left, i2, WIDEST)
                v3 = load(left, i3, WIDEST)
                s0 = fma(a, v0, s0)
                s1 = fma(a, v1, s1)
                s2 = fma(a, v2, s2)
                s3 = fma(a, v3, s3)
                t0 = fma(b, v0, t0)
                t1 = fma(b, v1, t1)
                t2 = fma(b, v2, t2)
                t3 = fma(b, v3, t3)
            for row, s, t in ((top, s0, t0), (r1, s1, t1), (r2, s2, t2), (r3, s3, t3)):
                store(row, 0, s)
                store(row, j1, t)
