"""Draw a run's figures again."""

import argparse

from .report import printable
from .startup import start_paddle


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN")


def run(args: argparse.Namespace) -> int:
    start_paddle(args)
    from ..training.figures import draw_run
    from ..training.run import METRICS, Run

    stored = Run(args.run)
    stored.read_config()
    for file in draw_run(stored, stored.read_json(METRICS)):
        print(printable(stored.folder / file))
    return 0
