"""The node classifier: a few graph layers, with dropout before each."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import paddle
from paddle import Tensor
from scipy import sparse

from .. import ops
from ..graph.graph import Graph
from ..graph.operator import Operator
from ..layers.adjacency import require_graph
from ..layers.dense import DenseLayer
from ..layers.sage import own_and_mean
from ..layers.signals import Signal
from ..layers.tracing import TakesGraph, traced_forward
from ..specs import NodeSpec
from .families import LAYERS
from .scaling import scaled


class NodeClassifier(TakesGraph):
    """Maps `[N, C]` raw features, and any graph on N nodes, to `[N, num_classes]` logits."""

    def __init__(self, spec: NodeSpec) -> None:
        super().__init__()
        self.spec, self.layers = spec, paddle.nn.LayerList()
        widths = [spec.num_signals, *[spec.hidden] * (spec.depth - 1), spec.num_classes]
        for number, pair in enumerate(pairwise(widths), start=1):
            options: dict[str, Any] = spec.options | {"activation": spec.activation}
            if number == spec.depth:
                options |= {"activation": None} | ({"heads": 1} if "heads" in options else {})
            if spec.layer == "dense":
                self.layers.append(DenseLayer(*pair, **options))
            else:
                self.layers.append(LAYERS[spec.layer](None, *pair, **options))

    @traced_forward
    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        channels, dtype = self.spec.num_signals, self.layers[0].weight.dtype
        Signal(self, x, require_graph(self, graph).num_nodes, channels, dtype)
        return self.logits(scaled(x, self.spec.scaling), graph)

    def logits(self, x: Tensor, graph: Graph) -> Tensor:
        """The same from features that are already scaled."""
        for layer in self.layers:
            x = ops.dropout(x, self.spec.dropout, self.training)
            x = layer(x) if isinstance(layer, DenseLayer) else layer(x, graph=graph)
        return x

    def sampled_logits(self, x: Tensor, blocks: Sequence[sparse.csr_array]) -> Tensor:
        """GraphSAGE on the blocks of `sample_blocks`, from the scaled features of their nodes."""
        x = x.unsqueeze(0)
        for layer, block in zip(self.layers, blocks, strict=True):
            x = ops.dropout(x, self.spec.dropout, self.training)
            relu = layer.activation == "relu"
            x = ops.convolve(
                own_and_mean(Operator.from_matrix(block)), x, layer.weight, layer.bias, relu
            )
        return x.squeeze(0)
