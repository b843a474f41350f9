"""A picture on its pixel graph, with the weights of Â."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import FigureBase
from matplotlib.patches import Rectangle
from scipy import sparse

from ..graph.graph import Graph
from .canvas import COLOURS

_ZOOM = 4


def picture_on_graph(image: np.ndarray, graph: Graph, fig: FigureBase) -> None:
    """The whole graph of an `[H, W, C]` picture of bytes, and two parts of it enlarged."""
    shape, a_hat = image.shape[:2], sparse.triu(graph.renormalized(), format="coo")
    colours = np.broadcast_to(image if image.shape[2] == 3 else image[..., :1], (*shape, 3)) / 255
    size, steps = np.minimum(shape, _ZOOM), np.abs(np.diff(colours.mean(axis=2), append=0))
    steps[:, -1] = 0
    sharpest = np.array(np.unravel_index(steps.argmax(), shape))
    corners = np.clip(sharpest - 1, 0, shape - size), np.zeros(2, int)
    whole, *parts = fig.subplots(1, 3)
    _draw(whole, colours, a_hat, corners[1], np.array(shape))
    whole.set_title(f"{graph.num_nodes:,} pixels are the nodes", fontsize=10)
    titles = "Enlarged, at the sharpest edge", "Enlarged, at a corner"
    for ax, corner, title, colour in zip(parts, corners, titles, COLOURS[1:3], strict=True):
        left, top = corner[::-1] - 0.5
        whole.add_patch(
            Rectangle((left, top), *size[::-1], fill=False, color=colour, lw=2, zorder=3)
        )
        _draw(ax, colours, a_hat, corner, size, is_labelled=True)
        ax.set_title(title, fontsize=10)
        ax.spines[:].set(color=colour, linewidth=2)
    fig.suptitle(
        "The first test image on its graph, with a GCN's weights Â = D̃^-1/2 (A + I) D̃^-1/2"
    )
    fig.supxlabel("A number on a pixel is the weight of its own loop.", fontsize=9)


def _draw(
    ax: Axes,
    colours: np.ndarray,
    a_hat: sparse.coo_array,
    corner: np.ndarray,
    size: np.ndarray,
    is_labelled: bool = False,
) -> None:
    points = np.indices(colours.shape[:2]).reshape(2, -1).T
    is_seen = ((points >= corner) & (points < corner + size)).all(axis=1)
    touches = is_seen[a_hat.row] | is_seen[a_hat.col]
    ends, colours = np.c_[a_hat.row, a_hat.col][touches], colours.reshape(-1, 3)
    look = {"colors": COLOURS[5], "linewidths": min(1.5, 20 / size.max()), "zorder": 1}
    ax.add_collection(LineCollection(list(points[ends][..., ::-1]), **look))
    area = ((110 if is_labelled else 170) / size.max()) ** 2
    ax.scatter(
        points[is_seen, 1],
        points[is_seen, 0],
        s=area,
        c=colours[is_seen],
        edgecolors="0.5",
        linewidths=0.3,
    )
    for pair, weight in zip(ends, a_hat.data[touches], strict=True) if is_labelled else ():
        steps = np.subtract(*points[pair])
        if is_seen[pair].all() and steps[0] * steps[1] >= 0:  # Of two diagonals that cross, one.
            is_loop, (y, x) = pair[0] == pair[1], points[pair].mean(axis=0)
            colour = "w" if is_loop and colours[pair[0]].mean() < 0.5 else "k"
            box = None if is_loop else {"facecolor": "w", "edgecolor": "none", "pad": 1}
            ax.text(x, y, f"{weight:.2f}", ha="center", va="center", c=colour, size=8, bbox=box)
    (top, left), (bottom, right) = corner - 0.5, corner + size - 0.5
    ax.set(xlim=(left, right), ylim=(bottom, top), aspect="equal", xlabel="column", ylabel="row")
    ax.locator_params(integer=True)
