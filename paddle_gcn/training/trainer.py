"""The loop over a run's trials: train each network, test it, and store the best one."""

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
from .initialization import Initialization, load_pretrained
from .options import Options
from .scoring import Scorer

_BASELINE_BATCH_SIZE = 8192


class Fit(NamedTuple):
    """One trained network, which is `batch_loader.network`, with the history of its epochs."""

    trial_spec: TrialSpec
    batch_loader: BatchLoader
    scorer: Scorer
    history: list[Record]


class Trainer(ABC):
    """Trains one run, which has one trial for each seed or fold. Each task has a subclass.

    `train` is the entry point. `fit_all` skips the trials that `metrics` already holds, and `fit`
    continues from the checkpoint, so every task resumes in the same way.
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
        """`inherited` holds the splits of the pretrained runs that this one starts from."""
        self.task = task
        self.data = data
        self.options = options
        self._inherited_splits = inherited
        self._callbacks = callbacks

    def train(self) -> Metrics:
        """Run the remaining trials, and return the metrics with the mean scores of all trials."""
        self.begin(self.task.run)
        self.fit_all()
        self._average_trials()
        return self.metrics

    # What a task must or may override

    @classmethod
    def default_model(cls, data: Any, options: Any) -> str:
        return next(iter(cls.task_type.presets))

    @classmethod
    @abstractmethod
    def configure(cls, data: Any, options: Any, initialization: Initialization) -> Config:
        """The config of a new run. Build it with `initialization.config`."""

    def count_initializations(self) -> int:
        """How many networks need fresh weights."""
        return len(self.trial_specs)

    def fit_all(self) -> None:
        """Train and test each unfinished trial, and store the network that validates best."""
        finished = len(self.metrics.trials)
        for trial_spec in self.trial_specs[finished:]:
            fitted = self.fit(trial_spec)
            trial = self.add_trial(fitted)
            if self.is_best(fitted, trial):
                self.metrics.history = fitted.history
                self.store(fitted, trial_spec.architecture)
            self.score(fitted, trial, _test_batches(fitted))
            self.end_fit()

    # What all tasks share

    @functools.cached_property
    def trial_specs(self) -> list[TrialSpec]:
        """The task's trials. None is tested on examples that a pretrained run has seen."""
        trial_specs = self.task.trial_specs(self.data)
        for split in self._inherited_splits:
            roles = self.task.roles_in(split, self.data, is_own_data=False)
            trial_specs = [_without_seen(trial_spec, roles) for trial_spec in trial_specs]
        return list(map(self._with_target_scaling, trial_specs))

    def _with_target_scaling(self, trial_spec: TrialSpec) -> TrialSpec:
        """Standardize by the trial's training targets. A pretrained head keeps its own scaling."""
        objective = self.task.objective
        train_targets = self.task.targets(self.data)[trial_spec.train]
        scaling = objective.scaling_for(self.data.name, train_targets)  # It also checks them.
        if self.task.config.keeps_head:
            scaling = objective.scaling
        architecture = replace(trial_spec.architecture, target_scaling=scaling)
        return trial_spec._replace(architecture=architecture)

    def begin(self, run: Run | None) -> None:
        """Load the run's checkpoint, if any. If `run` is None, none is read or written."""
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
        self._custom_initial_weights: Arrays = {}
        if isinstance(self.options.network, paddle.nn.Layer):
            self._custom_initial_weights = weights_of(self.options.network)

    def fit(
        self, trial_spec: TrialSpec, recipe: Recipe | None = None, is_saved: bool = True
    ) -> Fit:
        """Train one network, or continue the one in the checkpoint. Call `end_fit` afterwards.

        Without `is_saved`, it leaves the checkpoint as it is, and needs no `end_fit`.
        """
        task = self.task
        checkpoint = self._checkpoint
        if not is_saved:
            checkpoint = Checkpoint(run=None, metrics=self.metrics, seconds_between=math.inf)
        is_resumed = bool(checkpoint.history)

        paddle.seed(trial_spec.seed)
        network = self._initialized_network(trial_spec.architecture, is_resumed)
        batch_loader = task.batch_loader(network, self.data)
        # After a resume, the initial weights are known only if the seed alone decides them.
        is_seeded = not (task.config.init or self._custom_initial_weights)
        if is_seeded or not is_resumed:
            batch_loader.initial_weights = weights_of(network)
        batch_loader.begin_training(trial_spec)

        objective = task.config.objective_of(trial_spec.architecture)
        targets = task.targets(self.data)
        scorer = Scorer(objective, targets, recipe or task.config.recipe, self.options.loss)
        _require_output_shape(batch_loader, trial_spec.train[:2], objective)

        fit(batch_loader, scorer, trial_spec, checkpoint, self.options, self._callbacks)
        return Fit(trial_spec, batch_loader, scorer, checkpoint.history)

    def _initialized_network(self, architecture: NetworkSpec, is_resumed: bool) -> paddle.nn.Layer:
        initial_weights = self._custom_initial_weights
        if initial_weights:  # An earlier fit may have trained the user's network in place.
            load_weights(self.options.network, initial_weights, "the network has changed")
        network = self.task.untrained(architecture)
        if self.task.config.init and not is_resumed:
            load_pretrained(network, self.task.config)
        return network

    def end_fit(self) -> None:
        """Checkpoint what has been added to `metrics`."""
        self._checkpoint.end_trial()

    def add_trial(self, fitted: Fit) -> Record:
        """Add a record of the trial to `metrics`, with the validation scores of its kept epoch."""
        epoch = fitted.scorer.kept_epoch(fitted.history)
        validated = {key: value for key, value in epoch.items() if key.startswith("validation_")}
        trial = {"seed": fitted.trial_spec.seed, "epoch": epoch["epoch"]} | validated
        self.metrics.trials.append(trial)
        return trial

    def is_best(self, fitted: Fit, trial: Record) -> bool:
        """Whether the last trial has validated better than all before it."""
        merit = fitted.scorer.merit
        return all(merit(trial) > merit(other) for other in self.metrics.trials[:-1])

    def store(self, fitted: Fit, architecture: NetworkSpec) -> None:
        """Write this network's config, weights and split as those of the run."""
        task = self.task
        trial_spec = fitted.trial_spec
        network = fitted.batch_loader.network
        trainable = [weight for weight in network.parameters() if not weight.stop_gradient]
        self.metrics.parameters = sum(int(weight.size) for weight in trainable)
        task.run.write_record(CONFIG, replace(task.config, architecture=architecture))
        task.run.write_arrays(MODEL, weights_of(network))
        seen.write_splits(task.run, task.split_of(self.data, trial_spec), self._inherited_splits)
        task.open(task.run, task.custom_network).keep(self.data, trial_spec, fitted.batch_loader)
        targets = fitted.scorer.targets
        self.metrics.results |= fitted.scorer.objective.class_counts(
            train=targets[trial_spec.train],
            validation=targets[trial_spec.validation],
            test=targets[trial_spec.test],
        )

    def score(self, fitted: Fit, trial: Record, test: Batches) -> None:
        """Add the test and baseline scores to the trial. An empty test replaces no score."""
        objective = fitted.scorer.objective
        test_scores, details = objective.tested(test, self.metrics.results)
        baseline_scores, _ = objective.tested(_baseline_batches(fitted))
        has_test = len(fitted.trial_spec.test) > 0
        for prefix, scores in (("test", test_scores), ("constant", baseline_scores)):
            for name, value in scores.items():
                key = f"{prefix}_{name}"
                if has_test or key not in trial:
                    trial[key] = value
        self.metrics.results |= details
        self.metrics.train_seconds += sum(epoch["seconds"] for epoch in fitted.history)

    def _average_trials(self) -> None:
        """Give each score its mean over the trials, and the main one its standard deviation."""
        metrics = self.metrics
        for key, last in metrics.trials[-1].items():
            if not isinstance(last, float | None):  # Such as the seed, which is no score.
                continue
            values = [trial[key] for trial in metrics.trials if trial.get(key) is not None]
            metrics.results[key] = float(np.mean(values)) if values else None
            if key == f"test_{self.task.objective.score}" and len(values) > 1:
                metrics.test_std = float(np.std(values, ddof=1))
        test_examples = np.concatenate([trial_spec.test for trial_spec in self.trial_specs])
        metrics.test_size = len(np.unique(test_examples))
        if not metrics.test_size:
            metrics.results["no_test_reason"] = self.task.no_test_reason(self.data)


