"""From the numbers of some images to their logits. The test images come last."""

from itertools import chain

import numpy as np
import paddle
from paddle import Tensor

from ..data.images.data import ImageData, to_signal
from ..data.images.superpixels import Regions, regions_of
from ..ops.kernels.threads import get_num_threads
from ..runs.records import ImageConfig
from ..runs.tasks.regions import on_regions
from .augmenting import augmented, changes_of, random_maps
from .task import Feeder

_CORNERS = (0, 0), (2, 2), (0, 2), (2, 0)


class OnPixels(Feeder):
    def __init__(self, network: paddle.nn.Layer, data: ImageData, config: ImageConfig) -> None:
        super().__init__(network)
        self._data, self._recipe = data, config.recipe

    def load(self, examples: np.ndarray, random: np.random.Generator | None) -> np.ndarray:
        data, count = self._data, len(self._data.train_images)
        is_test = examples[0] >= count
        images = data.test_images[examples - count] if is_test else data.train_images[examples]
        signal = to_signal(images)
        if random is None or not changes_of(self._recipe):
            return signal
        return augmented(signal.reshape(images.shape), self._recipe, random).reshape(signal.shape)

    def forward(self, x: Tensor) -> Tensor:
        return self.network(x)


class OnRegions(Feeder):
    """Segmenting is slow, so each step moves the centroids of one of a few stored views."""

    def __init__(
        self, network: paddle.nn.Layer, data: ImageData, config: ImageConfig, progress: bool
    ) -> None:
        super().__init__(network)
        images, recipe = data.train_images, config.recipe
        views = (_shifted(images, *corner) for corner in _CORNERS[: recipe.views])
        parts = chain([data.test_images, images], views)
        self._parts = [regions_of(part, get_num_threads(), progress) for part in parts]
        self._config, self._count = config, len(images)

    def load(self, examples: np.ndarray, random: np.random.Generator | None) -> np.ndarray:
        """Each row is a part's number, an image's number in it, and a map."""
        recipe, size = self._config.recipe, self._config.architecture.shape[:2]
        count, is_test = len(examples), examples[0] >= self._count
        parts, maps = np.full(count, 0 if is_test else 1), np.tile(np.eye(2, 3), (count, 1, 1))
        if random is not None and changes_of(recipe):
            maps = random_maps(count, size, recipe, random) / [1, 1, max(size)]
            parts += random.integers(1 + recipe.views, size=count)
        return np.c_[parts, examples - is_test * self._count, maps.reshape(-1, 6)]

    def forward(self, rows: Tensor) -> Tensor:
        places, maps = np.split(rows.numpy(), [2], axis=1)
        chosen = ([each[n] for each in self._parts[part]] for part, n in places.astype(int))
        regions = Regions(*map(np.array, zip(*chosen, strict=True)))
        spec = self._config.architecture
        return on_regions(self.network, spec, regions, slice(None), maps.reshape(-1, 2, 3))


def _shifted(images: np.ndarray, top: int, left: int) -> np.ndarray:
    """SLIC starts from a fixed lattice, so one pixel changes the regions. A warp would blur."""
    (height, width), padded = images.shape[1:3], np.pad(images, [(0,), (1,), (1,), (0,)], "edge")
    return padded[:, top : top + height, left : left + width]
