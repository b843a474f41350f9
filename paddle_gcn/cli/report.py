"""Results as text for a terminal."""

import argparse
import re
import sys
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
_CLASSIFICATION_OF = {
    "images": "image classification",
    "nodes": "node classification",
    "graphs": "graph classification",
    "pixels": "semantic segmentation",
}
# An option in a message, such as `epochs=` or `resume=True`, as a word of its own.
_KEYWORD = re.compile(r"(?<![^ (])([a-z_]+)=([\w-]*)(?![^ ,;)])")


def table(rows: Sequence[Sequence[object]]) -> None:
    """Print a table, with the first column aligned left and the others aligned right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        pads = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        print(row[0] + pads[0], *map(str.__add__, pads[1:], row[1:]), sep="  ")


def _width(text: str) -> int:
    """The width on a terminal, where a Chinese character takes two columns."""
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def summary(metrics: dict[str, Any], examples: str, trials: str, more: dict[str, str]) -> None:
    """Print the summary of a finished run.

    `examples` and `trials` are plural nouns, such as "graphs" and "folds". `more` has further lines
    by their titles. The metrics of an older run lack the class counts and some of the scores.
    """
    class_names = list(metrics.get("class_counts", ()))
    objective = objective_named(metrics["objective"])(class_names)
    report = report_of(objective)
    dataset = metrics["dataset"]
    if dataset == "mnist-5k":
        dataset += " (the 5,000-digit sample, not full MNIST)"
    length = f"{len(metrics['history'])} epoch(s)"
    if len(metrics["trials"]) > 1:
        length = f"{len(metrics['trials'])} {trials}"
    lines = {
        "Data set": dataset,
        "Task": _task_title(metrics["objective"], examples),
        "Model": f"{metrics['model']}, {metrics['parameters']:,} parameters",
        "Training": f"{length} in {metrics['train_seconds']:.0f} s",
        "Validation": _scores(objective, metrics, "validation", [objective.score]),
        f"Test {objective.titles[objective.score]}": _test_scores(objective, metrics, examples),
        report.baseline: _scores(objective, metrics, "constant", objective.titles),
    }
    if class_names:
        lines["Low recall"] = report.low_recall_text(metrics)
    lines = {title: text for title, text in (lines | more).items() if text}
    width = max(map(len, lines))
    for title, text in lines.items():
        print(f"{title:<{width}}  {printable(text)}")
    if class_names:
        print()
        _class_table(objective, metrics)


def _task_title(objective: str, examples: str) -> str:
    if objective == "classification" and examples in _CLASSIFICATION_OF:
        return _CLASSIFICATION_OF[examples]
    if objective == "multilabel":
        return f"multi-label classification of {examples}"
    return f"{objective} on {examples}"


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
    """Print the size and the recall of each class. Of many, print only the smallest."""
    counts = metrics["class_counts"]
    hits = objective.hits(metrics)
    smallest_first = sorted(counts, key=lambda name: counts[name]["train"])
    shown = set(smallest_first[:_MOST_LISTED_CLASSES])
    rows = [[objective.noun.capitalize(), "training", "validation", "test", "recall"]]
    for name in counts:
        if name not in shown:
            continue
        sizes = [f"{counts[name][split]:,}" for split in ("train", "validation", "test")]
        rows.append([name, *sizes, recall_text(hits.get(name, Hits(0, 0)))])
    table(rows)
    if len(shown) < len(counts):
        print(f"These are the {len(shown)} smallest of {len(counts):,}; metrics.json has them all.")


def print_error(message: str, args: argparse.Namespace) -> None:
    print(f"paddle-gcn: error: {printable(in_flags(message, args))}", file=sys.stderr)


def in_flags(message: str, args: argparse.Namespace) -> str:
    """Rewrite the keywords in a message as flags, so that `epochs=3` becomes `--epochs 3`."""

    def as_flag(match: re.Match[str]) -> str:
        name, value = match.groups()
        if name not in vars(args):
            return match[0]
        if value in ("", "True"):
            return flag_of(name)
        return f"{flag_of(name)} {value}"

    return _KEYWORD.sub(as_flag, message)
