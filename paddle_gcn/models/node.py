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
from ..layers.tracing import traced_forward
from .families import LAYERS
from .stored import StoredNetwork, scaled


class NodeClassifier(StoredNetwork):
    """Maps `[N, C]` raw features, and any graph on N nodes, to `[N, num_classes]` logits."""

    def _build(self, architecture: dict[str, Any]) -> None:
        self._architecture = architecture
        hidden = [architecture["hidden"]] * (architecture["depth"] - 1)
        widths = [architecture["num_signals"], *hidden, architecture["num_classes"]]
        self.layers = paddle.nn.LayerList()
        for index, pair in enumerate(pairwise(widths)):
            options = architecture["options"] | {"activation": architecture["activation"]}
            if index == len(hidden):
                options |= {"activation": None} | ({"heads": 1} if "heads" in options else {})
            if architecture["layer"] == "dense":
                self.layers.append(DenseLayer(*pair, **options))
            else:
                self.layers.append(LAYERS[architecture["layer"]](None, *pair, **options))

    @traced_forward
    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        channels, dtype = self._architecture["num_signals"], self.layers[0].weight.dtype
        Signal(self, x, require_graph(self, graph).num_nodes, channels, dtype)
        return self._outputs(self._scaled(x), graph)[-1]

    def _scaled(self, x: Tensor) -> Tensor:
        return scaled(x, self._architecture["scaling"])

    def _outputs(self, x: Tensor, graph: Graph) -> list[Tensor]:
        """What each layer gives, from scaled features."""
        outputs = []
        for layer in self.layers:
            x = ops.dropout(x, self._architecture["dropout"], self.training)
            outputs.append(
                x := layer(x) if isinstance(layer, DenseLayer) else layer(x, graph=graph)
            )
        return outputs

    def _sampled_logits(self, x: Tensor, blocks: Sequence[sparse.csr_array]) -> Tensor:
        """GraphSAGE on the blocks of `sample_blocks`, from the scaled features of their nodes."""
        x = x.unsqueeze(0)
        for layer, block in zip(self.layers, blocks, strict=True):
            x = ops.dropout(x, self._architecture["dropout"], self.training)
            relu = layer.activation == "relu"
            x = ops.convolve(
                own_and_mean(Operator.from_matrix(block)), x, layer.weight, layer.bias, relu
            )
        return x.squeeze(0)
