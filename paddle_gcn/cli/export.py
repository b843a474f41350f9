"""Export a run's network to Paddle Inference or ONNX."""

import argparse

from ..notices import printable
from . import options
from .startup import start_paddle


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    options.add_run(parser)
    formats = "The default is onnx if PATH ends in .onnx, and otherwise paddle."
    add("--format", type=str.lower, choices=["paddle", "onnx"], help=formats)
    out = "Write PATH.json and PATH.pdiparams, or PATH.onnx."
    add("--out", metavar="PATH", required=True, help=out)
    add("--overwrite", action="store_true", help="Replace those files if they exist.")


def run(args: argparse.Namespace) -> int:
    start_paddle(args)
    from ..runs.exporting import export_run
    from ..using import open_run

    task = open_run(args.run)
    paths, exported = export_run(task, args.out, args.format, args.overwrite)
    for path in paths:
        print(f"Wrote {printable(path)}")
    for name, (shape, dtype, meaning) in exported.inputs.items():
        sizes = ", ".join("any" if size in (None, -1) else str(size) for size in shape)
        print(f"Input {name}: [{sizes}] {dtype}; {meaning}")
    print(f"The output is {exported.output}. It was checked against predict.")
    return 0
