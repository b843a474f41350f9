"""Draw a run's figures again."""

import argparse

from ..notices import printable
from .startup import start_paddle


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN")


def run(args: argparse.Namespace) -> int:
    start_paddle(args)
    from ..runs.figures import draw_run
    from ..using import open_run

    stored = open_run(args.run)
    for file in draw_run(stored, stored.run.read_metrics()):
        print(printable(stored.run.folder / file))
    return 0
