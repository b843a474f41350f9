"""Train a classifier of the nodes of one graph."""

import argparse

from ..presets import NODE_PRESETS
from . import options, report
from .startup import start_paddle


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, count = parser.add_argument, options.count
    datasets = "cora, citeseer, pubmed, or a folder with nodes.csv and edges.csv"
    options.add_data(parser, datasets, required=True)
    options.add_training(parser, NODE_PRESETS)
    add("--runs", type=count, metavar="N", help="train with N seeds, for a mean and deviation")
    add("--hidden", type=count, metavar="N", help="the hidden width; default: the model's")
    add("--dropout", type=options.share, metavar="P", help="default: the model's")
    add("--directed", action="store_true", help="in edges.csv, only the target gathers")
    add("--neighbours", type=count, nargs="+", metavar="N", help="sage-sampled: how many a hop")
    add("--depths", type=count, nargs="+", metavar="N", help="also plot these depths in depth.png")


def run(args: argparse.Namespace) -> int:
    start_paddle(args)
    from ..data.nodes import load_nodes
    from ..training.nodes import train_nodes
    from ..training.run import PREDICTIONS

    data = load_nodes(
        args.dataset, data_dir=args.data_dir, offline=args.offline, directed=args.directed
    )
    out = options.run_folder(args, data.name, "gcn")
    chosen = options.given(args, "runs", "hidden", "dropout", "neighbours", "depths")
    metrics = train_nodes(data, out, overwrite=args.overwrite, **chosen)
    report.summary(metrics, "nodes", "runs", f"{out} (see {PREDICTIONS} and embedding.png)")
    return 0
