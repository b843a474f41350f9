"""Answer for pictures, the nodes of a graph, a set of graphs, or the pixels of scenes."""

import argparse
import dataclasses
import json
import sys

from ..notices import printable
from ..objectives.base import Prediction
from . import options
from .report import in_flags, table
from .startup import start_paddle


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run", metavar="RUN")
    add("paths", nargs="+", metavar="FILE_OR_FOLDER")
    add("--top-classes", type=int, metavar="K", help="add the K highest probabilities")
    add("--threshold", type=float, metavar="P", help="for multi-label runs; default: 0.5")
    add("--out", metavar="MAP", help="a scene's .tif or .png map; for a folder of scenes, a folder")
    add("--probabilities", metavar="TIF", help="like --out, with a band for each class")
    add("--confidence", metavar="MAP", help="like --out, with each pixel's confidence")
    add("--overwrite", action="store_true", help="replace those files")
    add("--json", action="store_true", help="print the answers as JSON")
    add("--digits", action="store_true", help="read rows of separate digits")
    add("--save-answers", metavar="DIR", help="with --digits, save each picture with its answers")
    add("--save-inputs", metavar="DIR", help="save what the network saw")
    options.add_sources(parser)
    options.add_machine(parser)


def run(args: argparse.Namespace) -> int:
    start_paddle(args)
    from ..runs.predict_options import PredictOptions
    from ..using import open_run, predict

    names = [field.name for field in dataclasses.fields(PredictOptions)]
    results = predict(args.run, args.paths, **options.reading(args, *names))
    task = open_run(args.run)
    rows = None if args.json else task.printed(results)
    if args.json:
        print(json.dumps(results, indent=1))
    elif rows:
        table(rows)
    elif sys.stdout.isatty() and any("error" not in result for result in results):
        first = "file" if "file" in results[0] else "id"
        headings = [first, *task.report.headings]
        if args.top_classes:
            headings.append("probabilities")
        print(*map(printable, headings), sep="\t")
    for result in results:
        if "error" in result:
            print(
                f"paddle-gcn: error: {printable(in_flags(result['error'], args))}", file=sys.stderr
            )
        elif not args.json and not rows:
            name = f"{result['file']}:{result['row']}" if "row" in result else result.get("file")
            cells = task.report.cells(result)
            cells[0] = " ".join(result.get("rows", cells[:1]))
            if args.top_classes:
                cells.append(_probabilities_text(result))
            print(*map(printable, [name or result["id"], *cells]), sep="\t")
    return 2 if any("error" in result for result in results) else 0


def _probabilities_text(prediction: Prediction) -> str:
    if "digits" in prediction:
        return "; ".join(map(_probabilities_text, prediction["digits"]))
    return ", ".join(f"{name} ({p:.1%})" for name, p in prediction["probabilities"].items())
