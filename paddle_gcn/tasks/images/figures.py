"""The figures of an image run: its graph, its layers and its mistakes."""

from __future__ import annotations

import copy
import math
from typing import TYPE_CHECKING, cast

import numpy as np
import paddle

from ... import plotting
from ...graph.graph import Graph
from ...layers.base import GraphLayer
from ...layers.gcn import GCNLayer
from ...layers.gin import GINLayer
from ...objectives import Objective
from ...plotting.activations import class_attributions
from ...plotting.canvas import image_panels, legible, plain, show_image, signed_scale
from ...plotting.pixel_graph import image_on_graph
from ...plotting.predictions import captioned
from ...reports import report_of
from ...runs.folder import Arrays
from ...runs.networks import Call, calls_to
from ...runs.task import Figures
from .data import to_signal
from .initial_weights import RELATIVE_CHANGES
from .network import ImageClassifier
from .weight_changes import FigureRow, weight_change_rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure, SubFigure


def mistakes(samples: Arrays, objective: Objective, fig: Figure) -> None:
    # Sample 0 is the first test image. The worst predictions follow it.
    images = samples["images"][1:]
    targets = samples["labels"][1:]
    outputs = samples["logits"][1:]
    if objective.has_classes:
        plotting.mistakes(images, targets, outputs, objective.names, fig=fig)
        return
    caption = report_of(objective).caption
    predictions = objective.predicted_targets(outputs)
    pairs = zip(map(caption, targets), map(caption, predictions), strict=True)
    captioned(fig, images, list(pairs), "The largest errors")


def layer_figures(network: paddle.nn.Layer, samples: Arrays, caption: str) -> Figures:
    """`filters.png` and `graph.png`, if the network has a graph layer on the whole pixel grid."""
    image = samples["images"][0]
    call = _first_call(network, image)
    if call is None:
        return {}
    rows: list[FigureRow] = []
    if len(samples.get(RELATIVE_CHANGES, ())):
        rows += weight_change_rows(network, samples)
    # A GCN layer has nothing to show but its weights, which the rows above already have.
    if not (rows and isinstance(call.layer, GCNLayer)):
        rows.append(FigureRow(lambda fig: _first_layer(call, image, fig), 3))
    rows_of_maps = min(2, math.ceil(call.layer.num_filters / 8))
    height = 0.7 + 1.25 * rows_of_maps
    rows.append(FigureRow(lambda fig: _feature_maps(call, image, caption, fig), height))
    if isinstance(network, ImageClassifier):
        rows.append(FigureRow(lambda fig: _attribution_row(network, call.x, fig), 1.7))
    heights = [row.height for row in rows]

    def draw(fig: Figure) -> None:
        subfigures = cast(
            np.ndarray, fig.subfigures(len(rows), 1, height_ratios=heights, hspace=0.04)
        )
        for row, subfigure in zip(rows, subfigures, strict=True):
            row.draw(subfigure)

    figures: Figures = {"filters": (draw, 11, sum(heights))}
    if isinstance(call.graph, Graph):
        figures["graph"] = lambda fig: image_on_graph(image, call.graph, fig), 12, 4.7
    return figures


def _first_call(network: paddle.nn.Layer, image: np.ndarray) -> Call | None:
    """The first call of a graph layer on all pixels. Its layer is a copy that holds the graph."""
    layers = [each for each in network.sublayers(True) if isinstance(each, GraphLayer)]
    signal = paddle.to_tensor(to_signal(image[None]))
    for layer, x, given in calls_to(layers, lambda: network(signal)):
        graph = layer.graph if given is None else given
        if getattr(graph, "num_nodes", None) == signal.shape[1] == x.size // layer.num_signals:
            layer = copy.copy(layer)
            vars(layer)["graph"] = graph
            return Call(layer, x.reshape([1, -1, layer.num_signals]), graph)
    return None


def _first_layer(call: Call, image: np.ndarray, fig: SubFigure) -> None:
    first, x, _ = call
    shape = image.shape[0], image.shape[1]
    fig.supylabel("the first layer, trained", fontsize=10)
    if isinstance(first, GINLayer):  # Its filters are the feature maps below, so show their input.
        epsilon = np.asarray(first.epsilon).item()
        neighbours = (first.graph.adjacency @ x[0].numpy())[:, 0]
        centre = (1 + epsilon) * x[0].numpy()[:, 0]
        maps = np.array([centre, neighbours, centre + neighbours]).reshape(3, *shape)
        titles = ["(1 + ε) x", "the neighbours' sum", "both: the MLP's input"]
        image_panels(fig, maps, titles, "value (channel 0)", signed_scale(maps))
        fig.suptitle(f"GIN's sum for the image below, with ε = {epsilon:.2f}", fontsize=11)
    else:
        plotting.filters(first, x, shape=shape, fig=fig)


def _feature_maps(call: Call, image: np.ndarray, name: str, fig: SubFigure) -> None:
    left, right = cast(np.ndarray, fig.subfigures(1, 2, width_ratios=[1, 6]))
    ax = left.subplots()
    show_image(ax, image)
    ax.set_title(f"first test image:\n{legible(name)}", fontsize=9, **plain())
    plotting.feature_maps(call.layer, call.x, shape=(image.shape[0], image.shape[1]), fig=right)
    right.suptitle("The first layer's feature maps for that image", fontsize=11)


def _attribution_row(network: ImageClassifier, x: paddle.Tensor, fig: SubFigure) -> None:
    class_attributions(_attribution(network, x), network.class_names, fig)
    title = "Attribution: the areas of that image that raise (red) or lower (blue) each output"
    fig.suptitle(title, fontsize=11)


def _attribution(network: ImageClassifier, x: paddle.Tensor) -> np.ndarray:
    """`[classes, H, W]`: gradient × (features − the features of a black image)."""
    num_stages = len(network.features)
    if network.spec.residual:
        num_stages -= 1  # The final mean pooling would hide the positions.
    body = network.features[:num_stages]
    mean_pool = network.features[num_stages:]
    with paddle.no_grad():
        features = body(x)
        above_baseline = features - body(network.standardize(paddle.zeros_like(x)))
    classes = min(10, network.output.num_filters)
    # With a copy for each class, one backward pass gives the gradients of all classes.
    copies = features.tile([classes, 1, 1])
    copies.stop_gradient = False
    (gradients,) = paddle.grad(paddle.diagonal(network.head(mean_pool(copies))).sum(), copies)
    return (gradients * above_baseline).sum(axis=2).numpy().reshape(classes, *network.feature_grid)
