"""Print a run's scores, overall and for each class or target."""

import argparse
import json

from ..notices import printable
from . import options, report
from .startup import start_paddle


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN")
    options.add_data(parser, "default: the data that the run was trained on")
    parser.add_argument("--json", action="store_true", help="print JSON")
    options.add_machine(parser)


def run(args: argparse.Namespace) -> int:
    start_paddle(args)
    from ..using import evaluate, open_run

    result = evaluate(args.run, args.dataset, **options.reading(args))
    if args.json:
        print(json.dumps(result))
        return 0
    for number, part in enumerate(open_run(args.run).objective.report(result)):
        if isinstance(part, str):
            print(
                "\n" * bool(number) + printable(report.in_flags(part, args)) + "\n" * (not number)
            )
        else:
            report.table(part)
    return 0
