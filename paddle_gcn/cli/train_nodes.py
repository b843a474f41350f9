"""Node classification: train a network on the nodes of one graph."""

import argparse

from ..tasks.nodes.options import NodeOptions
from ..tasks.nodes.presets import NODE_PRESETS
from . import options
from .startup import start_paddle
from .training import Command, run_training

_PURPOSES = {
    "gcn": "a GCN; a good first choice if neighbours tend to share a class",
    "cheb": "Chebyshev filters, with two hops in each layer; needs undirected edges",
    "sage": "GraphSAGE, with separate weights for a node; suits heterophilic graphs",
    "gat": "graph attention, which learns a weight for each neighbour; slower",
    "monet": "MoNet, which weights the neighbours by their degrees",
    "sage-sampled": "GraphSAGE with neighbour sampling, for millions of nodes",
    "mlp": "a baseline that ignores the edges",
    "mlp-laplacian": "an MLP that uses the edges only in training, as a Laplacian regularizer",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    datasets = "One of cora, citeseer and pubmed, or a folder with nodes.csv and edges.csv."
    options.add_data(parser, datasets)
    add("--nodes", metavar="FILE", help="The table of nodes, if it is not nodes.csv.")
    add("--edges", metavar="FILE", help="A table or .mtx file of edges, if it is not edges.csv.")
    add("--id-column", metavar="C", help="The column of the node ids, by name or by number from 1.")
    options.add_columns(parser)
    directed = "Keep the edges directed, so that messages flow only from source to target."
    add("--directed", action="store_true", help=directed)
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
