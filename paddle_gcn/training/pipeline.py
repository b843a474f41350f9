"""The one way in which any network is trained on any task, from the claim to the figures."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import paddle
from msgspec.structs import replace

from ..checks import PathLike, require_count
from ..data.reading import Reading
from ..extras import require_extra
from ..notices import listed, note, tell
from ..objectives import Objective
from ..reports import report_named
from ..runs import figures, ranks, seen
from ..runs.claiming import claimed
from ..runs.feeder import Feeder
from ..runs.folder import CHECKPOINT, CONFIG, METRICS, MODEL, Arrays, Run
from ..runs.networks import load_weights, weights_of
from ..runs.records import Config, Metrics
from ..runs.split import TRAIN, was_seen
from ..runs.task import Batches, Plan, Task
from .checkpoint import Checkpoint
from .fit import fit
from .scoring import Scorer
from .starting import Start, choose_start, keeps_head, take_weights

_NOTE = "Note: "
_BASELINE_BATCH = 8192

Configure = Callable[[Any, Start, dict[str, Any]], Config]
"""Makes a new run's config from the data, the start and the fields that every config has."""


@dataclass
class Request:
    """The arguments that the `train_*` functions share."""

    out: PathLike
    model: Any
    loss: Any
    init: PathLike | None
    seed: int
    resume: bool
    overwrite: bool
    progress: bool
    visualdl: bool = False

    @property
    def own(self) -> Any:
        return None if isinstance(self.model, str) else self.model

    @property
    def is_resumed(self) -> bool:
        return self.resume and Run(self.out).latest().has(CONFIG)


def train(kind: type[Task], data: Any, configure: Configure, request: Request) -> dict[str, Any]:
    if request.visualdl:
        require_extra("visualdl", "visualdl")
    if request.loss is not None and (not callable(request.loss) or isinstance(request.loss, type)):
        raise TypeError("loss= must be a function or a layer, such as paddle.nn.L1Loss()")
    is_resumed = request.is_resumed
    config = None
    inherited: list[Arrays] = []
    if not is_resumed:
        data, config, inherited = _configured(kind, data, configure, request)
    files = config.files if config else ()
    inputs = kind.input_paths(data)
    if request.init is not None:
        inputs.append(Path(request.init))
    with claimed(request.out, files, is_resumed, request.overwrite, inputs) as run:
        if config is None:
            task = kind.open(run, request.own, request.progress)
            data = _resumed(task, data, request)
        else:
            task = kind(run, config, request.own, request.progress)
            run.write_record(CONFIG, config)
            seen.write_splits(run, None, inherited)
            ranks.wait()
        if run.has(METRICS):
            if isinstance(request.own, paddle.nn.Layer):
                task.trained()
            return run.read_metrics().as_dict()
        for line in task.config.notes if request.progress and ranks.rank() == 0 else ():
            if not line.startswith(_NOTE):  # Loading has just printed those.
                tell(line)
        try:
            metrics = _train_all(task, data, request)
        except Exception:
            if not (is_resumed or run.has(CHECKPOINT)):  # Leave the folder free for another try.
                run.remove(*run.files())
            raise
        if ranks.rank() == 0:
            task = kind.open(run, request.own, request.progress)
            task.conclude(data, metrics)
            figures.draw_run(task, metrics)
        run.write_record(METRICS, metrics.as_dict())
        run.remove(CHECKPOINT)
    return metrics.as_dict()


