"""Labelled pixels of several scenes. `scene_of` has the scene index of each such example."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .io.scene import Scene


class GroundTruth(NamedTuple):
    """Labels to score against."""

    name: str
    scenes: list[Scene]
    scene_of: np.ndarray
    pixels: np.ndarray
    targets: np.ndarray

    def take(self, examples: np.ndarray) -> "GroundTruth":
        return self._replace(
            scene_of=self.scene_of[examples],
            pixels=self.pixels[examples],
            targets=self.targets[examples],
        )


def by_scene(scene_of: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Group by scene: each scene index that occurs, with its indices into `scene_of`, in order."""
    order = np.argsort(scene_of, kind="stable")
    numbers, starts = np.unique(scene_of[order], return_index=True)
    return zip(numbers.tolist(), np.split(order, starts[1:]), strict=False)


def scene_numbers(sizes: list[int]) -> np.ndarray:
    """Build `scene_of` from the number of examples in each scene."""
    return np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
