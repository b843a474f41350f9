"""Feature maps, attention weights and saliency maps, for one input image."""

import math
from collections.abc import Sequence

import numpy as np
import paddle
from matplotlib.axes import Axes
from matplotlib.colors import TwoSlopeNorm
from matplotlib.figure import FigureBase
from numpy.typing import ArrayLike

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
_STEPS = 64  # Of the integral in integrated gradients.
_DIRECTIONS = {
    "self": (0, 0),
    "above": (-1, 0),
    "below": (1, 0),
    "left": (0, -1),
    "right": (0, 1),
}


def feature_maps(
    layer: paddle.nn.Layer,
    x: ArrayLike,
    *,
    shape: Shape | None = None,
    fig: FigureBase | None = None,
) -> FigureBase:
    """The first 16 channels of `layer(x)` as feature maps, for one input image.

    Args:
        layer: a graph layer on a pixel grid.
        x: the `[H·W, C]` node features of one image.
        shape: (H, W), if the layer's graph has no positions.
        fig: where to draw, by default a new figure.

    >>> layer = pg.GCNLayer(pg.grid_graph(8, 8), 1, 4)
    >>> len(feature_maps(layer, paddle.rand([64, 1])).axes)  # And a colour bar.
    5
    """
    shape = grid_shape(layer, shape)
    with paddle.no_grad():
        maps = layer(one_signal(layer, x)).numpy().T.reshape(-1, *shape)[:MOST_PANELS]
    fig = figure_or_new(fig, 9, 0.5 + 1.25 * math.ceil(len(maps) / 8))
    titles = [f"filter {index}" for index in range(len(maps))]
    image_panels(fig, maps, titles, "activation", natural_scale(maps))
    fig.suptitle("Feature maps", fontsize=11)
    return fig


def class_attributions(
    attributions: np.ndarray, class_names: Sequence[str], fig: FigureBase
) -> None:
    """`[classes, H, W]` attribution maps for the logits of at most ten classes."""
    titles = [legible(name) for name in class_names[: len(attributions)]]
    image_panels(fig, attributions, titles, "attribution", signed_scale(attributions), columns=10)


def attention(
    layer: paddle.nn.Layer,
    x: ArrayLike,
    *,
    shape: Shape | None = None,
    fig: FigureBase | None = None,
) -> FigureBase:
    """A `GATLayer`'s attention weights, from each pixel to itself and its four neighbours.

    It shows the first four heads. Colours are centred on the weight of uniform attention.

    Args:
        layer: a `GATLayer` on a pixel grid.
        x: the `[H·W, C]` node features of one image.
        shape: (H, W), if the layer's graph has no positions.
        fig: where to draw, by default a new figure.

    >>> layer = pg.GATLayer(pg.grid_graph(8, 8), 1, 4, heads=2)
    >>> attention(layer, paddle.rand([64, 1])).axes[0].get_title()
    'head 0: self'
    """
    shape = grid_shape(layer, shape)
    with paddle.no_grad():
        (sources, targets), alpha = layer.attention_weights(one_signal(layer, x))
    offsets = np.subtract(np.divmod(sources, shape[1]), np.divmod(targets, shape[1])).T
    maps = []
    titles = []
    for head, weights in enumerate(alpha.numpy().T[:4]):
        for name, offset in _DIRECTIONS.items():
            has_offset = (offsets == offset).all(axis=1)
            image = np.full(shape, np.nan)
            image.flat[targets[has_offset]] = weights[has_offset]
            maps.append(image)
            titles.append(f"head {head}: {name}")
    uniform = min(1 / np.median(np.bincount(targets)), 0.5)
    scale = {"cmap": SIGNED, "norm": TwoSlopeNorm(uniform, 0, max(np.nanmax(maps), 2 * uniform))}
    fig = figure_or_new(fig, 8, 0.5 + 1.5 * len(maps) / 5)
    image_panels(fig, np.array(maps), titles, "attention α", scale, columns=5)
    fig.suptitle("Attention weights of each pixel, for this image", fontsize=11)
    return fig


def saliency(
    network: paddle.nn.Layer, x: ArrayLike, *, label: int | None = None, ax: Axes | None = None
) -> Axes:
    """A saliency map: how much each pixel of one image contributed to the logit of a class.

    The attributions are integrated gradients with a black baseline (Sundararajan et al. 2017), so
    their sum is about the image's logit minus that of a black image.

    Args:
        network: an `ImageClassifier`, such as that of `load_model`.
        x: the `[H·W, C]` node features of one image.
        label: the index of the class, by default the predicted one.
        ax: where to draw, by default on a new figure.

    >>> saliency(pg.load_model(run), paddle.rand([784, 1])).images[0].get_array().shape
    (28, 28)
    """
    height, width, channels = network.shape
    x = as_array(x).astype(np.float32)
    if x.size != height * width * channels:
        expected = [height * width, channels]
        raise ValueError(f"expected x to be one sample of shape {expected}, got {list(x.shape)}")
    x = x.reshape(1, -1, channels)
    alphas = (np.arange(_STEPS, dtype=np.float32) + 0.5) / _STEPS
    # The path from black to the image. Last comes the image itself, for the prediction.
    path = paddle.to_tensor(np.concatenate([x * alphas[:, None, None], x]), stop_gradient=False)
    was_training = network.training
    network.eval()
    logits = network(path)
    if was_training:
        network.train()
    if label is None:
        label = int(logits[-1].argmax())
    gradients = paddle.grad(logits[:-1, label].sum(), path)[0].numpy()[:-1]
    attributions = (gradients.mean(axis=0) * x[0]).sum(axis=1).reshape(height, width)

    ax = axes_or_new(ax, 4.4, 3.6)
    shown = ax.imshow(attributions, interpolation="nearest", **signed_scale(attributions))
    ax.figure.colorbar(shown, ax=ax, label="attribution", shrink=0.8)
    name = network.class_names[label] if hasattr(network, "class_names") else label
    ax.set(xlabel="column", ylabel="row")
    ax.set_title(f"Saliency for class {legible(name)}", fontsize=11, **plain())
    return ax
