"""Train a network on the nodes of one graph."""

import argparse

from ..tasks.nodes.presets import NODE_PRESETS
from . import options
from .startup import start_paddle
from .training import Trainer, run_training

_PURPOSES = {
    "gcn": "a good first choice, where neighbours tend to be alike",
    "cheb": "sees two hops in each layer; needs undirected edges",
    "sage": "keeps a node apart from its neighbours, for unlike ones",
    "gat": "learns how much each neighbour counts; slower",
    "monet": "weighs neighbours by their degrees",
    "sage-sampled": "trains on samples, for graphs with millions of nodes",
    "mlp": "ignores the edges: the control",
    "mlp-laplacian": "uses the edges only in training, to keep the answers smooth",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, count = parser.add_argument, options.count
    datasets = "cora, citeseer, pubmed, or a folder with nodes.csv and edges.csv"
    options.add_data(parser, datasets)
    add("--nodes", metavar="FILE", help="the table of nodes, if it is not nodes.csv")
    add("--edges", metavar="FILE", help="the edges, if not edges.csv: a table or a .mtx file")
    add("--id-column", metavar="C", help="the nodes' ids: a column's name, or its number from 1")
    options.add_columns(parser)
    options.add_training(parser, NODE_PRESETS, _PURPOSES)
    add("--runs", type=count, metavar="N", help="train with N seeds, for a mean and deviation")
    add("--dropout", type=options.share, metavar="P", help="default: the model's")
    add("--directed", action="store_true", help="in edges.csv, only the target gathers")
    add("--neighbours", type=count, nargs="+", metavar="N", help="sage-sampled: how many a hop")
    add("--depths", type=count, nargs="+", metavar="N", help="also plot these depths in depth.png")


def run(args: argparse.Namespace) -> int:
    start_paddle(args)
    from ..tasks.nodes.loading import load_nodes
    from ..tasks.nodes.training import train_nodes

    columns = "id_column", "label_column", "ignore_columns"
    reading = options.reading(args, "directed", "nodes", "edges", *columns)
    trainer = Trainer(
        task="nodes",
        load=lambda: load_nodes(args.dataset, **reading),
        train=train_nodes,
        options=("runs", "dropout", "neighbours", "depths"),
        default_model="gcn",
        trials="runs",
        files="predictions.csv and embedding.png",
    )
    return run_training(args, trainer)
