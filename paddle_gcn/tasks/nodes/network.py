"""The node classifier: a few graph layers, with dropout before each."""

import copy
from itertools import pairwise
from typing import Any

import numpy as np
import paddle
from paddle import Tensor
from scipy import sparse

from ... import ops
from ...graph.graph import Graph, edges_of
from ...graph.operator import Edges, Operator
from ...layers.adjacency import require_graph
from ...layers.dense import DenseLayer
from ...layers.sage import own_and_mean
from ...layers.signals import Signal
from ...layers.tracing import TakesGraph, traced_forward
from ...ops.native import constant, flatten
from ...paddle_internals import has_hooks
from ..families import LAYERS
from ..scaling import scaled
from .presets import NodeSpec
from .spreading import one_hot, spread, spread_width


class NodeClassifier(TakesGraph):
    """Maps `[N, C]` raw features, and any graph on N nodes, to `[N, num_classes]` logits.

    The features may be a SciPy sparse matrix. A network that learned without features takes the
    known labels one-hot. Given anything else, on its own graph, it uses its training labels.
    """

    def __init__(self, spec: NodeSpec) -> None:
        super().__init__()
        self.spec, self.layers, first = spec, paddle.nn.LayerList(), spec.num_signals
        if spec.labelled_nodes:
            self.register_buffer("known", paddle.full([spec.labelled_nodes], -1, "int64"))
            first = spread_width(spec.num_classes)
        widths = [first, *[spec.hidden] * (spec.depth - 1), spec.num_classes]
        for number, pair in enumerate(pairwise(widths), start=1):
            options: dict[str, Any] = spec.options | {"activation": spec.activation}
            if number == spec.depth:
                options |= {"activation": None} | ({"heads": 1} if "heads" in options else {})
            if spec.layer == "dense":
                self.layers.append(DenseLayer(*pair, **options))
            else:
                self.layers.append(LAYERS[spec.layer](None, *pair, **options))

    @traced_forward
    def forward(self, x: Any, graph: Graph) -> Tensor:
        spec, nodes = self.spec, require_graph(self, graph).num_nodes
        if x.shape[-1] != spec.num_signals and 0 < spec.labelled_nodes == nodes:
            x = one_hot(self.known.numpy(), spec.num_classes).to(self.known.place)
        if not sparse.issparse(x):
            Signal(self, x, nodes, spec.num_signals)
        elif x.shape != (nodes, spec.num_signals):
            raise ValueError(
                f"expected [{nodes}, {spec.num_signals}] features, got {list(x.shape)}"
            )
        return self.logits(self.prepared(x, graph), graph)

    def prepared(self, x: Any, graph: Graph) -> Any:
        """What the first layer receives."""
        return spread(x, graph) if self.spec.labelled_nodes else scaled(x, self.spec.scaling)

    def logits(self, x: Any, graph: Graph) -> Tensor:
        """The logits from `prepared` features."""
        for layer in self.layers:
            layer, x = self._dropped(layer, x)
            x = layer(x) if isinstance(layer, DenseLayer) else layer(x, graph=graph)
        return x

    def sampled_logits(self, x: Any, sample: Graph, count: int) -> Tensor:
        """`logits(x, sample)[:count]` of GraphSAGE, without the rows that those do not need."""
        blocks = _needed_blocks(sample, count, len(self.layers))
        for layer, block in zip(self.layers, blocks, strict=True):
            layer, x = self._dropped(layer, x)
            operator, relu = own_and_mean(block), layer.activation == "relu"
            x = ops.convolve(operator, x.unsqueeze(0), layer.weight, layer.bias, relu).squeeze(0)
        return x

    def _dropped(self, layer: Any, x: Any) -> tuple[Any, Tensor]:
        if sparse.issparse(x):
            if _is_as_built(layer):
                return _narrowed(layer, x, self.spec.dropout * self.training)
            x = network_input(x, must_be_dense=True)
        return layer, ops.dropout(x, self.spec.dropout, self.training)


def _needed_blocks(sample: Graph, count: int, depth: int) -> list[Operator]:
    """Each layer's corner of A. A sample lists its nodes hop by hop, so the corners are small."""
    edges, blocks = edges_of(sample), list[Operator]()
    for later_layers in range(depth):
        is_needed = edges.targets < count
        sources, targets = edges.sources[is_needed], edges.targets[is_needed]
        is_first = later_layers == depth - 1
        width = sample.num_nodes if is_first else max(count, int(sources.max(initial=0)) + 1)
        blocks.insert(0, Operator(Edges(sources, targets, width, count), sample.weights[is_needed]))
        count = width
    return blocks


def network_input(features: Any, must_be_dense: bool) -> Any:
    """A tensor, or for a preset a sparse matrix as it is."""
    if sparse.issparse(features):
        if not must_be_dense:
            return features
        if 4 * features.shape[0] * features.shape[1] > 2 << 30:
            raise ValueError("your own network takes dense features, and these would pass 2 GiB")
        features = features.toarray()
    return paddle.to_tensor(features, "float32")


def _is_as_built(layer: Any) -> bool:
    """Whether a call runs no code of a user's, which must see the true input and weights."""
    is_ours = type(layer) is DenseLayer or type(layer) in LAYERS.values()
    return is_ours and not has_hooks(layer) and not {"forward", "convolve"} & vars(layer).keys()


def _narrowed(layer: Any, x: sparse.csr_array, dropout: float) -> tuple[Any, Tensor]:
    """A layer and a dense input that give the same output as `layer` on a sparse x.

    A layer reads x only as X W₁ … X Wₖ. So those products can be its input, and each Wₖ then only
    picks its own columns.
    """
    if dropout:
        random = np.random.default_rng(int(paddle.randint(0, 2**31 - 1, [])))
        kept = (random.random(x.nnz) >= dropout) / (1 - dropout)
        x = sparse.csr_array((x.data * kept, x.indices, x.indptr), x.shape)
    *terms, channels, filters = layer.weight.shape
    side_by_side = flatten(layer.weight.reshape([-1, channels, filters]).transpose([1, 0, 2]), 1)
    width = side_by_side.shape[1]
    picks = constant(np.eye(width), side_by_side).reshape([width, -1, filters]).transpose([1, 0, 2])
    twin = copy.copy(layer)
    vars(twin).update(weight=picks.reshape([*terms, width, filters]), num_signals=width)
    return twin, ops.propagate(Operator.from_matrix(x), side_by_side.unsqueeze(0)).squeeze(0)
