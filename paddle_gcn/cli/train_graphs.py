"""Graph classification: cross-validate a network on a set of graphs."""

import argparse

from ..tasks.graphs.options import GraphOptions
from ..tasks.graphs.presets import GRAPH_PRESETS
from . import options
from .startup import start_paddle
from .training import Command, run_training

_PURPOSES = {
    "gin": "a graph isomorphism network; a good first choice",
    "gcn": "a GCN, which averages the neighbours; a baseline",
    "gine": "GIN that also reads edge features, such as bond types",
    "gated": "GatedGCN, which gates each message and reads edge features",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_data(parser, "The name of a TU data set, such as MUTAG, or its folder.")
    options.add_training(parser, GraphOptions, GRAPH_PRESETS, _PURPOSES, "gin")


def run(args: argparse.Namespace) -> int:
    if args.dataset is None and not args.resume:
        raise ValueError("the argument --dataset is required")
    start_paddle(args)
    from ..tasks.graphs.loading import load_graphs
    from ..tasks.graphs.training import GraphTrainer, train_graphs

    command = Command(
        trainer=GraphTrainer,
        options_type=GraphOptions,
        load=lambda: load_graphs(args.dataset, **options.reading(args)),
        train=train_graphs,
        trials="folds",
        files="accuracy.png and {figure}.png",
    )
    return run_training(args, command)
