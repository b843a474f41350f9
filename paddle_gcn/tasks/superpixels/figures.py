"""The figure of a superpixel run: an image's graph, its attribution, and the first kernels."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, cast

import numpy as np
import paddle

from ...graph.graph import without_edges
from ...layers.compass import CompassLayer
from ...layers.monet import MoNetLayer
from ...plotting.canvas import legible, plain, signed_scale
from ...plotting.regions import offset_kernels, region_attributions, regions_and_edges
from .regions import segment, superpixel_graph

if TYPE_CHECKING:
    from matplotlib.figure import Figure, SubFigure


def filters(network: Any, image: np.ndarray, has_edges: bool, fig: Figure) -> None:
    x, graph = superpixel_graph(image)
    regions = segment(image)
    if not has_edges:
        graph = without_edges(graph)
    label = int(network(paddle.to_tensor(x), graph=graph).argmax())
    layers = [each for each in network.sublayers() if isinstance(each, CompassLayer | MoNetLayer)]
    top: Figure | SubFigure = fig
    if layers:  # Only these layers have kernels to show.
        top, bottom = cast(np.ndarray, fig.subfigures(2, 1, height_ratios=[3, 1]))
    left, right = top.subplots(1, 2)
    regions_and_edges(left, image, regions, graph)
    left.set_title(f"First test image: {len(x)} superpixels (orange), edges (blue)", fontsize=11)
    attribution = region_attributions(network, x, graph, label)
    shown = right.imshow(attribution[regions], **signed_scale(attribution))
    top.colorbar(shown, ax=right, label="contribution to that output", shrink=0.8)
    name = legible(network.class_names[label])
    right.set_title(f"Superpixels that raise (red) the output {name}", fontsize=11, **plain())
    right.set(xticks=[], yticks=[])
    if layers:
        offset_kernels(layers[0], bottom)
        channel = "red" if image.shape[2] == 3 else "brightness"
        title = f"The first layer's weight for a neighbour's {channel}, by its offset"
        bottom.suptitle(f"{title} (up to 2 superpixels away)", fontsize=11)
