"""The one way in which any network is trained on any task, from the claim to the figures."""

import dataclasses
from pathlib import Path
from typing import Any, NamedTuple

import paddle
from msgspec.structs import replace

from ..checks import PathLike
from ..data.reading import Reading
from ..extras import require_extra
from ..notices import listed, note, tell
from ..runs import figures, ranks, seen
from ..runs.claiming import claimed
from ..runs.folder import CHECKPOINT, CONFIG, METRICS, Arrays, Run
from ..runs.records import Config
from .class_weights import checked_class_weights
from .custom_callbacks import checked_callbacks
from .custom_optimizer import require_function
from .initialization import Initialization, choose_initialization
from .options import Options
from .resuming import resumed_data
from .trainer import Trainer

_NOTE = "Note: "


class _NewRun(NamedTuple):
    data: Any  # As the run takes it.
    config: Config
    inherited: list[Arrays]  # The splits of the runs that it starts from.


def is_resumed(out: PathLike, options: Options) -> bool:
    return options.resume and Run(out).latest().exists()


def train(kind: type[Trainer], data: Any, out: PathLike, options: Options) -> dict[str, Any]:
    task_type = kind.task_type
    callbacks = _callbacks(out, options)
    if options.optimizer is not None:
        require_function(options.optimizer)
    new = None if is_resumed(out, options) else _new_run(kind, data, out, options)
    inputs = task_type.input_paths(data)
    if options.init is not None:
        inputs.append(Path(options.init))
    files = new.config.files if new else ()
    with claimed(out, files, new is None, options.overwrite, inputs) as run:
        if new is None:
            task = task_type.open(run, options.network, options.progress)
            data = resumed_data(task, data, options)
            _, inherited = seen.read_splits(run)
        else:
            data, config, inherited = new
            task = task_type(run, config, options.network, options.progress)
            run.write_record(CONFIG, config)
            seen.write_splits(run, None, inherited)
        if run.has(METRICS):
            if isinstance(options.network, paddle.nn.Layer):
                task.trained()  # The user's network gets the stored weights.
            return run.read_metrics().as_dict()
        if options.progress and ranks.rank() == 0:
            _tell_data(task.config)
        try:
            metrics = kind(task, data, options, inherited, callbacks).train()
        except Exception:
            if new and not run.has(CHECKPOINT):  # Leave the folder free for another try.
                run.remove(*run.files())
            raise
        if ranks.rank() == 0:
            task = task_type.open(run, options.network, options.progress)
            task.conclude(data, metrics)
            figures.draw_run(task, metrics)
        run.write_record(METRICS, metrics.as_dict())
        run.remove(CHECKPOINT)
    return metrics.as_dict()


def _callbacks(out: PathLike, options: Options) -> list[paddle.callbacks.Callback]:
    callbacks = checked_callbacks(options.callbacks, has_optimizer=options.optimizer is not None)
    if options.visualdl:
        require_extra("visualdl", "visualdl")
        callbacks.append(paddle.callbacks.VisualDL(str(Run(out).folder / "visualdl")))
    return callbacks


def _tell_data(config: Config) -> None:
    for line in config.notes:
        if not line.startswith(_NOTE):  # Loading has just printed those.
            tell(line)


def _new_run(kind: type[Trainer], data: Any, out: PathLike, options: Options) -> _NewRun:
    """Everything that can be refused is refused here, before the folder is touched."""
    weights = checked_class_weights(options.class_weights, data.objective, data.class_names)
    options = dataclasses.replace(options, class_weights=weights)
    start = choose_initialization(kind.task_type, options, kind.default_model(data, options))
    inherited: list[Arrays] = []
    if start.earlier:
        earlier = kind.task_type(Run(str(options.init)).whole(), start.earlier)
        data = earlier.matched(data)
        inherited = earlier.splits(Reading(), data) or []
        if not inherited:
            note(f"{options.init} stores no split, so what it saw may be in this run's test")
    config = kind.configure(data, options, start)
    task = kind.task_type(Run(out), config, options.network)
    trainer = kind(task, data, options, inherited, [])
    count = trainer.count_initializations()
    if count > 1 and isinstance(options.network, paddle.nn.Layer):
        raise ValueError(
            f"each of the {count} trainings needs fresh weights; as model=, pass a function "
            f"that builds the network, such as lambda: {start.model}(...)"
        )
    return _NewRun(data, replace(config, notes=_notes(trainer, start)), inherited)


def _notes(trainer: Trainer, start: Initialization) -> list[str]:
    """What the run takes as its data, its classes and its split."""
    task = trainer.task
    config = task.config
    data_line, *others = task.describe(trainer.data, trainer.trial_specs)
    names = listed(config.class_names, len(config.class_names))
    notes = [data_line, f"{task.objective.noun.capitalize()}: {names}", *others]
    notes += [_NOTE + text for text in trainer.data.notes]
    if not start.earlier:
        return notes
    init = trainer.options.init
    head = "" if config.keeps_head else ", with a new head"
    if start.earlier.objective != config.objective:
        head += f" for {config.objective}, since that run is of {start.earlier.objective}"
    notes.append(f"Start: the weights of {start.model} in {init}{head}")
    whole_test = sum(len(trial_spec.test) for trial_spec in task.trial_specs(trainer.data))
    left_out = whole_test - sum(len(trial_spec.test) for trial_spec in trainer.trial_specs)
    if left_out:
        notes.append(f"Left out of the test: {left_out:,} examples that {init} has seen")
    return notes
