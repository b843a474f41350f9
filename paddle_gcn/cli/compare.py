"""Compare several runs in one table and one figure."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from ..files import expanded, require_writable, write_new, write_together
from ..notices import printable, tell
from . import report
from .startup import start_paddle

if TYPE_CHECKING:
    from ..runs.records import Metrics
    from ..runs.task import Task

_HEADER = ("run", "data", "model", "parameters", "epochs", "seconds", "validation", "test")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("runs", nargs="+", metavar="RUN", help="The run folders.")
    add("--out", metavar="PNG", help="The figure's file. The default is a new compare.png.")
    add("--overwrite", action="store_true", help="Replace that file if it exists.")


def run(args: argparse.Namespace) -> int:
    if args.out is not None and Path(args.out).suffix.lower() not in ("", ".png"):
        raise ValueError(f"the figure is a PNG, so --out must end in .png, got {args.out}")
    start_paddle(args)
    from ..runs.figures import draw_comparison
    from ..using import open_run

    tasks = {folder: open_run(folder) for folder in args.runs}
    inputs = [path for task in tasks.values() for path in task.run.inputs()]
    if args.out is not None:
        require_writable([expanded(args.out)], args.overwrite, inputs)
    metrics = {folder: task.run.read_metrics() for folder, task in tasks.items()}
    rows = [_row(folder, task, metrics[folder]) for folder, task in tasks.items()]

    names = _short_names(list(tasks))
    figure = draw_comparison(dict(zip(names, metrics.values(), strict=True)))
    if args.out is None:
        out = write_new(Path(), "compare", ".png", figure)
    else:
        out = expanded(args.out)
        write_together({out: figure}, args.overwrite, inputs)

    report.table([_HEADER, *rows])
    checksums = {task.config.data_checksum for task in tasks.values()} - {None}
    datasets = {each.dataset for each in metrics.values()}
    if len(checksums) > 1 or len(datasets) > 1:
        tell("Note: these runs did not all train on the same data.")
    print(f"Wrote {printable(out)}")
    return 0


def _row(folder: str, task: "Task", metrics: "Metrics") -> tuple[str, ...]:
    objective = task.objective
    validation = task.report.text(metrics.results.get(f"validation_{objective.score}"))
    if not objective.has_classes:  # Only an accuracy goes without its name.
        validation = f"{objective.titles[objective.score]} {validation}"
    test = task.report.text(metrics.results.get(f"test_{objective.score}"))
    if metrics.test_std is not None:
        test += f" ± {task.report.text(metrics.test_std)}"
    parameters = f"{metrics.parameters:,}"
    epochs = str(len(metrics.history))
    seconds = f"{metrics.train_seconds:.0f}"
    return folder, metrics.dataset, metrics.model, parameters, epochs, seconds, validation, test


def _short_names(folders: list[str]) -> list[str]:
    """The folders' names if they all differ, and otherwise their paths."""
    names = [Path(folder).resolve().name for folder in folders]
    if len(set(names)) < len(folders):
        return folders
    return names
