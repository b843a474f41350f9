"""What a task does with its fits: which to run, which network to store, and what to test."""

import functools
import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np
import paddle
from msgspec.structs import replace

from ..objectives import Objective
from ..runs import ranks, seen
from ..runs.batch_loader import BatchLoader
from ..runs.folder import CONFIG, MODEL, Arrays, Run
from ..runs.networks import load_weights, weights_of
from ..runs.records import Config, Metrics, Record
from ..runs.split import TRAIN, was_seen
from ..runs.task import Batches, Task, TrialSpec
from ..specs import NetworkSpec, Recipe
from .checkpoint import Checkpoint
from .fit import fit
from .initialization import Initialization, take_weights
from .options import Options
from .scoring import Scorer

_BASELINE_BATCH = 8192


class Fit(NamedTuple):
    """One trained network."""

    trial_spec: TrialSpec
    batch_loader: BatchLoader
    scorer: Scorer
    history: list[Record]


class Trainer(ABC):
    """Trains one run. A trial is a seed or a fold.

    `fit_all` skips what `metrics` already holds, and `fit` continues from the checkpoint, so every
    task resumes in the same way.
    """

    task_type: ClassVar[type[Task]]

    def __init__(
        self,
        task: Any,
        data: Any,
        options: Options,
        inherited: list[Arrays],
        callbacks: list[paddle.callbacks.Callback],
    ) -> None:
        """`inherited` are the splits of the runs that this one starts from."""
        self.task = task
        self.data = data
        self.options = options
        self._inherited = inherited
        self._callbacks = callbacks

    # What a task must or may say

    @classmethod
    def default_model(cls, data: Any, options: Any) -> str:
        return next(iter(cls.task_type.presets))

    @classmethod
    @abstractmethod
    def configure(cls, data: Any, options: Any, start: Initialization) -> Config:
        """The config of a new run, by `start.config`."""

    def count_initializations(self) -> int:
        """How many networks need fresh weights."""
        return len(self.trial_specs)

    def fit_all(self) -> None:
        for trial_spec in self.trial_specs[len(self.metrics.trials) :]:
            fitted = self.fit(trial_spec)
            trial = self.add_trial(fitted)
            if self.is_best(fitted, trial):
                self.metrics.history = fitted.history
                self.store(fitted, trial_spec.architecture)
            test = []
            if len(trial_spec.test):
                test = [
                    (
                        fitted.batch_loader.outputs(trial_spec.test),
                        fitted.scorer.targets[trial_spec.test],
                    )
                ]
            self.score(fitted, trial, test)
            self.end_fit()

    # What all tasks do alike

    @functools.cached_property
    def trial_specs(self) -> list[TrialSpec]:
        trial_specs = self.task.trial_specs(self.data)
        for split in self._inherited:
            roles = self.task.roles_in(split, self.data, is_own_data=False)
            trial_specs = [_without_seen(trial_spec, roles) for trial_spec in trial_specs]
        return list(map(self._with_target_scaling, trial_specs))

    def _with_target_scaling(self, trial_spec: TrialSpec) -> TrialSpec:
        """By the plan's own training examples, unless the run inherits a head."""
        objective = self.task.objective
        scaling = objective.scaling_for(
            self.data.name, self.task.targets(self.data)[trial_spec.train]
        )
        if self.task.config.keeps_head:
            scaling = objective.scaling
        return trial_spec._replace(
            architecture=replace(trial_spec.architecture, target_scaling=scaling)
        )

    def train(self) -> Metrics:
        self.begin(self.task.run)
        self.fit_all()
        self._average_trials()
        return self.metrics

    def begin(self, run: Run | None) -> None:
        """Go on from the run's checkpoint. Without a run, no checkpoint is read or written."""
        config = self.task.config
        empty = Metrics(
            dataset=config.dataset,
            model=config.model,
            objective=config.objective,
            results={f"test_{self.task.objective.score}": None},
            history=[],
        )
        self._checkpoint = Checkpoint(run, empty, self.task.seconds_between_checkpoints)
        ranks.wait()  # Every process has read it before rank 0 writes the next.
        self.metrics = self._checkpoint.metrics
        network = self.options.network
        self._given_weights = weights_of(network) if isinstance(network, paddle.nn.Layer) else {}

    def fit(
        self, trial_spec: TrialSpec, recipe: Recipe | None = None, is_saved: bool = True
    ) -> Fit:
        """Train a network, or go on with the one in the checkpoint. Call `end_fit` after it.

        A fit that is not saved leaves the checkpoint as it is, and needs no `end_fit`.
        """
        task = self.task
        checkpoint = self._checkpoint if is_saved else Checkpoint(None, self.metrics, math.inf)
        is_begun = bool(checkpoint.history)
        paddle.seed(trial_spec.seed)
        network = self._initialized(trial_spec.architecture, is_begun)
        batch_loader = task.batch_loader(network, self.data)
        is_start_seeded = not (task.config.init or self._given_weights)
        if is_start_seeded or not is_begun:
            batch_loader.initial_weights = weights_of(network)
        batch_loader.begin_training(trial_spec)
        objective = task.config.objective_of(trial_spec.architecture)
        targets = task.targets(self.data)
        scorer = Scorer(objective, targets, recipe or task.config.recipe, self.options.loss)
        _require_outputs(batch_loader, trial_spec.train[:2], objective)
        fit(batch_loader, scorer, trial_spec, checkpoint, self.options, self._callbacks)
        return Fit(trial_spec, batch_loader, scorer, checkpoint.history)

    def _initialized(self, architecture: NetworkSpec, is_begun: bool) -> paddle.nn.Layer:
        if self._given_weights:  # An earlier fit may have trained the user's one network.
            load_weights(self.options.network, self._given_weights, "the network has changed")
        network = self.task.untrained(architecture)
        if self.task.config.init and not is_begun:
            take_weights(network, self.task.config)
        return network

    def end_fit(self) -> None:
        """Checkpoint what has been added to `metrics`."""
        self._checkpoint.end_trial()

    def add_trial(self, fitted: Fit) -> Record:
        epoch = fitted.scorer.kept(fitted.history)
        validated = {key: value for key, value in epoch.items() if key.startswith("validation_")}
        trial = {"seed": fitted.trial_spec.seed, "epoch": epoch["epoch"]} | validated
        self.metrics.trials.append(trial)
        return trial

    def is_best(self, fitted: Fit, trial: Record) -> bool:
        """Whether the last trial has validated better than all before it."""
        merit = fitted.scorer.merit
        return all(merit(trial) > merit(other) for other in self.metrics.trials[:-1])

    def store(self, fitted: Fit, architecture: NetworkSpec) -> None:
        """Make this network the run's."""
        task = self.task
        trial_spec = fitted.trial_spec
        network = fitted.batch_loader.network
        trained = [weight for weight in network.parameters() if not weight.stop_gradient]
        self.metrics.parameters = sum(int(weight.size) for weight in trained)
        task.run.write_record(CONFIG, replace(task.config, architecture=architecture))
        task.run.write_arrays(MODEL, weights_of(network))
        seen.write_splits(task.run, task.split_of(self.data, trial_spec), self._inherited)
        task.open(task.run, task.own).keep(self.data, trial_spec, fitted.batch_loader)
        splits = (
            fitted.scorer.targets[each]
            for each in (trial_spec.train, trial_spec.validation, trial_spec.test)
        )
        self.metrics.results |= fitted.scorer.objective.class_counts(*splits)

    def score(self, fitted: Fit, trial: Record, test: Batches) -> None:
        """Add the test and its baseline to the trial. An empty test replaces no earlier score."""
        objective = fitted.scorer.objective
        test_scores, details = objective.tested(test, self.metrics.results)
        baseline_scores, _ = objective.tested(_baseline(fitted))
        for prefix, scores in (("test", test_scores), ("constant", baseline_scores)):
            for name, value in scores.items():
                if len(fitted.trial_spec.test) or f"{prefix}_{name}" not in trial:
                    trial[f"{prefix}_{name}"] = value
        self.metrics.results |= details
        self.metrics.train_seconds += sum(epoch["seconds"] for epoch in fitted.history)

    def _average_trials(self) -> None:
        metrics = self.metrics
        for key, last in metrics.trials[-1].items():
            if not isinstance(last, float | None):
                continue
            values = [trial[key] for trial in metrics.trials if trial.get(key) is not None]
            metrics.results[key] = float(np.mean(values)) if values else None
            if key == f"test_{self.task.objective.score}" and len(values) > 1:
                metrics.test_std = float(np.std(values, ddof=1))
        metrics.test_size = len(
            np.unique(np.concatenate([trial_spec.test for trial_spec in self.trial_specs]))
        )
        if not metrics.test_size:
            metrics.results["no_test_reason"] = self.task.no_test_reason(self.data)


