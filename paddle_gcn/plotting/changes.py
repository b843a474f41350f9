"""Weights at initialization and after training, and how much each layer changed."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import FigureBase

from .canvas import COLOURS, legible, plain, signed_scale, sparse_ticks, write_values

_STAGES = "initial", "trained", "change"
_MOST_WRITTEN_VALUES = 16


def movements(names: Sequence[str], changes: Sequence[float], fig: FigureBase) -> None:
    """A bar for each layer's relative weight change, ‖W − W₀‖ / ‖W₀‖."""
    ax = fig.subplots()
    bars = ax.bar(range(len(names)), changes, 0.6, color=COLOURS[0])
    ax.bar_label(bars, fmt="{:.0%}", fontsize=8)
    look: dict[str, Any] = {"fontsize": 8} | plain()
    if len(names) > 12:
        look["rotation"] = 90
    ax.set_xticks(range(len(names)), [legible(name, 22) for name in names], **look)
    ax.set(ylabel="‖W − W₀‖ / ‖W₀‖", yticks=[], ymargin=0.2)
    fig.suptitle("Relative change of each layer's weights since initialization", fontsize=11)


def matrices(
    initial: np.ndarray, trained: np.ndarray, rows: Sequence[str], fig: FigureBase
) -> None:
    """A `[rows, filters]` matrix before and after training, and the change, on one scale."""
    stages = np.array([initial, trained, trained - initial])
    scale = signed_scale(stages)
    axes = fig.subplots(1, 3, sharey=True)
    for ax, values, title in zip(axes, stages, _STAGES, strict=True):
        shown = ax.imshow(values, aspect="auto", interpolation="nearest", **scale)
        filters = values.shape[1]
        ax.set(xlabel="filter", xticks=range(0, filters, math.ceil(filters / 8)))
        ax.set_title(title, fontsize=9)
        if values.size <= _MOST_WRITTEN_VALUES:
            write_values(ax, values, scale["vmax"], fontsize=8)
    ticks = sparse_ticks(len(rows), about=5)
    axes[0].set_yticks(ticks, [rows[tick] for tick in ticks], fontsize=8)
    fig.colorbar(shown, ax=axes, label="value", shrink=0.9, aspect=10, pad=0.02)


def pictures(
    initial: np.ndarray, trained: np.ndarray, titles: Sequence[str], fig: FigureBase
) -> None:
    """`[n, H, W]` filters before and after training, in two rows on one scale."""
    stages = np.array([initial, trained])
    scale = signed_scale(stages)
    axes = fig.subplots(2, len(titles), squeeze=False)
    for (row, column), ax in np.ndenumerate(axes):
        shown = ax.imshow(stages[row, column], interpolation="nearest", **scale)
        ax.set(xticks=[], yticks=[])
        if column == 0:
            ax.set_ylabel(_STAGES[row])
        if row == 0:
            ax.set_title(titles[column], fontsize=8)
    fig.colorbar(shown, ax=axes, label="value", shrink=0.9, aspect=10, pad=0.02)
