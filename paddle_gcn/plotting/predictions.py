"""Where a network is right and where it is wrong."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import FigureBase

from ..checks import as_array
from .canvas import COLOURS, axes_or_new, figure_or_new, legible, panels, plain, show_picture

_MOST_NAMED_CLASSES = 30


def confusion(
    matrix: Any, class_names: Sequence[str] | None = None, *, ax: Axes | None = None
) -> Axes:
    """A `[K, K]` table of counts, with true classes as rows.

    Args:
        matrix: such as the "confusion" of a run's metrics.
        class_names: a name for each class, by default its number.
        ax: where to draw, by default on a new figure.

    >>> confusion([[5, 1], [0, 6]], ["cat", "dog"]).get_ylabel()
    'true class'
    """
    matrix, ax = as_array(matrix), axes_or_new(ax, 6, 5)
    scale = PowerNorm(0.5, vmin=0, vmax=max(matrix.max(), 1))  # Or the diagonal hides the rest.
    shown = ax.imshow(matrix, cmap="Blues", norm=scale)
    ax.figure.colorbar(shown, ax=ax, label="examples (square-root scale)", shrink=0.8)
    ax.set(xlabel="predicted class", ylabel="true class")
    if len(matrix) <= _MOST_NAMED_CLASSES:
        names = [legible(name) for name in _names(class_names, len(matrix))]
        slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        slant = slant if max(map(len, names)) > 2 else {}
        ax.set_xticks(range(len(names)), names, **plain(), **slant)
        ax.set_yticks(range(len(names)), names, **plain())
    if len(matrix) <= _MOST_NAMED_CLASSES // 2:
        for row, column in np.argwhere(matrix):
            count = matrix[row, column]
            colour = "w" if scale(count) > 0.6 else "k"
            ax.text(column, row, str(count), ha="center", va="center", color=colour, fontsize=7)
    return ax


def mistakes(
    images: Any,
    labels: Any,
    logits: Any,
    class_names: Sequence[str] | None = None,
    *,
    count: int = 16,
    fig: FigureBase | None = None,
) -> FigureBase:
    """The misclassified images, worst first: those with the least belief in the true class.

    Args:
        images: bytes, or floats in 0..1.
        labels: `[n]` true classes.
        logits: `[n, classes]`.
        class_names: a name for each class, by default its number.
        count: the most to show.
        fig: where to draw, by default a new figure.

    >>> mistakes(np.zeros((2, 4, 4, 1)), [0, 1], [[2.0, 0.0], [2.0, 0.0]]).axes[0].get_title()[:7]
    'true: 1'
    """
    images, labels, logits = as_array(images), as_array(labels), as_array(logits).astype(float)
    beliefs = np.exp(logits - logits.max(axis=1, keepdims=True))
    beliefs /= beliefs.sum(axis=1, keepdims=True)
    names, predicted = _names(class_names, logits.shape[1]), logits.argmax(axis=1)
    order = np.argsort(beliefs[np.arange(len(labels)), labels], kind="stable")
    worst = order[predicted[order] != labels[order]][:count]
    fig = figure_or_new(fig, 11, 0.4 + 1.7 * max(1, -(-len(worst) // 8)))
    title = "The worst mistakes: those with the least belief in the true class"
    said = (f"{legible(names[predicted[n]])} ({beliefs[n].max():.0%})" for n in worst)
    captioned(
        fig, images[worst], list(zip((names[labels[n]] for n in worst), said, strict=True)), title
    )
    return fig


def captioned(fig: FigureBase, images: np.ndarray, pairs: Sequence[Any], title: str) -> None:
    """Images, each under its true and its predicted answer."""
    fig.suptitle(title if pairs else "No mistakes", fontsize=11)
    for ax, image, pair in zip(
        panels(fig, len(pairs), 8) if pairs else [], images, pairs, strict=True
    ):
        show_picture(ax, image)
        true, said = legible(pair[0]), legible(pair[1], longest=40)
        size = min(8, 190 / (max(len(true), len(said)) + 12))
        ax.set_title(f"true: {true}\npredicted: {said}", fontsize=size, **plain())


def against_truth(points: Mapping[str, Any], fig: FigureBase) -> None:
    """A panel for each target, from its true and its predicted values."""
    grid = fig.add_gridspec(-(-len(points) // 2), min(len(points), 2))
    for place, (name, (true, predicted)) in enumerate(points.items()):
        ax = fig.add_subplot(grid[place], xlabel="true", ylabel="predicted", box_aspect=1)
        ax.scatter(true, predicted, 14, color=COLOURS[0], alpha=0.6, lw=0)
        ends = min(ax.get_xlim()[0], ax.get_ylim()[0]), max(ax.get_xlim()[1], ax.get_ylim()[1])
        ax.plot(ends, ends, color="0.4", lw=0.8)
        ax.set(xlim=ends, ylim=ends)
        ax.set_title(legible(name), fontsize=10, **plain())
        ax.grid(alpha=0.25)


def scores_by_name(by_name: Mapping[str, Any], titles: Mapping[str, str], fig: FigureBase) -> None:
    """Scores from 0 to 1, as a row of bars for each of the first names."""
    ax, names, height = fig.subplots(), list(by_name)[:_MOST_NAMED_CLASSES], 0.8 / len(titles)
    for k, (score, title) in enumerate(titles.items()):
        values = [by_name[name].get(score) or 0 for name in names]
        places = np.arange(len(names)) + (k + 0.5) * height - 0.4
        ax.barh(places, values, height, color=COLOURS[k], label=title)
    ax.set_yticks(range(len(names)), map(legible, names), **plain())
    ax.set(xlim=(0, 1), ylim=(len(names) - 0.5, -0.5), xlabel="score")
    ax.legend(frameon=False, ncols=len(titles), loc="lower center", bbox_to_anchor=(0.5, 1))


def _names(class_names: Sequence[str] | None, count: int) -> Sequence[object]:
    return range(count) if class_names is None else class_names
