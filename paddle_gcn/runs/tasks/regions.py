"""Use a stored classifier of images that sees them as superpixel graphs."""

from typing import Any

import numpy as np
import paddle
from paddle import Tensor

from ...data.graphs.collating import collate
from ...data.images.superpixels import Regions, regions_of, segment, superpixel_graph
from ...graph.graph import without_edges
from ...layers.compass import CompassLayer
from ...layers.monet import MoNetLayer
from ...models.regions import RegionClassifier
from ...ops.kernels.threads import get_num_threads
from ...specs import ImageSpec
from ..folder import SAMPLES
from ..records import Field, Metrics
from ..scores import in_batches
from .base import Exportable, Figures
from .images import StoredImages
from .tensor_form import TensorForm, graph_inputs


class StoredRegions(StoredImages):
    def preset(self, architecture: ImageSpec) -> paddle.nn.Layer:
        return RegionClassifier(architecture)

    def logits(self, images: np.ndarray) -> np.ndarray:
        regions, spec = regions_of(images, get_num_threads(), True), self.config.architecture
        return in_batches(
            lambda some: on_regions(self.network, spec, regions, some), np.arange(len(images))
        )

    def exportable(self, network: paddle.nn.Layer) -> Exportable:
        spec, images = self.config.architecture, self.run.read_arrays(SAMPLES)["images"]
        fields: dict[Field, int] = {"positions": 2}
        inputs, pairs = graph_inputs(spec.shape[2] + 2, fields), list(map(superpixel_graph, images))
        inputs["x"] = inputs["x"]._replace(
            meaning="the regions of superpixel_graph, joined by collate"
        )
        samples = [dict(zip(inputs, collate(some), strict=True)) for some in (pairs[:1], pairs * 2)]
        about = {"preparation": self.preparation._asdict(), "graph": spec.graph}
        return Exportable(TensorForm(network, list(fields)), inputs, samples, about)

    def figures(self, metrics: Metrics) -> Figures:
        from .image_figures import image_figures  # It needs matplotlib.

        samples, names = self.run.read_arrays(SAMPLES), self.config.class_names
        figures = image_figures(None, samples, names)
        if self.own is not None or not self.config.is_own:
            network = self.load()
            figures["filters"] = lambda fig: self._draw(network, samples["images"][0], fig), 10, 7
        return figures

    def _draw(self, network: Any, image: np.ndarray, fig: Any) -> None:
        from ...plotting.canvas import legible, plain, signed_scale
        from ...plotting.regions import evidence, offset_kernels, regions_and_edges

        (x, graph), regions = superpixel_graph(image), segment(image)
        graph = graph if self.config.architecture.graph == "superpixels" else without_edges(graph)
        label = int(network(paddle.to_tensor(x), graph=graph).argmax())
        layers = [
            each for each in network.sublayers() if isinstance(each, CompassLayer | MoNetLayer)
        ]
        top, bottom = fig.subfigures(2, 1, height_ratios=[3, 1]) if layers else (fig, None)
        left, right = top.subplots(1, 2)
        regions_and_edges(left, image, regions, graph)
        left.set_title(f"First test image: {len(x)} regions (orange), edges (blue)", fontsize=11)
        shares = evidence(network, x, graph, label)
        shown = right.imshow(shares[regions], **signed_scale(shares))
        top.colorbar(shown, ax=right, label="contribution to the logit", shrink=0.8)
        name = legible(self.config.class_names[label])
        right.set_title(f"The regions that led to the answer {name}", fontsize=11, **plain())
        right.set(xticks=[], yticks=[])
        if bottom is not None:
            offset_kernels(layers[0], bottom)
            channel = "red" if image.shape[2] == 3 else "brightness"
            title = f"The first layer's weight for a neighbour's {channel}, by where it lies"
            bottom.suptitle(f"{title} (up to 2 regions away)", fontsize=11)


def on_regions(
    network: paddle.nn.Layer, spec: ImageSpec, regions: Regions, chosen: Any, maps: Any = None
) -> Tensor:
    x, graph = regions.batch(chosen, maps)
    graph = graph if spec.graph == "superpixels" else without_edges(graph)
    return network(paddle.to_tensor(x), graph=graph)
