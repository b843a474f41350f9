"""Print a run's accuracy, a table of its classes and the confusion matrix."""

import argparse
import json

from ..notices import printable
from . import options, report
from .startup import start_paddle

_MOST_MATRIX_CLASSES = 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN")
    options.add_data(parser, "default: the data that the run was trained on")
    parser.add_argument("--json", action="store_true", help="print JSON")
    options.add_machine(parser)


def run(args: argparse.Namespace) -> int:
    start_paddle(args)
    from ..runs.using import evaluate

    result = evaluate(args.run, args.dataset, **options.reading(args))
    if args.json:
        print(json.dumps(result))
        return 0
    names, matrix = result["class_names"], result["confusion"]
    true, said = list(map(sum, matrix)), list(map(sum, zip(*matrix, strict=True)))
    dataset = printable(result["dataset"])
    print(f"Accuracy {result['accuracy']:.2%} on {sum(true):,} examples of {dataset}\n")
    scores = [
        (name, true[k], _share(matrix[k][k], said[k]), _share(matrix[k][k], true[k]))
        for k, name in enumerate(names)
    ]
    report.table([("class", "examples", "precision", "recall"), *scores])
    if len(names) > _MOST_MATRIX_CLASSES:
        print("\nThe confusion matrix is too wide to print; --json has it.")
    else:
        print("\nConfusion matrix (rows: true class, columns: predicted)")
        report.table([("", *names), *((name, *matrix[k]) for k, name in enumerate(names))])
    return 0


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.1%}" if whole else "-"
