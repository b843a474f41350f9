"""An image on its pixel graph, with the weights of Â."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import FigureBase
from matplotlib.patches import Rectangle
from scipy import sparse

from ..graph.graph import Graph
from .canvas import COLOURS

_ZOOM = 4  # The side of an enlarged window, in pixels.


def image_on_graph(image: np.ndarray, graph: Graph, fig: FigureBase) -> None:
    """The whole graph of an `[H, W, C]` uint8 image, and two enlarged windows of it."""
    shape = image.shape[:2]
    a_hat = sparse.triu(graph.renormalized(), format="coo")
    if image.shape[2] != 3:
        image = image[..., :1]
    colours = np.broadcast_to(image, (*shape, 3)) / 255

    contrast = np.abs(np.diff(colours.mean(axis=2), append=0))
    contrast[:, -1] = 0
    sharpest = np.array(np.unravel_index(contrast.argmax(), shape))
    size = np.minimum(shape, _ZOOM)
    origin = np.zeros(2, int)
    corners = {
        "Detail at the highest contrast": np.clip(sharpest - 1, 0, shape - size),
        "Detail at a corner": origin,
    }

    whole, *details = fig.subplots(1, 3)
    _draw(whole, colours, a_hat, origin, np.array(shape))
    whole.set_title(f"One node for each of {graph.num_nodes:,} pixels", fontsize=10)
    for ax, (title, corner), colour in zip(details, corners.items(), COLOURS[1:3], strict=True):
        top, left = corner - 0.5
        frame = Rectangle((left, top), size[1], size[0], fill=False, color=colour, lw=2, zorder=3)
        whole.add_patch(frame)
        _draw(ax, colours, a_hat, corner, size, with_weights=True)
        ax.set_title(title, fontsize=10)
        ax.spines[:].set(color=colour, linewidth=2)
    fig.suptitle(
        "The first test image as a graph, with the GCN edge weights Â = D̃^-1/2 (A + I) D̃^-1/2"
    )
    fig.supxlabel("The number on a node is the weight of its self-loop.", fontsize=9)


def _draw(
    ax: Axes,
    colours: np.ndarray,
    a_hat: sparse.coo_array,
    corner: np.ndarray,
    size: np.ndarray,
    with_weights: bool = False,
) -> None:
    """Draw the window of `size` pixels whose top left is `corner`. Both are (row, column)."""
    points = np.indices(colours.shape[:2]).reshape(2, -1).T
    colours = colours.reshape(-1, 3)
    is_visible = ((points >= corner) & (points < corner + size)).all(axis=1)
    touches_window = is_visible[a_hat.row] | is_visible[a_hat.col]
    edges = np.c_[a_hat.row, a_hat.col][touches_window]
    look = {"colors": COLOURS[5], "linewidths": min(1.5, 20 / size.max()), "zorder": 1}
    ax.add_collection(LineCollection(list(points[edges][..., ::-1]), **look))
    window_points = 110 if with_weights else 170
    ax.scatter(
        points[is_visible, 1],
        points[is_visible, 0],
        s=(window_points / size.max()) ** 2,
        c=colours[is_visible],
        edgecolors="0.5",
        linewidths=0.3,
    )
    if with_weights:
        for edge, weight in zip(edges, a_hat.data[touches_window], strict=True):
            if is_visible[edge].all():
                _write_weight(ax, weight, points[edge], colours[edge[0]])
    top, left = corner - 0.5
    bottom, right = corner + size - 0.5
    ax.set(xlim=(left, right), ylim=(bottom, top), aspect="equal", xlabel="column", ylabel="row")
    ax.locator_params(integer=True)


def _write_weight(ax: Axes, weight: float, ends: np.ndarray, node_colour: np.ndarray) -> None:
    """Write a weight halfway along its edge, which for a self-loop is on the node."""
    down, across = ends[0] - ends[1]
    if down * across < 0:  # Two diagonals cross here, and there is room for only one weight.
        return
    colour = "k"
    box = None
    if down or across:
        box = {"facecolor": "w", "edgecolor": "none", "pad": 1}
    elif node_colour.mean() < 0.5:
        colour = "w"
    y, x = ends.mean(axis=0)
    ax.text(x, y, f"{weight:.2f}", ha="center", va="center", c=colour, size=8, bbox=box)
