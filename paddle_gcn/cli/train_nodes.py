"""Train a network on the nodes of one graph."""

import argparse

from ..tasks.nodes.options import NodeOptions
from ..tasks.nodes.presets import NODE_PRESETS
from . import options
from .startup import start_paddle
from .training import Command, run_training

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
    add = parser.add_argument
    datasets = "cora, citeseer, pubmed, or a folder with nodes.csv and edges.csv"
    options.add_data(parser, datasets)
    add("--nodes", metavar="FILE", help="the table of nodes, if it is not nodes.csv")
    add("--edges", metavar="FILE", help="the edges, if not edges.csv: a table or a .mtx file")
    add("--id-column", metavar="C", help="the nodes' ids: a column's name, or its number from 1")
    options.add_columns(parser)
    add("--directed", action="store_true", help="in edges.csv, only the target gathers")
    options.add_training(parser, NodeOptions, NODE_PRESETS, _PURPOSES, "gcn")


def run(args: argparse.Namespace) -> int:
    start_paddle(args)
    from ..tasks.nodes.loading import load_nodes
    from ..tasks.nodes.training import NodeTrainer, train_nodes

    columns = "id_column", "label_column", "ignore_columns"
    reading = options.reading(args, "directed", "nodes", "edges", *columns)
    command = Command(
        trainer=NodeTrainer,
        options_type=NodeOptions,
        load=lambda: load_nodes(args.dataset, **reading),
        train=train_nodes,
        trials="runs",
        files="predictions.csv and embedding.png",
    )
    return run_training(args, command)
