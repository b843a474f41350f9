"""Collect the labelled pixels of a scene, in memory that does not grow with its size."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from skimage import measure

from ....data.rasters.base import strips
from ....notices import note
from ..io.scene import Scene
from .grids import LabelGrid

MAX_LABELLED = 2_000_000

_TILE_VALUES = 1 << 24


class NoLabels(ValueError):
    """A file labels no pixel of its scene. If there are several scenes, this is only a note."""


class LabelledPixels(NamedTuple):
    pixels: np.ndarray  # Sorted flat indices, row · W + column.
    values: np.ndarray  # [n, K] label values, with NaN where one is missing.
    shapes: np.ndarray  # The index of each pixel's polygon, scribble or connected component.

    def where(self, is_kept: np.ndarray) -> "LabelledPixels":
        return LabelledPixels(*(each[is_kept] for each in self))


def class_pixels(grid: LabelGrid, scene: Scene, counts: dict[int, int]) -> LabelledPixels:
    """The pixels of the classes. `counts` has each class value, sorted, with its pixel count."""
    classes = np.array([*counts, -1])

    def groups(strip: np.ma.MaskedArray) -> np.ndarray:
        is_known = ~np.ma.getmaskarray(strip)[..., 0] & (strip.data[..., 0] >= classes[0])
        values = strip.data[..., 0][is_known]
        result = np.zeros(is_known.shape, np.int16)
        indices = np.searchsorted(classes[:-1], values)
        result[is_known] = np.where(classes[indices] == values, indices + 1, 0)
        return result

    return _collect_pixels(grid, scene, groups, np.array(list(counts.values())))


def measured_pixels(grid: LabelGrid, scene: Scene) -> LabelledPixels:
    """The pixels that have at least one target, for regression or multi-label classification."""

    def groups(strip: np.ma.MaskedArray) -> np.ndarray:
        return np.asarray(~np.ma.getmaskarray(strip).all(axis=2), np.int16)

    count = sum(groups(grid.read(rows)).sum() for rows in strips(scene.shape, grid.count))
    return _collect_pixels(grid, scene, groups, np.array([count]))


def _collect_pixels(
    grid: LabelGrid,
    scene: Scene,
    groups: Callable[[np.ma.MaskedArray], np.ndarray],
    sizes: np.ndarray,
) -> LabelledPixels:
    """Collect the labelled pixels strip by strip, and subsample them if there are too many.

    `groups` gives each pixel's class from 1, or 0 if it has no label. `sizes` has the pixel count
    of each class. Without classes, all labelled pixels form one group.
    """
    if not sizes.sum():
        raise NoLabels(f"{grid.name} labels no pixel of the scene; check unlabelled=")
    shares = _shares(sizes, MAX_LABELLED * grid.share)
    is_subsampled = shares.min() < 1
    random = np.random.default_rng(0)
    components = _ConnectedComponents()
    parts = []
    for rows in strips(scene.shape, grid.count):
        strip = grid.read(rows)
        group = groups(strip)
        indices = np.flatnonzero(group)
        if is_subsampled:
            indices = indices[random.random(len(indices)) < shares[group.ravel()[indices] - 1]]
        # Vector labels know their shapes. In a raster, each connected component is one.
        shapes = grid.shapes(rows) if grid.shapes else components.add(group)
        values = np.ma.filled(strip.reshape(-1, grid.count)[indices].astype(float), np.nan)
        parts.append((indices + rows.start * scene.shape[1], values, shapes.ravel()[indices]))
    pixels, values, shapes = map(np.concatenate, zip(*parts, strict=True))
    if is_subsampled:
        note(
            f"{grid.name} labels {sizes.sum():,} pixels, so a random sample of {len(pixels):,} is "
            "used; rare classes keep all their pixels"
        )
    is_valid = _has_data(scene, pixels)
    if not is_valid.any():
        raise NoLabels(f"the scene has no data at any pixel that {grid.name} labels")
    lost = (~is_valid).sum()
    if lost:
        note(f"{grid.name}: {lost:,} labelled pixels are left out, since the scene has no data")
    _, shapes = np.unique(components.joined(shapes[is_valid]), return_inverse=True)
    return LabelledPixels(pixels[is_valid].astype(np.int64), values[is_valid], shapes)


def _shares(sizes: np.ndarray, most: float) -> np.ndarray:
    """The share of each group to keep, so that `most` pixels remain.

    Only the largest groups are cut, all to the same size.
    """
    ordered = np.sort(sizes)
    caps = (most - ordered.cumsum() + ordered) / np.arange(len(sizes), 0, -1)
    return np.minimum(1, caps.max() / sizes)


class _ConnectedComponents:
    """Connected-component labelling of a scene that is read strip by strip."""

    def __init__(self) -> None:
        self.count = 0
        self.links = [np.zeros((2, 0), np.int64)]  # Pairs of components that touch across strips.
        self.last_row: tuple[np.ndarray, np.ndarray] | None = None

    def add(self, groups: np.ndarray) -> np.ndarray:
        """A provisional component number for each pixel of the next strip."""
        local, count = measure.label(groups, connectivity=2, return_num=True)
        components = local.astype(np.int64) + self.count
        self.count += count
        if self.last_row:
            groups_above, components_above = self.last_row
            for shift in range(3):  # The three neighbours in the row above.
                columns = slice(shift, shift + groups.shape[1])
                touch = (groups_above[columns] == groups[0]) & (groups[0] > 0)
                pairs = np.stack([components_above[columns][touch], components[0][touch]])
                self.links.append(np.unique(pairs, axis=1))
        self.last_row = np.pad(groups[-1], 1), np.pad(components[-1], 1)
        return components

    def joined(self, components: np.ndarray) -> np.ndarray:
        """The final numbers for provisional ones, after merging those that touch across strips."""
        links = np.concatenate(self.links, axis=1)
        known, nodes = np.unique(np.append(components, links), return_inverse=True)
        edges = tuple(nodes[len(components) :].reshape(2, -1))
        graph = sparse.coo_array((np.ones(links.shape[1]), edges), (len(known), len(known)))
        _, merged = sparse.csgraph.connected_components(graph, directed=False)
        return merged[nodes[: len(components)]]


def _has_data(scene: Scene, pixels: np.ndarray) -> np.ndarray:
    """Whether the scene has data at each pixel. Only their bounding box in each tile is read."""
    rows, columns = np.divmod(pixels, scene.shape[1])
    side = min(1024, int((_TILE_VALUES / scene.num_bands) ** 0.5))
    tiles = rows // side * scene.shape[1] + columns // side
    order = np.argsort(tiles, kind="stable")
    is_valid = np.zeros(len(pixels), bool)
    for group in np.split(order, np.flatnonzero(np.diff(tiles[order])) + 1):
        down = rows[group]
        across = columns[group]
        box = scene.read(slice(down.min(), down.max() + 1), slice(across.min(), across.max() + 1))
        is_valid[group] = ~np.isnan(box[down - down.min(), across - across.min(), 0])
    return is_valid
