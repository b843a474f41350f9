"""Options that several subcommands share."""

import argparse
import math
from collections.abc import Callable, Iterable
from typing import Any

from .. import objectives
from ..specs import POOL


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
width = _number(int, lambda value: value >= 0, "a whole number")
seed = _number(int, lambda value: 0 <= value < 2**31, "a whole number from 0 to 2147483647")
positive = _number(float, lambda value: 0 < value < math.inf, "a number above 0")
share = _number(float, lambda value: 0 <= value < 1, "a number of at least 0 and below 1")


def add_data(parser: argparse.ArgumentParser, datasets: str) -> None:
    parser.add_argument("--dataset", metavar="NAME|PATH", help=datasets)
    add_sources(parser)


def add_sources(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--data-dir", metavar="DIR", help="where a named data set lies (or PADDLE_GCN_DATA)")
    add("--offline", action="store_true", help="open no connection (or PADDLE_GCN_OFFLINE=1)")
    add("--encoding", metavar="NAME", help="of tables that are not UTF-8, such as gb18030")
    decimal = "the decimal mark, where a table leaves open what 1.234 means"
    add("--decimal", type=str.lower, choices=["point", "comma"], help=decimal)


def add_columns(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    labels = "a column's name, or its number from 1; repeat it for several numbers or labels"
    add("--label-column", action="append", metavar="C", help=labels)
    add("--ignore-columns", nargs="+", default=(), metavar="C", help="columns to leave out")


def reading(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    """The options of a reader."""
    names = ("data_dir", "offline", "encoding", "decimal", *names)
    given = {name: getattr(args, name) for name in names}
    return given | ({"objective": args.objective} if getattr(args, "objective", None) else {})


def add_machine(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--threads", type=count, metavar="N", help="default: every core")
    add("--device", type=str.lower, choices=["cpu", "gpu"], default="cpu")


def add_training(
    parser: argparse.ArgumentParser, models: Iterable[str], purposes: dict[str, str]
) -> None:
    add, models = parser.add_argument, list(models)
    add("--model", type=str.lower, choices=models, help=f"see below; default: {models[0]}")
    parser.epilog = "\n".join(["models:", *(f"  {name:<14}{purposes[name]}" for name in models)])
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    predicted = "one class (the default), numbers, or several labels"
    add("--objective", type=str.lower, choices=objectives.NAMES, help=f"predict {predicted}")
    add("--hidden", type=width, metavar="N", help="width of an image head, or else of each layer")
    add("--init", metavar="RUN", help="fine-tune that run, with a new head for other labels")
    add("--epochs", type=count, metavar="N", help="default: the model's")
    add("--batch-size", type=count, metavar="N", help="default: the model's")
    add("--lr", dest="learning_rate", type=positive, metavar="RATE", help="default: the model's")
    add("--seed", type=seed, metavar="S", help="default: 0")
    add("--out", metavar="RUN", help="the run folder; default: a new one under runs/")
    add("--overwrite", action="store_true", help="replace the run in --out, once this one ends")
    add("--resume", action="store_true", help="continue the run in --out from its checkpoint")
    add_machine(parser)


def stages(text: str) -> list[int | str]:
    """Such as 16,16,pool,32."""
    words = text.lower().replace(",", " ").split()
    if not words or not all(word == POOL or word.isdecimal() for word in words):
        raise argparse.ArgumentTypeError(
            f"expected widths and pool, as in 16,pool,32; got {text!r}"
        )
    return [word if word == POOL else int(word) for word in words]
