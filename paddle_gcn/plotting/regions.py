"""An image as a graph of superpixels, their attributions, and the learned kernels."""

import numpy as np
import paddle
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import FigureBase

from ..graph.graph import Graph
from ..layers import compass
from ..layers.monet import MoNetLayer
from .canvas import COLOURS, image_panels, show_image, signed_scale

_STEPS = 32  # Of the integral in integrated gradients.


def regions_and_edges(ax: Axes, image: np.ndarray, regions: np.ndarray, graph: Graph) -> None:
    """Draw the superpixels and their graph. `regions` is `[H, W]`: the node of each pixel."""
    show_image(ax, image)
    rows, columns = np.indices(regions.shape)
    borders = [
        [(x + 0.5, y - 0.5), (x + 0.5, y + 0.5)] for y, x in np.argwhere(np.diff(regions, axis=1))
    ]
    borders += [
        [(x - 0.5, y + 0.5), (x + 0.5, y + 0.5)] for y, x in np.argwhere(np.diff(regions, axis=0))
    ]
    sizes = np.bincount(regions.ravel())
    centres = np.array(
        [np.bincount(regions.ravel(), each.ravel()) / sizes for each in (columns, rows)]
    ).T
    ax.add_collection(LineCollection(borders, colors=COLOURS[4], linewidths=0.9))
    ax.add_collection(
        LineCollection(list(centres[graph.edges.T]), colors=COLOURS[5], linewidths=0.4)
    )
    ax.plot(*centres.T, "o", color=COLOURS[5], markersize=2.5)


def region_attributions(
    network: paddle.nn.Layer, x: np.ndarray, graph: Graph, label: int
) -> np.ndarray:
    """Each superpixel's attribution for a logit, by integrated gradients.

    The baseline has the same superpixels in black.
    """
    alphas = (np.arange(_STEPS, dtype=np.float32)[:, None, None] + 0.5) / _STEPS
    is_colour = np.arange(x.shape[1]) < x.shape[1] - 2  # The last two features are the position.
    colours = x * is_colour
    path = paddle.to_tensor(np.concatenate(x - (1 - alphas) * colours), stop_gradient=False)
    logits = network(path, graph=Graph.batch([graph] * _STEPS))
    gradients = paddle.grad(logits[:, label].sum(), path)[0].numpy().reshape(_STEPS, *x.shape)
    return (gradients.mean(axis=0) * colours).sum(axis=1)


def offset_kernels(layer: compass.CompassLayer | MoNetLayer, fig: FigureBase) -> None:
    """Draw the continuous kernel Σₖ wₖ(u) Wₖ from channel 0 to each of the first eight filters."""
    offsets = np.mgrid[-2:2:41j, -2:2:41j]
    weight = layer.weight.numpy()[:, 0, :8]
    if isinstance(layer, compass.CompassLayer):
        gaussians = np.array(compass.gaussians(*offsets))
        weight = weight[1:]  # The first matrix is for the node itself.
    else:
        means = layer.means.numpy()
        widths = np.exp(layer.log_widths.numpy())
        z_scores = (offsets - means[..., None, None]) / widths[..., None, None]
        gaussians = np.exp(-0.5 * (z_scores**2).sum(axis=1))
    kernels = np.einsum("kf,kyx->fyx", weight, gaussians)
    titles = [f"filter {index}" for index in range(len(kernels))]
    image_panels(fig, kernels, titles, "weight", signed_scale(kernels))
