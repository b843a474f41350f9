"""Answer for pictures, the nodes of a graph, a set of graphs, or the pixels of a scene."""

import argparse
import json
import sys

from ..notices import printable
from . import options
from .report import in_flags, table
from .startup import start_paddle


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run", metavar="RUN")
    add("paths", nargs="+", metavar="FILE_OR_FOLDER")
    add("--out", metavar="MAP", help="for a scene, the map to write: a .tif or .png file")
    add("--overwrite", action="store_true", help="replace that map")
    add("--json", action="store_true", help="print the answers as JSON")
    add("--digits", action="store_true", help="read rows of separate digits")
    add("--save-answers", metavar="DIR", help="with --digits, save each picture with its answers")
    add("--save-inputs", metavar="DIR", help="save what the network saw")
    options.add_sources(parser)
    options.add_machine(parser)


def run(args: argparse.Namespace) -> int:
    start_paddle(args)
    from ..using import open_run, predict

    results = predict(
        args.run,
        args.paths,
        **options.reading(args, "save_inputs", "digits", "save_answers", "out", "overwrite"),
    )
    task = open_run(args.run)
    if not args.json and (rows := task.printed(results)):
        table(rows)
        return 0
    if args.json:
        print(json.dumps(results, indent=1))
    elif sys.stdout.isatty() and any("error" not in result for result in results):
        first = "file" if "file" in results[0] else "id"
        print(*map(printable, [first, *task.report.headings]), sep="\t")
    for result in results:
        if "error" in result:
            print(
                f"paddle-gcn: error: {printable(in_flags(result['error'], args))}", file=sys.stderr
            )
        elif not args.json:
            name = f"{result['file']}:{result['row']}" if "row" in result else result.get("file")
            cells = task.report.cells(result)
            cells[0] = " ".join(result.get("rows", cells[:1]))
            print(*map(printable, [name or result["id"], *cells]), sep="\t")
    return 2 if any("error" in result for result in results) else 0
