"""Cross-validate a classifier of whole graphs."""

import argparse

from ..presets import GRAPH_PRESETS, READOUTS
from . import options, report
from .startup import start_paddle


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    options.add_data(parser, "a TU data set's name, such as MUTAG, or its folder", required=True)
    options.add_training(parser, GRAPH_PRESETS)
    add("--folds", type=options.count, metavar="N", help="default: 10")
    add("--readout", type=str.lower, choices=READOUTS, help="default: sum")
    add("--top-k", type=options.positive, metavar="SHARE", help="pool to this share of the nodes")


def run(args: argparse.Namespace) -> int:
    start_paddle(args)
    from ..data.tu import load_graphs
    from ..training.graphs import train_graphs

    data = load_graphs(args.dataset, data_dir=args.data_dir, offline=args.offline)
    out = options.run_folder(args, data.name, "gin")
    chosen = options.given(args, "folds", "readout", "top_k")
    metrics = train_graphs(data, out, overwrite=args.overwrite, **chosen)
    report.summary(metrics, "graphs", "folds", f"{out} (see accuracy.png)")
    return 0
