"""Options that several subcommands share."""

import argparse
import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from ..files import unused_path


def _number(kind: type, allowed: Callable[[Any], bool], expected: str) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        try:
            if allowed(value := kind(text)):
                return value
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"expected {expected}, got {text!r}")

    return parse


count = _number(int, lambda value: value >= 1, "a whole number of at least 1")
seed = _number(int, lambda value: 0 <= value < 2**31, "a whole number from 0 to 2147483647")
positive = _number(float, lambda value: 0 < value < math.inf, "a number above 0")
share = _number(float, lambda value: 0 <= value < 1, "a number of at least 0 and below 1")


def add_data(parser: argparse.ArgumentParser, datasets: str, required: bool = False) -> None:
    add = parser.add_argument
    add("--dataset", metavar="NAME|PATH", required=required, help=datasets)
    add("--data-dir", metavar="DIR", help="where a named data set lies (or PADDLE_GCN_DATA)")
    add("--offline", action="store_true", help="open no connection (or PADDLE_GCN_OFFLINE=1)")


def add_machine(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--threads", type=count, metavar="N", help="default: every core")
    add("--device", type=str.lower, choices=["cpu", "gpu"], default="cpu")


def add_training(parser: argparse.ArgumentParser, models: Iterable[str]) -> None:
    add, models = parser.add_argument, list(models)
    add("--model", type=str.lower, choices=models, help=f"default: {models[0]}")
    add("--epochs", type=count, metavar="N", help="default: the model's")
    add("--batch-size", type=count, metavar="N", help="default: the model's")
    add("--lr", dest="learning_rate", type=positive, metavar="RATE", help="default: the model's")
    add("--seed", type=seed, metavar="S", help="default: 0")
    add("--out", metavar="RUN", help="the run folder; default: a new one under runs/")
    add("--overwrite", action="store_true", help="replace a run that --out holds")
    add_machine(parser)


def run_folder(args: argparse.Namespace, dataset: str, default_model: str) -> Path:
    if args.out is not None:
        return Path(args.out)
    return unused_path(Path("runs"), f"{dataset}-{args.model or default_model}")


def given(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    """Those of the shared training options, and of `names`, that the user set."""
    names = ("model", "epochs", "batch_size", "learning_rate", "seed", *names)
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}
