"""Node embeddings, and over-smoothing against depth."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from numpy.typing import ArrayLike

from ..checks import as_array
from .canvas import COLOURS, UNSIGNED, add_legend, axes_or_new, figure_or_new, legible, plain, style

_MOST_NAMED_CLASSES = 21


def embedding(
    vectors: ArrayLike,
    labels: ArrayLike,
    class_names: Sequence[str] | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """A scatter plot of node embeddings, coloured by class. PCA reduces them to two dimensions.

    Args:
        vectors: `[N, D]` embeddings. If D is 1 or 2, they are drawn as they are.
        labels: `[N]` integers, with −1 for an unlabelled node.
        class_names: a name for each class, by default its index.
        ax: where to draw, by default on a new figure.

    >>> len(embedding(np.eye(4), [0, 0, 1, -1], ["left", "right"]).collections)
    3
    """
    points = as_array(vectors).astype(float)
    labels = as_array(labels)
    if points.ndim != 2 or labels.shape != points.shape[:1]:
        raise ValueError(
            "expected vectors of shape [N, D] and labels of shape [N], "
            f"got {list(points.shape)} and {list(labels.shape)}"
        )
    ax = axes_or_new(ax, 6.5, 4.8)
    points = _project_to_2d(points, ax)
    size = _marker_size(len(points))
    handles = []
    names = []
    for label in np.unique(labels).tolist():
        look: dict[str, Any]
        if label < 0:
            look = {"color": "0.75", "marker": "."}
            names.append("unlabelled")
        else:
            look = {"color": COLOURS[label % len(COLOURS)], "marker": "os^Dv"[label % 5]}
            names.append(class_names[label] if class_names else label)
        x, y = points[labels == label].T
        handles.append(ax.scatter(x, y, size, alpha=0.7, lw=0, **look))
    if len(names) <= _MOST_NAMED_CLASSES:
        layout = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "fontsize": 8}
        add_legend(ax, handles, names, title="class", markerscale=(40 / size) ** 0.5, **layout)
    return ax


def embedding_by_value(
    vectors: np.ndarray, values: np.ndarray, names: Sequence[str], ax: Axes
) -> None:
    """Like `embedding`, but coloured by the first column of `[N, K]` targets. NaN is grey."""
    points = _project_to_2d(vectors.astype(float), ax)
    is_known = ~np.isnan(values[:, 0])
    size = _marker_size(len(points))
    x, y = points.T
    ax.scatter(x[~is_known], y[~is_known], size, color="0.75", marker=".", lw=0)
    shown = ax.scatter(x[is_known], y[is_known], size, values[is_known, 0], cmap=UNSIGNED, lw=0)
    ax.figure.colorbar(shown, ax=ax).set_label(legible(names[0]), **plain())


def _marker_size(num_points: int) -> float:
    return float(np.clip(20_000 / num_points, 8, 40))


def _project_to_2d(points: np.ndarray, ax: Axes) -> np.ndarray:
    """`[N, 2]` coordinates. It also labels the axes."""
    axis = "dimension"
    if points.shape[1] > 2:
        axis = "principal component"
        centred = points - points.mean(axis=0)
        _, _, components = np.linalg.svd(centred, full_matrices=False)
        points = centred @ components[:2].T
    ax.set(xlabel=f"{axis} 1", ylabel=f"{axis} 2")
    return np.pad(points, [(0, 0), (0, 2 - points.shape[1])])


def oversmoothing(
    depths: Sequence[Mapping[str, float]], *, fig: FigureBase | None = None
) -> FigureBase:
    """Accuracy and Dirichlet energy against depth, from the "depths" of `train_nodes`'s metrics.

    If a network is too deep to train, its logits are only noise, and their energy may rise again.

    Args:
        depths: a row for each depth, as `train_nodes(..., depths=[2, 4, 8])` gives them.
        fig: where to draw, by default a new figure.

    >>> rows = [{"depth": 2, "accuracy": 0.8, "energy": 0.1}]
    >>> oversmoothing(rows).axes[1].get_yscale()
    'log'
    """
    fig = figure_or_new(fig, 9, 3.4)
    layers = [row["depth"] for row in depths]
    left, right = fig.subplots(1, 2)
    accuracies = {"accuracy": "trained network", "smoothing_accuracy": "linear baseline on ÂᵏX"}
    for index, (key, name) in enumerate(accuracies.items()):
        if all(key in row for row in depths):
            percents = [100 * row[key] for row in depths]
            left.plot(layers, percents, marker="os"[index], label=name, **style(2 * index))
    left.set(ylabel="validation accuracy (%)", ylim=(0, 103))
    curves = {"energy": "logits of the trained network", "smoothing_energy": "ÂᵏX"}
    for index, (key, name) in enumerate(curves.items()):
        if all(key in row for row in depths):
            energies = [max(row[key], 1e-16) for row in depths]
            right.plot(layers, energies, marker="os"[index], label=name, **style(2 * index))
    right.set(ylabel="Dirichlet energy / squared norm", yscale="log")
    for ax in (left, right):
        ax.legend(frameon=False, fontsize=9, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))
        ax.set(xlabel="number of layers, k", xticks=layers)
        ax.grid(alpha=0.25)
    if all("smoothing_accuracy" in row for row in depths):
        caption = (
            "A drop in the linear baseline shows over-smoothing. "
            "A network far below the baseline failed to train."
        )
        fig.supxlabel(caption, fontsize=9)
    return fig
