"""The node classifier: a few graph layers, with dropout before each."""

import copy
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
import paddle
from paddle import Tensor
from scipy import sparse

from ... import ops
from ...data.features import FeatureMatrix
from ...data.reading import MAX_BYTES
from ...graph.graph import Graph, edges_of
from ...graph.operator import Edges, Operator
from ...layers.adjacency import require_graph
from ...layers.dense import DenseLayer
from ...layers.sage import self_and_mean
from ...layers.signals import Signal
from ...layers.tracing import TakesGraph, traced_forward
from ...ops.native import constant, flatten
from ...paddle_internals import has_hooks
from ..families import LAYERS
from ..scaling import scaled
from .label_propagation import one_hot, propagate_labels, propagated_width
from .presets import NodeSpec

NetworkInput: TypeAlias = Tensor | sparse.csr_array


class NodeClassifier(TakesGraph):
    """Maps `[N, C]` raw features, and any graph on N nodes, to `[N, num_classes]` logits.

    The features may be a SciPy sparse matrix. A network that was trained with label propagation
    takes the known labels one-hot. If x has another width and the graph has as many nodes as the
    training graph, that network uses its stored training labels.
    """

    def __init__(self, spec: NodeSpec) -> None:
        super().__init__()
        self.spec = spec
        self.layers = paddle.nn.LayerList()
        input_width = spec.num_signals
        if spec.labelled_nodes:
            self.register_buffer("known", paddle.full([spec.labelled_nodes], -1, "int64"))
            input_width = propagated_width(spec.num_classes)
        widths = [input_width, *[spec.hidden] * (spec.depth - 1), spec.num_classes]
        for number, (channels, filters) in enumerate(pairwise(widths), start=1):
            options: dict[str, Any] = spec.options | {"activation": spec.activation}
            if number == spec.depth:  # The output layer.
                options["activation"] = None
                if "heads" in options:
                    options["heads"] = 1
            if spec.layer == "dense":
                self.layers.append(DenseLayer(channels, filters, **options))
            else:
                self.layers.append(LAYERS[spec.layer](None, channels, filters, **options))

    @traced_forward
    def forward(self, x: NetworkInput, graph: Graph) -> Tensor:
        spec = self.spec
        nodes = require_graph(self, graph).num_nodes
        uses_stored_labels = x.shape[-1] != spec.num_signals and 0 < spec.labelled_nodes == nodes
        if uses_stored_labels:
            x = one_hot(self.known.numpy(), spec.num_classes).to(self.known.place)
        if not sparse.issparse(x):
            Signal(self, x, nodes, spec.num_signals)  # Checks the input.
        elif x.shape != (nodes, spec.num_signals):
            raise ValueError(
                f"expected [{nodes}, {spec.num_signals}] features, got {list(x.shape)}"
            )
        return self.logits(self.prepared(x, graph), graph)

    def prepared(self, x: NetworkInput, graph: Graph) -> NetworkInput:
        """The input of the first layer: the propagated labels, or the scaled features."""
        if self.spec.labelled_nodes:
            return propagate_labels(x, graph)
        return scaled(x, self.spec.scaling)

    def logits(self, x: NetworkInput, graph: Graph) -> Tensor:
        """The logits from `prepared` features."""
        for layer in self.layers:
            layer, x = self._with_dropout(layer, x)
            x = layer(x) if isinstance(layer, DenseLayer) else layer(x, graph=graph)
        return x

    def sampled_logits(self, x: NetworkInput, sample: Graph, count: int) -> Tensor:
        """GraphSAGE's `logits(x, sample)[:count]`. Each layer computes only the rows it needs."""
        blocks = _needed_blocks(sample, count, len(self.layers))
        for layer, block in zip(self.layers, blocks, strict=True):
            layer, x = self._with_dropout(layer, x)
            operator = self_and_mean(block)
            relu = layer.activation == "relu"
            x = ops.convolve(operator, x.unsqueeze(0), layer.weight, layer.bias, relu).squeeze(0)
        return x

    def _with_dropout(
        self, layer: paddle.nn.Layer, x: NetworkInput
    ) -> tuple[paddle.nn.Layer, Tensor]:
        """The layer to call, and its dense input after dropout."""
        if sparse.issparse(x):
            if _is_unmodified(layer):
                dropout = self.spec.dropout if self.training else 0.0
                return _project_sparse_input(layer, x, dropout)
            x = network_input(x, must_be_dense=True)
        return layer, ops.dropout(x, self.spec.dropout, self.training)


