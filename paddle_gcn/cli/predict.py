"""Classify pictures, the nodes of a graph, or a set of graphs."""

import argparse
import json
import sys

from ..notices import printable
from . import options
from .startup import start_paddle


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run", metavar="RUN")
    add("paths", nargs="+", metavar="FILE_OR_FOLDER")
    add("--json", action="store_true", help="print the answers as JSON")
    add("--save-inputs", metavar="DIR", help="save what the network saw")
    options.add_sources(parser)
    options.add_machine(parser)


def run(args: argparse.Namespace) -> int:
    start_paddle(args)
    from ..runs.using import predict

    where = {"data_dir": args.data_dir, "offline": args.offline}
    results = predict(args.run, args.paths, save_inputs=args.save_inputs, **where)
    if args.json:
        print(json.dumps(results, indent=1))
    for result in results:
        if "error" in result:
            print(f"paddle-gcn: error: {printable(result['error'])}", file=sys.stderr)
        elif not args.json:
            name, label = (
                printable(result.get("file", result.get("id"))),
                printable(result["label"]),
            )
            print(f"{name}\t{label}\t{result['confidence']:.1%}")
    return 2 if any("error" in result for result in results) else 0
