"""Compare several runs in one table and one figure."""

import argparse
from pathlib import Path

from ..files import expanded, require_writable, write_new, write_together
from ..notices import printable, tell
from ..reports import report_of
from . import report
from .startup import start_paddle


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("runs", nargs="+", metavar="RUN")
    add("--out", metavar="PNG", help="the figure; default: a new compare.png")
    add("--overwrite", action="store_true", help="replace that file")


def run(args: argparse.Namespace) -> int:
    if args.out is not None and Path(args.out).suffix.lower() not in ("", ".png"):
        raise ValueError(f"the figure is a PNG, so --out must end in .png, got {args.out}")
    start_paddle(args)
    from ..runs.figures import draw_comparison
    from ..using import open_run

    stored = {folder: open_run(folder) for folder in args.runs}
    inputs = [path for each in stored.values() for path in each.run.inputs()]
    if args.out is not None:
        require_writable([expanded(args.out)], args.overwrite, inputs)
    runs = {folder: each.run.read_metrics() for folder, each in stored.items()}
    rows = [("run", "data", "model", "parameters", "epochs", "seconds", "validation", "test")]
    for folder, each in runs.items():
        objective = stored[folder].objective
        validation, test = (
            report_of(objective).text(each.results.get(f"{part}_{objective.score}"))
            for part in ("validation", "test")
        )
        test += "" if each.test_std is None else f" ± {report_of(objective).text(each.test_std)}"
        if not objective.has_classes:
            validation = f"{objective.titles[objective.score]} {validation}"
        sizes = f"{each.parameters:,}", str(len(each.history)), f"{each.train_seconds:.0f}"
        rows.append((folder, each.dataset, each.model, *sizes, validation, test))
    names = [Path(folder).resolve().name for folder in runs]
    figure = draw_comparison(
        dict(zip(names if len(set(names)) == len(runs) else runs, runs.values(), strict=True))
    )
    if args.out is None:
        out = write_new(Path(), "compare", ".png", figure)
    else:
        out = expanded(args.out)
        write_together({out: figure}, args.overwrite, inputs)
    report.table(rows)
    checksums = {each.config.data_checksum for each in stored.values()} - {None}
    if len(checksums) > 1 or len({each.dataset for each in runs.values()}) > 1:
        tell("Note: these runs did not all train on the same data.")
    print(f"Wrote {printable(out)}")
    return 0
