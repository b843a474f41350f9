"""Gather the labelled pixels of a sheet, in memory that does not grow with the scene."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from skimage import measure

from ....data.rasters.base import strips
from ....notices import note
from ..io.scene import Scene
from .sheets import Sheet

MAX_LABELLED = 2_000_000

_TILE_VALUES = 1 << 24


class NoLabels(ValueError):
    """A file labels no pixel of its scene, which is no fault among several."""


class Labelled(NamedTuple):
    pixels: np.ndarray  # Sorted, as row · W + column.
    values: np.ndarray  # [n, K] as in the sheet, with NaN where one is missing.
    shapes: np.ndarray

    def where(self, is_kept: np.ndarray) -> "Labelled":
        return Labelled(*(each[is_kept] for each in self))


def class_pixels(sheet: Sheet, scene: Scene, counts: dict[int, int]) -> Labelled:
    """`counts` has the number of pixels for each value that is a class, in order."""
    classes = np.array([*counts, -1])

    def groups(strip: np.ma.MaskedArray) -> np.ndarray:
        is_known = ~np.ma.getmaskarray(strip)[..., 0] & (strip.data[..., 0] >= classes[0])
        values, result = strip.data[..., 0][is_known], np.zeros(is_known.shape, np.int16)
        places = np.searchsorted(classes[:-1], values)
        result[is_known] = np.where(classes[places] == values, places + 1, 0)
        return result

    return _gathered(sheet, scene, groups, np.array(list(counts.values())))


def measured_pixels(sheet: Sheet, scene: Scene) -> Labelled:
    def groups(strip: np.ma.MaskedArray) -> np.ndarray:
        return np.asarray(~np.ma.getmaskarray(strip).all(axis=2), np.int16)

    count = sum(groups(sheet.read(rows)).sum() for rows in strips(scene.shape, sheet.count))
    return _gathered(sheet, scene, groups, np.array([count]))


def _gathered(
    sheet: Sheet, scene: Scene, groups: Callable[[np.ma.MaskedArray], np.ndarray], sizes: np.ndarray
) -> Labelled:
    """`groups` numbers each labelled pixel's group from 1, and `sizes` counts them."""
    if not sizes.sum():
        raise NoLabels(f"{sheet.name} labels no pixel of the scene; check unlabelled=")
    shares, random = _shares(sizes, MAX_LABELLED * sheet.share), np.random.default_rng(0)
    patches, parts = _Patches(), []
    for rows in strips(scene.shape, sheet.count):
        strip = sheet.read(rows)
        group = groups(strip)
        places = np.flatnonzero(group)
        if shares.min() < 1:
            places = places[random.random(len(places)) < shares[group.ravel()[places] - 1]]
        shapes = sheet.shapes(rows) if sheet.shapes else patches.add(group)
        values = np.ma.filled(strip.reshape(-1, sheet.count)[places].astype(float), np.nan)
        parts.append((places + rows.start * scene.shape[1], values, shapes.ravel()[places]))
    pixels, values, shapes = map(np.concatenate, zip(*parts, strict=True))
    if shares.min() < 1:
        note(
            f"{sheet.name} labels {sizes.sum():,} pixels, so a random {len(pixels):,} are used; "
            "rare classes keep all of theirs"
        )
    is_valid = _has_data(scene, pixels)
    if not is_valid.any():
        raise NoLabels(f"the scene has no data at any pixel that {sheet.name} labels")
    if lost := (~is_valid).sum():
        note(f"{sheet.name}: {lost:,} labelled pixels are left out, since the scene has no data")
    shapes = np.unique(patches.joined(shapes[is_valid]), return_inverse=True)[1]
    return Labelled(pixels[is_valid].astype(np.int64), values[is_valid], shapes)


def _shares(sizes: np.ndarray, most: float) -> np.ndarray:
    """How much of each group to keep, so that only the largest are cut, all to one size."""
    ordered = np.sort(sizes)
    caps = (most - ordered.cumsum() + ordered) / np.arange(len(sizes), 0, -1)
    return np.minimum(1, caps.max() / sizes)


class _Patches:
    """Connected pixels of one group, found strip by strip and joined across the seams."""

    def __init__(self) -> None:
        self.count, self.links = 0, [np.zeros((2, 0), np.int64)]
        self.above: tuple[np.ndarray, np.ndarray] | None = None

    def add(self, groups: np.ndarray) -> np.ndarray:
        local, count = measure.label(groups, connectivity=2, return_num=True)
        patches, self.count = local.astype(np.int64) + self.count, self.count + count
        if self.above:
            old_groups, old_patches = self.above
            for shift in range(3):
                columns = slice(shift, shift + groups.shape[1])
                touch = (old_groups[columns] == groups[0]) & (groups[0] > 0)
                pairs = np.stack([old_patches[columns][touch], patches[0][touch]])
                self.links.append(np.unique(pairs, axis=1))
        self.above = np.pad(groups[-1], 1), np.pad(patches[-1], 1)
        return patches

    def joined(self, patches: np.ndarray) -> np.ndarray:
        links = np.concatenate(self.links, axis=1)
        known, places = np.unique(np.append(patches, links), return_inverse=True)
        ends = tuple(places[len(patches) :].reshape(2, -1))
        graph = sparse.coo_array((np.ones(links.shape[1]), ends), (len(known), len(known)))
        return sparse.csgraph.connected_components(graph, directed=False)[1][places[: len(patches)]]


def _has_data(scene: Scene, pixels: np.ndarray) -> np.ndarray:
    """Reads only the boxes that hold the pixels, tile by tile."""
    rows, columns = np.divmod(pixels, scene.shape[1])
    side = min(1024, int((_TILE_VALUES / scene.num_bands) ** 0.5))
    tiles = rows // side * scene.shape[1] + columns // side
    order, is_valid = np.argsort(tiles, kind="stable"), np.zeros(len(pixels), bool)
    for group in np.split(order, np.flatnonzero(np.diff(tiles[order])) + 1):
        down, across = rows[group], columns[group]
        box = scene.read(slice(down.min(), down.max() + 1), slice(across.min(), across.max() + 1))
        is_valid[group] = ~np.isnan(box[down - down.min(), across - across.min(), 0])
    return is_valid
