"""The steps of every training run, from claiming its folder to drawing its figures."""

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
    data: Any  # In the form that the run's network takes.
    config: Config
    inherited_splits: list[Arrays]  # Those of the pretrained runs that it starts from.


def is_resumed(out: PathLike, options: Options) -> bool:
    return options.resume and Run(out).latest().exists()


def train(
    trainer_type: type[Trainer], data: Any, out: PathLike, options: Options
) -> dict[str, Any]:
    """Train a new run in the folder `out`, or resume the one that is there. Return its metrics."""
    task_type = trainer_type.task_type
    callbacks = _callbacks(out, options)
    if options.optimizer is not None:
        require_function(options.optimizer)

    # 1. Configure a new run. Bad options are refused here, before the folder is touched.
    new_run = None
    files: tuple[str, ...] = ()
    if not is_resumed(out, options):
        new_run = _configure(trainer_type, data, out, options)
        files = new_run.config.files

    # 2. Lock the folder, and write the new config or read the stored one.
    inputs = task_type.input_paths(data)
    if options.init is not None:
        inputs.append(Path(options.init))
    with claimed(
        out, files, resume=new_run is None, overwrite=options.overwrite, inputs=inputs
    ) as run:
        if new_run is None:
            task = task_type.open(run, options.network, options.progress)
            data = resumed_data(task, data, options)
            _, inherited_splits = seen.read_splits(run)
        else:
            data, config, inherited_splits = new_run
            task = task_type(run, config, options.network, options.progress)
            run.write_record(CONFIG, config)
            seen.write_splits(run, own=None, inherited=inherited_splits)

        if run.has(METRICS):  # The resumed run had already finished.
            if isinstance(options.network, paddle.nn.Layer):
                task.trained()  # This loads the stored weights into the user's network.
            return run.read_metrics().as_dict()

        # 3. Train and test the network of each seed or fold. The trainer stores the best one.
        if options.progress and ranks.rank() == 0:
            _print_data_description(task.config)
        try:
            trainer = trainer_type(task, data, options, inherited_splits, callbacks)
            metrics = trainer.train()
        except Exception:
            if new_run and not run.has(CHECKPOINT):  # Leave the folder free for another try.
                run.remove(*run.files())
            raise

        # 4. Write the results. `metrics.json` comes last, since it marks the run as finished.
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


def _print_data_description(config: Config) -> None:
    for line in config.notes:
        if not line.startswith(_NOTE):  # The reader has just printed the notes itself.
            tell(line)


def _configure(trainer_type: type[Trainer], data: Any, out: PathLike, options: Options) -> _NewRun:
    """Check the options against the data, and build the run's config. It writes nothing."""
    task_type = trainer_type.task_type
    class_weights = checked_class_weights(options.class_weights, data.objective, data.class_names)
    options = dataclasses.replace(options, class_weights=class_weights)
    default_model = trainer_type.default_model(data, options)
    initialization = choose_initialization(task_type, options, default_model)

    inherited_splits: list[Arrays] = []
    if initialization.pretrained:
        pretrained = task_type(Run(str(options.init)).whole(), initialization.pretrained)
        data = pretrained.matched(data)
        inherited_splits = pretrained.splits(Reading(), data) or []
        if not inherited_splits:
            note(f"{options.init} stores no split, so what it saw may be in this run's test")

    config = trainer_type.configure(data, options, initialization)
    task = task_type(Run(out), config, options.network)
    trainer = trainer_type(task, data, options, inherited_splits, callbacks=[])
    count = trainer.count_initializations()
    if count > 1 and isinstance(options.network, paddle.nn.Layer):
        raise ValueError(
            f"each of the {count} trainings needs fresh weights; as model=, pass a function "
            f"that builds the network, such as lambda: {initialization.model}(...)"
        )

    notes = _data_description(trainer)
    if initialization.pretrained:
        notes += _fine_tuning_description(trainer, initialization)
    return _NewRun(data, replace(config, notes=notes), inherited_splits)


def _data_description(trainer: Trainer) -> list[str]:
    """Lines about the run's data, its classes and its split."""
    task = trainer.task
    class_names = task.config.class_names
    data_line, *other_lines = task.describe(trainer.data, trainer.trial_specs)
    class_line = f"{task.objective.noun.capitalize()}: {listed(class_names, len(class_names))}"
    reader_notes = [_NOTE + text for text in trainer.data.notes]
    return [data_line, class_line, *other_lines, *reader_notes]


def _fine_tuning_description(trainer: Trainer, initialization: Initialization) -> list[str]:
    task = trainer.task
    config = task.config
    init = trainer.options.init
    line = f"Initialization: the weights of {initialization.model} in {init}"
    if not config.keeps_head:
        line += ", with a new head"
    if initialization.pretrained.objective != config.objective:
        line += (
            f" for {config.objective}, since that run is of {initialization.pretrained.objective}"
        )

    whole_test = sum(len(spec.test) for spec in task.trial_specs(trainer.data))
    unseen_test = sum(len(spec.test) for spec in trainer.trial_specs)
    left_out = whole_test - unseen_test
    if not left_out:
        return [line]
    return [line, f"Left out of the test: {left_out:,} examples that {init} has seen"]
