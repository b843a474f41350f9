"""The one way in which any network is trained on any task, from the claim to the figures."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import paddle

from ..checks import PathLike, require_count
from ..extras import require_extra
from ..notices import some_of, tell
from ..presets import Preset
from ..runs import figures, ranks
from ..runs.claiming import claimed
from ..runs.folder import CHECKPOINT, CONFIG, FILES, METRICS, MODEL, Run
from ..runs.records import Metrics, Trial
from ..runs.scores import confusion_matrix
from ..runs.tasks import adapter
from ..runs.weights import weights_of
from .batches import Batches
from .checkpoint import Checkpoint
from .fit import fit, kept_epoch
from .starting import choose_start, take_weights
from .task import Feeder, Plan, Task

_NOTE = "Note: "


@dataclass
class Request:
    """The arguments that the three `train_*` functions share."""

    out: PathLike
    model: Any
    init: PathLike | None
    seed: int
    resume: bool
    overwrite: bool
    progress: bool
    visualdl: bool = False

    @property
    def own(self) -> Any:
        return None if isinstance(self.model, str) else self.model


def train(task: Task, presets: dict[str, Preset], request: Request) -> dict[str, Any]:
    if request.visualdl:
        require_extra("visualdl", "visualdl")
    is_resumed = request.resume and Run(request.out).latest().has(CONFIG)
    config = None if is_resumed else _configure(task, presets, request)
    with claimed(request.out, is_resumed, request.overwrite) as run:
        if config is None:
            config = _resumed(run, task)
        else:
            run.write_record(CONFIG, config)
        if run.has(METRICS):
            if isinstance(request.own, paddle.nn.Layer):
                adapter(run, config, request.own).load()
            return msgspec.to_builtins(run.read_metrics())
        for note in config.notes if request.progress and ranks.rank() == 0 else ():
            if not note.startswith(_NOTE):  # Loading has just printed those.
                tell(note)
        try:
            metrics = _train_all(run, task, config, request)
        except Exception:
            if not (is_resumed or run.has(CHECKPOINT)):  # Leave the folder free for another try.
                run.remove(*FILES)
            raise
        if ranks.rank() == 0:
            stored = adapter(run, run.read_config(), request.own)
            figures.draw_run(stored, metrics)
        run.write_record(METRICS, metrics)
        run.remove(CHECKPOINT)
    return msgspec.to_builtins(metrics)


def _configure(task: Task, presets: dict[str, Preset], request: Request) -> Any:
    start = choose_start(presets, request.model, request.init, task.name)
    if start.earlier:
        task.adapt(start.earlier)
    data = task.data
    common = {
        "model": start.model,
        "dataset": data.name,
        "data_source": data.source,
        "read_with": {name: each for name, each in data.read_with.items() if name != "directed"},
        "data_checksum": task.checksum(),
        "class_names": list(map(str, data.class_names)),
        "seed": require_count("seed", request.seed, minimum=0),
        "init": request.init and str(Path(request.init).expanduser().resolve()),
    }
    config = task.configure(start, common)
    if len(plans := task.plans(config)) > 1 and isinstance(request.own, paddle.nn.Layer):
        raise ValueError(
            f"each of the {len(plans)} trainings needs fresh weights; as model=, pass a function "
            f"that builds the network, such as lambda: {start.model}(...)"
        )
    classes = f"Classes: {len(config.class_names)} ({some_of(config.class_names)})"
    first, *others = task.describe(config, plans)
    notes = [first, classes, *others, *(_NOTE + text for text in data.notes)]
    if start.earlier:
        head = "" if start.earlier.class_names == config.class_names else ", with a new head"
        notes.append(f"Start: the weights of {start.model} in {request.init}{head}")
    return msgspec.structs.replace(config, notes=notes)


def _resumed(run: Run, task: Task) -> Any:
    config = run.read_config(task.name)
    if config.init:
        task.adapt(config)
    # Format 1 has no checksum of nodes or graphs, and no checkpoint of them either.
    if config.data_checksum is None and not run.has(METRICS):
        raise ValueError(f"{run.folder} has nothing to resume; train with overwrite=True")
    if config.data_checksum not in (None, task.checksum()):
        raise ValueError(f"{task.data.name} is not the data that {run.folder} began with")
    return config


def _train_all(run: Run, task: Task, config: Any, request: Request) -> Metrics:
    plans, classes = task.plans(config), len(config.class_names)
    nothing: dict[str, Any] = {"test_accuracy": None, "history": [], "confusion": []}
    empty = Metrics(dataset=config.dataset, model=config.model, **nothing)
    checkpoint = Checkpoint(run, empty, task.seconds_between_checkpoints)
    ranks.wait()  # Every process has read it before rank 0 writes the next.
    metrics, logs = checkpoint.metrics, Run(request.out).folder / "visualdl"
    for plan in plans[len(metrics.trials) + len(metrics.depths) :]:
        paddle.seed(plan.seed)
        network = adapter(run, config, request.own).untrained(plan.architecture)
        if config.init and not checkpoint.history:
            take_weights(network, config.init, config.class_names)
        feeder = task.feeder(network, config)
        _require_logits(feeder, plan, classes)
        batches = Batches(plan.train, task.labels, classes, config.recipe, plan.seed, feeder.load)
        callbacks = [paddle.callbacks.VisualDL(str(logs))] if request.visualdl else []
        fit(feeder, batches, plan, checkpoint, request.progress, callbacks)
        epoch = kept_epoch(checkpoint.history, config.recipe)
        if plan.study:
            metrics.depths.append(plan.study(feeder) | {"accuracy": epoch["validation_accuracy"]})
        else:
            _score(run, task, config, plan, feeder, checkpoint)
        checkpoint.end_trial()
    tested = [trial.test_accuracy for trial in metrics.trials if trial.test_accuracy is not None]
    metrics.test_accuracy = float(np.mean(tested)) if tested else None
    metrics.test_std = float(np.std(tested, ddof=1)) if len(tested) > 1 else None
    metrics.test_size = len(np.unique(np.concatenate([plan.test for plan in plans])))
    metrics.validation_accuracy = float(np.mean([t.validation_accuracy for t in metrics.trials]))
    return metrics


def _require_logits(feeder: Feeder, plan: Plan, classes: int) -> None:
    some = plan.train[:2]
    if (shape := feeder.logits(some).shape) != (len(some), classes):
        raise ValueError(
            f"the network must return a row of {classes} logits for each example, one for each "
            f"class; for {len(some)} examples it gave {list(shape)}"
        )


def _score(
    run: Run, task: Task, config: Any, plan: Plan, feeder: Feeder, checkpoint: Checkpoint
) -> None:
    """Add a trial to the metrics, and store its network if none has validated better."""
    metrics, history, classes = checkpoint.metrics, checkpoint.history, len(config.class_names)
    logits, epoch = feeder.logits(plan.test), kept_epoch(history, config.recipe)
    matrix = confusion_matrix(task.labels[plan.test], logits.argmax(axis=1), classes)
    if all(epoch["validation_accuracy"] > trial.validation_accuracy for trial in metrics.trials):
        weights = feeder.network.parameters()
        metrics.parameters = sum(int(w.size) for w in weights if not w.stop_gradient)
        metrics.history = history
        run.write_record(CONFIG, msgspec.structs.replace(config, architecture=plan.architecture))
        run.write_arrays(MODEL, weights_of(feeder.network))
        task.keep(run, feeder, logits)
    accuracy = float(matrix.trace() / matrix.sum()) if len(plan.test) else None
    metrics.trials.append(Trial(plan.seed, epoch["epoch"], epoch["validation_accuracy"], accuracy))
    metrics.confusion = (matrix + (metrics.confusion or 0)).tolist()
    metrics.train_seconds += sum(each["seconds"] for each in history)
