"""Group the pixels of a scene into regions, by a few steps of SLIC (Achanta et al. 2012).

The regions start as the cells of a lattice, and a pixel may only join the 2×2 nearest. So a window
finds the regions of the whole scene, except at its border.
"""

from typing import Any, NamedTuple

import numpy as np
import paddle
from paddle import Tensor

from ..graph.operator import Edges
from ..graph.traced import TracedEdges
from . import dispatch, native
from .kernels.images import scenes

_STEPS = 3
_COMPACTNESS = 2**0.5  # The weight of a distance of one cell, against a difference in the guide.


class Regions(NamedTuple):
    """The regions are numbered row by row on the lattice, which has a border of empty cells."""

    members: Tensor  # [N]: the region of each pixel.
    means: Tensor  # [R, C]: of x.
    centres: Tensor  # [R, G]: the means of the guide.
    sizes: Tensor  # [R]
    columns: Any


def find_regions(x: Tensor, guide: Tensor, positions: np.ndarray | Tensor, side: int) -> Regions:
    """Pixels are alike by their `[N, G]` guide. `positions` are their rows and columns, from 0."""
    if isinstance(positions, np.ndarray) and dispatch.is_tuned(x, guide) and x.stop_gradient:
        return _tuned(dispatch.to_array(x), dispatch.to_array(guide), positions, side)
    return _portable(x, guide, native.constant(positions, x), side)


def _tuned(x: np.ndarray, guide: np.ndarray, positions: np.ndarray, side: int) -> Regions:
    def cells(shift: int) -> np.ndarray:
        return (rows + shift) // side * width + (columns + shift) // side

    rows, columns = np.ascontiguousarray(positions.T, np.int32)
    height = int(rows.max()) // side + 3
    width = int(columns.max()) // side + 3
    points = np.empty((len(x), guide.shape[1] + 2), x.dtype)
    points[:, :-2] = guide
    points[:, -2:] = positions * (_COMPACTNESS / side)
    members = cells(side)
    corners = cells(side // 2)  # The top left one of each pixel's 2×2 nearest cells.
    for _ in range(_STEPS):
        centres = scenes.region_means(members, points, height * width)
        members = scenes.nearest_centres(points, corners, centres, width)
    means, centres = (scenes.region_means(members, each, height * width) for each in (x, guide))
    arrays = members, means[:, :-1], centres[:, :-1], centres[:, -1]
    return Regions(*(paddle.to_tensor(each, place="cpu") for each in arrays), width)  # type: ignore[call-arg]


def _portable(x: Tensor, guide: Tensor, positions: Tensor, side: int) -> Regions:
    def cells(shift: int) -> Tensor:
        rows, columns = paddle.floor((positions + (shift + 0.5)) / side).astype("int64").unbind(1)
        return rows * width + columns

    def averaged(values: Tensor) -> tuple[Tensor, Tensor]:
        edges: Edges = TracedEdges(None, members, None, height * width)
        with_ones = paddle.concat([values, paddle.ones_like(values[:, :1])], axis=1)
        sums = native.add_up(with_ones.unsqueeze(0), edges).squeeze(0)
        return sums[:, :-1] / sums[:, -1:].clip(1), sums[:, -1]

    last_cell = paddle.floor((positions.max(axis=0) + 0.5) / side).astype("int64")
    height, width = (last_cell + 3).unbind()
    points = paddle.concat([guide.detach(), positions * (_COMPACTNESS / side)], axis=1)
    members = cells(side)
    corners = cells(side // 2)
    for _ in range(_STEPS):
        centres, sizes = averaged(points)
        distances = [
            (points - paddle.index_select(centres, cell)).square().sum(axis=1)
            + 1e30 * (1 - paddle.index_select(sizes, cell).clip(0, 1))
            for cell in (corners, corners + 1, corners + width, corners + width + 1)
        ]
        best = paddle.stack(distances, axis=1).argmin(axis=1)
        is_below = (best > 1).astype("int64")
        members = corners + best + is_below * (width - 2)
    return Regions(members, averaged(x)[0], *averaged(guide), width)
