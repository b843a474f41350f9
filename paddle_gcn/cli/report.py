"""Results as text for a terminal."""

import argparse
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from ..notices import printable

_OVERFITTED, _UNDERFITTED = 0.1, 0.8
_REMEDIES = "--mirror, --init from a larger set, or more images"


def table(rows: Sequence[Sequence[object]]) -> None:
    """The first column to the left and the others to the right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        pads = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        print(row[0] + pads[0], *map(str.__add__, pads[1:], row[1:]), sep="  ")


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def summary(metrics: dict[str, Any], examples: str, trials: str, folder: str) -> None:
    note = " (the 5,000-digit sample, not full MNIST)" if metrics["dataset"] == "mnist-5k" else ""
    count = len(metrics.get("trials", ()))
    length = f"{count} {trials}" if count > 1 else f"{len(metrics['history'])} epoch(s)"
    test = "none: too few labels to hold any out"
    if metrics["test_accuracy"] is not None:
        spread = f" ± {metrics['test_std']:.2%}" if count > 1 else ""
        test = f"{metrics['test_accuracy']:.2%}{spread} of {metrics['test_size']:,} {examples}"
    print(f"Data set       {printable(metrics['dataset'])}{note}")
    print(f"Model          {printable(metrics['model'])}, {metrics['parameters']:,} parameters")
    print(f"Training       {length} in {metrics['train_seconds']:.0f} s")
    print(f"Validation     {metrics['validation_accuracy']:.2%}")
    print(f"Test accuracy  {test}")
    gap = metrics["history"][-1]["train_accuracy"] - metrics["validation_accuracy"]
    if examples == "images" and gap > _OVERFITTED:
        remedies = ("" if metrics["model"] == "deep" else "--model deep, --augment, ") + _REMEDIES
        print(
            f"Overfitted     training is {100 * gap:.0f} points above validation. Try {remedies}."
        )
    elif examples == "images" and metrics["history"][-1]["train_accuracy"] < _UNDERFITTED:
        larger = "wider --stages" if metrics["model"] == "deep" else "--model deep"
        print(f"Underfitted    even training accuracy is low. Try more --epochs, or {larger}.")
    print(f"Run folder     {printable(folder)}")


def in_flags(message: str, args: argparse.Namespace) -> str:
    """The library names an option as `name=` or `name=value`. Here it is a flag."""

    def flag(match: re.Match[str]) -> str:
        name, value = match.groups()
        if name not in vars(args):
            return match[0]
        word = "--lr" if name == "learning_rate" else f"--{name.replace('_', '-')}"
        return word if value in ("", "True") else f"{word} {value}"

    return re.sub(r"(?<![^ (])([a-z_]+)=([\w-]*)(?![^ ,;)])", flag, message)
