"""The task in which each image is a small graph of its superpixels."""

from typing import Any

import numpy as np
import paddle

from ...graph.graph import Graph, without_edges
from ...ops.kernels.runtime.threads import get_num_threads
from ...runs.batch_loader import BatchLoader
from ...runs.folder import Run
from ...runs.records import Config
from ...runs.task import Figures, TrialSpec
from ...runs.tensor_form import Exportable, Input, graph_inputs
from ..images.augmenting import augmentations_of, random_affine_matrices
from ..images.data import train_and_validation_images
from ..images.presets import ImageSpec
from ..images.task import ImageConfig, Images
from .network import RegionClassifier
from .presets import REGION_PRESETS
from .regions import SuperpixelGraphs, superpixel_graphs

# Where each shifted view is cropped from the image, after padding it by one pixel.
_CORNERS = (0, 0), (2, 2), (0, 2), (2, 0)
# Indices into the batch loader's sets of graphs. The shifted views follow these two.
_TEST = 0
_UNSHIFTED = 1


class Superpixels(Images):
    presets = REGION_PRESETS
    passes_graph = True

    @classmethod
    def holds(cls, run: Run, config: Config) -> bool:
        return super().holds(run, config) and run.read_config(ImageConfig).architecture.has_regions

    @staticmethod
    def preset(architecture: ImageSpec) -> paddle.nn.Layer:
        return RegionClassifier(architecture)

    def batch_loader(self, network: paddle.nn.Layer, data: Any) -> BatchLoader:
        return SuperpixelBatchLoader(network, data, self.config, self.progress)

    def applied_augmentations(self) -> list[str]:
        """Colour jitter and erasing need pixels, so they do not apply to superpixels."""
        return augmentations_of(self.config.recipe.changed(recolour=0.0, erase=0.0))

    def layer_figures(self, network: paddle.nn.Layer, samples: dict[str, np.ndarray]) -> Figures:
        from .figures import filters  # It needs matplotlib.

        has_edges = self.config.architecture.graph == "superpixels"
        image = samples["images"][0]
        return {"filters": (lambda fig: filters(network, image, has_edges, fig), 10, 7)}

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


class SuperpixelBatchLoader(BatchLoader):
    """Turns the indices of examples into a batch of superpixel graphs.

    Segmenting is too slow to repeat at each step. So augmentation picks one of a few views of the
    image, which are segmented in advance, and applies a random affine transform to its centroids.
    """

    def __init__(
        self, network: paddle.nn.Layer, data: Any, config: ImageConfig, progress: bool
    ) -> None:
        images = train_and_validation_images(data)
        super().__init__(network, len(images) + len(data.test_images))
        self._images = images
        self._config = config
        self._progress = progress
        self._graph_sets = [self._segmented(data.test_images)]

    def _segmented(self, images: np.ndarray) -> SuperpixelGraphs:
        return superpixel_graphs(images, workers=get_num_threads(), progress=self._progress)

    def begin_training(self, trial_spec: TrialSpec) -> None:
        self._graph_sets.append(self._segmented(self._images))
        for top, left in _CORNERS[: self._config.recipe.views]:
            self._graph_sets.append(self._segmented(_shifted(self._images, top, left)))

    def load(self, examples: np.ndarray, random: np.random.Generator | None) -> np.ndarray:
        """Each row has the index of a graph set, an image's index in it, and a 2×3 transform."""
        recipe = self._config.recipe
        count = len(examples)
        first_test = len(self._images)
        if examples[0] >= first_test:  # A batch never mixes test images with others.
            set_indices = np.full(count, _TEST)
            image_indices = examples - first_test
        else:
            set_indices = np.full(count, _UNSHIFTED)
            image_indices = examples
        transforms = np.tile(np.eye(2, 3), (count, 1, 1))
        if random is not None and augmentations_of(recipe):
            size = self._config.architecture.shape[:2]
            transforms = random_affine_matrices(count, size, recipe, random)
            transforms[:, :, 2] /= max(size)  # Centroids are in 0..1, not in pixels.
            set_indices += random.integers(1 + recipe.views, size=count)
        return np.c_[set_indices, image_indices, transforms.reshape(-1, 6)]

    def inputs(self, rows: np.ndarray) -> tuple[np.ndarray, Graph]:
        indices = rows[:, :2].astype(int)
        transforms = rows[:, 2:].reshape(-1, 2, 3)
        chosen = [(self._graph_sets[set_index], image) for set_index, image in indices]
        graphs = SuperpixelGraphs(
            features=np.array([each.features[image] for each, image in chosen]),
            neighbours=np.array([each.neighbours[image] for each, image in chosen]),
            counts=np.array([each.counts[image] for each, image in chosen]),
        )
        x, graph = graphs.batch(slice(None), transforms)
        if self._config.architecture.graph != "superpixels":
            graph = without_edges(graph)
        return x, graph


def _shifted(images: np.ndarray, top: int, left: int) -> np.ndarray:
    """Shift by one pixel. SLIC's seeds are fixed, so that changes the regions, without any blur."""
    height, width = images.shape[1:3]
    padded = np.pad(images, [(0, 0), (1, 1), (1, 1), (0, 0)], "edge")
    return padded[:, top : top + height, left : left + width]
