"""Two jobs on the pixels of a scene: find its regions, and spread values along its grid."""

import numpy as np

from ..runtime.compiling import Dense2, Dense3, Indices, Kernel
from ..runtime.simd import address, at
from ..runtime.threads import get_num_threads, launch, parts_for, share, threads_for


def region_means(members: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """`[count, C + 1]`: the mean of each region's `[N, C]` values, and its number of pixels."""
    parts = threads_for(8 * values.size)
    sums = np.zeros((parts, count, values.shape[1] + 1), values.dtype)
    launch(_add_up, values.dtype, parts, members, values, sums)
    means = sums.sum(axis=0)
    means[:, :-1] /= means[:, -1:].clip(1)
    return means


def nearest_centres(
    points: np.ndarray, corners: np.ndarray, centres: np.ndarray, columns: int
) -> np.ndarray:
    """For each point, the nearest of the 2×2 `region_means` from its corner on, in a lattice."""
    members, parts = np.empty(len(points), np.int32), parts_for(16 * points.size)
    launch(_nearest, points.dtype, parts, points, corners, centres, columns, members)
    return members


def spread(
    values: np.ndarray, trust: np.ndarray, right: np.ndarray, down: np.ndarray, steps: int
) -> np.ndarray:
    """Solve (C + L) Z = C P for `[K, H, W]` values P, by Chebyshev's iteration.

    C is the `trust` in each value, at least 1. L is the Laplacian of the grid whose edges have the
    weights `right`, `[H, W - 1]`, and `down`, `[H - 1, W]`. `steps` steps reach as many pixels.
    """
    largest = 4 * max(right.max(initial=0), down.max(initial=0))
    edges = np.stack([np.pad(right, [(1, 1), (1, 2)]), np.pad(down, [(1, 2), (1, 1)])])
    out, trust = (np.pad(each, [(0, 0), (1, 1), (1, 1)]) for each in (values, trust))
    parts = min(get_num_threads(), len(values))
    scratch = np.zeros((3 * parts, *out.shape[1:]), values.dtype)
    radius = float(largest / (1 + largest))  # Of Jacobi's iteration.
    launch(_spread, values.dtype, parts, out, trust, edges, scratch, radius, steps + steps % 2)
    return out[:, 1:-1, 1:-1]


@Kernel
def _add_up(part: int, parts: int, members: Indices, values: Dense2, sums: Dense3) -> None:
    (start, stop), width = share(len(values), part, parts), values.shape[1]
    for pixel in range(start, stop):
        total = at(address(sums), (part * sums.shape[1] + members[pixel]) * (width + 1))
        value = at(address(values), pixel * width)
        for channel in range(width):
            total[channel] += value[channel]
        total[width] += 1


@Kernel
def _nearest(
    part: int,
    parts: int,
    points: Dense2,
    corners: Indices,
    centres: Dense2,
    columns: int,
    members: Indices,
) -> None:
    (start, stop), width = share(len(points), part, parts), points.shape[1]
    for pixel in range(start, stop):
        point, corner = at(address(points), pixel * width), corners[pixel]
        a = at(address(centres), corner * (width + 1))
        b, c = at(a, width + 1), at(a, columns * (width + 1))
        d = at(c, width + 1)
        to_a = to_b = to_c = to_d = point[0] - point[0]
        for channel in range(width):
            value = point[channel]
            to_a += (value - a[channel]) * (value - a[channel])
            to_b += (value - b[channel]) * (value - b[channel])
            to_c += (value - c[channel]) * (value - c[channel])
            to_d += (value - d[channel]) * (value - d[channel])
        best, least = corner, to_a if a[width] else np.inf
        if b[width] and to_b < least:
            best, least = corner + 1, to_b
        if c[width] and to_c < least:
            best, least = corner + columns, to_c
        if d[width] and to_d < least:
            best = corner + columns + 1
        address(members)[pixel] = best


@Kernel
def _spread(
    part: int,
    parts: int,
    values: Dense3,
    trust: Dense3,
    edges: Dense3,
    scratch: Dense3,
    radius: float,
    steps: int,
) -> None:
    """Each plane has a border of zeros, so it is one long row."""
    width, size = values.shape[2], values.shape[1] * values.shape[2]
    right, down = address(edges), at(address(edges), size)
    other = at(address(scratch), 3 * part * size)
    wanted, inverse, factor = at(other, size), at(other, 2 * size), at(other, 0)
    start, stop = share(len(values), part, parts)
    for plane in range(start, stop):
        now, before = at(address(values), plane * size), other
        weight = at(address(trust), plane % len(trust) * size)
        for i in range(width, size - width):
            around = right[i] + right[i - 1] + down[i] + down[i - width]
            inverse[i] = 1 / max(weight[i] + around, 1)
            wanted[i], before[i] = weight[i] * now[i], now[i]
        ahead = 1.0
        for step in range(steps):
            factor[0] = ahead  # In the type of the values, or the loop would widen them all.
            omega = factor[0]
            factor[0] = 0
            for i in range(width, size - width):
                pull = right[i] * now[i + 1] + right[i - 1] * now[i - 1]
                pull += down[i] * now[i + width] + down[i - width] * now[i - width]
                before[i] += omega * ((wanted[i] + pull) * inverse[i] - before[i])
            now, before = before, now
            ahead = 1 / (1 - radius * radius * (ahead / 4 if step else 0.5))
