"""From the numbers of some nodes to their outputs."""

from typing import Any

import numpy as np
import paddle
from paddle import Tensor
from scipy import sparse

from ...graph.graph import Graph, edges_of
from ...graph.sampling import sample_neighbours
from ...layers.smoothness import laplacian_regularizer
from ...objectives import Objective, objective_named
from ...runs.batch_loader import BatchLoader
from ...specs import Recipe
from .data import NodeData
from .network import NodeClassifier, network_input
from .spreading import one_hot

_MOST_PRIOR = 8.0  # In logits. A label that no training node has would start at minus infinity.


class OnNodes(BatchLoader):
    """Each step runs the network on the whole graph."""

    def __init__(self, network: paddle.nn.Layer, data: NodeData, recipe: Recipe) -> None:
        super().__init__(network, data.graph.num_nodes)
        self.data, self.graph, self.recipe = data, data.graph, recipe
        self._is_preset = isinstance(network, NodeClassifier)
        x = network_input(self.inputs()[0], must_be_dense=not self._is_preset)
        # A preset scales x only once. It is in a list, or Paddle would make it a buffer.
        self._inputs = [self.network.prepared(x, data.graph) if self._is_preset else x]

    def inputs(self, rows: Any = None) -> tuple[Any, Graph]:
        return self.data.features, self.graph

    @property
    def x(self) -> Any:
        return self._inputs[0]

    def begin_training(self, trial_spec: Any) -> None:
        if self.recipe.starts_at_prior:
            objective = objective_named(self.data.objective)(self.data.class_names)
            prior = objective.constant(self.data.labels[trial_spec.train]).clip(
                -_MOST_PRIOR, _MOST_PRIOR
            )
            bias = self.network.layers[-1].bias
            bias.set_value(prior.astype(np.float32).reshape(bias.shape))

    def everywhere(self) -> Tensor:
        """The outputs of all nodes."""
        if self._is_preset:
            return self.network.logits(self.x, self.graph)
        logits = self.network(self.x, graph=self.graph)
        if list(logits.shape[:-1]) != [self.graph.num_nodes]:
            raise ValueError(f"the network must return a row a node, and gave {list(logits.shape)}")
        return logits

    def forward(self, nodes: Tensor) -> Tensor:
        self._last = [self.everywhere()]
        return paddle.index_select(self._last[0], nodes)

    def penalty(self, objective: Objective) -> Tensor | None:
        """The mean squared difference in the estimates across an edge."""
        if not self.recipe.smoothness:
            return None
        roughness = laplacian_regularizer(objective.estimates(self._last[0]), self.graph)
        return self.recipe.smoothness * (2 * roughness / max(self.graph.degrees.sum(), 1e-9))

    @paddle.no_grad()
    def outputs(self, examples: np.ndarray | None = None) -> np.ndarray:
        self.eval()
        return self.everywhere().numpy()[slice(None) if examples is None else examples]


class OnSampledNodes(OnNodes):
    """Each step samples neighbours, and never sees a validation or a test node."""

    def begin_training(self, trial_spec: Any) -> None:
        super().begin_training(trial_spec)
        is_seen = np.ones(self.graph.num_nodes, bool)
        is_seen[np.r_[self.data.validation, self.data.test].astype(np.int64)] = False
        self._seen = self.graph.edge_subgraph(is_seen[edges_of(self.graph).sources])

    def forward(self, nodes: Tensor) -> Tensor:
        seed = int(paddle.randint(0, 2**31 - 1, []))
        distinct, places = np.unique(nodes.numpy(), return_inverse=True)
        inputs, sample = sample_neighbours(self._seen, distinct, self.recipe.neighbours, seed=seed)
        is_sparse = sparse.issparse(self.x)
        x = self.x[inputs] if is_sparse else paddle.gather(self.x, paddle.to_tensor(inputs))
        logits = self.network.sampled_logits(x, sample, len(distinct))
        return paddle.index_select(logits, paddle.to_tensor(places))


class OnLabels(OnNodes):
    """The input is the training labels. Each step hides those that it is asked for."""

    def __init__(self, network: Any, data: NodeData, recipe: Recipe, known: np.ndarray) -> None:
        self._known = known
        super().__init__(network, data, recipe)

    def begin_training(self, trial_spec: Any) -> None:
        self.network.known.set_value(self._known.astype(np.int64))

    def inputs(self, rows: Any = None) -> tuple[Any, Graph]:
        return one_hot(self._known, self.network.spec.num_classes).numpy(), self.graph

    def load(self, examples: np.ndarray, random: np.random.Generator | None) -> np.ndarray:
        self._hidden = examples  # The whole batch, where `forward` gets this process's share.
        return examples

    def forward(self, nodes: Tensor) -> Tensor:
        known = self._known.copy()
        known[self._hidden] = -1
        x = self.network.prepared(one_hot(known, self.network.spec.num_classes), self.graph)
        return paddle.index_select(self.network.logits(x, self.graph), nodes)