def _configured(
    kind: type[Task], data: Any, configure: Configure, request: Request
) -> tuple[Any, Config, list[Arrays]]:
    """The data as the run takes it, the config, and the splits of the runs that it starts from."""
    start, objective = choose_start(kind, request.model, request.init), data.objective
    inherited: list[Arrays] = []
    if start.earlier:
        earlier = kind(Run(str(request.init)).whole(), start.earlier)
        data = earlier.matched(data)
        inherited = earlier.splits(Reading(), data) or []
        if not inherited:
            note(f"{request.init} stores no split, so what it saw may be in this run's test")
    common = {
        "task": kind.name,
        "objective": objective,
        "model": start.model,
        "loss": _name_of(request.loss),
        "dataset": data.name,
        "data_source": data.source,
        "read_with": {name: each for name, each in data.read_with.items() if name != "directed"},
        "data_checksum": kind.checksum(data),
        "held_out_checksum": kind.held_out_checksum(data),
        "class_names": list(map(str, data.class_names)),
        "seed": require_count("seed", request.seed, minimum=0),
        "init": None if request.init is None else str(Path(request.init).expanduser().resolve()),
        "files": ("accuracy.png", f"{report_named(objective).figure}.png", *kind.files),
    }
    config = configure(data, start, common)
    if start.earlier and keeps_head(config, start.earlier):
        spec = replace(
            config.architecture, target_scaling=start.earlier.architecture.target_scaling
        )
        config = replace(config, architecture=spec, keeps_head=True)
    task = kind(Run(request.out), config, request.own)
    plans = _plans(task, data, inherited)
    if (count := sum(not plan.refits for plan in plans)) > 1 and isinstance(
        request.own, paddle.nn.Layer
    ):
        raise ValueError(
            f"each of the {count} trainings needs fresh weights; as model=, pass a function "
            f"that builds the network, such as lambda: {start.model}(...)"
        )
    names = listed(config.class_names, len(config.class_names))
    first, *others = task.describe(data, plans)
    notes = [first, f"{task.objective.noun.capitalize()}: {names}", *others]
    notes += [_NOTE + text for text in data.notes]
    if start.earlier:
        head = "" if config.keeps_head else ", with a new head"
        if start.earlier.objective != objective:
            head += f" for {objective}, since that run is of {start.earlier.objective}"
        notes.append(f"Start: the weights of {start.model} in {request.init}{head}")
        whole_test = sum(len(plan.test) for plan in task.plans(data))
        if left_out := whole_test - sum(len(plan.test) for plan in plans):
            notes.append(
                f"Left out of the test: {left_out:,} examples that {request.init} has seen"
            )
    return data, replace(config, notes=notes), inherited


def _name_of(loss: Any) -> str | None:
    return None if loss is None else getattr(loss, "__name__", type(loss).__name__)


def _resumed(task: Task, data: Any, request: Request) -> Any:
    run, config = task.run, task.config
    data = task.matched(data) if config.init else data
    if config.data_checksum is None and not run.has(METRICS):
        raise ValueError(f"{run.folder} has nothing to resume; train with overwrite=True")
    if data.objective != config.objective:
        raise ValueError(f"{run.folder} began with objective={config.objective}")
    if config.data_checksum is not None and not task.is_unchanged(data):
        raise ValueError(f"{data.name} is not the data that {run.folder} began with")
    is_rescaled = task.objective.is_measured and not config.loss_gets_user_units
    if config.loss and is_rescaled and not run.has(METRICS):
        raise ValueError(
            f"{run.folder} began when loss= got standardized targets, and it now gets them in "
            "your units; train again with overwrite=True"
        )
    if (config.loss is None) != (request.loss is None) and not run.has(METRICS):
        loss = f"your own loss, {config.loss}" if config.loss else "the objective's loss"
        raise ValueError(f"{run.folder} began with {loss}; in Python, resume with the same loss=")
    if not run.has(METRICS):
        task.remember_files(data)
    return data


def _plans(task: Task, data: Any, inherited: list[Arrays]) -> list[Plan]:
    """Each scales the targets by its own training examples, unless it inherits a head."""
    plans = task.plans(data)
    targets = task.targets(data)
    for split in inherited:
        roles = task.roles_in(split, data, is_own_data=False)
        plans = [_without_seen(plan, roles) for plan in plans]
    for number, plan in enumerate(plans):
        scaling = task.objective.scaling_for(data.name, targets[plan.train])
        if task.config.keeps_head:
            scaling = task.objective.scaling
        architecture = replace(plan.architecture, target_scaling=scaling)
        plans[number] = plan._replace(architecture=architecture)
    return plans


def _without_seen(plan: Plan, roles: np.ndarray) -> Plan:
    """What an earlier run has learned cannot test the run that starts from it."""
    test = plan.test[~was_seen(roles[plan.test])]
    validation = plan.validation[roles[plan.validation] != TRAIN]
    if not len(validation):  # Training cannot go without one.
        validation = plan.validation
    return plan._replace(validation=validation, test=test)


