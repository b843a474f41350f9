"""`Task`, the interface through which a run trains on one kind of data, and predicts for it."""

import functools
import os
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import msgspec
import numpy as np
import paddle

from ..data import digests
from ..data.rasters.pillow import is_picture_name
from ..data.reading import Reading
from ..notices import collected, note
from ..objectives import Objective
from ..objectives.base import Prediction
from ..reports import Report, report_of
from ..reports.base import Rows
from ..specs import Preset
from . import seen
from .batch_loader import BatchLoader
from .folder import CHECKPOINT, CONFIG, METRICS, MODEL, SPLIT, Arrays, Run
from .networks import built, load_weights, require_graph_argument
from .predict_options import OBJECTIVE_NEEDS, PredictOptions
from .records import Config, Metrics
from .split import NEW, Identities, Split, was_seen
from .tensor_form import Exportable

# By the file's stem: a function that draws into a figure, and its width and height in inches.
Figures = dict[str, tuple[Callable[[Any], Any], float, float]]
Batches = Iterable[tuple[np.ndarray, np.ndarray]]  # Outputs with their targets.


class Tested(NamedTuple):
    """What `evaluate` scores."""

    batches: Batches
    left_out: int  # Examples that the run had trained or validated on.


class TrialSpec(NamedTuple):
    """What one seed or fold trains. The three splits are arrays of example indices."""

    seed: int
    architecture: Any
    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    label: str | None = None  # Its name in the progress. Without one, each epoch prints a line.
    drawn: np.ndarray | None = None  # The examples of an epoch, if they are resampled from `train`.

    def split(self) -> str:
        """A line with the sizes of the splits."""
        return (
            f"Split: {len(self.train):,} training, {len(self.validation):,} validation "
            f"and {len(self.test):,} test"
        )


