"""The classifier of superpixel graphs: residual blocks, a readout, and a dense head."""

from itertools import pairwise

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

# The mean and the standard deviation of a uniform distribution on 0..1.
_CENTROID_MEAN = 0.5
_CENTROID_STD = 12**-0.5


class RegionClassifier(TakesGraph):
    """Maps the x and graph of `superpixel_graph`, or a batch of them, to a row of logits each."""

    def __init__(self, spec: ImageSpec) -> None:
        super().__init__()
        self.spec = spec
        widths = [stage for stage in spec.stages if isinstance(stage, int)]
        if not widths or len(widths) < len(spec.stages):
            raise ValueError("superpixels are not pooled; give stages= as one or more widths")
        channels = spec.shape[2]
        make_layer = LAYERS[spec.layer]
        # A node's features are its mean colour, and the row and column of its centroid.
        blocks = [
            Block(make_layer(None, in_channels, out_channels, **spec.options))
            for in_channels, out_channels in pairwise([channels + 2, *widths])
        ]
        self.blocks = paddle.nn.LayerList(blocks)
        readout_width = 2 * widths[-1]  # The mean and the maximum of each channel.
        self.hidden = (
            DenseLayer(readout_width, spec.hidden, activation="relu") if spec.hidden else None
        )
        self.output = DenseLayer(spec.hidden or readout_width, spec.num_classes)
        self._scaling = Scaling(
            kind="columns",
            mean=(spec.mean,) * channels + (_CENTROID_MEAN,) * 2,
            std=(spec.std,) * channels + (_CENTROID_STD,) * 2,
        )

    @traced_forward
    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        x = scaled(x, self._scaling)
        options = {"graph": require_graph(self, graph)}
        if self.spec.options.get("num_edge_features"):
            # An edge's features are the offset between its centroids, scaled to about ±1.
            # The product selects the last two columns of x.
            centroids = paddle.matmul(x, constant(3 * np.eye(x.shape[-1])[:, -2:], x))
            options["edge_features"] = gather(centroids, graph) - gather(centroids, graph, "target")
        for block in self.blocks:
            x = block(x, **options)
        pooled = paddle.concat([readout(x, graph, "mean"), readout(x, graph, "max")], axis=-1)
        if self.hidden is not None:
            pooled = self.hidden(pooled)
        return self.output(ops.dropout(pooled, self.spec.dropout, self.training))
