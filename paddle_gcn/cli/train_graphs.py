"""Cross-validate a network on whole graphs."""

import argparse

from ..tasks.graphs.presets import GRAPH_PRESETS, READOUTS
from . import options
from .startup import start_paddle
from .training import Trainer, run_training

_PURPOSES = {
    "gin": "a good first choice; it tells many structures apart",
    "gcn": "averages the neighbours, to compare",
    "gine": "gin that also reads edge features, such as bond types",
    "gated": "gates each message, and reads edge features too",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    options.add_data(parser, "a TU data set's name, such as MUTAG, or its folder")
    options.add_training(parser, GRAPH_PRESETS, _PURPOSES)
    add("--folds", type=options.count, metavar="N", help="default: 10")
    add("--readout", type=str.lower, choices=READOUTS, help="default: sum")
    add("--top-k", type=options.positive, metavar="SHARE", help="pool to this share of the nodes")


def run(args: argparse.Namespace) -> int:
    if args.dataset is None and not args.resume:
        raise ValueError("the argument --dataset is required")
    start_paddle(args)
    from ..tasks.graphs.loading import load_graphs
    from ..tasks.graphs.training import train_graphs

    trainer = Trainer(
        task="graphs",
        load=lambda: load_graphs(args.dataset, **options.reading(args)),
        train=train_graphs,
        options=("folds", "readout", "top_k"),
        default_model="gin",
        trials="folds",
        files="accuracy.png and {figure}.png",
    )
    return run_training(args, trainer)
