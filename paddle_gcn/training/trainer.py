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
from ..runs.feeder import Feeder
from ..runs.folder import CONFIG, MODEL, Arrays, Run
from ..runs.networks import load_weights, weights_of
from ..runs.records import Config, Metrics, Record
from ..runs.split import TRAIN, was_seen
from ..runs.task import Batches, Plan, Task
from ..specs import NetworkSpec, Recipe
from .checkpoint import Checkpoint
from .fit import fit
from .options import Options
from .scoring import Scorer
from .starting import Start, take_weights

_BASELINE_BATCH = 8192


class Fit(NamedTuple):
    """One trained network."""

    plan: Plan
    feeder: Feeder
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
    def configure(cls, data: Any, options: Any, start: Start) -> Config:
        """The config of a new run, by `start.config`."""

    def count_initializations(self) -> int:
        """How many networks need fresh weights."""
        return len(self.plans)

    def fit_all(self) -> None:
        for plan in self.plans[len(self.metrics.trials) :]:
            fitted = self.fit(plan)
            trial = self.add_trial(fitted)
            if self.is_best(fitted, trial):
                self.metrics.history = fitted.history
                self.store(fitted, plan.architecture)
            test = []
            if len(plan.test):
                test = [(fitted.feeder.outputs(plan.test), fitted.scorer.targets[plan.test])]
            self.score(fitted, trial, test)
            self.end_fit()

    # What all tasks do alike

    @functools.cached_property
    def plans(self) -> list[Plan]:
        plans = self.task.plans(self.data)
        for split in self._inherited:
            roles = self.task.roles_in(split, self.data, is_own_data=False)
            plans = [_without_seen(plan, roles) for plan in plans]
        return list(map(self._with_target_scaling, plans))

    def _with_target_scaling(self, plan: Plan) -> Plan:
        """By the plan's own training examples, unless the run inherits a head."""
        objective = self.task.objective
        scaling = objective.scaling_for(self.data.name, self.task.targets(self.data)[plan.train])
        if self.task.config.keeps_head:
            scaling = objective.scaling
        return plan._replace(architecture=replace(plan.architecture, target_scaling=scaling))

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

    def fit(self, plan: Plan, recipe: Recipe | None = None, is_saved: bool = True) -> Fit:
        """Train a network, or go on with the one in the checkpoint. Call `end_fit` after it.

        A fit that is not saved leaves the checkpoint as it is, and needs no `end_fit`.
        """
        task = self.task
        checkpoint = self._checkpoint if is_saved else Checkpoint(None, self.metrics, math.inf)
        is_begun = bool(checkpoint.history)
        paddle.seed(plan.seed)
        network = self._initialized(plan.architecture, is_begun)
        feeder = task.feeder(network, self.data)
        is_start_seeded = not (task.config.init or self._given_weights)
        if is_start_seeded or not is_begun:
            feeder.start = weights_of(network)
        feeder.begin_training(plan)
        objective = task.config.objective_of(plan.architecture)
        targets = task.targets(self.data)
        scorer = Scorer(objective, targets, recipe or task.config.recipe, self.options.loss)
        _require_outputs(feeder, plan.train[:2], objective)
        fit(feeder, scorer, plan, checkpoint, self.options, self._callbacks)
        return Fit(plan, feeder, scorer, checkpoint.history)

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
        trial = {"seed": fitted.plan.seed, "epoch": epoch["epoch"]} | validated
        self.metrics.trials.append(trial)
        return trial

    def is_best(self, fitted: Fit, trial: Record) -> bool:
        """Whether the last trial has validated better than all before it."""
        merit = fitted.scorer.merit
        return all(merit(trial) > merit(other) for other in self.metrics.trials[:-1])

    def store(self, fitted: Fit, architecture: NetworkSpec) -> None:
        """Make this network the run's."""
        task = self.task
        plan = fitted.plan
        network = fitted.feeder.network
        trained = [weight for weight in network.parameters() if not weight.stop_gradient]
        self.metrics.parameters = sum(int(weight.size) for weight in trained)
        task.run.write_record(CONFIG, replace(task.config, architecture=architecture))
        task.run.write_arrays(MODEL, weights_of(network))
        seen.write_splits(task.run, task.split_of(self.data, plan), self._inherited)
        task.open(task.run, task.own).keep(self.data, plan, fitted.feeder)
        splits = (fitted.scorer.targets[each] for each in (plan.train, plan.validation, plan.test))
        self.metrics.results |= fitted.scorer.objective.class_counts(*splits)

    def score(self, fitted: Fit, trial: Record, test: Batches) -> None:
        """Add the test and its baseline to the trial. An empty test replaces no earlier score."""
        objective = fitted.scorer.objective
        test_scores, details = objective.tested(test, self.metrics.results)
        baseline_scores, _ = objective.tested(_baseline(fitted))
        for prefix, scores in (("test", test_scores), ("constant", baseline_scores)):
            for name, value in scores.items():
                if len(fitted.plan.test) or f"{prefix}_{name}" not in trial:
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
        metrics.test_size = len(np.unique(np.concatenate([plan.test for plan in self.plans])))
        if not metrics.test_size:
            metrics.results["no_test_reason"] = self.task.no_test_reason(self.data)


def _without_seen(plan: Plan, roles: np.ndarray) -> Plan:
    """What an earlier run has learned cannot test the run that starts from it."""
    test = plan.test[~was_seen(roles[plan.test])]
    validation = plan.validation[roles[plan.validation] != TRAIN]
    if not len(validation):  # Training cannot go without one.
        validation = plan.validation
    return plan._replace(validation=validation, test=test)


def _require_outputs(feeder: Feeder, examples: np.ndarray, objective: Objective) -> None:
    count = len(objective.names)
    shape = feeder.outputs(examples).shape
    if shape != (len(examples), count):
        kind = "values" if objective.is_measured else "logits"
        raise ValueError(
            f"the network must return a row of {count} {kind} for each example, one for each of "
            f"the {objective.noun}; for {len(examples)} examples it gave {list(shape)}"
        )


def _baseline(fitted: Fit) -> Batches:
    """The majority class or the mean of the training examples, on the test."""
    targets = fitted.scorer.targets
    outputs = fitted.scorer.objective.constant(targets[fitted.plan.train])
    for start in range(0, len(fitted.plan.test), _BASELINE_BATCH):
        batch = targets[fitted.plan.test[start : start + _BASELINE_BATCH]]
        yield np.broadcast_to(outputs, (len(batch), len(outputs))), batch
