"""What a layer or a network does with one input."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import paddle
from matplotlib.figure import FigureBase

from .canvas import figure_or_new, image_panels, legible, natural_scale, signed_scale
from .probes import Shape, grid_shape, one_signal

MOST_PANELS = 16


def feature_maps(
    layer: Any, x: Any, *, shape: Shape | None = None, fig: FigureBase | None = None
) -> FigureBase:
    """The first 16 channels of `layer(x)` as images, for one `[H·W, C]` signal.

    >>> layer = pg.GCNLayer(pg.grid_graph(8, 8), 1, 4)
    >>> len(feature_maps(layer, paddle.rand([64, 1])).axes)  # And a colour bar.
    5
    """
    shape = grid_shape(layer, shape)
    with paddle.no_grad():
        maps = layer(one_signal(layer, x)).numpy().T.reshape(-1, *shape)[:MOST_PANELS]
    fig = figure_or_new(fig, 9, 0.5 + 1.25 * -(-len(maps) // 8))
    titles = [f"filter {index}" for index in range(len(maps))]
    image_panels(fig, maps, titles, "activation", natural_scale(maps))
    fig.suptitle("Feature maps", fontsize=11)
    return fig


def class_weights(weights: np.ndarray, class_names: Sequence[str], fig: FigureBase) -> None:
    """A head's `[classes, H, W]` weights, for the first ten classes."""
    titles = [legible(name) for name in class_names[:10]]
    image_panels(fig, weights[:10], titles, "weight", signed_scale(weights[:10]), columns=10)
