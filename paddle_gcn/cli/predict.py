"""Predict for images, the nodes of a graph, a set of graphs, or the pixels of scenes."""

import argparse
import dataclasses
import json
import sys
from typing import TYPE_CHECKING

from ..notices import printable
from ..objectives.base import Prediction
from . import options
from .report import print_error, table
from .startup import start_paddle

if TYPE_CHECKING:
    from ..runs.task import Task


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    options.add_run(parser)
    add("paths", nargs="+", metavar="FILE_OR_FOLDER", help="The inputs to predict for.")
    top_classes = "Also print the K most probable classes, with their probabilities."
    add("--top-classes", type=int, metavar="K", help=top_classes)
    threshold = "For multi-label classification, the decision threshold. The default is 0.5."
    add("--threshold", type=float, metavar="P", help=threshold)
    out = "The .tif or .png file for a scene's map. For a folder of scenes, give a folder."
    add("--out", metavar="MAP", help=out)
    probabilities = "Like --out, for a raster with a band of probabilities for each class."
    add("--probabilities", metavar="TIF", help=probabilities)
    add("--confidence", metavar="MAP", help="Like --out, for a map of each pixel's confidence.")
    add("--overwrite", action="store_true", help="Replace those files if they exist.")
    add("--json", action="store_true", help="Print the predictions as JSON.")
    add("--digits", action="store_true", help="Read rows of separate digits in each image.")
    annotated = "With --digits, save each image with its predictions drawn on it."
    add("--save-answers", metavar="DIR", help=annotated)
    add("--save-inputs", metavar="DIR", help="Save the images as the network gets them.")
    options.add_sources(parser)
    options.add_machine(parser)


def run(args: argparse.Namespace) -> int:
    start_paddle(args)
    from ..runs.predict_options import PredictOptions
    from ..using import open_run, predict

    names = [field.name for field in dataclasses.fields(PredictOptions)]
    results = predict(args.run, args.paths, **options.reading(args, *names))
    task = open_run(args.run)
    has_errors = any("error" in result for result in results)
    has_predictions = any("error" not in result for result in results)

    rows = None
    if not args.json:
        rows = task.printed(results)  # A segmentation run has one table for all its results.
    prints_lines = not args.json and not rows

    if args.json:
        print(json.dumps(results, indent=1))
    elif rows:
        table(rows)
    elif sys.stdout.isatty() and has_predictions:
        _print_header(task, results[0], args.top_classes)
    for result in results:
        if "error" in result:
            print_error(result["error"], args)
        elif prints_lines:
            _print_prediction(task, result, args.top_classes)
    return 2 if has_errors else 0


def _print_header(task: "Task", first: Prediction, top_classes: int | None) -> None:
    name_column = "file" if "file" in first else "id"
    headings = [name_column, *task.report.headings]
    if top_classes:
        headings.append("probabilities")
    print(*map(printable, headings), sep="\t")


def _print_prediction(task: "Task", prediction: Prediction, top_classes: int | None) -> None:
    cells = task.report.cells(prediction)
    if "rows" in prediction:  # With --digits, a space separates the rows of digits.
        cells[0] = " ".join(prediction["rows"])
    if top_classes:
        cells.append(_probabilities_text(prediction))
    print(*map(printable, [_name_of(prediction), *cells]), sep="\t")


def _name_of(prediction: Prediction) -> object:
    if "row" in prediction:
        return f"{prediction['file']}:{prediction['row']}"
    return prediction.get("file") or prediction["id"]


def _probabilities_text(prediction: Prediction) -> str:
    if "digits" in prediction:
        return "; ".join(map(_probabilities_text, prediction["digits"]))
    return ", ".join(f"{name} ({p:.1%})" for name, p in prediction["probabilities"].items())
