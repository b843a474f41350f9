"""Train a classifier of the nodes of one graph."""

import argparse

from ..presets import NODE_PRESETS
from . import options
from .startup import start_paddle
from .training import Trainer, required_dataset, run_training


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, count = parser.add_argument, options.count
    datasets = "cora, citeseer, pubmed, or a folder with nodes.csv and edges.csv"
    options.add_data(parser, datasets)
    options.add_training(parser, NODE_PRESETS)
    add("--runs", type=count, metavar="N", help="train with N seeds, for a mean and deviation")
    add("--dropout", type=options.share, metavar="P", help="default: the model's")
    add("--directed", action="store_true", help="in edges.csv, only the target gathers")
    add("--neighbours", type=count, nargs="+", metavar="N", help="sage-sampled: how many a hop")
    add("--depths", type=count, nargs="+", metavar="N", help="also plot these depths in depth.png")


def run(args: argparse.Namespace) -> int:
    start_paddle(args)
    from ..data.nodes.loading import load_nodes
    from ..training.nodes import train_nodes

    reading = {name: getattr(args, name) for name in ("data_dir", "offline", "directed")}
    trainer = Trainer(
        task="nodes",
        load=lambda: load_nodes(required_dataset(args), **reading),
        train=train_nodes,
        options=("runs", "dropout", "neighbours", "depths"),
        default_model="gcn",
        trials="runs",
        files="predictions.csv and embedding.png",
    )
    return run_training(args, trainer)
