"""The range of each band that a run has seen. Far outside it, the network only extrapolates."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ...runs.folder import SAMPLES, Run
from .mapping import Mapper

RANGE = "band_range"  # Its key among the run's samples.
_SAMPLE_SIDE = 256  # Of all scenes together.
_PERCENTILES = 1, 99  # A few hot pixels must not widen the range.
_SCENE_MARGIN = 0.5  # As a share of the range's width.
_LABEL_MARGIN = 0.1


class BandRange(NamedTuple):
    """`[C]` limits."""

    low: np.ndarray
    high: np.ndarray

    def widened(self, margin: float) -> "BandRange":
        # The last term allows for rounding in a band that is constant.
        room = margin * (self.high - self.low) + 1e-5 * np.abs(self.high)
        return BandRange(self.low - room, self.high + room)

    def excludes(self, bands: np.ndarray) -> np.ndarray:
        """For `[h, w, C]` bands, whether any lies outside. A pixel without data does not."""
        return np.asarray(((bands < self.low) | (bands > self.high)).any(axis=-1))


def training_range(mappers: Iterable[Mapper], count: int) -> BandRange:
    """The usual values of `count` scenes, and those of all labels, since a class may be rare."""
    usual = []
    labelled = []
    for mapper in mappers:
        scene = mapper.scene
        step = max(1, int(np.sqrt(count * np.prod(scene.shape, dtype=float)) / _SAMPLE_SIDE))
        pixels = np.empty(0, int) if mapper.known is None else mapper.known.pixels
        for tile in mapper.tiles():
            window = slice(tile.top, tile.bottom), slice(tile.left, tile.right)
            inside = pixels[tile.holds(pixels, scene.shape[1])]
            if len(inside):
                bands = scene.read(*window)
                places = tile.places(inside, scene.shape[1])
                values = _with_data(bands.reshape(-1, scene.num_bands)[places])
                labelled += [values.min(axis=0), values.max(axis=0)] if len(values) else []
                usual.append(_with_data(bands[::step, ::step]))
            else:
                usual.append(_with_data(scene.read(*window, step)))
    sample = np.concatenate(usual)
    if not len(sample):  # The data is so sparse that the steps missed it.
        sample = np.array(labelled)
    found = BandRange(*np.percentile(sample, _PERCENTILES, axis=0)).widened(_SCENE_MARGIN)
    if labelled:
        own = BandRange(np.min(labelled, axis=0), np.max(labelled, axis=0)).widened(_LABEL_MARGIN)
        found = BandRange(np.minimum(found.low, own.low), np.maximum(found.high, own.high))
    return BandRange(found.low.astype(np.float32), found.high.astype(np.float32))


def stored_range(run: Run, num_bands: int) -> BandRange | None:
    """An older run has none."""
    limits = run.read_arrays(SAMPLES).get(RANGE)
    with run.reading(SAMPLES):
        return None if limits is None else BandRange(*limits.reshape(2, num_bands))


def _with_data(bands: np.ndarray) -> np.ndarray:
    """`[n, C]`."""
    return bands[~np.isnan(bands[..., 0])]
