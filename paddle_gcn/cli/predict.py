"""Classify picture files, or folders of them."""

import argparse
import json
import sys

from . import options
from .report import printable
from .startup import start_paddle


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run", metavar="RUN")
    add("paths", nargs="+", metavar="FILE_OR_FOLDER")
    add("--json", action="store_true", help="print a list of file, label and confidence")
    add("--save-inputs", metavar="DIR", help="save what the network saw")
    options.add_machine(parser)


def run(args: argparse.Namespace) -> int:
    start_paddle(args)
    from ..training.prediction import predict

    results = predict(args.run, args.paths, save_inputs=args.save_inputs)
    if args.json:
        print(json.dumps(results, indent=1))
    for result in results:
        if "error" in result:
            print(f"paddle-gcn: error: {printable(result['error'])}", file=sys.stderr)
        elif not args.json:
            file, label = printable(result["file"]), printable(result["label"])
            print(f"{file}\t{label}\t{result['confidence']:.1%}")
    return 2 if any("error" in result for result in results) else 0
