"""Cut a scene into windows, and read the pixels of a window as nodes of its grid graph.

A pixel index is row · width + column, in the scene or in a window. A node index counts only the
pixels of a window that have data.
"""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...graph.graph import Graph
from ...graph.grid import grid_graph
from .io.scene import Scene

_MAX_TILE_SIDE = 640
_MAX_TILE_VALUES = 1 << 23  # So a tile is smaller if there are many bands or outputs.
_WINDOW_OVERHEAD = 2000  # The fixed cost of reading one more window, in pixels.


class Window(NamedTuple):
    """A rectangle of a scene. `bottom` and `right` are exclusive."""

    top: int
    left: int
    bottom: int
    right: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def widened(self, margin: int, shape: tuple[int, int], alignment: int = 1) -> "Window":
        """Add a margin within a scene of that shape, and start at a multiple of `alignment`."""
        top = max(0, self.top - margin) // alignment * alignment
        left = max(0, self.left - margin) // alignment * alignment
        bottom = min(shape[0], self.bottom + margin)
        right = min(shape[1], self.right + margin)
        return Window(top, left, bottom, right)

    def within(self, outer: "Window") -> tuple[slice, slice]:
        """The slices that cut this window out of an array of the `outer` window."""
        rows = slice(self.top - outer.top, self.bottom - outer.top)
        columns = slice(self.left - outer.left, self.right - outer.left)
        return rows, columns

    def to_local(self, pixels: np.ndarray, width: int) -> np.ndarray:
        """Convert pixel indices in a scene of that width to pixel indices in the window."""
        rows, columns = np.divmod(pixels, width)
        return (rows - self.top) * self.shape[1] + columns - self.left

    def find_inside(self, pixels: np.ndarray, width: int) -> np.ndarray:
        """The indices into the sorted `pixels` of those that lie in the window."""
        start, stop = np.searchsorted(pixels, [self.top * width, self.bottom * width])
        columns = pixels[start:stop] % width
        return start + np.flatnonzero((self.left <= columns) & (columns < self.right))


class WindowPixels:
    """A crop of a scene: its `[h, w, C]` `bands`, and as `x` the `[nodes, C]` pixels with data."""

    def __init__(self, scene: Scene, window: Window) -> None:
        self.scene = scene
        self.window = window
        self.bands = scene.read(*window.slices)
        self.is_valid = ~np.isnan(self.bands[..., 0])
        self.is_whole = bool(self.is_valid.all())
        if self.is_whole:
            self.x = self.bands.reshape(-1, scene.num_bands)
        else:
            self.x = self.bands[self.is_valid]

    @functools.cached_property
    def graph(self) -> Graph:
        grid = _grid(*self.window.shape)
        if self.is_whole:
            return grid
        return grid.subgraph(np.flatnonzero(self.is_valid))

    def nodes(self, pixels: np.ndarray) -> np.ndarray:
        """The node indices of some pixels of the scene."""
        local = self.window.to_local(pixels, self.scene.shape[1])
        if self.is_whole:
            return local
        return np.cumsum(self.is_valid)[local] - 1

    def positions(self) -> np.ndarray:
        """`[nodes, 2]` rows and columns, in the window."""
        return np.transpose(np.array(np.nonzero(self.is_valid), np.int32))

    def nodes_in(self, inner: Window) -> np.ndarray:
        """The indices of the nodes that lie in the `inner` window."""
        nodes = np.cumsum(self.is_valid, dtype=np.int32).reshape(self.window.shape) - 1
        inside = inner.within(self.window)
        return nodes[inside][self.is_valid[inside]]

    def propagated(self, x: np.ndarray) -> np.ndarray:
        """Â X, by shifted slices. Building a tile's `graph` takes longer than the whole network."""

        def with_neighbours(values: np.ndarray) -> np.ndarray:
            sums = values.copy()
            for here, there in ((np.s_[1:], np.s_[:-1]), (np.s_[:-1], np.s_[1:])):
                sums[here] += values[there]
                sums[:, here] += values[:, there]
            return sums

        degrees = with_neighbours(self.is_valid.astype(x.dtype)).clip(1)
        scale = degrees[..., None] ** -0.5
        sums = with_neighbours(on_grid(x, self.is_valid) * scale)
        sums *= scale
        if self.is_whole:
            return sums.reshape(x.shape)
        return sums[self.is_valid]


def on_grid(values: np.ndarray, is_valid: np.ndarray) -> np.ndarray:
    """Convert `[nodes, K]` to `[H, W, K]`, with 0 where there is no data."""
    if len(values) == is_valid.size:
        return values.reshape(*is_valid.shape, -1)
    grid = np.zeros((*is_valid.shape, values.shape[1]), values.dtype)
    grid[is_valid] = values
    return grid


@functools.lru_cache(3)  # In a row of tiles, only the first and the last differ in shape.
def _grid(height: int, width: int) -> Graph:
    return grid_graph(height, width)


def tile_side(channels: int) -> int:
    side = (_MAX_TILE_VALUES / channels) ** 0.5
    return int(np.clip(side // 128 * 128, 256, _MAX_TILE_SIDE))


def tiles(shape: tuple[int, int], side: int) -> list[Window]:
    return [
        Window(top, left, min(top + side, shape[0]), min(left + side, shape[1]))
        for top in range(0, shape[0], side)
        for left in range(0, shape[1], side)
    ]


def covering_windows(
    pixels: np.ndarray, shape: tuple[int, int], side: int, margin: int
) -> Iterator[tuple[Window, np.ndarray]]:
    """Yield windows that cover the pixels, each with the indices into `pixels` of its own.

    The pixels of a tile share their bounding box. As in a quadtree, the box is split if the boxes
    of the tile's quarters are cheaper to read, margins included.
    """
    if not len(pixels):
        return
    rows, columns = np.divmod(pixels, shape[1])

    def by_cell(indices: np.ndarray, size: int) -> list[np.ndarray]:
        cells = rows[indices] // size * shape[1] + columns[indices] // size
        order = np.argsort(cells, kind="stable")
        return np.split(indices[order], np.flatnonzero(np.diff(cells[order])) + 1)

    def cover(indices: np.ndarray, size: int) -> tuple[int, list[tuple[Window, np.ndarray]]]:
        """The cost and the windows of the cheapest cover of the pixels in one cell."""
        y = rows[indices]
        x = columns[indices]
        box = Window(int(y.min()), int(x.min()), int(y.max()) + 1, int(x.max()) + 1)
        cost = int(np.prod(box.widened(margin, shape).shape)) + _WINDOW_OVERHEAD
        is_small = max(box.shape) <= max(2 * margin, 32)
        is_dense = len(indices) > cost // 64
        if is_small or is_dense:
            return cost, [(box, indices)]
        half = (size + 1) // 2
        split_cost = 0
        split_windows = []
        for quarter in by_cell(indices, half):
            quarter_cost, quarter_windows = cover(quarter, half)
            split_cost += quarter_cost
            split_windows += quarter_windows
        if split_cost < cost:
            return split_cost, split_windows
        return cost, [(box, indices)]

    for indices in by_cell(np.arange(len(pixels)), side):
        _, windows = cover(indices, side)
        yield from windows
