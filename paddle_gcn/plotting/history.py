"""Curves of a training history: the `history` list of a run's metrics."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .canvas import add_legend, axes_or_new, style

History = Sequence[Mapping[str, Any]]


def accuracy(history: History, *, ax: Axes | None = None) -> Axes:
    """Training and validation accuracy against the epoch, or the main score of another objective.

    Args:
        history: the "history" of a run's metrics.
        ax: where to draw, by default on a new figure.

    >>> accuracy(metrics["history"]).get_ylabel()
    'accuracy (%)'
    """
    score = _score_of(history)
    curves = {
        "training": (history, f"train_{score}"),
        "validation": (history, f"validation_{score}"),
    }
    return _curves(curves, *axis_of(score), ax)


def loss(history: History, *, ax: Axes | None = None) -> Axes:
    """Training and validation loss against the epoch.

    Args:
        history: the "history" of a run's metrics.
        ax: where to draw, by default on a new figure.

    >>> loss(metrics["history"]).get_ylabel()
    'mean cross-entropy'
    """
    label = "mean cross-entropy" if _score_of(history) == "accuracy" else "mean loss"
    curves = {"training": (history, "train_loss"), "validation": (history, "validation_loss")}
    ax = _curves(curves, 1, label, ax)
    ax.set_ylim(bottom=0)
    return ax


def compare(histories: Mapping[str, History], *, ax: Axes | None = None) -> Axes:
    """The validation accuracy of several named runs, or the main score of their objective.

    Args:
        histories: for each name, the "history" of a run's metrics.
        ax: where to draw, by default on a new figure.

    >>> len(compare({"first": metrics["history"], "second": metrics["history"]}).lines)
    2
    """
    score = _score_of(next(iter(histories.values()), []))
    curves = {name: (history, f"validation_{score}") for name, history in histories.items()}
    factor, label = axis_of(score)
    return _curves(curves, factor, f"validation {label}", ax)


def axis_of(score: str) -> tuple[float, str]:
    """What a score is multiplied by, and the label of its axis."""
    return (100, "accuracy (%)") if score == "accuracy" else (1, score.upper())


def _score_of(history: History) -> str:
    keys = [key for epoch in history[:1] for key in epoch if key.startswith("validation_")]
    scores = [key.removeprefix("validation_") for key in keys if key != "validation_loss"]
    return "accuracy" if "accuracy" in scores or not scores else scores[0]


def _curves(
    curves: Mapping[str, tuple[History, str]], factor: float, label: str, ax: Axes | None
) -> Axes:
    ax, lines = axes_or_new(ax), []
    for index, (history, key) in enumerate(curves.values()):
        epochs, values = [row["epoch"] for row in history], [factor * row[key] for row in history]
        marker = "osD^v"[index % 5] if len(epochs) <= 40 else ""
        lines += ax.plot(epochs, values, marker=marker, markersize=3.5, **style(index))
    ax.set(xlabel="epoch", ylabel=label)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if factor == 100:
        ax.set_ylim(top=min(ax.get_ylim()[1], 100.5))
    ax.grid(alpha=0.25)
    add_legend(ax, lines, list(curves))
    return ax
