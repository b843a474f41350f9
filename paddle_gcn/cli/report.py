"""Results as text for a terminal."""

import argparse
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

from ..notices import printable
from ..objectives import Objective, objective_named
from ..objectives.base import Hits
from ..reports import report_of
from ..reports.base import recall_text
from .options import flag_of

_MOST_LISTED_CLASSES = 30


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
    """The metrics of an older run lack the class counts and some of the scores."""
    objective = objective_named(metrics["objective"])(list(metrics.get("class_counts", ())))
    score = objective.score
    dataset = metrics["dataset"]
    if dataset == "mnist-5k":
        dataset += " (the 5,000-digit sample, not full MNIST)"
    count = len(metrics["trials"])
    length = f"{count} {trials}" if count > 1 else f"{len(metrics['history'])} epoch(s)"
    lines = {
        "Data set": dataset,
        "Model": f"{metrics['model']}, {metrics['parameters']:,} parameters",
        "Training": f"{length} in {metrics['train_seconds']:.0f} s",
        "Validation": _scores(objective, metrics, "validation", [score]),
        f"Test {objective.titles[score]}": _test_scores(objective, metrics, examples),
        "Constant guess": _scores(objective, metrics, "constant", objective.titles),
    }
    if objective.names:
        lines["Rarely found"] = report_of(objective).rarely_found_text(metrics)
    for title, text in (lines | more).items():
        if text:
            print(f"{title:<14} {printable(text)}")
    if objective.names:
        print()
        _class_table(objective, metrics)


def _scores(objective: Objective, metrics: dict[str, Any], split: str, names: Iterable[str]) -> str:
    texts = []
    for name in names:
        value = metrics.get(f"{split}_{name}")
        if value is not None:
            title = "" if name == "accuracy" else f"{objective.titles[name]} "
            texts.append(title + report_of(objective).text(value))
    return ", ".join(texts)


def _test_scores(objective: Objective, metrics: dict[str, Any], examples: str) -> str:
    main, *others = objective.titles
    if metrics[f"test_{main}"] is None:
        return f"none: {metrics.get('no_test_reason') or 'too few labels to hold any out'}"
    text = report_of(objective).text(metrics[f"test_{main}"])
    if metrics.get("test_std") is not None:
        text += f" ± {report_of(objective).text(metrics['test_std'])}"
    text += f" of {metrics['test_size']:,} {examples}"
    return "; ".join(filter(None, [text, _scores(objective, metrics, "test", others)]))


def _class_table(objective: Objective, metrics: dict[str, Any]) -> None:
    """The examples of each class or label. Of many, those with the fewest to train on."""
    counts = metrics["class_counts"]
    hits = objective.hits(metrics)
    shown = set(sorted(counts, key=lambda name: counts[name]["train"])[:_MOST_LISTED_CLASSES])
    rows = [[objective.noun.capitalize(), "training", "validation", "test", "recall"]]
    for name in filter(shown.__contains__, counts):
        sizes = [f"{counts[name][split]:,}" for split in ("train", "validation", "test")]
        rows.append([name, *sizes, recall_text(hits.get(name, Hits(0, 0)))])
    table(rows)
    if len(shown) < len(counts):
        print(f"These are the {len(shown)} smallest of {len(counts):,}; metrics.json has them all.")


def in_flags(message: str, args: argparse.Namespace) -> str:
    """The library names an option as `name=` or `name=value`. Here it is a flag."""

    def flag(match: re.Match[str]) -> str:
        name, value = match.groups()
        if name not in vars(args):
            return match[0]
        word = flag_of(name)
        return word if value in ("", "True") else f"{word} {value}"

    return re.sub(r"(?<![^ (])([a-z_]+)=([\w-]*)(?![^ ,;)])", flag, message)
