"""Options that several subcommands share."""

import argparse
import dataclasses
from collections.abc import Iterable
from typing import Any

from .. import flags, objectives
from ..training.options import Options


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
    add("--threads", type=flags.count, metavar="N", help="default: every core")
    add("--device", type=str.lower, choices=["cpu", "gpu"], default="cpu")


def add_training(
    parser: argparse.ArgumentParser,
    options_type: type[Options],
    models: Iterable[str],
    purposes: dict[str, str],
    default_model: str,
) -> None:
    add = parser.add_argument
    models = list(models)
    add("--model", type=str.lower, choices=models, help=f"See below. By default {default_model}.")
    parser.epilog = "\n".join(["models:", *(f"  {name:<14}{purposes[name]}" for name in models)])
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    predicted = "What is predicted. The default is classification."
    add("--objective", type=str.lower, choices=objectives.NAMES, help=predicted)
    add("--out", metavar="RUN", help="The run folder. The default is a new one under runs/.")
    for field in _with_flags(options_type):
        keywords = {"help": field.metadata["doc"].replace("`", "")} | field.metadata["flag"]
        add(flag_of(field.name), dest=field.name, **keywords)
    add_machine(parser)


def flag_of(keyword: str) -> str:
    if keyword == "learning_rate":
        return "--lr"
    return f"--{keyword.replace('_', '-')}"


def given_options(args: argparse.Namespace, options_type: type[Options]) -> dict[str, Any]:
    """The keywords of the training function that the flags give."""
    names = ["model", *(field.name for field in _with_flags(options_type))]
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}


def _with_flags(options_type: type[Options]) -> list[dataclasses.Field[Any]]:
    return [field for field in dataclasses.fields(options_type) if field.metadata["flag"]]
