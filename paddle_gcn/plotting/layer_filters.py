"""What each kind of layer has learned, drawn in the way that is true to it."""

from typing import Any

import numpy as np
from matplotlib.figure import FigureBase
from matplotlib.ticker import MaxNLocator

from ..layers.gcn import GCNLayer, a_hat
from .canvas import figure_or_new, signed_scale
from .probes import Shape, centre, crop_to_support, grid_shape


def filters(
    layer: Any, x: Any = None, *, shape: Shape | None = None, fig: FigureBase | None = None
) -> FigureBase:
    """Draw a layer on a pixel grid. `shape` is needed if its graph has no positions.

    >>> filters(pg.GCNLayer(pg.grid_graph(8, 8), 1, 4)).subfigs[0].get_suptitle()
    'The one fixed stencil: a row of Â'
    """
    shape, fig = grid_shape(layer, shape), figure_or_new(fig, 10, 3.2)
    if isinstance(layer, GCNLayer):
        _gcn(layer, shape, fig)
    return fig


def _gcn(layer: GCNLayer, shape: Shape, fig: FigureBase) -> None:
    left, right = fig.subfigures(1, 2, width_ratios=[1, 2])
    row = a_hat(layer.graph).matrix[[centre(shape)]].toarray()
    stencil, ax = crop_to_support(row.reshape(1, *shape))[0], left.subplots()
    ax.imshow(stencil, cmap="Greys", vmin=0, vmax=2 * np.abs(stencil).max())
    if len(stencil) <= 7:
        for y, x in np.argwhere(stencil):
            ax.text(x, y, f"{stencil[y, x]:.2f}", ha="center", va="center", color="w", fontsize=9)
    ax.set(xticks=[], yticks=[], xlabel="columns", ylabel="rows")
    left.suptitle("The one fixed stencil: a row of Â", fontsize=11)

    weight, ax = layer.weight.numpy(), right.subplots()
    shown = ax.imshow(weight, aspect="auto" if len(weight) > 4 else 1.5, **signed_scale(weight))
    ax.set(xlabel="filter", ylabel="input channel")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    right.colorbar(shown, ax=ax, label="weight", shrink=0.8, aspect=12, pad=0.02)
    right.suptitle("The learned W, which only mixes channels", fontsize=11)
