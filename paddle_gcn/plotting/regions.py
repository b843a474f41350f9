"""An image as a graph of superpixels, and what a network makes of it."""

from typing import Any

import numpy as np
import paddle
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import FigureBase

from ..graph.graph import Graph
from ..layers import compass
from .canvas import COLOURS, image_panels, show_picture, signed_scale

_STEPS = 32


def regions_and_edges(ax: Axes, image: np.ndarray, regions: np.ndarray, graph: Graph) -> None:
    """`regions` is `[H, W]`, the node of each pixel."""
    show_picture(ax, image)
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


def evidence(network: Any, x: np.ndarray, graph: Graph, label: int) -> np.ndarray:
    """Each region's share of a logit: integrated gradients from the same regions in black."""
    shares = (np.arange(_STEPS, dtype=np.float32)[:, None, None] + 0.5) / _STEPS
    colours = x * (np.arange(x.shape[1]) < x.shape[1] - 2)
    path = paddle.to_tensor(np.concatenate(x - (1 - shares) * colours), stop_gradient=False)
    logits = network(path, graph=Graph.batch([graph] * _STEPS))
    slopes = paddle.grad(logits[:, label].sum(), path)[0].numpy().reshape(_STEPS, *x.shape)
    return (slopes.mean(axis=0) * colours).sum(axis=1)


def offset_kernels(layer: Any, fig: FigureBase) -> None:
    """Σₖ wₖ(u) Wₖ from channel 0, for the first filters of a `CompassLayer` or a `MoNetLayer`."""
    offsets, weight = np.mgrid[-2:2:41j, -2:2:41j], layer.weight.numpy()[:, 0, :8]
    if isinstance(layer, compass.CompassLayer):
        gaussians, weight = np.array(compass.gaussians(*offsets)), weight[1:]
    else:
        means, widths = layer.means.numpy(), np.exp(layer.log_widths.numpy())
        away = (offsets - means[..., None, None]) / widths[..., None, None]
        gaussians = np.exp(-0.5 * (away**2).sum(axis=1))
    kernels = np.einsum("kf,kyx->fyx", weight, gaussians)
    titles = [f"filter {index}" for index in range(len(kernels))]
    image_panels(fig, kernels, titles, "weight", signed_scale(kernels))