def _without_seen(trial_spec: TrialSpec, roles: np.ndarray) -> TrialSpec:
    """What an earlier run has learned cannot test the run that starts from it."""
    test = trial_spec.test[~was_seen(roles[trial_spec.test])]
    validation = trial_spec.validation[roles[trial_spec.validation] != TRAIN]
    if not len(validation):  # Training cannot go without one.
        validation = trial_spec.validation
    return trial_spec._replace(validation=validation, test=test)


def _require_outputs(batch_loader: BatchLoader, examples: np.ndarray, objective: Objective) -> None:
    count = len(objective.names)
    shape = batch_loader.outputs(examples).shape
    if shape != (len(examples), count):
        kind = "values" if objective.is_measured else "logits"
        raise ValueError(
            f"the network must return a row of {count} {kind} for each example, one for each of "
            f"the {objective.noun}; for {len(examples)} examples it gave {list(shape)}"
        )


def _baseline(fitted: Fit) -> Batches:
    """The majority class or the mean of the training examples, on the test."""
    targets = fitted.scorer.targets
    outputs = fitted.scorer.objective.constant(targets[fitted.trial_spec.train])
    for start in range(0, len(fitted.trial_spec.test), _BASELINE_BATCH):
        batch = targets[fitted.trial_spec.test[start : start + _BASELINE_BATCH]]
        yield np.broadcast_to(outputs, (len(batch), len(outputs))), batch
