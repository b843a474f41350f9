"""Whole batches of NumPy arrays for `paddle.Model.fit`."""

from collections.abc import Callable, Iterator

import numpy as np

from ..runs import ranks
from ..specs import Recipe

Load = Callable[[np.ndarray, np.random.Generator], np.ndarray]
"""Gives the network's input for some examples, drawing any augmentation from the generator."""


class Batches:
    """Yields (input, targets). The order and the draws depend on the seed and the epoch alone.

    The targets are class probabilities, scaled so that `−Σ targets · log softmax`, averaged over
    the processes, is the mean loss of the global batch.
    """

    def __init__(
        self,
        examples: np.ndarray,
        labels: np.ndarray,
        num_classes: int,
        recipe: Recipe,
        seed: int,
        load: Load = lambda chosen, random: chosen,
    ) -> None:
        self.recipe, self.seed, self.epoch = recipe, seed, 0
        self._examples, self.labels, self._num_classes = examples, labels, num_classes
        self._load = load

    def __len__(self) -> int:
        return -(-len(self._examples) // self.recipe.batch_size)

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        random, size = np.random.default_rng([self.seed, self.epoch]), self.recipe.batch_size
        order, smoothing = random.permutation(self._examples), self.recipe.label_smoothing
        for start in range(0, len(order), size):
            chosen = order[start : start + size]
            targets = np.full((len(chosen), self._num_classes), smoothing / self._num_classes)
            targets[np.arange(len(chosen)), self.labels[chosen]] += 1 - smoothing
            targets *= ranks.world_size() / len(chosen)
            inputs = self._load(chosen, random)
            if ranks.rank() < len(chosen):
                yield ranks.shard(inputs), ranks.shard(targets).astype(np.float32)
            else:  # No example is left for this process, but it must still take the step.
                yield inputs[:1], np.zeros_like(targets[:1], np.float32)
