"""From the numbers of some nodes to their logits."""

from typing import Any

import numpy as np
import paddle
from paddle import Tensor
from scipy import sparse

from ..data.nodes.data import NodeData
from ..graph.sampling import sample_blocks, without_nodes
from ..layers.smoothness import laplacian_regularizer
from ..models.node import NodeClassifier, network_input
from ..models.spreading import one_hot
from ..specs import Recipe
from .task import Feeder


class OnNodes(Feeder):
    """Each step runs the network on the whole graph."""

    def __init__(self, network: paddle.nn.Layer, data: NodeData, recipe: Recipe) -> None:
        super().__init__(network)
        self.graph, self.recipe = data.graph, recipe
        self._is_preset = isinstance(network, NodeClassifier)
        self._inputs = [self.first_input(data)]  # In a list, or Paddle would make it a buffer.

    def first_input(self, data: NodeData) -> Any:
        x = network_input(data.features, must_be_dense=not self._is_preset)
        return self.network.prepared(x, data.graph) if self._is_preset else x

    @property
    def x(self) -> Any:
        return self._inputs[0]

    def everywhere(self) -> Tensor:
        """The logits of all nodes."""
        if self._is_preset:
            return self.network.logits(self.x, self.graph)
        logits = self.network(self.x, graph=self.graph)
        if list(logits.shape[:-1]) != [self.graph.num_nodes]:
            raise ValueError(f"the network must return a row a node, and gave {list(logits.shape)}")
        return logits

    def forward(self, nodes: Tensor) -> Tensor:
        self._last = [self.everywhere()]
        return paddle.index_select(self._last[0], nodes)

    def penalty(self) -> Tensor | None:
        """The mean squared difference in class probabilities across an edge."""
        if not self.recipe.smoothness:
            return None
        roughness = laplacian_regularizer(paddle.nn.functional.softmax(self._last[0]), self.graph)
        return self.recipe.smoothness * (2 * roughness / max(self.graph.degrees.sum(), 1e-9))

    @paddle.no_grad()
    def logits(self, examples: np.ndarray) -> np.ndarray:
        self.eval()
        return self.everywhere().numpy()[examples]


class OnSampledNodes(OnNodes):
    """Each step samples neighbours, and never sees a validation or a test node."""

    def __init__(self, network: paddle.nn.Layer, data: NodeData, recipe: Recipe) -> None:
        super().__init__(network, data, recipe)
        held_out = np.r_[data.validation, data.test].astype(np.int64)
        self._seen = without_nodes(data.graph.adjacency, held_out)

    def forward(self, nodes: Tensor) -> Tensor:
        random = np.random.default_rng(int(paddle.randint(0, 2**31 - 1, [])))
        inputs, blocks = sample_blocks(self._seen, nodes.numpy(), self.recipe.neighbours, random)
        is_sparse = sparse.issparse(self.x)
        x = self.x[inputs] if is_sparse else paddle.gather(self.x, paddle.to_tensor(inputs))
        return self.network.sampled_logits(x, blocks)


class OnLabels(OnNodes):
    """The input is the training labels. Each step hides those that it is asked for."""

    def first_input(self, data: NodeData) -> Any:
        self._known, train = np.full(data.graph.num_nodes, -1), np.asarray(data.train, np.int64)
        self._known[train] = data.labels[train]
        self.network.known.set_value(self._known.astype(np.int64))
        return self._spread(self._known)

    def _spread(self, known: np.ndarray) -> Tensor:
        return self.network.prepared(one_hot(known, self.network.spec.num_classes), self.graph)

    def load(self, examples: np.ndarray, random: np.random.Generator | None) -> np.ndarray:
        self._hidden = examples  # The whole batch, where `forward` gets this process's share.
        return examples

    def forward(self, nodes: Tensor) -> Tensor:
        known = self._known.copy()
        known[self._hidden] = -1
        return paddle.index_select(self.network.logits(self._spread(known), self.graph), nodes)