class Task(ABC):
    """One kind of example, such as images or nodes, bound to one run.

    `custom` is the user's network, or a function that builds it. A task's data object has a
    `name`, an `objective` and `class_names`, and from its reader a `source`, the schema `read_with`
    and `notes`.
    """

    name: ClassVar[str]  # The plural noun for its examples, which a config stores as "task".
    config_type: ClassVar[type[Config]]
    read_with: ClassVar[type]  # The type of its schema.
    path_options: ClassVar[tuple[str, ...]] = ()  # The schema's keys that name files.
    presets: ClassVar[dict[str, Preset]]  # The first is the default.
    files: ClassVar[tuple[str, ...]] = ()  # The files that `keep`, `conclude` and `figures` write.
    passes_graph: ClassVar[bool] = True  # Whether its network is called with `graph=`.
    predict_options: ClassVar[tuple[str, ...]] = ("top_classes", "threshold")  # Those it supports.
    takes_scene: ClassVar[bool] = False  # Whether `tested` takes a scene's files before its labels.
    seconds_between_checkpoints = 1.0  # An epoch on a small graph is quicker than a checkpoint.

    def __init__(self, run: Run, config: Any, custom: Any = None, progress: bool = True) -> None:
        self.run = run
        self.config = config
        self.custom_network = custom
        self.progress = progress
        self.objective: Objective = config.objective_of(config.architecture)

    @property
    def report(self) -> Report:
        return report_of(self.objective)

    @classmethod
    def holds(cls, run: Run, config: Config) -> bool:
        """Whether the run with this config belongs to this task."""
        return config.task == cls.name

    @classmethod
    def open(cls, run: Run, custom: Any = None, progress: bool = True) -> Any:
        """The task for a stored run."""
        config = run.read_config(cls.config_type, cls.name)
        with run.reading(CONFIG):
            msgspec.convert(config.read_with, cls.read_with)
        return cls(run, config, custom, progress)

    # The data

    @abstractmethod
    def load(self, dataset: Any, given: Reading) -> Any:
        """A data set, read as the run's own was."""

    def matched(self, data: Any) -> Any:
        """The data in the form that the run's network takes."""
        return data

    @staticmethod
    def targets(data: Any) -> np.ndarray:
        """The targets of all examples."""
        return data.labels

    @staticmethod
    @abstractmethod
    def checksum(data: Any) -> int:
        """A checksum of the data, which tells whether a resumed run has the same data."""

    @staticmethod
    def held_out_checksum(data: Any) -> int | None:
        """A second checksum, for held-out data that `checksum` does not cover."""
        return None

    @staticmethod
    def input_paths(data: Any) -> list[Path]:
        """The files and folders that the data was read from."""
        return [Path(data.source)] if data.source else []

    def identities(self, data: Any) -> Identities:
        """Hashes of all examples of `matched` data. It is not needed if `roles_in` is replaced."""
        raise NotImplementedError

    def split_of(self, data: Any, trial_spec: TrialSpec) -> Arrays:
        """The arrays that the run stores to recognize the trial's examples."""
        identities = self.identities(data)
        split = Split.of(identities, trial_spec.train, trial_spec.validation, trial_spec.test)
        return split.arrays()

    def roles_in(self, split: Arrays, data: Any, is_own_data: bool) -> np.ndarray:
        """The role that each example of `matched` data has in a stored split, or NEW."""
        with self.run.reading(SPLIT):
            stored = Split.from_arrays(split)
        return stored.roles_of(self.identities(data), is_own_data)

    @staticmethod
    @abstractmethod
    def preset(architecture: Any) -> paddle.nn.Layer:
        """The untrained network that a spec describes."""

    @abstractmethod
    def batch_loader(self, network: paddle.nn.Layer, data: Any) -> BatchLoader: ...

    # Training

    @abstractmethod
    def trial_specs(self, data: Any) -> list[TrialSpec]: ...

    @abstractmethod
    def describe(self, data: Any, trial_specs: list[TrialSpec]) -> list[str]:
        """Lines that tell the user what the examples, the features and the split are."""

    def no_test_reason(self, data: Any) -> str:
        """Why no trial has a test split."""
        if self.config.init:
            return "no labelled example is left that neither this run nor the one in init= has seen"
        return "the data has no test examples, and too few labels to hold any out"

    def keep(self, data: Any, trial_spec: TrialSpec, batch_loader: Any) -> None:  # noqa: B027
        """Write what the run stores of its best network, besides the weights."""

    def conclude(self, data: Any, metrics: Metrics) -> None:  # noqa: B027
        """Write what needs the data, once the best network is known."""

    def figures(self, metrics: Metrics) -> Figures:
        """The figures that only this task draws."""
        return {}

    # A finished run

    @abstractmethod
    def predict(self, inputs: Any, given: Reading, options: PredictOptions) -> list[Prediction]:
        """A prediction for each example. The options have passed `require_suitable`."""

    def require_suitable(self, options: PredictOptions) -> None:
        """Refuse an option that this task or its objective does not take."""
        folder = self.run.folder
        for name in options.given():
            if name not in self.predict_options:
                raise ValueError(f"{name}= is not for {folder}, which holds a run of {self.name}")
            if name in OBJECTIVE_NEEDS and name not in self.objective.predict_options:
                raise ValueError(
                    f"{name}= needs {OBJECTIVE_NEEDS[name]}, and {folder} was trained for "
                    f"{self.config.objective}"
                )

    def objective_for(self, options: PredictOptions) -> Objective:
        if options.threshold is None:
            return self.objective
        return self.objective.with_threshold(options.threshold)

    def predictions(self, outputs: np.ndarray, options: PredictOptions) -> list[Prediction]:
        """A prediction for each row of the outputs."""
        objective = self.objective_for(options)
        predictions = list(objective.predictions(outputs))
        if options.top_classes is not None:
            top_classes = objective.top_classes(outputs, options.top_classes)
            for prediction, probabilities in zip(predictions, top_classes, strict=True):
                prediction["probabilities"] = probabilities
        return predictions

    def printed(self, predictions: list[Prediction]) -> Rows | None:
        """The predictions as a table to print, or None if each example gets a line."""
        return None

    @abstractmethod
    def tested(self, dataset: Any, given: Reading) -> Tested | None:
        """The outputs and targets to score, by default those of the run's own test split.

        None means that the run's stored metrics are the result, as after a cross-validation.
        """

    def evaluation(self, results: Mapping[str, Any]) -> dict[str, Any]:
        """The scores that `evaluate` gives, from those of a test."""
        return self.objective.evaluation(results)

    @abstractmethod
    def exportable(self) -> Exportable: ...

    # What all tasks share

    def untrained(self, architecture: Any) -> paddle.nn.Layer:
        """A newly built preset, or the user's custom network."""
        if self.config.is_custom and self.custom_network is None:
            raise ValueError(
                f"{self.run.folder} holds your own network, {self.config.model}, and stores no "
                "code; build that network in Python and pass it as network= (or, to train, model=)"
            )
        if self.config.is_custom:
            network = built(self.custom_network)
            if self.passes_graph:
                require_graph_argument(network)
            return network
        if self.custom_network is not None:
            raise ValueError(
                f"{self.run.folder} holds the preset {self.config.model}; give no network"
            )
        with self.run.reading(CONFIG):
            return self.preset(architecture)

    def trained(self) -> Any:
        """The stored network, in eval mode."""
        network = self.untrained(self.config.architecture)
        problem = "does not fit this network" if self.config.is_custom else "is damaged"
        load_weights(network, self.run.read_arrays(MODEL), f"{self.run.folder / MODEL} {problem}")
        network.class_names = list(self.config.class_names)
        network.eval()
        return network

    @functools.cached_property
    def network(self) -> Any:
        """The stored network of a finished run. An unfinished run is refused."""
        if self.run.has(CHECKPOINT) and not self.config.is_usable_unfinished:
            self.run.existing(METRICS)  # A later trial may still give a better network.
        return self.trained()

    def outputs(self, data: Any) -> np.ndarray:
        return self.batch_loader(self.network, self.matched(data)).outputs()

    def splits(self, given: Reading, data: Any = None) -> list[Arrays] | None:
        """The splits of the finished run and of its pretrained runs, or None if unknown.

        For a run that stored no split, it is drawn again, provided that `data` or the run's own
        data is unchanged.
        """
        own, inherited = seen.read_splits(self.run)
        if own is not None:
            return [own, *inherited]
        if data is None or not self.is_unchanged(data):
            data = self._reloaded_data(given)
        if data is None or not self.is_unchanged(data):
            return None
        return [self.split_of(data, self._stored_trial(data))]

    def remember_files(self, data: Any) -> None:
        """Store the current paths of a resumed run's data, which may have moved."""
        if data.source is None:
            return
        paths = {name: data.read_with[name] for name in self.path_options if name in data.read_with}
        read_with = self.config.read_with | paths
        config = msgspec.structs.replace(self.config, data_source=data.source, read_with=read_with)
        if config != self.config:
            self.config = config
            self.run.write_record(CONFIG, config)

    def is_unchanged(self, data: Any) -> bool:
        """Whether `matched` data is what the run began with."""
        config = self.config
        if config.held_out_checksum not in (None, self.held_out_checksum(data)):
            return False
        return bool(config.data_checksum == self.checksum(data))

    def _reloaded_data(self, given: Reading) -> Any:
        try:
            with collected(quiet=True):
                return self.matched(self.load(self.config.data, given._replace(offline=True)))
        except (ValueError, OSError):
            return None

    def _stored_trial(self, data: Any) -> TrialSpec:
        """The trial whose network the run stored. Its validation loss is in the history."""
        trial_specs = self.trial_specs(data)
        metrics = self.run.read_metrics()
        losses = {epoch["validation_loss"] for epoch in metrics.history}
        seeds = [
            trial["seed"] for trial in metrics.trials if trial.get("validation_loss") in losses
        ]
        for trial_spec in trial_specs:
            if trial_spec.seed in seeds:
                return trial_spec
        return trial_specs[-1]

    def roles(self, dataset: Any, data: Any, given: Reading) -> np.ndarray:
        """The role that each example of `matched` data had in this run or in its `init`, or NEW."""
        is_own_data = self.began_with(getattr(dataset, "source", dataset))
        splits = self.splits(given, data)
        if splits is None:
            problem = f"{self.run.folder} stores no split, so evaluate cannot tell what it saw"
            if is_own_data and self.config.data_checksum is not None:
                raise ValueError(
                    f"{problem}, and its data has changed; restore the data, give other data as "
                    "dataset=, or train again"
                )
            note(f"{problem}; the score is honest only if it trained on none of these examples")
            return np.full(len(self.targets(data)), NEW)
        roles = [self.roles_in(split, data, is_own_data) for split in splits]
        return np.min(roles, axis=0)  # TRAIN is the lowest, so training in any of the runs counts.

    def unseen(self, name: object, examples: np.ndarray, roles: np.ndarray) -> np.ndarray:
        """The examples that the run neither trained nor validated on, which can be scored."""
        kept = examples[~was_seen(roles[examples])]
        if not len(kept):
            raise ValueError(
                f"the run was trained or validated on all {len(examples):,} of these examples of "
                f"{name}, so no honest score exists; give other data as dataset="
            )
        return kept

    def target_digests(self, data: Any) -> np.ndarray:
        """A hash of each target. It uses the class's name, since other data may reorder them."""
        targets = self.targets(data)
        if targets.ndim == 2:
            return digests.of_rows(targets)
        return digests.of_texts([*data.class_names, ""])[targets]

    def began_with(self, dataset: Any) -> bool:
        """Whether `dataset` is the name or the path of the run's own data."""
        if not isinstance(dataset, str | os.PathLike):
            return False
        return self.config.data in (str(dataset), str(Path(dataset).expanduser().resolve()))

    def own_targets(self, data: Any, targets: np.ndarray) -> np.ndarray:
        """A data set's targets, with the classes or columns in the order of this run."""
        if data.objective != self.config.objective:
            raise ValueError(
                f"{self.run.folder} was trained with objective={self.config.objective}, and "
                f"{data.name} has objective={data.objective}"
            )
        return self.objective.matched(data.name, targets, data.class_names)


def checksum(*arrays: np.ndarray) -> int:
    """A CRC-32 of the arrays. If the first holds integer labels, their width does not matter."""
    first, *others = arrays
    if first.dtype.kind in "iu":
        first = first.astype("<i8")
    value = 0
    for array in (first, *others):
        as_bytes = np.ascontiguousarray(array).ravel().view(np.uint8)
        value = zlib.crc32(as_bytes.data, value)
    return value


def only_one(inputs: Any, task: str) -> Any:
    """The one data set that a run of nodes or graphs is asked about."""
    if not isinstance(inputs, list | tuple) or not inputs:
        inputs = [inputs]
    first, *others = inputs
    is_picture = isinstance(first, str | os.PathLike) and is_picture_name(Path(first))
    if others or is_picture:
        raise ValueError(f"a run of {task} takes one data set, such as its folder")
    return first
