"""What a network makes of the nodes of a graph."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase

from ..checks import as_array
from .canvas import COLOURS, UNSIGNED, add_legend, axes_or_new, figure_or_new, legible, plain, style

_MOST_NAMED_CLASSES = 21


def embedding(
    vectors: Any, labels: Any, class_names: Sequence[str] | None = None, *, ax: Axes | None = None
) -> Axes:
    """`[N, D]` node vectors by class, on their two principal components if D is above 2.

    Args:
        vectors: `[N, D]`.
        labels: `[N]` integers, with −1 for a node without a label.
        class_names: a name for each class, by default its number.
        ax: where to draw, by default on a new figure.

    >>> len(embedding(np.eye(4), [0, 0, 1, -1], ["left", "right"]).collections)
    3
    """
    points, labels = as_array(vectors).astype(float), as_array(labels)
    if points.ndim != 2 or labels.shape != points.shape[:1]:
        raise ValueError(f"expected [N, D] and [N], got {list(points.shape)}, {list(labels.shape)}")
    ax = axes_or_new(ax, 6.5, 4.8)
    points = _on_a_plane(points, ax)
    handles, names, size = [], [], float(np.clip(20_000 / len(points), 8, 40))
    for label in np.unique(labels).tolist():
        look: dict[str, Any] = {"color": "0.75", "marker": "."}
        if label >= 0:
            look = {"color": COLOURS[label % len(COLOURS)], "marker": "os^Dv"[label % 5]}
        x, y = points[labels == label].T
        handles.append(ax.scatter(x, y, size, alpha=0.7, lw=0, **look))
        names.append("no label" if label < 0 else class_names[label] if class_names else label)
    if len(names) <= _MOST_NAMED_CLASSES:
        place = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "fontsize": 8}
        add_legend(ax, handles, names, title="class", markerscale=(40 / size) ** 0.5, **place)
    return ax


def embedding_by_value(vectors: Any, values: Any, names: Sequence[str], ax: Axes) -> None:
    """The same, in the colours of the first column of `[N, K]` values."""
    points, is_known = _on_a_plane(vectors.astype(float), ax), ~np.isnan(values[:, 0])
    size = float(np.clip(20_000 / len(points), 8, 40))
    x, y = points.T
    ax.scatter(x[~is_known], y[~is_known], size, color="0.75", marker=".", lw=0)
    shown = ax.scatter(x[is_known], y[is_known], size, values[is_known, 0], cmap=UNSIGNED, lw=0)
    ax.figure.colorbar(shown, ax=ax).set_label(legible(names[0]), **plain())


def _on_a_plane(points: np.ndarray, ax: Axes) -> np.ndarray:
    axis = "dimension"
    if points.shape[1] > 2:
        points, axis = points - points.mean(axis=0), "principal component"
        points = points @ np.linalg.svd(points, full_matrices=False)[2][:2].T
    ax.set(xlabel=f"{axis} 1", ylabel=f"{axis} 2")
    return np.pad(points, [(0, 0), (0, 2 - points.shape[1])])


def oversmoothing(
    depths: Sequence[Mapping[str, float]], *, fig: FigureBase | None = None
) -> FigureBase:
    """Accuracy and Dirichlet energy against depth, from the "depths" of `train_nodes`'s metrics.

    A network too deep to train has logits that are only noise, and their energy may rise again.

    Args:
        depths: a row for each depth, as `train_nodes(..., depths=[2, 4, 8])` gives them.
        fig: where to draw, by default a new figure.

    >>> rows = [{"depth": 2, "accuracy": 0.8, "energy": 0.1}]
    >>> oversmoothing(rows).axes[1].get_yscale()
    'log'
    """
    fig, layers = figure_or_new(fig, 9, 3.4), [row["depth"] for row in depths]
    left, right = fig.subplots(1, 2)
    accuracies = {"accuracy": "the trained network", "smoothing_accuracy": "a linear model on ÂᵏX"}
    for index, (key, name) in enumerate(accuracies.items()):
        if all(key in row for row in depths):
            shares = [100 * row[key] for row in depths]
            left.plot(layers, shares, marker="os"[index], label=name, **style(2 * index))
    left.set(ylabel="validation accuracy (%)", ylim=(0, 103))
    curves = {"energy": "trained logits", "smoothing_energy": "ÂᵏX"}
    for index, (key, name) in enumerate(curves.items()):
        if all(key in row for row in depths):
            energies = [max(row[key], 1e-16) for row in depths]
            right.plot(layers, energies, marker="os"[index], label=name, **style(2 * index))
    right.set(ylabel="Dirichlet energy / squared norm", yscale="log")
    for ax in (left, right):
        ax.legend(frameon=False, fontsize=9, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))
        ax.set(xlabel="layers, k", xticks=layers)
        ax.grid(alpha=0.25)
    if all("smoothing_accuracy" in row for row in depths):
        reading = "If the linear model falls, that is over-smoothing."
        fig.supxlabel(f"{reading} A network far below it failed to train.", fontsize=9)
    return fig
