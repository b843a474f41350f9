"""Kernels for scenes: the k-means steps that find superpixels, and Laplacian smoothing."""

import numpy as np

from ..runtime.compiling import Dense2, Dense3, Indices, Kernel
from ..runtime.simd import address, at
from ..runtime.threads import get_num_threads, launch, parts_for, share, threads_for


def region_means(members: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """`[count, C + 1]`: the mean of each region's `[N, C]` values, and its number of pixels.

    `members` has the region of each pixel.
    """
    parts = threads_for(8 * values.size)
    sums = np.zeros((parts, count, values.shape[1] + 1), values.dtype)
    launch(_sum_by_region, values.dtype, parts, members, values, sums)
    means = sums.sum(axis=0)
    means[:, :-1] /= means[:, -1:].clip(1)
    return means


def nearest_centres(
    points: np.ndarray, corners: np.ndarray, centres: np.ndarray, columns: int
) -> np.ndarray:
    """Assign each point to the nearest of four centres, as `region_means` gives them.

    The centres form a grid with `columns` columns. A point's candidates are the 2×2 block whose top
    left is its entry in `corners`. Empty regions are skipped.
    """
    members = np.empty(len(points), np.int32)
    parts = parts_for(16 * points.size)
    launch(_nearest, points.dtype, parts, points, corners, centres, columns, members)
    return members


def laplacian_smoothing(
    values: np.ndarray, trust: np.ndarray, right: np.ndarray, down: np.ndarray, steps: int
) -> np.ndarray:
    """Laplacian smoothing: solve (C + L) Z = C P for `[K, H, W]` values P, by Chebyshev iteration.

    C is the diagonal of `trust`: the weight of each value in the data term, at least 1. L is the
    Laplacian of the grid whose edges have the weights `right`, `[H, W - 1]`, and `down`,
    `[H - 1, W]`. Each step carries information one pixel further.
    """
    largest = 4 * max(right.max(initial=0), down.max(initial=0))
    edges = np.stack([np.pad(right, [(1, 1), (1, 2)]), np.pad(down, [(1, 2), (1, 1)])])
    out, trust = (np.pad(each, [(0, 0), (1, 1), (1, 1)]) for each in (values, trust))
    parts = min(get_num_threads(), len(values))
    scratch = np.zeros((3 * parts, *out.shape[1:]), values.dtype)
    radius = float(largest / (1 + largest))  # Bounds the Jacobi iteration's spectral radius.
    steps += steps % 2  # Two buffers alternate, and the last step must write to `out`.
    launch(_smooth, values.dtype, parts, out, trust, edges, scratch, radius, steps)
    return out[:, 1:-1, 1:-1]


@Kernel
def _sum_by_region(part: int, parts: int, members: Indices, values: Dense2, sums: Dense3) -> None:
    start, stop = share(len(values), part, parts)
    width = values.shape[1]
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
    start, stop = share(len(points), part, parts)
    width = points.shape[1]
    for pixel in range(start, stop):
        point = at(address(points), pixel * width)
        corner = corners[pixel]
        a = at(address(centres), corner * (width + 1))
        b = at(a, width + 1)
        c = at(a, columns * (width + 1))
        d = at(c, width + 1)
        to_a = to_b = to_c = to_d = point[0] - point[0]  # Zero, in the points' float type.
        for channel in range(width):
            value = point[channel]
            to_a += (value - a[channel]) * (value - a[channel])
            to_b += (value - b[channel]) * (value - b[channel])
            to_c += (value - c[channel]) * (value - c[channel])
            to_d += (value - d[channel]) * (value - d[channel])
        best = corner
        least = to_a if a[width] else np.inf
        if b[width] and to_b < least:
            best = corner + 1
            least = to_b
        if c[width] and to_c < least:
            best = corner + columns
            least = to_c
        if d[width] and to_d < least:
            best = corner + columns + 1
        address(members)[pixel] = best


@Kernel
def _smooth(
    part: int,
    parts: int,
    values: Dense3,
    trust: Dense3,
    edges: Dense3,
    scratch: Dense3,
    radius: float,
    steps: int,
) -> None:
    """Each plane has a border of zeros, so it can be treated as one long row."""
    width = values.shape[2]
    size = values.shape[1] * values.shape[2]
    right = address(edges)
    down = at(address(edges), size)
    other = at(address(scratch), 3 * part * size)
    right_side = at(other, size)  # C P.
    inverse = at(other, 2 * size)  # Of the diagonal of C + L.
    factor = at(other, 0)  # A border cell, borrowed for a cast.
    start, stop = share(len(values), part, parts)
    for plane in range(start, stop):
        current = at(address(values), plane * size)
        previous = other
        weight = at(address(trust), plane % len(trust) * size)
        for i in range(width, size - width):
            degree = right[i] + right[i - 1] + down[i] + down[i - width]
            inverse[i] = 1 / max(weight[i] + degree, 1)
            right_side[i] = weight[i] * current[i]
            previous[i] = current[i]
        next_omega = 1.0
        for step in range(steps):
            # Cast to the values' float type, or the loop would compute in float64.
            factor[0] = next_omega
            omega = factor[0]
            factor[0] = 0
            for i in range(width, size - width):
                neighbours = right[i] * current[i + 1] + right[i - 1] * current[i - 1]
                neighbours += down[i] * current[i + width] + down[i - width] * current[i - width]
                previous[i] += omega * ((right_side[i] + neighbours) * inverse[i] - previous[i])
            current, previous = previous, current
            damping = next_omega / 4 if step else 0.5
            next_omega = 1 / (1 - radius * radius * damping)
