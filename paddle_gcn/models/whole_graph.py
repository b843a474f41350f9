"""The graph classifier: graph layers, a readout after each, and a dense head (Xu et al. 2019)."""

from typing import Any

import paddle
from paddle import Tensor

from .. import ops
from ..graph.graph import Graph
from ..layers.adjacency import require_graph
from ..layers.dense import DenseLayer
from ..layers.pooling import readout
from ..layers.topk import TopKPool
from ..layers.tracing import traced_forward
from .families import LAYERS
from .stored import StoredNetwork, scaled


class GraphClassifier(StoredNetwork):
    """Maps `[N, C]` raw features and a `Graph.batch` to `[num_graphs, num_classes]` logits."""

    def _build(self, architecture: dict[str, Any]) -> None:
        self._architecture = architecture
        family, width = LAYERS[architecture["layer"]], architecture["hidden"]
        inputs = [architecture["num_signals"]] + [width] * (architecture["depth"] - 1)
        options = architecture["options"] | {"activation": None}
        self.layers = paddle.nn.LayerList([family(None, size, width, **options) for size in inputs])
        self.norms = paddle.nn.LayerList([paddle.nn.BatchNorm1D(width) for _ in inputs])
        ratio = architecture["top_k"]
        self.pool = None if ratio is None else TopKPool(None, width, ratio=ratio)
        self.hidden = DenseLayer(width * len(inputs), width, activation="relu")
        self.output = DenseLayer(width, architecture["num_classes"])

    @traced_forward
    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        settings, summaries = self._architecture, []
        x, graph = scaled(x, settings["scaling"]), require_graph(self, graph)
        for index, (layer, norm) in enumerate(zip(self.layers, self.norms, strict=True)):
            x = paddle.nn.functional.relu(norm(layer(x, graph=graph)))
            if self.pool is not None and index == (len(self.layers) - 1) // 2:
                x, kept = self.pool(x, graph=graph)
                graph = graph.subgraph(kept)
            summaries.append(readout(x, graph, settings["readout"]))
        # Sums grow with the graph, and one constant keeps them near 1 without losing its size.
        unit = settings["mean_nodes"] if settings["readout"] == "sum" else 1
        hidden = self.hidden(paddle.concat(summaries, axis=1) / unit)
        return self.output(ops.dropout(hidden, settings["dropout"], self.training))
