"""What a layer or a network does with one input."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import paddle
from matplotlib.axes import Axes
from matplotlib.colors import TwoSlopeNorm
from matplotlib.figure import FigureBase

from ..checks import as_array
from .canvas import (
    SIGNED,
    axes_or_new,
    figure_or_new,
    image_panels,
    legible,
    natural_scale,
    plain,
    signed_scale,
)
from .probes import Shape, grid_shape, one_signal

MOST_PANELS = 16
_DIRECTIONS = {
    "itself": (0, 0),
    "above": (-1, 0),
    "below": (1, 0),
    "left": (0, -1),
    "right": (0, 1),
}


def feature_maps(
    layer: Any, x: Any, *, shape: Shape | None = None, fig: FigureBase | None = None
) -> FigureBase:
    """The first 16 channels of `layer(x)` as images, for one `[H·W, C]` signal.

    Args:
        layer: a graph layer on a pixel grid.
        x: one `[H·W, C]` signal.
        shape: (H, W), if the layer's graph has no positions.
        fig: where to draw, by default a new figure.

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


def class_evidence(shares: np.ndarray, class_names: Sequence[str], fig: FigureBase) -> None:
    """`[classes, H, W]` shares of the logits of at most ten classes."""
    titles = [legible(name) for name in class_names[: len(shares)]]
    image_panels(fig, shares, titles, "contribution", signed_scale(shares), columns=10)


def attention(
    layer: Any, x: Any, *, shape: Shape | None = None, fig: FigureBase | None = None
) -> FigureBase:
    """The weight that each pixel gives itself and its four neighbours, for a `GATLayer`'s heads.

    It shows the first four heads. Colours are centred on the weight of uniform attention.

    Args:
        layer: a `GATLayer` on a pixel grid.
        x: one `[H·W, C]` signal.
        shape: (H, W), if the layer's graph has no positions.
        fig: where to draw, by default a new figure.

    >>> layer = pg.GATLayer(pg.grid_graph(8, 8), 1, 4, heads=2)
    >>> attention(layer, paddle.rand([64, 1])).axes[0].get_title()
    'head 0: itself'
    """
    shape = grid_shape(layer, shape)
    with paddle.no_grad():
        (sources, targets), alpha = layer.attention_weights(one_signal(layer, x))
    steps = np.subtract(np.divmod(sources, shape[1]), np.divmod(targets, shape[1])).T
    maps, titles = [], []
    for head, weights in enumerate(alpha.numpy().T[:4]):
        for name, step in _DIRECTIONS.items():
            image, is_that_way = np.full(shape, np.nan), (steps == step).all(axis=1)
            image.flat[targets[is_that_way]] = weights[is_that_way]
            maps.append(image)
            titles.append(f"head {head}: {name}")
    uniform = min(1 / np.median(np.bincount(targets)), 0.5)
    scale = {"cmap": SIGNED, "norm": TwoSlopeNorm(uniform, 0, max(np.nanmax(maps), 2 * uniform))}
    fig = figure_or_new(fig, 8, 0.5 + 1.5 * len(maps) / 5)
    image_panels(fig, np.array(maps), titles, "attention α", scale, columns=5)
    fig.suptitle("Where each pixel attends, for this image", fontsize=11)
    return fig


def saliency(network: Any, x: Any, *, label: int | None = None, ax: Axes | None = None) -> Axes:
    """Which pixels of one `[H·W, C]` signal drove an `ImageClassifier` towards a class.

    These are integrated gradients from a black image (Sundararajan et al. 2017), so they add up to
    about the rise in the logit.

    Args:
        network: an `ImageClassifier`, such as that of `load_model`.
        x: one `[H·W, C]` signal.
        label: the number of the class, by default the predicted one.
        ax: where to draw, by default on a new figure.

    >>> saliency(pg.load_model(run), paddle.rand([784, 1])).images[0].get_array().shape
    (28, 28)
    """
    height, width, channels = network.shape
    x = as_array(x).astype(np.float32)
    if x.size != height * width * channels:
        raise ValueError(
            f"expected one signal of {[height * width, channels]}, got {list(x.shape)}"
        )
    x, shares = x.reshape(1, -1, channels), (np.arange(64, dtype=np.float32) + 0.5) / 64
    path = paddle.to_tensor(np.concatenate([x * shares[:, None, None], x]), stop_gradient=False)
    was_training = network.training
    network.eval()
    logits = network(path)
    if was_training:
        network.train()
    label = int(logits[-1].argmax()) if label is None else label
    slopes = paddle.grad(logits[:-1, label].sum(), path)[0].numpy()[:-1]
    credit = (slopes.mean(axis=0) * x[0]).sum(axis=1).reshape(height, width)

    ax = axes_or_new(ax, 4.4, 3.6)
    shown = ax.imshow(credit, interpolation="nearest", **signed_scale(credit))
    ax.figure.colorbar(shown, ax=ax, label="contribution", shrink=0.8)
    name = network.class_names[label] if hasattr(network, "class_names") else label
    ax.set(xlabel="column", ylabel="row")
    ax.set_title(f"evidence for {legible(name)}", fontsize=11, **plain())
    return ax
