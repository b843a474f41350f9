"""The inputs and outputs of an exported segmentation model, and the scenes that check it."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import tifffile

from ...data.rasters import RasterRequest
from ...runs.tensor_form import Exportable, Input, Sample
from .io.bands import BandSchema
from .io.scene import Scene
from .io.sources import open_sources
from .labels.legends import Legend
from .mapping import Mapper
from .network import PixelNetwork
from .ranges import BandRange, stored_range
from .results import MapPaths, MapWriter
from .tables import Totals
from .tensor_map import TensorMap

if TYPE_CHECKING:
    from .task import Pixels

_TOLERANCE = 1e-3  # Rounding errors accumulate over the solver's hundreds of iterations.
_FIELD_SIDE = 9


def exportable(task: Pixels) -> Exportable:
    config = task.config
    spec = config.architecture
    layer = TensorMap(task.network, task.objective, stored_range(task.run, spec.num_bands))
    meaning = "one scene's rows, columns and bands, not scaled, with NaN where there is no data"
    inputs = {"bands": Input([None, None, spec.num_bands], "float32", meaning)}
    values = "probabilities, with a band for each label"
    if task.objective.has_classes:
        values = "probabilities, with a band for each class"
    elif task.objective.is_continuous:
        values = "values in your own units, with a band for each target"
    output = f"the scene's smoothed {values}, and NaN where there is no data"
    about: dict[str, object] = {"band_names": config.band_names, "smoothing": spec.choice.spreading}
    if config.legend:
        about["class_values"] = config.legend.values
    return Exportable(layer, inputs, output, _samples(layer, config.legend), about)


def _samples(layer: TensorMap, legend: Legend | None) -> Iterator[Sample]:
    whole = _fields((5, 7), layer.network, layer.band_range)
    with_gaps = _fields((40, 37), layer.network, layer.band_range)
    with_gaps[11:14, 5:30] = np.nan
    with_gaps[0, 0, -1] = np.nan
    if layer.band_range is not None:
        with_gaps[30, 20] = layer.band_range.widened(0.1).high
    for bands in (whole, with_gaps):
        expected = _predicted(bands, layer, legend)
        yield Sample({"bands": bands}, expected, _TOLERANCE * layer.objective.std)


def _fields(
    shape: tuple[int, int], network: PixelNetwork, band_range: BandRange | None
) -> np.ndarray:
    """A scene of squares with typical values. Its noise is low, so the smoothing has an effect."""
    random = np.random.default_rng(0)
    std = network.std.numpy()
    levels = network.mean.numpy() + std * random.normal(size=(*shape, len(std)))
    rows, columns = np.indices(shape) // _FIELD_SIDE
    guide_per_std = np.linalg.norm(std[:, None] * network.to_guide.numpy())
    noise = std * random.normal(size=levels.shape) / max(2 * guide_per_std, 2)
    if band_range is None:
        return (levels[rows, columns] + noise).astype(np.float32)
    # Out of range, the probabilities are nearly uniform, which would hide an error.
    bands = levels[rows, columns].clip(*band_range.widened(-0.25)) + noise
    return bands.clip(*band_range).astype(np.float32)


def _predicted(bands: np.ndarray, layer: TensorMap, legend: Legend | None) -> np.ndarray:
    """What `predict` writes for a new scene."""
    scene = Scene(open_sources(bands, RasterRequest(bands.shape[:2])), BandSchema())
    objective = layer.objective
    mapper = Mapper(layer.network, objective, scene, known=None)
    writer = MapWriter(legend, layer.band_range, progress=False)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "values.tif")
        paths = MapPaths(out=path) if objective.is_continuous else MapPaths(probabilities=path)
        writer.write(mapper, paths, Totals(objective, legend))
        return tifffile.imread(path).reshape(*scene.shape, -1)
