"""Labelled pixels that lie in several scenes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .io.scene import Scene


class Truth(NamedTuple):
    """Labels to score against."""

    name: str
    scenes: list[Scene]
    scene_of: np.ndarray
    pixels: np.ndarray
    targets: np.ndarray

    def take(self, examples: np.ndarray) -> "Truth":
        arrays = (each[examples] for each in (self.scene_of, self.pixels, self.targets))
        return Truth(self.name, self.scenes, *arrays)


def by_scene(scene_of: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """The number of each scene that occurs, with its places in `scene_of`, in order."""
    order = np.argsort(scene_of, kind="stable")
    numbers, starts = np.unique(scene_of[order], return_index=True)
    return zip(numbers.tolist(), np.split(order, starts[1:]), strict=False)


def scene_numbers(sizes: list[int]) -> np.ndarray:
    """The `scene_of` of so many examples in each scene."""
    return np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
