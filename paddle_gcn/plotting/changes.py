"""What training changed: how far each layer moved, and its start beside its result."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import FigureBase

from .canvas import COLOURS, legible, plain, signed_scale

_STAGES = "start", "trained", "change"
_MOST_NUMBERS = 16


def movements(names: Sequence[str], shares: Sequence[float], fig: FigureBase) -> None:
    """`shares` are each layer's ‖W − W₀‖ / ‖W₀‖."""
    ax = fig.subplots()
    bars = ax.bar(range(len(names)), shares, 0.6, color=COLOURS[0])
    ax.bar_label(bars, fmt="{:.0%}", fontsize=8)
    look: dict[str, Any] = {"fontsize": 8, "rotation": 90 * (len(names) > 12)} | plain()
    ax.set_xticks(range(len(names)), [legible(name, 22) for name in names], **look)
    ax.set(ylabel="‖W − W₀‖ / ‖W₀‖", yticks=[], ymargin=0.2)
    fig.suptitle("How far training moved each layer's weights from their start", fontsize=11)


def matrices(start: np.ndarray, end: np.ndarray, rows: Sequence[str], fig: FigureBase) -> None:
    """A `[rows, filters]` matrix before and after training, and the change, on one scale."""
    stages = np.array([start, end, end - start])
    scale, axes = signed_scale(stages), fig.subplots(1, 3, sharey=True)
    for ax, values, title in zip(axes, stages, _STAGES, strict=True):
        shown = ax.imshow(values, aspect="auto", interpolation="nearest", **scale)
        ax.set(xlabel="filter", xticks=range(0, values.shape[1], -(-values.shape[1] // 8)))
        ax.set_title(title, fontsize=9)
        for (y, x), value in np.ndenumerate(values) if values.size <= _MOST_NUMBERS else ():
            colour = "w" if abs(value) > 0.6 * scale["vmax"] else "k"
            ax.text(x, y, f"{value:.2f}", ha="center", va="center", color=colour, fontsize=8)
    places = sorted({*range(0, len(rows) - 1, -(-len(rows) // 5)), len(rows) - 1})
    axes[0].set_yticks(places, [rows[place] for place in places], fontsize=8)
    fig.colorbar(shown, ax=axes, label="value", shrink=0.9, aspect=10, pad=0.02)


def pictures(start: np.ndarray, end: np.ndarray, titles: Sequence[str], fig: FigureBase) -> None:
    """`[n, H, W]` filters before and after training, in two rows on one scale."""
    stages = np.array([start, end])
    scale, axes = signed_scale(stages), fig.subplots(2, len(titles), squeeze=False)
    for (row, column), ax in np.ndenumerate(axes):
        shown = ax.imshow(stages[row, column], interpolation="nearest", **scale)
        ax.set(xticks=[], yticks=[], ylabel="" if column else _STAGES[row])
        ax.set_title("" if row else titles[column], fontsize=8)
    fig.colorbar(shown, ax=axes, label="value", shrink=0.9, aspect=10, pad=0.02)
