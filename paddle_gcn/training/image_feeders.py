"""From the numbers of some images to their logits. The test images come last."""

import numpy as np
import paddle
from paddle import Tensor

from ..data.images.data import ImageData, to_signal
from ..data.images.superpixels import regions_of
from ..ops.kernels.threads import get_num_threads
from ..ops.kernels.warp import warp
from ..runs.records import ImageConfig
from ..runs.tasks.regions import on_regions
from .augmenting import is_augmented, random_maps
from .task import Feeder


class OnPixels(Feeder):
    def __init__(self, network: paddle.nn.Layer, data: ImageData, config: ImageConfig) -> None:
        super().__init__(network)
        self._data, self._recipe = data, config.recipe

    def load(self, examples: np.ndarray, random: np.random.Generator | None) -> np.ndarray:
        data, count = self._data, len(self._data.train_images)
        is_test = examples[0] >= count
        images = data.test_images[examples - count] if is_test else data.train_images[examples]
        signal = to_signal(images)
        if random is None or not is_augmented(self._recipe):
            return signal
        maps = random_maps(len(images), images.shape[1:], self._recipe, random)
        return warp(signal.reshape(images.shape), maps).reshape(signal.shape)

    def forward(self, x: Tensor) -> Tensor:
        return self.network(x)


class OnRegions(Feeder):
    """Augmentation moves the centroids, so that no image is segmented twice."""

    def __init__(
        self, network: paddle.nn.Layer, data: ImageData, config: ImageConfig, progress: bool
    ) -> None:
        super().__init__(network)
        parts = data.train_images, data.test_images
        self._parts = [regions_of(images, get_num_threads(), progress) for images in parts]
        self._config, self._count = config, len(data.train_images)

    def load(self, examples: np.ndarray, random: np.random.Generator | None) -> np.ndarray:
        """Each row is an image's number, and then its map."""
        recipe, size = self._config.recipe, self._config.architecture.shape[:2]
        maps = np.tile(np.eye(2, 3), (len(examples), 1, 1))
        if random is not None and is_augmented(recipe):
            maps = random_maps(len(examples), size, recipe, random) / [1, 1, max(size)]
        return np.c_[examples, maps.reshape(-1, 6)]

    def forward(self, rows: Tensor) -> Tensor:
        numbers, maps = np.split(rows.numpy(), [1], axis=1)
        is_test = int(numbers[0, 0] >= self._count)
        chosen, spec = numbers[:, 0].astype(int) - is_test * self._count, self._config.architecture
        return on_regions(self.network, spec, self._parts[is_test], chosen, maps.reshape(-1, 2, 3))
