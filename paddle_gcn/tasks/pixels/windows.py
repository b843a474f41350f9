"""Cut a scene into windows, each with a margin, and read one as a signal on its grid."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...graph.graph import Graph
from ...graph.grid import grid_graph
from .io.scene import Scene

_TILE, _MOST_VALUES = 640, 1 << 23  # A tile is smaller where there are many bands or outputs.


class Window(NamedTuple):
    top: int
    left: int
    bottom: int
    right: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    def widened(self, margin: int, shape: tuple[int, int], lattice: int = 1) -> "Window":
        """Within a scene of that shape, and starting on its lattice."""
        top, left = (max(0, side - margin) // lattice * lattice for side in self[:2])
        bottom, right = min(shape[0], self.bottom + margin), min(shape[1], self.right + margin)
        return Window(top, left, bottom, right)

    def within(self, outer: "Window") -> tuple[slice, slice]:
        rows = slice(self.top - outer.top, self.bottom - outer.top)
        return rows, slice(self.left - outer.left, self.right - outer.left)

    def places(self, pixels: np.ndarray, width: int) -> np.ndarray:
        """From pixel numbers in a scene of that width to those in the window."""
        rows, columns = np.divmod(pixels, width)
        return (rows - self.top) * self.shape[1] + columns - self.left

    def holds(self, pixels: np.ndarray, width: int) -> np.ndarray:
        """Which of the sorted pixel numbers lie in it."""
        start, stop = np.searchsorted(pixels, [self.top * width, self.bottom * width])
        columns = pixels[start:stop] % width
        return start + np.flatnonzero((self.left <= columns) & (columns < self.right))


class WindowPixels:
    """The pixels of a window that have data, row by row."""

    def __init__(self, scene: Scene, window: Window) -> None:
        self.scene = scene
        self.window, self._width = window, scene.shape[1]
        self.bands = scene.read(slice(window.top, window.bottom), slice(window.left, window.right))
        self.is_valid = ~np.isnan(self.bands[..., 0])
        self.is_whole = bool(self.is_valid.all())
        self.x = (
            self.bands.reshape(-1, scene.num_bands) if self.is_whole else self.bands[self.is_valid]
        )

    @functools.cached_property
    def graph(self) -> Graph:
        grid = _grid(*self.window.shape)
        return grid if self.is_whole else grid.subgraph(np.flatnonzero(self.is_valid))

    def nodes(self, pixels: np.ndarray) -> np.ndarray:
        places = self.window.places(pixels, self._width)
        return places if self.is_whole else np.cumsum(self.is_valid)[places] - 1

    def positions(self) -> np.ndarray:
        return np.transpose(np.array(np.nonzero(self.is_valid), np.int32))

    def nodes_in(self, inner: Window) -> np.ndarray:
        numbers = np.cumsum(self.is_valid, dtype=np.int32).reshape(self.window.shape) - 1
        return numbers[inside := inner.within(self.window)][self.is_valid[inside]]

    def smoothed(self, x: np.ndarray) -> np.ndarray:
        """Â X. Building the `graph` of a tile would take longer than the whole network."""

        def with_neighbours(values: np.ndarray) -> np.ndarray:
            sums = values.copy()
            for here, there in ((np.s_[1:], np.s_[:-1]), (np.s_[:-1], np.s_[1:])):
                sums[here] += values[there]
                sums[:, here] += values[:, there]
            return sums

        scale = with_neighbours(self.is_valid.astype(x.dtype)).clip(1)[..., None] ** -0.5
        sums = with_neighbours(on_grid(x, self.is_valid) * scale)
        sums *= scale
        return sums.reshape(x.shape) if self.is_whole else sums[self.is_valid]


def on_grid(values: np.ndarray, is_valid: np.ndarray) -> np.ndarray:
    """From `[nodes, K]` to `[H, W, K]`, with 0 where there is no data."""
    if len(values) == is_valid.size:
        return values.reshape(*is_valid.shape, -1)
    grid = np.zeros((*is_valid.shape, values.shape[1]), values.dtype)
    grid[is_valid] = values
    return grid


@functools.lru_cache(3)  # A row of tiles has a first, a usual and a last shape.
def _grid(height: int, width: int) -> Graph:
    return grid_graph(height, width)


def tile_side(channels: int) -> int:
    return int(np.clip((_MOST_VALUES / channels) ** 0.5 // 128 * 128, 256, _TILE))


def tiles(shape: tuple[int, int], side: int) -> list[Window]:
    return [
        Window(top, left, min(top + side, shape[0]), min(left + side, shape[1]))
        for top in range(0, shape[0], side)
        for left in range(0, shape[1], side)
    ]


def around(
    pixels: np.ndarray, shape: tuple[int, int], side: int, margin: int
) -> Iterator[tuple[Window, np.ndarray]]:
    """Windows that hold the pixels, each with the places in `pixels` of those that it holds.

    A tile's pixels share a window, unless windows for its quarters are smaller with their margins.
    """

    def covered(places: np.ndarray, size: int) -> tuple[int, list[tuple[Window, np.ndarray]]]:
        y, x = rows[places], columns[places]
        window = Window(int(y.min()), int(x.min()), int(y.max()) + 1, int(x.max()) + 1)
        cost = int(np.prod(window.widened(margin, shape).shape)) + 2000  # A window has a price too.
        if max(window.shape) <= max(2 * margin, 32) or len(places) > cost // 64:
            return cost, [(window, places)]
        parts = [covered(part, -(-size // 2)) for part in by_cell(places, -(-size // 2))]
        finer = sum(each for each, _ in parts), [each for _, found in parts for each in found]
        return finer if finer[0] < cost else (cost, [(window, places)])

    def by_cell(places: np.ndarray, size: int) -> list[np.ndarray]:
        cells = rows[places] // size * shape[1] + columns[places] // size
        order = np.argsort(cells, kind="stable")
        return np.split(places[order], np.flatnonzero(np.diff(cells[order])) + 1)

    rows, columns = np.divmod(pixels, shape[1])
    for places in by_cell(np.arange(len(pixels)), side) if len(pixels) else ():
        yield from covered(places, side)[1]
