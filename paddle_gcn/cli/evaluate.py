"""Print a run's scores, overall and for each class or target."""

import argparse
import json

from ..notices import printable
from . import options, report
from .startup import start_paddle


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN")
    dataset = "default: the data that the run was trained on"
    parser.add_argument("--dataset", action="append", metavar="NAME|PATH", help=dataset)
    options.add_sources(parser)
    scene = "for a run of pixels, another scene or a folder of them; --dataset is then the labels"
    parser.add_argument("--scene", action="append", nargs="+", metavar="FILE", help=scene)
    parser.add_argument("--json", action="store_true", help="print JSON")
    options.add_machine(parser)


def run(args: argparse.Namespace) -> int:
    start_paddle(args)
    from ..using import evaluate, open_run

    if args.scene and not (args.dataset and open_run(args.run).takes_scene):
        raise ValueError("--scene needs a run of pixels, and the scene's labels as --dataset")
    if len(args.dataset or ()) > 1 and not args.scene:
        raise ValueError("give one --dataset, or for a run of pixels one after each --scene")
    dataset = args.dataset and args.dataset[0]
    if args.scene:
        dataset = [args.scene, args.dataset]
    result = evaluate(args.run, dataset, **options.reading(args))
    if args.json:
        print(json.dumps(result))
        return 0
    for number, part in enumerate(open_run(args.run).report.evaluation(result)):
        if isinstance(part, str):
            print(
                "\n" * bool(number) + printable(report.in_flags(part, args)) + "\n" * (not number)
            )
        else:
            report.table(part)
    if result.get("left_out"):
        count = result["left_out"]
        print(f"\nLeft out: {count:,} example(s) that the run was trained or validated on")
    if result.get("no_test_reason"):
        print(f"\nNo test score: {printable(result['no_test_reason'])}")
    return 0
