"""The range of each band in training, which marks out-of-distribution pixels such as clouds."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ...runs.folder import SAMPLES, Run
from .mapping import Mapper

RANGE = "band_range"  # Its key among the run's samples.
_SAMPLE_SIDE = 256  # The sample of all scenes together has about 256² pixels.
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
    """Cover the typical values of `count` scenes, and all labelled pixels, for rare classes."""
    typical = []
    labelled = []
    for mapper in mappers:
        scene = mapper.scene
        step = max(1, int(np.sqrt(count * np.prod(scene.shape, dtype=float)) / _SAMPLE_SIDE))
        pixels = np.empty(0, int) if mapper.known is None else mapper.known.pixels
        for tile in mapper.tiles():
            inside = pixels[tile.find_inside(pixels, scene.shape[1])]
            if len(inside):
                bands = scene.read(*tile.slices)
                local = tile.to_local(inside, scene.shape[1])
                values = _with_data(bands.reshape(-1, scene.num_bands)[local])
                if len(values):
                    labelled += [values.min(axis=0), values.max(axis=0)]
                typical.append(_with_data(bands[::step, ::step]))
            else:
                typical.append(_with_data(scene.read(*tile.slices, step)))
    sample = np.concatenate(typical)
    if not len(sample):  # The data is so sparse that the steps missed it.
        sample = np.array(labelled)
    found = BandRange(*np.percentile(sample, _PERCENTILES, axis=0)).widened(_SCENE_MARGIN)
    if labelled:
        of_labels = BandRange(np.min(labelled, axis=0), np.max(labelled, axis=0))
        low, high = of_labels.widened(_LABEL_MARGIN)
        found = BandRange(np.minimum(found.low, low), np.maximum(found.high, high))
    return BandRange(found.low.astype(np.float32), found.high.astype(np.float32))


def stored_range(run: Run, num_bands: int) -> BandRange | None:
    """The range that a run has stored, or None if it has none."""
    limits = run.read_arrays(SAMPLES).get(RANGE)
    if limits is None:
        return None
    with run.reading(SAMPLES):
        return BandRange(*limits.reshape(2, num_bands))


def _with_data(bands: np.ndarray) -> np.ndarray:
    """The `[n, C]` pixels that have data."""
    return bands[~np.isnan(bands[..., 0])]
