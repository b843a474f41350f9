"""Dense routines on a tile of `[nodes, channels, WIDEST]`, where each lane holds one sample."""

from typing import Any, NamedTuple

from ..runtime.compiling import Pointer, routine
from ..runtime.simd import (
    WIDEST,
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


class Group(NamedTuple):
    """The `WIDEST` samples from `first` on, of an array of `[B, num_nodes, channels]`."""

    array: Pointer
    first: int
    num_nodes: int
    channels: int


@routine
def move(group: Group, node: int, nodes: int, lanes: Pointer, inwards: bool) -> None:
    """Copy the group's nodes from `node` on into the lanes, or out of them."""
    array, first, num_nodes, channels = group
    rows, count = at(array, (first * num_nodes + node) * channels), nodes * channels
    for block in range(0, count, WIDEST):
        column = min(block, count - WIDEST)
        outer = at(rows, column), num_nodes * channels
        inner = at(lanes, column * WIDEST), WIDEST
        source, target = (outer, inner) if inwards else (inner, outer)
        transpose(source[0], source[1], target[0], target[1])


@routine
def mix(z: Pointer, w: Pointer, y: Pointer, nodes: int, width: int, filters: int) -> None:
    """y = z w, in blocks of four nodes and two filters."""
    z_node, y_node = width * WIDEST, filters * WIDEST
    for block in range(0, nodes, 4):
        node = min(block, nodes - 4)
        for left in range(0, filters, 2):
            right = min(left + 1, filters - 1)
            s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = splat(y, 0, WIDEST)
            for row in range(width):
                source, weights = at(z, node * z_node + row * WIDEST), at(w, row * filters)
                a, b = splat(y, weights[left], WIDEST), splat(y, weights[right], WIDEST)
                v0, v1 = load(source, 0, WIDEST), load(source, z_node, WIDEST)
                v2, v3 = load(source, 2 * z_node, WIDEST), load(source, 3 * z_node, WIDEST)
                s0, s1, s2, s3 = fma(a, v0, s0), fma(a, v1, s1), fma(a, v2, s2), fma(a, v3, s3)
                t0, t1, t2, t3 = fma(b, v0, t0), fma(b, v1, t1), fma(b, v2, t2), fma(b, v3, t3)
            _store_four(at(y, node * y_node + left * WIDEST), y_node, s0, s1, s2, s3)
            _store_four(at(y, node * y_node + right * WIDEST), y_node, t0, t1, t2, t3)


@routine
def _store_four(target: Pointer, step: int, v0: Any, v1: Any, v2: Any, v3: Any) -> None:
    store(target, 0, v0)
    store(target, step, v1)
    store(target, 2 * step, v2)
    store(target, 3 * step, v3)


@routine
def finish(
    y: Pointer, bias: Pointer, biases: int, relu: bool, gates: Pointer, nodes: int, filters: int
) -> None:
    """y = act(y + bias), and a bit in the gates for each lane where that is not 0."""
    zero, floor = splat(y, 0, WIDEST), splat(y, 0 if relu else -float("inf"), WIDEST)
    for column in range(filters if biases or relu else 0):
        shift = splat(y, bias[column] if biases else 0, WIDEST)
        for node in range(nodes):
            index = node * filters + column
            value = load(y, index * WIDEST, WIDEST) + shift
            value = if_less(value, floor, zero, value)
            store(y, index * WIDEST, value)
            gates[index] = nonzero_lanes(value)


@routine
def gate(
    grad: Pointer, gates: Pointer, relu: bool, sums: Pointer, nodes: int, filters: int
) -> None:
    """Zero the gradient where the ReLU was shut, and add its nodes to the bias's sums."""
    for column in range(filters):
        total = load(sums, column * WIDEST, WIDEST)
        for node in range(nodes):
            index = node * filters + column
            value = keep_lanes(load(grad, index * WIDEST, WIDEST), gates[index] if relu else -1)
            store(grad, index * WIDEST, value)
            total = total + value
        store(sums, column * WIDEST, total)


@routine
def correlate(p: Pointer, z: Pointer, sums: Pointer, nodes: int, others: int, width: int) -> None:
    """sums[i, j] += Σ p[node, i] · z[node, j], in blocks of four i and two j."""
    for i in range(0, others, 4):
        last = (others - 1 - i) * WIDEST  # Spare rows and columns repeat the last one.
        i1, i2, i3 = min(WIDEST, last), min(2 * WIDEST, last), min(3 * WIDEST, last)
        for j in range(0, width, 2):
            j1, top = min(1, width - 1 - j) * WIDEST, at(sums, (i * width + j) * WIDEST)
            r1, r2, r3 = at(top, i1 * width), at(top, i2 * width), at(top, i3 * width)
            s0, t0 = load(top, 0, WIDEST), load(top, j1, WIDEST)
            s1, t1 = load(r1, 0, WIDEST), load(r1, j1, WIDEST)
            s2, t2 = load(r2, 0, WIDEST), load(r2, j1, WIDEST)
            s3, t3 = load(r3, 0, WIDEST), load(r3, j1, WIDEST)
            for node in range(nodes):
                left = at(p, (node * others + i) * WIDEST)
                right = at(z, (node * width + j) * WIDEST)
                a, b = load(right, 0, WIDEST), load(right, j1, WIDEST)
                v0, v1 = load(left, 0, WIDEST), load(left, i1, WIDEST)
                v2, v3 = load(left, i2, WIDEST), load(left, i3, WIDEST)
                s0, s1, s2, s3 = fma(a, v0, s0), fma(a, v1, s1), fma(a, v2, s2), fma(a, v3, s3)
                t0, t1, t2, t3 = fma(b, v0, t0), fma(b, v1, t1), fma(b, v2, t2), fma(b, v3, t3)
            for row, s, t in ((top, s0, t0), (r1, s1, t1), (r2, s2, t2), (r3, s3, t3)):
                store(row, 0, s)
                store(row, j1, t)
