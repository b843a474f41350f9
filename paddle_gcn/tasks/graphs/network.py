"""The graph classifier: graph layers, a readout after each, and a dense head (Xu et al. 2019)."""

import paddle
from paddle import Tensor

from ... import ops
from ...graph.graph import Graph
from ...layers.adjacency import require_graph
from ...layers.dense import DenseLayer
from ...layers.pooling import readout
from ...layers.topk import TopKPool
from ...layers.tracing import TakesGraph, traced_forward
from ..families import LAYERS
from ..scaling import scaled
from .presets import GraphSpec


class GraphClassifier(TakesGraph):
    """Maps `[N, C]` raw features and a `Graph.batch` to `[num_graphs, num_classes]` logits."""

    def __init__(self, spec: GraphSpec) -> None:
        super().__init__()
        self.spec = spec
        layer_type = LAYERS[spec.layer]
        width = spec.hidden
        input_widths = [spec.num_signals] + [width] * (spec.depth - 1)
        options = spec.options | {"activation": None}
        self.layers = paddle.nn.LayerList(
            [layer_type(None, channels, width, **options) for channels in input_widths]
        )
        self.norms = paddle.nn.LayerList([paddle.nn.BatchNorm1D(width) for _ in input_widths])
        self.pool = None if spec.top_k is None else TopKPool(None, width, ratio=spec.top_k)
        self.hidden = DenseLayer(width * spec.depth, width, activation="relu")
        self.output = DenseLayer(width, spec.num_classes)

    @traced_forward
    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        spec = self.spec
        x = scaled(x, spec.scaling)
        graph = require_graph(self, graph)
        middle = (len(self.layers) - 1) // 2
        readouts = []
        for index, (layer, norm) in enumerate(zip(self.layers, self.norms, strict=True)):
            x = paddle.nn.functional.relu(norm(layer(x, graph=graph)))
            if self.pool is not None and index == middle:
                x, kept = self.pool(x, graph=graph)
                graph = graph.subgraph(kept)
            readouts.append(readout(x, graph, spec.readout))
        # Sums grow with the graph. Dividing by the mean size keeps them near 1, and still tells a
        # large graph from a small one.
        divisor = spec.mean_nodes if spec.readout == "sum" else 1
        hidden = self.hidden(paddle.concat(readouts, axis=1) / divisor)
        return self.output(ops.dropout(hidden, spec.dropout, self.training))
