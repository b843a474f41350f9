"""The task of superpixels: each picture is a small graph of its regions."""

from typing import Any

import numpy as np
import paddle

from ...graph.graph import Graph, without_edges
from ...ops.kernels.runtime.threads import get_num_threads
from ...runs.batch_loader import BatchLoader
from ...runs.folder import Run
from ...runs.records import Config
from ...runs.task import Figures
from ...runs.tensor_form import Exportable, Input, graph_inputs
from ..images.augmenting import changes_of, random_maps
from ..images.data import fitted_images
from ..images.presets import ImageSpec
from ..images.task import ImageConfig, Images
from .network import RegionClassifier
from .presets import REGION_PRESETS
from .regions import SuperpixelGraphs, regions_of

_CORNERS = (0, 0), (2, 2), (0, 2), (2, 0)


class Superpixels(Images):
    presets, passes_graph = REGION_PRESETS, True

    @classmethod
    def holds(cls, run: Run, config: Config) -> bool:
        return super().holds(run, config) and run.read_config(ImageConfig).architecture.has_regions

    @staticmethod
    def preset(architecture: ImageSpec) -> paddle.nn.Layer:
        return RegionClassifier(architecture)

    def batch_loader(self, network: paddle.nn.Layer, data: Any) -> BatchLoader:
        return OnRegions(network, data, self.config, self.progress)

    def of_layers(self, network: Any, samples: dict[str, np.ndarray]) -> Figures:
        from .figures import filters  # It needs matplotlib.

        has_edges = self.config.architecture.graph == "superpixels"
        return {
            "filters": (lambda fig: filters(network, samples["images"][0], has_edges, fig), 10, 7)
        }

    def exportable(self) -> Exportable:
        found = super().exportable()
        graph = self.config.architecture.graph
        return found._replace(description=found.description | {"graph": graph})

    def export_inputs(self) -> dict[str, Input]:
        spec = self.config.architecture
        meaning = "the regions of superpixel_graph, joined by collate"
        inputs = graph_inputs(spec.shape[2] + 2, {"positions": 2}, meaning)
        if spec.graph != "superpixels":
            inputs["edges"] = inputs["edges"]._replace(meaning="none, as in training: [2, 0]")
        return inputs


class OnRegions(BatchLoader):
    """Segmenting is slow, so each step moves the centroids of one of a few stored views."""

    def __init__(
        self, network: paddle.nn.Layer, data: Any, config: ImageConfig, progress: bool
    ) -> None:
        fitted = fitted_images(data)
        super().__init__(network, len(fitted) + len(data.test_images))
        self._images, self._config, self._progress = fitted, config, progress
        self._parts = [regions_of(data.test_images, get_num_threads(), progress)]

    def begin_training(self, trial_spec: Any) -> None:
        for corner in (None, *_CORNERS[: self._config.recipe.views]):
            view = self._images if corner is None else _shifted(self._images, *corner)
            self._parts.append(regions_of(view, get_num_threads(), self._progress))

    def load(self, examples: np.ndarray, random: np.random.Generator | None) -> np.ndarray:
        """Each row is a part's number, an image's number in it, and a map."""
        recipe, size = self._config.recipe, self._config.architecture.shape[:2]
        count, is_test = len(examples), examples[0] >= len(self._images)
        parts, maps = np.full(count, 0 if is_test else 1), np.tile(np.eye(2, 3), (count, 1, 1))
        if random is not None and changes_of(recipe):
            maps = random_maps(count, size, recipe, random) / [1, 1, max(size)]
            parts += random.integers(1 + recipe.views, size=count)
        return np.c_[parts, examples - is_test * len(self._images), maps.reshape(-1, 6)]

    def inputs(self, rows: np.ndarray) -> tuple[np.ndarray, Graph]:
        places, maps = np.split(rows, [2], axis=1)
        chosen = ([each[n] for each in self._parts[part]] for part, n in places.astype(int))
        regions = SuperpixelGraphs(*map(np.array, zip(*chosen, strict=True)))
        x, graph = regions.batch(slice(None), maps.reshape(-1, 2, 3))
        return x, graph if self._config.architecture.graph == "superpixels" else without_edges(
            graph
        )


def _shifted(images: np.ndarray, top: int, left: int) -> np.ndarray:
    """SLIC starts from a fixed lattice, so one pixel changes the regions. A warp would blur."""
    (height, width), padded = images.shape[1:3], np.pad(images, [(0,), (1,), (1,), (0,)], "edge")
    return padded[:, top : top + height, left : left + width]
