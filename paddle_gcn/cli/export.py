"""Export an image run to Paddle Inference or ONNX."""

import argparse

from .report import printable
from .startup import start_paddle


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run", metavar="RUN")
    add("--format", type=str.lower, choices=["paddle", "onnx"], help="default: by PATH's suffix")
    add("--out", metavar="PATH", required=True, help="PATH.json and .pdiparams, or PATH.onnx")
    add("--overwrite", action="store_true", help="replace those files")


def run(args: argparse.Namespace) -> int:
    start_paddle(args)
    from ..training.exporting import export

    format = args.format or ("onnx" if args.out.lower().endswith(".onnx") else "paddle")
    for path in export(args.run, args.out, format=format, overwrite=args.overwrite):
        print(f"Wrote {printable(path)}")
    print("Checked against the live model. Input x: [batch, pixels, channels] floats in 0..1.")
    return 0
