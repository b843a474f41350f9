"""Draw a run's figures again."""

import argparse

from ..notices import printable
from . import options
from .startup import start_paddle


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_run(parser)


def run(args: argparse.Namespace) -> int:
    start_paddle(args)
    from ..runs.figures import draw_run
    from ..using import open_run

    task = open_run(args.run)
    for file in draw_run(task, task.run.read_metrics()):
        print(printable(task.run.folder / file))
    return 0
