"""Write a scene's map tile by tile, and collect its areas and an overview for the figure."""

import contextlib
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from ...objectives import Objective
from .areas import ground_areas
from .io.maps import Write, map_file
from .io.scene import Scene
from .labels.legends import Legend
from .mapping import Mapper
from .ranges import BandRange
from .tables import Totals
from .windows import Window

_OVERVIEW_SIDE = 1000
_MAX_SHOWN_BANDS = 16
# At an out-of-range pixel, the probabilities' distance from uniform is multiplied by this. It is
# not 0, so that the classes keep their order.
OUT_OF_RANGE_SCALE = 0.01


class MapPaths(NamedTuple):
    """One scene's files, named as the options of `predict`. Those with a path are written."""

    out: Path | None = None
    probabilities: Path | None = None
    confidence: Path | None = None


class Overview:
    """Every n-th row and column of the bands, the labels, the predictions and their confidence."""

    def __init__(self, mapper: Mapper) -> None:
        self._mapper = mapper
        scene = mapper.scene
        self._step = math.ceil(max(scene.shape) / _OVERVIEW_SIDE)
        self._shown = np.unique(np.linspace(0, scene.num_bands - 1, _MAX_SHOWN_BANDS).astype(int))
        shape = [math.ceil(side / self._step) for side in scene.shape]
        self._bands = np.zeros((*shape, len(self._shown)), np.float32)
        dtype = np.int16 if mapper.objective.has_classes else np.float32
        self._predictions = np.zeros(shape, dtype)
        self._confidence = np.zeros(shape, np.float32)

    def add(
        self, tile: Window, bands: np.ndarray, predictions: np.ndarray, confidence: np.ndarray
    ) -> None:
        step = self._step
        taken = np.s_[-tile.top % step :: step, -tile.left % step :: step]
        top, left, bottom, right = (math.ceil(side / step) for side in tile)
        self._bands[top:bottom, left:right] = bands[taken][..., self._shown]
        self._predictions[top:bottom, left:right] = np.atleast_3d(predictions[taken])[..., 0]
        self._confidence[top:bottom, left:right] = confidence[taken][..., 0]

    def arrays(self) -> dict[str, np.ndarray]:
        known = self._mapper.known
        has_classes = self._mapper.objective.has_classes
        unlabelled = -1 if has_classes else np.nan
        labels = np.full_like(self._predictions, unlabelled)
        if known is not None and len(known.pixels):
            rows, columns = np.divmod(known.pixels, self._mapper.scene.shape[1])
            first = known.targets.reshape(len(rows), -1)[:, 0]
            labels[rows // self._step, columns // self._step] = first
        arrays = {"bands": self._bands, "labels": labels, "answers": self._predictions}
        if has_classes:
            arrays["confidence"] = self._confidence
        return arrays


@dataclass(frozen=True)
class MapWriter:
    """Writes the maps of a run, or of one call of `predict`. It never replaces the `inputs`."""

    legend: Legend | None
    band_range: BandRange | None
    progress: bool
    overwrite: bool = True
    inputs: Sequence[Path] = ()

    def write(
        self, mapper: Mapper, paths: MapPaths, totals: Totals, overview: Overview | None = None
    ) -> None:
        """Write the files, and add the scene to `totals`."""
        scene = mapper.scene
        tiles = mapper.tiles()
        count_before = totals.count
        with contextlib.ExitStack() as stack:
            write_map, write_probabilities, write_confidence = self._opened(stack, mapper, paths)
            is_shown = self.progress and len(tiles) > 1 and sys.stderr.isatty()
            bar = tqdm(tiles, "the map", unit="tile", leave=False, disable=not is_shown)
            for tile in stack.enter_context(bar):
                bands, planes = mapper.tile(tile)
                is_valid = ~np.isnan(planes[0])
                is_outside = np.zeros_like(is_valid)
                if self.band_range is not None:
                    is_outside = self.band_range.excludes(bands)
                predictions = _predictions(mapper.objective, planes, is_valid)
                areas = _pixel_areas(scene, tile)
                totals.add(predictions[is_valid], areas[is_valid], is_outside[is_valid])
                if write_map:
                    write_map(tile.top, tile.left, predictions)
                if write_probabilities:
                    probabilities = _probabilities(mapper.objective, planes, is_outside)
                    write_probabilities(tile.top, tile.left, probabilities)
                if write_confidence or overview:
                    confidence = _confidence(mapper.objective, planes, is_outside)
                if write_confidence:
                    write_confidence(tile.top, tile.left, confidence)
                if overview:
                    overview.add(tile, bands, predictions, confidence)
            if totals.count == count_before:
                raise ValueError(f"{scene.name} has no pixel with data in all its bands")

    def _opened(
        self, stack: contextlib.ExitStack, mapper: Mapper, paths: MapPaths
    ) -> list[Write | None]:
        def opened(path: Path | None, names: Sequence[str], kind: str) -> Write | None:
            if path is None:
                return None
            options = self.legend, kind, self.overwrite, self.inputs
            return stack.enter_context(map_file(path, mapper.scene, names, *options))

        names = mapper.objective.names
        confidence_names: Sequence[str] = names
        if self.legend:
            kind = "classes"
            confidence_names = ["confidence"]
        elif mapper.objective.is_continuous:
            kind = "values"
        else:
            kind = "flags"
        return [
            opened(paths.out, names, kind),
            opened(paths.probabilities, names, "values"),
            opened(paths.confidence, confidence_names, "confidence"),
        ]


def _predictions(objective: Objective, planes: np.ndarray, is_valid: np.ndarray) -> np.ndarray:
    """`[h, w]` classes, or `[h, w, K]` targets. Pixels without data get −1, or NaN."""
    if objective.has_classes:
        return np.where(is_valid, planes.argmax(axis=0), -1)
    targets = objective.predicted_targets(objective.outputs_for(planes.transpose(1, 2, 0)))
    return np.where(is_valid[..., None], targets, np.nan)


def _probabilities(objective: Objective, planes: np.ndarray, is_outside: np.ndarray) -> np.ndarray:
    """`[h, w, K]` probabilities. At out-of-range pixels they are nearly uniform."""
    planes = planes.clip(0, 1)
    uniform = 0.5
    if objective.has_classes:
        planes /= planes.sum(axis=0)  # The solver stops before the sum is exactly 1.
        uniform = 1 / len(planes)
    planes[:, is_outside] = uniform + OUT_OF_RANGE_SCALE * (planes[:, is_outside] - uniform)
    return planes.transpose(1, 2, 0)


def _confidence(objective: Objective, planes: np.ndarray, is_outside: np.ndarray) -> np.ndarray:
    """The `[h, w, 1]` top probability, or 0 out of range. Multi-label runs get all K of them."""
    if not objective.has_classes:
        return _probabilities(objective, planes, is_outside)
    return np.where(is_outside, 0, planes.max(axis=0).clip(0, 1))[..., None]


def _pixel_areas(scene: Scene, tile: Window) -> np.ndarray:
    if scene.pixel_area is not None:
        return np.broadcast_to(scene.pixel_area, tile.shape)
    return ground_areas(
        scene.georeference, range(tile.top, tile.bottom), range(tile.left, tile.right)
    )