def _train_all(task: Task, data: Any, request: Request) -> Metrics:
    _, inherited = seen.read_splits(task.run)
    plans = _plans(task, data, inherited)
    config = task.config
    score = task.objective.score
    about = {"dataset": config.dataset, "model": config.model, "objective": config.objective}
    empty = Metrics(**about, results={f"test_{score}": None}, history=[])
    checkpoint = Checkpoint(task.run, empty, task.seconds_between_checkpoints)
    ranks.wait()  # Every process has read it before rank 0 writes the next.
    metrics, logs = checkpoint.metrics, Run(request.out).folder / "visualdl"
    done = len(metrics.depths) + sum(1 + ("refitted" in trial) for trial in metrics.trials)
    first = weights_of(request.own) if isinstance(request.own, paddle.nn.Layer) else None
    for plan in plans[done:]:
        paddle.seed(plan.seed)
        if first and plan.refits:
            load_weights(request.own, first, "the network has changed")
        network = task.untrained(plan.architecture)
        if config.init and not checkpoint.history:
            take_weights(network, config)
        feeder = task.feeder(network, data)
        if not (checkpoint.history and (config.init or first)):  # Otherwise the seed gives them.
            feeder.start = weights_of(network)
        feeder.begin_training(plan)
        objective = config.objective_of(plan.architecture)
        scorer = Scorer(objective, task.targets(data), config.recipe, request.loss)
        _require_outputs(feeder, plan.train[:2], objective)
        callbacks = [paddle.callbacks.VisualDL(str(logs))] if request.visualdl else []
        fit(feeder, scorer, plan, checkpoint, request.progress, callbacks)
        if plan.study:
            validated = scorer.kept(checkpoint.history)[f"validation_{score}"]
            metrics.depths.append(plan.study(feeder) | {score: validated})
        else:
            _add_trial(task, data, plan, feeder, scorer, checkpoint)
        checkpoint.end_trial()
    for key in (
        key for key, value in metrics.trials[-1].items() if isinstance(value, float | None)
    ):
        values = [trial[key] for trial in metrics.trials if trial.get(key) is not None]
        metrics.results[key] = float(np.mean(values)) if values else None
        if key == f"test_{score}" and len(values) > 1:
            metrics.test_std = float(np.std(values, ddof=1))
    tested = np.unique(np.concatenate([plan.test for plan in plans]))
    metrics.test_size = len(tested)
    if not len(tested):
        metrics.results["no_test_reason"] = task.no_test_reason(data)
    return metrics


def _require_outputs(feeder: Feeder, some: np.ndarray, objective: Objective) -> None:
    count, kind = len(objective.names), "values" if objective.is_measured else "logits"
    if (shape := feeder.outputs(some).shape) != (len(some), count):
        raise ValueError(
            f"the network must return a row of {count} {kind} for each example, one for each of "
            f"the {objective.noun}; for {len(some)} examples it gave {list(shape)}"
        )


def _add_trial(
    task: Task, data: Any, plan: Plan, feeder: Feeder, scorer: Scorer, checkpoint: Checkpoint
) -> None:
    """Test the network, and store it if none has validated better."""
    metrics, history, objective = checkpoint.metrics, checkpoint.history, scorer.objective
    if not plan.refits:
        epoch = scorer.kept(history)
        validated = {key: value for key, value in epoch.items() if key.startswith("validation_")}
        metrics.trials.append({"seed": plan.seed, "epoch": epoch["epoch"]} | validated)
    *earlier, trial = metrics.trials
    architecture, test = task.finish(data, plan, feeder, trial)
    is_best = all(scorer.merit(trial) > scorer.merit(other) for other in earlier)
    if plan.refits:
        trial["refitted"] = True
        is_best = is_best or not any("refitted" in other for other in earlier)
    elif is_best:
        metrics.history = history
    if is_best and not plan.is_draft:
        weights = feeder.network.parameters()
        metrics.parameters = sum(int(w.size) for w in weights if not w.stop_gradient)
        task.run.write_record(CONFIG, replace(task.config, architecture=architecture))
        task.run.write_arrays(MODEL, weights_of(feeder.network))
        _, inherited = seen.read_splits(task.run)
        seen.write_splits(task.run, task.split_of(data, plan), inherited)
        task.open(task.run, task.own).keep(data, plan, feeder)
        parts = (scorer.targets[part] for part in (plan.train, plan.validation, plan.test))
        metrics.results |= objective.class_counts(*parts)
    test_scores, details = objective.tested(test, metrics.results)
    baseline_scores, _ = objective.tested(_baseline(objective, scorer.targets, plan))
    for prefix, scores in (("test", test_scores), ("constant", baseline_scores)):
        for name, value in scores.items():
            if len(plan.test) or f"{prefix}_{name}" not in trial:  # A refit keeps the estimate.
                trial[f"{prefix}_{name}"] = value
    metrics.results |= details
    metrics.train_seconds += sum(each["seconds"] for each in history)


def _baseline(objective: Objective, targets: np.ndarray, plan: Plan) -> Batches:
    """The majority class or the mean of the training examples, on the test."""
    outputs = objective.constant(targets[plan.train])
    for start in range(0, len(plan.test), _BASELINE_BATCH):
        batch = targets[plan.test[start : start + _BASELINE_BATCH]]
        yield np.broadcast_to(outputs, (len(batch), len(outputs))), batch