def _without_seen(trial_spec: TrialSpec, roles: np.ndarray) -> TrialSpec:
    """Drop the examples that a pretrained run has seen, which would leak into the scores."""
    test = trial_spec.test[~was_seen(roles[trial_spec.test])]
    validation = trial_spec.validation[roles[trial_spec.validation] != TRAIN]
    if not len(validation):  # Training needs a validation split.
        validation = trial_spec.validation
    return trial_spec._replace(validation=validation, test=test)


def _require_output_shape(
    batch_loader: BatchLoader, examples: np.ndarray, objective: Objective
) -> None:
    count = len(objective.names)
    shape = batch_loader.outputs(examples).shape
    if shape != (len(examples), count):
        kind = "values" if objective.is_continuous else "logits"
        raise ValueError(
            f"the network must return a row of {count} {kind} for each example, one for each of "
            f"the {objective.noun}; for {len(examples)} examples it gave {list(shape)}"
        )


def _test_batches(fitted: Fit) -> Batches:
    """The network's outputs for the test split, with their targets."""
    test = fitted.trial_spec.test
    if not len(test):
        return []
    return [(fitted.batch_loader.outputs(test), fitted.scorer.targets[test])]


def _baseline_batches(fitted: Fit) -> Batches:
    """The outputs of the majority or mean baseline for the test split, with their targets."""
    targets = fitted.scorer.targets
    test = fitted.trial_spec.test
    outputs = fitted.scorer.objective.baseline_outputs(targets[fitted.trial_spec.train])
    for start in range(0, len(test), _BASELINE_BATCH_SIZE):
        batch = targets[test[start : start + _BASELINE_BATCH_SIZE]]
        yield np.broadcast_to(outputs, (len(batch), len(outputs))), batch
