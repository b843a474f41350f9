"""The classifier of superpixel graphs: residual blocks, a readout, and a dense head."""

from itertools import pairwise
from typing import Any

import numpy as np
import paddle
from paddle import Tensor

from ... import ops
from ...graph.graph import Graph
from ...layers.adjacency import require_graph
from ...layers.block import Block
from ...layers.dense import DenseLayer
from ...layers.messages import gather
from ...layers.pooling import readout
from ...layers.tracing import TakesGraph, traced_forward
from ...ops.native import constant
from ...specs import Scaling
from ..families import LAYERS
from ..images.presets import ImageSpec
from ..scaling import scaled

_CENTROID_MEAN, _CENTROID_STD = 0.5, 12**-0.5  # Of points spread evenly from 0 to 1.


class RegionClassifier(TakesGraph):
    """Maps the x and graph of `superpixel_graph`, or a batch of them, to a row of logits each."""

    def __init__(self, spec: ImageSpec) -> None:
        super().__init__()
        channels, self.spec = spec.shape[2], spec
        if not spec.stages or not all(isinstance(stage, int) for stage in spec.stages):
            raise ValueError("superpixels are not pooled; give stages= as one or more widths")
        widths: Any = [channels + 2, *spec.stages]
        layers = (LAYERS[spec.layer](None, *pair, **spec.options) for pair in pairwise(widths))
        self.blocks = paddle.nn.LayerList(list(map(Block, layers)))
        self.hidden = (
            DenseLayer(2 * widths[-1], spec.hidden, activation="relu") if spec.hidden else None
        )
        self.output = DenseLayer(spec.hidden or 2 * widths[-1], spec.num_classes)
        means, deviations = (spec.mean,) * channels, (spec.std,) * channels
        self._scaling = Scaling(
            "columns", (*means, *[_CENTROID_MEAN] * 2), (*deviations, *[_CENTROID_STD] * 2)
        )

    @traced_forward
    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        x, options = scaled(x, self._scaling), {"graph": require_graph(self, graph)}
        if self.spec.options.get("num_edge_features"):  # The offsets, scaled to about ±1.
            centroids = paddle.matmul(x, constant(3 * np.eye(x.shape[-1])[:, -2:], x))
            options["edge_features"] = gather(centroids, graph) - gather(centroids, graph, "target")
        for block in self.blocks:
            x = block(x, **options)
        summary = paddle.concat([readout(x, graph, "mean"), readout(x, graph, "max")], axis=-1)
        if self.hidden is not None:
            summary = self.hidden(summary)
        return self.output(ops.dropout(summary, self.spec.dropout, self.training))
