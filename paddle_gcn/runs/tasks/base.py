"""What every kind of stored run can do."""

import functools
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import paddle

from ...data.images.pictures import is_picture_name
from ...data.reading import Reading
from ..folder import CHECKPOINT, CONFIG, METRICS, MODEL, Arrays, Run
from ..records import Metrics
from ..scores import log_softmax
from ..weights import load_weights

Figures = dict[str, tuple[Callable[[Any], Any], float, float]]  # How to draw, and how large.
Answer = dict[str, Any]


class Input(NamedTuple):
    """One input of an export. None is a free size."""

    shape: list[int | None]
    dtype: str
    meaning: str


class Exportable(NamedTuple):
    layer: paddle.nn.Layer  # It takes the list of the inputs.
    inputs: dict[str, Input]
    samples: list[Arrays]  # To check the export on.
    description: dict[str, Any]


class Stored(ABC):
    """A run folder with its config. `own` is the user's network, or a function that builds it."""

    def __init__(self, run: Run, config: Any, own: Any) -> None:
        self.run, self.config, self.own = run, config, own

    def untrained(self, architecture: Any) -> paddle.nn.Layer:
        if self.config.is_own and self.own is None:
            raise ValueError(
                f"{self.run.folder} holds your own network, {self.config.model}, and stores no "
                "code; build that network in Python and pass it as network= (or, to train, model=)"
            )
        if self.config.is_own:
            return built(self.own)
        if self.own is not None:
            raise ValueError(
                f"{self.run.folder} holds the preset {self.config.model}; give no network"
            )
        with self.run.reading(CONFIG):
            return self.preset(architecture)

    @functools.cached_property
    def network(self) -> Any:
        """The trained network, in eval mode."""
        if self.config.format_version > 1 and self.run.has(CHECKPOINT):
            self.run.existing(METRICS)  # Or it would be the best of only some of the trials.
        return self.load()

    def load(self) -> Any:
        network = self.untrained(self.config.architecture)
        problem = "does not fit this network" if self.config.is_own else "is damaged"
        load_weights(network, self.run.read_arrays(MODEL), f"{self.run.folder / MODEL} {problem}")
        network.class_names = list(self.config.class_names)
        network.eval()
        return network

    def reading(self, dataset: Any, given: Reading) -> Reading:
        """As the run's own data was read. Other files may have another encoding."""
        stored = dict(self.config.read_with)
        if given.encoding or not self.began_with(dataset):
            stored["encoding"] = given.encoding
        return given._replace(classes=self.config.class_names, **stored)

    def began_with(self, dataset: Any) -> bool:
        if not isinstance(dataset, str | os.PathLike):
            return False
        return self.config.data in (str(dataset), str(Path(dataset).expanduser().resolve()))

    def answers(self, logits: np.ndarray) -> Iterator[Answer]:
        for beliefs in np.exp(log_softmax(logits)):
            label = self.config.class_names[beliefs.argmax()]
            yield {"label": label, "confidence": float(beliefs.max())}

    @abstractmethod
    def preset(self, architecture: Any) -> paddle.nn.Layer:
        """The untrained network that a spec describes."""

    @abstractmethod
    def own_data(self, dataset: Any, given: Reading) -> Any:
        """The data that the run began with, read as it was then."""

    @abstractmethod
    def predict(self, inputs: Any, given: Reading, **options: Any) -> list[Answer]:
        """An answer for each picture, node or graph."""

    @abstractmethod
    def confusion(self, dataset: Any, given: Reading) -> np.ndarray:
        """On labelled data, or for None on the run's own test data."""

    @abstractmethod
    def exportable(self, network: paddle.nn.Layer) -> Exportable:
        """The tensor form of the trained network."""

    def figures(self, metrics: Metrics) -> Figures:
        """Those that only this task has."""
        return {}


def built(own: Any) -> paddle.nn.Layer:
    """A user's network, from itself or from a function that builds it."""
    network = own() if callable(own) and not isinstance(own, paddle.nn.Layer) else own
    if not isinstance(network, paddle.nn.Layer):
        raise TypeError(
            "expected a paddle.nn.Layer, or a function without arguments that builds one; "
            f"got {type(network).__name__}"
        )
    return network


def refuse(options: dict[str, Any], reason: str) -> None:
    for name, value in options.items():
        if value is not None and value is not False:
            raise ValueError(f"{name}= {reason}")


def only_one(inputs: Any, task: str) -> Any:
    """The one data set that a classifier of nodes or graphs is asked about."""
    first, *others = inputs if isinstance(inputs, list | tuple) and inputs else [inputs]
    is_picture = isinstance(first, str | os.PathLike) and is_picture_name(Path(first))
    if others or is_picture:
        raise ValueError(f"a classifier of {task} takes one data set, such as its folder")
    return first
