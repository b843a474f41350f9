"""Options that several subcommands share."""

import argparse
import dataclasses
from collections.abc import Iterable
from typing import Any

from .. import flags, objectives
from ..training.options import Options


def add_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="The run folder that a training command wrote.")


def add_data(parser: argparse.ArgumentParser, datasets: str) -> None:
    parser.add_argument("--dataset", metavar="NAME|PATH", help=datasets)
    add_sources(parser)


def add_sources(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    data_dir = "The folder that holds the named data sets. PADDLE_GCN_DATA sets it too."
    add("--data-dir", metavar="DIR", help=data_dir)
    offline = "Open no network connection. PADDLE_GCN_OFFLINE=1 does the same."
    add("--offline", action="store_true", help=offline)
    encoding = "The text encoding of tables that are not UTF-8, such as gb18030."
    add("--encoding", metavar="NAME", help=encoding)
    decimal = "The decimal mark, for a table in which a number such as 1.234 is ambiguous."
    add("--decimal", type=str.lower, choices=["point", "comma"], help=decimal)


def add_columns(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    labels = (
        "The column of the labels, by name or by number from 1. "
        "Repeat it for multi-output regression or multi-label classification."
    )
    add("--label-column", action="append", metavar="C", help=labels)
    add("--ignore-columns", nargs="+", default=(), metavar="C", help="Columns to leave out.")


def reading(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    """The keywords for a function that reads data: the shared flags, and those in `names`."""
    names = ("data_dir", "offline", "encoding", "decimal", *names)
    keywords = {name: getattr(args, name) for name in names}
    if getattr(args, "objective", None):
        keywords["objective"] = args.objective
    return keywords


def add_machine(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    threads = "The number of CPU threads. The default is one for each core."
    add("--threads", type=flags.count, metavar="N", help=threads)
    device = "The device to compute on. The default is cpu."
    add("--device", type=str.lower, choices=["cpu", "gpu"], default="cpu", help=device)


def add_training(
    parser: argparse.ArgumentParser,
    options_type: type[Options],
    models: Iterable[str],
    purposes: dict[str, str],
    default_model: str,
) -> None:
    """Add the flags of a training command. `purposes` has a line of help for each model."""
    add = parser.add_argument
    models = list(models)
    model = f"The preset, from the list below. The default is {default_model}."
    add("--model", type=str.lower, choices=models, help=model)
    parser.epilog = "\n".join(["models:", *(f"  {name:<14}{purposes[name]}" for name in models)])
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    objective = (
        "What to predict: one class (classification, the default), continuous values (regression), "
        "or any number of labels (multi-label classification)."
    )
    add("--objective", type=str.lower, choices=objectives.NAMES, help=objective)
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
