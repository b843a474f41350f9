"""The figures of an image run: its graph, its layers and its mistakes."""

import copy
from typing import Any

import numpy as np
import paddle

from ... import plotting
from ...graph.graph import Graph
from ...layers.base import GraphLayer
from ...layers.gcn import GCNLayer
from ...layers.gin import GINLayer
from ...objectives import Objective
from ...plotting.activations import class_evidence
from ...plotting.canvas import image_panels, legible, plain, show_picture, signed_scale
from ...plotting.pixel_graph import picture_on_graph
from ...plotting.predictions import captioned
from ...reports import report_of
from ...runs.folder import Arrays
from ...runs.networks import Call, calls_to
from ...runs.task import Figures
from .changes import Row, rows_of_changes
from .data import to_signal
from .network import ImageClassifier
from .starts import MOVED


def mistakes(samples: Arrays, objective: Objective, fig: Any) -> None:
    images, targets, outputs = (samples[key][1:] for key in ("images", "labels", "logits"))
    if objective.has_classes:
        plotting.mistakes(images, targets, outputs, objective.names, fig=fig)
        return
    said = map(report_of(objective).caption, objective.predicted_targets(outputs))
    pairs = zip(map(report_of(objective).caption, targets), said, strict=True)
    captioned(fig, images, list(pairs), "The largest errors")


def of_layers(network: Any, samples: Arrays, caption: str) -> Figures:
    """There are none if the network has no graph layer on the pixels."""
    image = samples["images"][0]
    if (call := _first_call(network, image)) is None:
        return {}
    rows = list(rows_of_changes(network, samples)) if len(samples.get(MOVED, ())) else []
    if not (rows and isinstance(call.layer, GCNLayer)):  # The rows above show all that it has.
        rows.append(Row(lambda fig: _first_layer(call, image, fig), 3))
    height = 0.7 + 1.25 * min(2, -(-call.layer.num_filters // 8))
    rows.append(Row(lambda fig: _feature_maps(call, image, caption, fig), height))
    if isinstance(network, ImageClassifier):
        rows.append(Row(lambda fig: _head(network, call.x, fig), 1.7))
    heights = [row.height for row in rows]

    def draw(fig: Any) -> None:
        parts = fig.subfigures(len(rows), 1, height_ratios=heights, hspace=0.04)
        for row, part in zip(rows, parts, strict=True):
            row.draw(part)

    figures: Figures = {"filters": (draw, 11, sum(heights))}
    if isinstance(call.graph, Graph):
        figures["graph"] = lambda fig: picture_on_graph(image, call.graph, fig), 12, 4.7
    return figures


def _first_call(network: paddle.nn.Layer, image: np.ndarray) -> Call | None:
    """The first graph layer that works on all the pixels, holding the graph that it was given."""
    layers = [each for each in network.sublayers(True) if isinstance(each, GraphLayer)]
    signal = paddle.to_tensor(to_signal(image[None]))
    for layer, x, given in calls_to(layers, lambda: network(signal)):
        graph = layer.graph if given is None else given
        if getattr(graph, "num_nodes", None) == signal.shape[1] == x.size // layer.num_signals:
            layer = copy.copy(layer)
            vars(layer)["graph"] = graph
            return Call(layer, x.reshape([1, -1, layer.num_signals]), graph)
    return None


def _first_layer(call: Call, image: np.ndarray, fig: Any) -> None:
    (first, x, _), shape = call, (image.shape[0], image.shape[1])
    fig.supylabel("the first layer, trained", fontsize=10)
    if isinstance(first, GINLayer):  # Its filters are the feature maps below, so show their input.
        epsilon = np.asarray(first.epsilon).item()
        summed = (first.graph.adjacency @ x[0].numpy())[:, 0]
        own = (1 + epsilon) * x[0].numpy()[:, 0]
        maps = np.array([own, summed, own + summed]).reshape(3, *shape)
        titles = ["(1 + ε) x", "the neighbours' sum", "both: the MLP's input"]
        image_panels(fig, maps, titles, "value (channel 0)", signed_scale(maps))
        fig.suptitle(f"GIN's sum for the image below, with ε = {epsilon:.2f}", fontsize=11)
    else:
        plotting.filters(first, x, shape=shape, fig=fig)


def _feature_maps(call: Call, image: np.ndarray, name: str, fig: Any) -> None:
    left, right = fig.subfigures(1, 2, width_ratios=[1, 6])
    ax = left.subplots()
    show_picture(ax, image)
    ax.set_title(f"first test image:\n{legible(name)}", fontsize=9, **plain())
    plotting.feature_maps(call.layer, call.x, shape=(image.shape[0], image.shape[1]), fig=right)
    right.suptitle("The first layer's feature maps for that image", fontsize=11)


def _head(network: ImageClassifier, x: paddle.Tensor, fig: Any) -> None:
    class_evidence(_evidence(network, x), network.class_names, fig)
    title = "The areas of that image that raise (red) or lower (blue) each output"
    fig.suptitle(title, fontsize=11)


def _evidence(network: ImageClassifier, x: paddle.Tensor) -> np.ndarray:
    """`[classes, H, W]`: ∂logit/∂feature, times what the feature has above a black image's."""
    cut = len(network.features) - network.spec.residual
    body, mean = network.features[:cut], network.features[cut:]
    with paddle.no_grad():
        features = body(x)
        rise = features - body(network.standardize(paddle.zeros_like(x)))
    classes = min(10, network.output.num_filters)
    copies = features.tile([classes, 1, 1])
    copies.stop_gradient = False
    (slopes,) = paddle.grad(paddle.diagonal(network.head(mean(copies))).sum(), copies)
    return (slopes * rise).sum(axis=2).numpy().reshape(classes, *network.feature_grid)
