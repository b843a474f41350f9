"""Curves of a training history: the `history` list of a run's metrics."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .canvas import add_legend, axes_or_new, style

History = Sequence[Mapping[str, Any]]


def accuracy(history: History, *, ax: Axes | None = None) -> Axes:
    """Training and validation accuracy against the epoch.

    Args:
        history: the "history" of a run's metrics.
        ax: where to draw, by default on a new figure.

    >>> accuracy(metrics["history"]).get_ylabel()
    'accuracy (%)'
    """
    curves = {
        "training": (history, "train_accuracy"),
        "validation": (history, "validation_accuracy"),
    }
    return _curves(curves, 100, "accuracy (%)", ax)


def loss(history: History, *, ax: Axes | None = None) -> Axes:
    """Training and validation cross-entropy against the epoch.

    Args:
        history: the "history" of a run's metrics.
        ax: where to draw, by default on a new figure.

    >>> loss(metrics["history"]).get_ylabel()
    'mean cross-entropy'
    """
    curves = {"training": (history, "train_loss"), "validation": (history, "validation_loss")}
    ax = _curves(curves, 1, "mean cross-entropy", ax)
    ax.set_ylim(bottom=0)
    return ax


def compare(histories: Mapping[str, History], *, ax: Axes | None = None) -> Axes:
    """The validation accuracy of several named runs.

    Args:
        histories: for each name, the "history" of a run's metrics.
        ax: where to draw, by default on a new figure.

    >>> len(compare({"first": metrics["history"], "second": metrics["history"]}).lines)
    2
    """
    curves = {name: (history, "validation_accuracy") for name, history in histories.items()}
    return _curves(curves, 100, "validation accuracy (%)", ax)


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
