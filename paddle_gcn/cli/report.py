"""Results as text for a terminal."""

import argparse
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

from ..notices import printable
from ..objectives import objective_named


def table(rows: Sequence[Sequence[object]]) -> None:
    """The first column to the left and the others to the right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        pads = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        print(row[0] + pads[0], *map(str.__add__, pads[1:], row[1:]), sep="  ")


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def summary(metrics: dict[str, Any], examples: str, trials: str, more: dict[str, str]) -> None:
    def scores(part: str, names: Iterable[str]) -> str:
        texts = ((name, objective.text(metrics.get(f"{part}_{name}"))) for name in names)
        return ", ".join(
            text if name == "accuracy" else f"{titles[name]} {text}" for name, text in texts
        )

    objective = objective_named(metrics["objective"])([])
    titles, score, count = objective.titles, objective.score, len(metrics["trials"])
    note = " (the 5,000-digit sample, not full MNIST)" if metrics["dataset"] == "mnist-5k" else ""
    length = f"{count} {trials}" if count > 1 else f"{len(metrics['history'])} epoch(s)"
    lines = {
        "Data set": metrics["dataset"] + note,
        "Model": f"{metrics['model']}, {metrics['parameters']:,} parameters",
        "Training": f"{length} in {metrics['train_seconds']:.0f} s",
        "Validation": scores("validation", [score]),
        f"Test {titles[score]}": "none: too few labels to hold any out",
    }
    if metrics[f"test_{score}"] is not None:
        spread = f" ± {objective.text(metrics['test_std'])}" if count > 1 else ""
        test = objective.text(metrics[f"test_{score}"])
        test += f"{spread} of {metrics['test_size']:,} {examples}"
        lines[f"Test {titles[score]}"] = "; ".join(
            filter(None, [test, scores("test", [*titles][1:])])
        )
    if metrics.get(f"constant_{score}") is not None:
        lines["Constant guess"] = scores("constant", titles)
    for title, text in (lines | more).items():
        print(f"{title:<14} {printable(text)}")


def in_flags(message: str, args: argparse.Namespace) -> str:
    """The library names an option as `name=` or `name=value`. Here it is a flag."""

    def flag(match: re.Match[str]) -> str:
        name, value = match.groups()
        if name not in vars(args):
            return match[0]
        word = "--lr" if name == "learning_rate" else f"--{name.replace('_', '-')}"
        return word if value in ("", "True") else f"{word} {value}"

    return re.sub(r"(?<![^ (])([a-z_]+)=([\w-]*)(?![^ ,;)])", flag, message)