def _needed_blocks(sample: Graph, count: int, depth: int) -> list[Operator]:
    """For each layer, the top left block of A that the first `count` outputs depend on.

    A sampled subgraph lists its nodes hop by hop, so the blocks are small.
    """
    edges = edges_of(sample)
    blocks: list[Operator] = []
    num_targets = count
    for layer_index in reversed(range(depth)):
        is_needed = edges.targets < num_targets
        sources = edges.sources[is_needed]
        targets = edges.targets[is_needed]
        if layer_index == 0:
            num_sources = sample.num_nodes
        else:
            num_sources = max(num_targets, int(sources.max(initial=0)) + 1)
        block_edges = Edges(sources, targets, num_sources, num_targets)
        blocks.insert(0, Operator(block_edges, sample.weights[is_needed]))
        num_targets = num_sources
    return blocks


def network_input(features: FeatureMatrix, must_be_dense: bool) -> NetworkInput:
    """The features as a tensor. A sparse matrix is kept as it is, unless it must be dense."""
    if isinstance(features, sparse.sparray | sparse.spmatrix):
        if not must_be_dense:
            return features
        if 4 * features.shape[0] * features.shape[1] > MAX_BYTES:
            raise ValueError("a custom network takes dense features, and these would exceed 2 GiB")
        features = features.toarray()
    return paddle.to_tensor(features, "float32")


def _is_unmodified(layer: paddle.nn.Layer) -> bool:
    """Whether calling the layer runs no user code, which must see the true input and weights."""
    is_built_in = type(layer) is DenseLayer or type(layer) in LAYERS.values()
    is_patched = "forward" in vars(layer) or "convolve" in vars(layer)
    return is_built_in and not has_hooks(layer) and not is_patched


def _project_sparse_input(
    layer: paddle.nn.Layer, x: sparse.csr_array, dropout: float
) -> tuple[paddle.nn.Layer, Tensor]:
    """A layer and a narrow dense input that give the same output as `layer` on a sparse x.

    A layer uses x only in the products X W₁ … X Wₖ. So we compute them with a sparse product, and
    pass them to a copy of the layer in which each Wₖ only selects the columns of its own product.
    """
    if dropout:
        random = np.random.default_rng(int(paddle.randint(0, 2**31 - 1, [])))
        mask = (random.random(x.nnz) >= dropout) / (1 - dropout)
        x = sparse.csr_array((x.data * mask, x.indices, x.indptr), x.shape)

    *terms, channels, filters = layer.weight.shape
    weights = layer.weight.reshape([-1, channels, filters])  # [K, C, F]
    concatenated = flatten(weights.transpose([1, 0, 2]), 1)  # [C, K·F]
    width = concatenated.shape[1]
    identity = constant(np.eye(width), concatenated)
    selectors = identity.reshape([width, -1, filters]).transpose([1, 0, 2])  # [K, K·F, F]

    selecting_layer = copy.copy(layer)
    # Through `vars`, since Paddle lets only a parameter replace a parameter.
    vars(selecting_layer).update(
        weight=selectors.reshape([*terms, width, filters]), num_signals=width
    )
    products = ops.propagate(Operator.from_matrix(x), concatenated.unsqueeze(0)).squeeze(0)
    return selecting_layer, products
