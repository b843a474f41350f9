"""Predictions against the ground truth: confusion matrix, errors and per-target metrics."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import FigureBase
from numpy.typing import ArrayLike

from ..checks import as_array
from .canvas import COLOURS, axes_or_new, figure_or_new, legible, panels, plain, show_image

_MOST_NAMED_CLASSES = 30


def confusion(
    matrix: ArrayLike, class_names: Sequence[str] | None = None, *, ax: Axes | None = None
) -> Axes:
    """A `[K, K]` confusion matrix of counts, with the true classes as rows.

    Args:
        matrix: such as the "confusion" of a run's metrics.
        class_names: a name for each class, by default its index.
        ax: where to draw, by default on a new figure.

    >>> confusion([[5, 1], [0, 6]], ["cat", "dog"]).get_ylabel()
    'true class'
    """
    matrix = as_array(matrix)
    ax = axes_or_new(ax, 6, 5)
    # On a linear scale, the errors would be too faint beside the diagonal.
    scale = PowerNorm(0.5, vmin=0, vmax=max(matrix.max(), 1))
    shown = ax.imshow(matrix, cmap="Blues", norm=scale)
    ax.figure.colorbar(shown, ax=ax, label="count (square-root scale)", shrink=0.8)
    ax.set(xlabel="predicted class", ylabel="true class")
    if len(matrix) <= _MOST_NAMED_CLASSES:
        names = [legible(name) for name in _names(class_names, len(matrix))]
        slant: dict[str, Any] = {}
        if max(map(len, names)) > 2:
            slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        ax.set_xticks(range(len(names)), names, **plain(), **slant)
        ax.set_yticks(range(len(names)), names, **plain())
    if len(matrix) <= _MOST_NAMED_CLASSES // 2:
        for row, column in np.argwhere(matrix):
            count = matrix[row, column]
            colour = "w" if scale(count) > 0.6 else "k"
            ax.text(column, row, str(count), ha="center", va="center", color=colour, fontsize=7)
    return ax


def mistakes(
    images: ArrayLike,
    labels: ArrayLike,
    logits: ArrayLike,
    class_names: Sequence[str] | None = None,
    *,
    count: int = 16,
    fig: FigureBase | None = None,
) -> FigureBase:
    """The misclassified images, from the lowest probability of the true class upwards.

    Args:
        images: `[n, H, W, C]`, of uint8 or of floats in 0..1.
        labels: `[n]` true classes.
        logits: `[n, classes]`.
        class_names: a name for each class, by default its index.
        count: the largest number of images to show.
        fig: where to draw, by default a new figure.

    >>> mistakes(np.zeros((2, 4, 4, 1)), [0, 1], [[2.0, 0.0], [2.0, 0.0]]).axes[0].get_title()[:7]
    'true: 1'
    """
    images = as_array(images)
    labels = as_array(labels)
    logits = as_array(logits).astype(float)
    probabilities = np.exp(logits - logits.max(axis=1, keepdims=True))
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    predicted = logits.argmax(axis=1)
    order = np.argsort(probabilities[np.arange(len(labels)), labels], kind="stable")
    worst = order[predicted[order] != labels[order]][:count]

    names = _names(class_names, logits.shape[1])
    captions = []
    for index in worst:
        prediction = f"{legible(names[predicted[index]])} ({probabilities[index].max():.0%})"
        captions.append((names[labels[index]], prediction))
    rows = max(1, math.ceil(len(worst) / 8))
    fig = figure_or_new(fig, 11, 0.4 + 1.7 * rows)
    title = "Misclassified images with the lowest probability of the true class"
    captioned(fig, images[worst], captions, title)
    return fig


def captioned(
    fig: FigureBase, images: np.ndarray, captions: Sequence[tuple[object, object]], title: str
) -> None:
    """Images, each under a caption of (ground truth, prediction)."""
    if not captions:
        fig.suptitle("No errors", fontsize=11)
        return
    fig.suptitle(title, fontsize=11)
    axes = panels(fig, len(captions), 8)
    for ax, image, caption in zip(axes, images, captions, strict=True):
        show_image(ax, image)
        true = legible(caption[0])
        predicted = legible(caption[1], longest=40)
        size = min(8, 190 / (max(len(true), len(predicted)) + 12))
        ax.set_title(f"true: {true}\npredicted: {predicted}", fontsize=size, **plain())


def predicted_vs_true(points: Mapping[str, Sequence[ArrayLike]], fig: FigureBase) -> None:
    """A scatter plot for each regression target, from its (true, predicted) values."""
    grid = fig.add_gridspec(math.ceil(len(points) / 2), min(len(points), 2))
    for index, (name, (true, predicted)) in enumerate(points.items()):
        ax = fig.add_subplot(grid[index], box_aspect=1)
        ax.scatter(true, predicted, 14, color=COLOURS[0], alpha=0.6, lw=0)
        low = min(ax.get_xlim()[0], ax.get_ylim()[0])
        high = max(ax.get_xlim()[1], ax.get_ylim()[1])
        ax.plot((low, high), (low, high), color="0.4", lw=0.8)
        ax.set(xlim=(low, high), ylim=(low, high), xlabel="true value", ylabel="predicted value")
        ax.set_title(legible(name), fontsize=10, **plain())
        ax.grid(alpha=0.25)


def scores_by_name(
    by_name: Mapping[str, Mapping[str, float | None]], titles: Mapping[str, str], fig: FigureBase
) -> None:
    """A bar chart of metrics between 0 and 1, with a group of bars for each of the first targets.

    `titles` maps the key of each metric to its name in the legend.
    """
    ax = fig.subplots()
    names = list(by_name)[:_MOST_NAMED_CLASSES]
    height = 0.8 / len(titles)
    for index, (metric, title) in enumerate(titles.items()):
        values = [by_name[name].get(metric) or 0 for name in names]
        positions = np.arange(len(names)) + (index + 0.5) * height - 0.4
        ax.barh(positions, values, height, color=COLOURS[index], label=title)
    ax.set_yticks(range(len(names)), map(legible, names), **plain())
    ax.set(xlim=(0, 1), ylim=(len(names) - 0.5, -0.5), xlabel="score")
    ax.legend(frameon=False, ncols=len(titles), loc="lower center", bbox_to_anchor=(0.5, 1))


def _names(class_names: Sequence[str] | None, count: int) -> Sequence[object]:
    return range(count) if class_names is None else class_names
