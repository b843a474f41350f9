"""The figure of a superpixel run: an image's regions, their effect, and the first kernels."""

from typing import Any

import numpy as np
import paddle

from ...graph.graph import without_edges
from ...layers.compass import CompassLayer
from ...layers.monet import MoNetLayer
from ...plotting.canvas import legible, plain, signed_scale
from ...plotting.regions import evidence, offset_kernels, regions_and_edges
from .regions import segment, superpixel_graph


def filters(network: Any, image: np.ndarray, has_edges: bool, fig: Any) -> None:
    (x, graph), regions = superpixel_graph(image), segment(image)
    graph = graph if has_edges else without_edges(graph)
    label = int(network(paddle.to_tensor(x), graph=graph).argmax())
    layers = [each for each in network.sublayers() if isinstance(each, CompassLayer | MoNetLayer)]
    top, bottom = fig.subfigures(2, 1, height_ratios=[3, 1]) if layers else (fig, None)
    left, right = top.subplots(1, 2)
    regions_and_edges(left, image, regions, graph)
    left.set_title(f"First test image: {len(x)} regions (orange), edges (blue)", fontsize=11)
    shares = evidence(network, x, graph, label)
    shown = right.imshow(shares[regions], **signed_scale(shares))
    top.colorbar(shown, ax=right, label="contribution to that output", shrink=0.8)
    name = legible(network.class_names[label])
    right.set_title(f"The regions that raised (red) the output {name}", fontsize=11, **plain())
    right.set(xticks=[], yticks=[])
    if bottom is not None:
        offset_kernels(layers[0], bottom)
        channel = "red" if image.shape[2] == 3 else "brightness"
        title = f"The first layer's weight for a neighbour's {channel}, by where it lies"
        bottom.suptitle(f"{title} (up to 2 regions away)", fontsize=11)
