"""Print a run's test scores, overall and for each class or target."""

import argparse
import json
from collections.abc import Iterable

from ..notices import printable
from ..reports.base import Rows
from . import options, report
from .startup import start_paddle


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    options.add_run(parser)
    dataset = "The data set to score. The default is the test split of the run's own data."
    add("--dataset", action="append", metavar="NAME|PATH", help=dataset)
    options.add_sources(parser)
    scene = (
        "For semantic segmentation, another scene or a folder of scenes. "
        "--dataset then gives the labels."
    )
    add("--scene", action="append", nargs="+", metavar="FILE", help=scene)
    add("--json", action="store_true", help="Print the scores as JSON.")
    options.add_machine(parser)


def run(args: argparse.Namespace) -> int:
    start_paddle(args)
    from ..using import evaluate, open_run

    if args.scene and not (args.dataset and open_run(args.run).takes_scene):
        raise ValueError("--scene needs a segmentation run, and the scene's labels as --dataset")
    if len(args.dataset or ()) > 1 and not args.scene:
        raise ValueError("give one --dataset, or for a segmentation run one after each --scene")
    dataset = None
    if args.scene:
        dataset = [args.scene, args.dataset]
    elif args.dataset:
        dataset = args.dataset[0]
    result = evaluate(args.run, dataset, **options.reading(args))
    if args.json:
        print(json.dumps(result))
        return 0
    _print_sections(open_run(args.run).report.evaluation(result), args)
    if result.get("left_out"):
        count = result["left_out"]
        print(f"\nLeft out: {count:,} example(s) that the run was trained or validated on")
    if result.get("no_test_reason"):
        print(f"\nNo test score: {printable(result['no_test_reason'])}")
    return 0


def _print_sections(sections: Iterable[str | Rows], args: argparse.Namespace) -> None:
    """Print lines and tables. An empty line follows the headline, and precedes each later line."""
    for index, section in enumerate(sections):
        if not isinstance(section, str):
            report.table(section)
            continue
        line = printable(report.in_flags(section, args))
        if index == 0:
            print(f"{line}\n")
        else:
            print(f"\n{line}")
