"""What the training commands share: loading the data, choosing the run folder, and the summary."""

import argparse
import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..reports import report_named
from ..tasks import task_of
from ..training.options import Options
from . import options, report, resuming

if TYPE_CHECKING:
    from ..training.trainer import Trainer


class Command(NamedTuple):
    """What one training command passes to `run_training`."""

    trainer: "type[Trainer]"
    options_type: type[Options]
    load: Callable[[], Any]  # Loads the data of a new run.
    train: Callable[..., dict[str, Any]]  # The public function, such as `train_images`.
    trials: str  # What the summary calls the trials: "runs" or "folds".
    files: str  # The files that the summary points to. `{figure}` is the objective's figure.
    extra_lines: Callable[[dict[str, Any]], dict[str, str]] = lambda metrics: {}  # For the summary.


def run_training(args: argparse.Namespace, command: Command) -> int:
    """Load the data, call `command.train`, and print the summary."""
    from ..runs import ranks
    from ..runs.claiming import new_folder
    from ..runs.folder import CONFIG, METRICS, Run

    if args.resume and (args.out is None or args.overwrite):
        raise ValueError("--resume needs --out RUN, and cannot go with --overwrite")
    keywords = options.given_options(args, command.options_type)
    task_name = command.trainer.task_type.name

    model = args.model
    if args.resume and Run(args.out).latest().has(CONFIG):
        data = _load_resumed_data(args, keywords, task_name)
    else:
        _require_new_run(args)
        if args.init is not None:
            model = _pretrained_model(args.init, keywords, task_name)
        data = command.load()
    if not model:
        model = command.trainer.default_model(data, command.options_type(**keywords))

    out = Path(args.out) if args.out else new_folder(Path("runs"), f"{data.name}-{model}")
    try:
        metrics = command.train(data, out, **keywords)
    except KeyboardInterrupt:
        stopped = Run(out).latest()
        if stopped.has(CONFIG) and not stopped.has(METRICS):
            args.advice = f"to resume, run: {resuming.resume_command(args, out)}"
        raise
    finally:
        if args.out is None:
            with contextlib.suppress(OSError):
                out.rmdir()  # This succeeds only if the run left the new folder empty.

    if ranks.rank() == 0:
        files = command.files.format(figure=report_named(metrics["objective"]).figure)
        lines = command.extra_lines(metrics) | {"Run folder": f"{out} (see {files})"}
        report.summary(metrics, task_name, command.trials, lines)
    return 0


def _load_resumed_data(args: argparse.Namespace, keywords: dict[str, Any], task_name: str) -> Any:
    """Read the data as the stopped run did. No flag may contradict that run."""
    from ..runs.folder import Run

    run = Run(args.out).latest()
    run.read_config(task=task_name)  # It refuses a run of another task.
    task = task_of(run).open(run)
    given = keywords | resuming.given_data_options(args)
    resuming.require_same(task.config, given, f"{args.out} began with")
    return task.load(args.dataset or task.config.data, resuming.given_reading(args))


def _require_new_run(args: argparse.Namespace) -> None:
    """Refuse a run that cannot start, before its data takes time to load."""
    from ..runs.claiming import require_free
    from ..runs.folder import Run

    names_data = args.dataset or getattr(args, "nodes", None)
    if args.resume and not names_data:
        raise ValueError(f"{args.out} holds no run to resume; check the path, or drop --resume")
    if args.out is not None:
        require_free(Run(args.out), args.overwrite)


def _pretrained_model(init: str, keywords: dict[str, Any], task_name: str) -> str:
    """The model of the run to fine-tune. No flag may ask for another network."""
    from ..runs.folder import Run

    run = Run(init).whole()
    run.read_config(task=task_name)  # It refuses a run of another task.
    config = task_of(run).open(run).config
    fixed = {name: keywords[name] for name in keywords.keys() & {"model", "graph", "readout"}}
    resuming.require_same(config, fixed, f"{init} has")
    return config.model
