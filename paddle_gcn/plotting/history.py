"""Learning curves, from the `history` list of a run's metrics."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .canvas import add_legend, axes_or_new, style

History = Sequence[Mapping[str, Any]]


def accuracy(history: History, *, ax: Axes | None = None) -> Axes:
    """Training and validation accuracy by epoch, or the main metric of another objective.

    Args:
        history: the "history" of a run's metrics.
        ax: where to draw, by default on a new figure.

    >>> accuracy(metrics["history"]).get_ylabel()
    'accuracy (%)'
    """
    metric = _main_metric(history)
    curves = {
        "training": (history, f"train_{metric}"),
        "validation": (history, f"validation_{metric}"),
    }
    factor, label = axis_of(metric)
    return _curves(curves, factor, label, ax)


def loss(history: History, *, ax: Axes | None = None) -> Axes:
    """Training and validation loss by epoch.

    Args:
        history: the "history" of a run's metrics.
        ax: where to draw, by default on a new figure.

    >>> loss(metrics["history"]).get_ylabel()
    'mean cross-entropy'
    """
    label = "mean cross-entropy" if _main_metric(history) == "accuracy" else "mean loss"
    curves = {"training": (history, "train_loss"), "validation": (history, "validation_loss")}
    ax = _curves(curves, 1, label, ax)
    ax.set_ylim(bottom=0)
    return ax


def compare(histories: Mapping[str, History], *, ax: Axes | None = None) -> Axes:
    """The validation accuracy of several named runs, or the main metric of their objective.

    Args:
        histories: for each name, the "history" of a run's metrics.
        ax: where to draw, by default on a new figure.

    >>> len(compare({"first": metrics["history"], "second": metrics["history"]}).lines)
    2
    """
    metric = _main_metric(next(iter(histories.values()), []))
    curves = {name: (history, f"validation_{metric}") for name, history in histories.items()}
    factor, label = axis_of(metric)
    return _curves(curves, factor, f"validation {label}", ax)


def axis_of(metric: str) -> tuple[float, str]:
    """The factor by which a metric is multiplied for plotting, and the label of its axis."""
    if metric == "accuracy":
        return 100, "accuracy (%)"
    return 1, metric.upper()


def _main_metric(history: History) -> str:
    keys = [key for epoch in history[:1] for key in epoch if key.startswith("validation_")]
    metrics = [key.removeprefix("validation_") for key in keys if key != "validation_loss"]
    if "accuracy" in metrics or not metrics:
        return "accuracy"
    return metrics[0]


def _curves(
    curves: Mapping[str, tuple[History, str]], factor: float, label: str, ax: Axes | None
) -> Axes:
    """`curves` maps each name in the legend to a history and the key to plot."""
    ax = axes_or_new(ax)
    lines = []
    for index, (history, key) in enumerate(curves.values()):
        epochs = [row["epoch"] for row in history]
        values = [factor * row[key] for row in history]
        marker = "osD^v"[index % 5] if len(epochs) <= 40 else ""
        lines += ax.plot(epochs, values, marker=marker, markersize=3.5, **style(index))
    ax.set(xlabel="epoch", ylabel=label)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if factor == 100:
        ax.set_ylim(top=min(ax.get_ylim()[1], 100.5))
    ax.grid(alpha=0.25)
    add_legend(ax, lines, list(curves))
    return ax
