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
        family, width = LAYERS[spec.layer], spec.hidden
        inputs = [spec.num_signals] + [width] * (spec.depth - 1)
        options = spec.options | {"activation": None}
        self.layers = paddle.nn.LayerList([family(None, size, width, **options) for size in inputs])
        self.norms = paddle.nn.LayerList([paddle.nn.BatchNorm1D(width) for _ in inputs])
        ratio = spec.top_k
        self.pool = None if ratio is None else TopKPool(None, width, ratio=ratio)
        self.hidden = DenseLayer(width * len(inputs), width, activation="relu")
        self.output = DenseLayer(width, spec.num_classes)

    @traced_forward
    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        spec, summaries = self.spec, []
        x, graph = scaled(x, spec.scaling), require_graph(self, graph)
        for index, (layer, norm) in enumerate(zip(self.layers, self.norms, strict=True)):
            x = paddle.nn.functional.relu(norm(layer(x, graph=graph)))
            if self.pool is not None and index == (len(self.layers) - 1) // 2:
                x, kept = self.pool(x, graph=graph)
                graph = graph.subgraph(kept)
            summaries.append(readout(x, graph, spec.readout))
        # Sums grow with the graph, and one constant keeps them near 1 without losing its size.
        unit = spec.mean_nodes if spec.readout == "sum" else 1
        hidden = self.hidden(paddle.concat(summaries, axis=1) / unit)
        return self.output(ops.dropout(hidden, spec.dropout, self.training))
