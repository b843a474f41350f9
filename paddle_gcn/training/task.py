"""What the pipeline needs from a task."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import paddle
from paddle import Tensor

from ..notices import some_of
from ..runs.folder import Run
from ..runs.scores import in_batches


class Plan(NamedTuple):
    """One training. The three parts are numbers of examples."""

    seed: int
    architecture: Any
    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    label: str | None = None  # Without one, each epoch prints a line.
    study: Callable[[Any], dict[str, float]] | None = None  # If given, it is measured, not kept.

    def split(self) -> str:
        sizes = map(len, (self.train, self.validation, self.test))
        return "Split: {:,} training, {:,} validation and {:,} test".format(*sizes)


class Feeder(paddle.nn.Layer):
    """Holds a network with its data, since `paddle.Model` passes tensors and no graph."""

    def __init__(self, network: paddle.nn.Layer) -> None:
        super().__init__()
        self.network = network

    def load(self, examples: np.ndarray, random: np.random.Generator | None) -> np.ndarray:
        """The input of `forward`, a row for each example. In training it may draw at random."""
        return examples

    def penalty(self) -> Tensor | None:
        """A term to add to the loss of the last step."""
        return None

    def logits(self, examples: np.ndarray) -> np.ndarray:
        self.eval()
        return in_batches(lambda some: self(paddle.to_tensor(self.load(some, None))), examples)


class Task(ABC):
    data: Any
    name: str
    seconds_between_checkpoints = 1.0  # An epoch on a small graph is quicker than a checkpoint.

    @property
    def labels(self) -> np.ndarray:
        return self.data.labels

    @abstractmethod
    def adapt(self, earlier: Any) -> None:
        """Give the data the form that the run with that config takes."""

    @abstractmethod
    def configure(self, start: Any, common: dict[str, Any]) -> Any:
        """The config of a new run, from a `Start` and the fields that every config has."""

    @abstractmethod
    def checksum(self) -> int:
        """Tells whether a resumed run has the same data."""

    @abstractmethod
    def describe(self, config: Any, plans: list[Plan]) -> list[str]:
        """What is taken as examples, features and split."""

    @abstractmethod
    def plans(self, config: Any) -> list[Plan]: ...

    @abstractmethod
    def feeder(self, network: paddle.nn.Layer, config: Any) -> Feeder: ...

    def keep(self, run: Run, feeder: Any, test_logits: np.ndarray) -> None:  # noqa: B027
        """Write what the run stores of its best network, besides the weights."""


def checksum(*arrays: np.ndarray) -> int:
    value = 0
    for array in arrays:
        value = zlib.crc32(np.ascontiguousarray(array).ravel().view(np.uint8).data, value)
    return value


def listed(names: list[str] | None, count: int) -> str:
    return f"{count:,} ({some_of(names)})" if names else f"{count:,}, without names"
