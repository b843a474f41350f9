"""Batch loaders for nodes: each maps a batch of node indices to the network's outputs."""

import numpy as np
import paddle
from paddle import Tensor
from scipy import sparse

from ...data.features import FeatureMatrix
from ...graph.graph import Graph, edges_of
from ...graph.sampling import sample_neighbours
from ...layers.smoothness import laplacian_regularizer
from ...objectives import Objective, objective_named
from ...runs.batch_loader import BatchLoader
from ...runs.task import TrialSpec
from ...specs import Recipe
from .data import NodeData
from .label_propagation import one_hot
from .network import NetworkInput, NodeClassifier, network_input

_MAX_PRIOR_LOGIT = 8.0  # A label that no training node has would start at minus infinity.


class FullGraphLoader(BatchLoader):
    """Each step runs the network on the whole graph."""

    def __init__(self, network: paddle.nn.Layer, data: NodeData, recipe: Recipe) -> None:
        super().__init__(network, data.graph.num_nodes)
        self.data = data
        self.graph = data.graph
        self.recipe = recipe
        self._is_preset = isinstance(network, NodeClassifier)
        features, _ = self.inputs()
        x = network_input(features, must_be_dense=not self._is_preset)
        if self._is_preset:  # Scale the features once, and not at each step.
            x = self.network.prepared(x, data.graph)
        self._inputs = [x]  # Paddle would register a bare tensor attribute as a buffer.

    def inputs(self, rows: np.ndarray | None = None) -> tuple[FeatureMatrix, Graph]:
        return self.data.features, self.graph

    @property
    def x(self) -> NetworkInput:
        return self._inputs[0]

    def begin_training(self, trial_spec: TrialSpec) -> None:
        if self.recipe.starts_at_prior:
            objective = objective_named(self.data.objective)(self.data.class_names)
            prior = objective.baseline_outputs(self.data.labels[trial_spec.train])
            prior = prior.clip(-_MAX_PRIOR_LOGIT, _MAX_PRIOR_LOGIT)
            bias = self.network.layers[-1].bias
            bias.set_value(prior.astype(np.float32).reshape(bias.shape))

    def all_outputs(self) -> Tensor:
        """The outputs of all nodes."""
        if self._is_preset:
            return self.network.logits(self.x, self.graph)
        logits = self.network(self.x, graph=self.graph)
        if list(logits.shape[:-1]) != [self.graph.num_nodes]:
            raise ValueError(
                f"the network must return a row for each node, but returned {list(logits.shape)}"
            )
        return logits

    def forward(self, nodes: Tensor) -> Tensor:
        self._last_outputs = [self.all_outputs()]  # For `penalty`.
        return paddle.index_select(self._last_outputs[0], nodes)

    def penalty(self, objective: Objective) -> Tensor | None:
        """Laplacian regularisation: the mean squared difference of predictions across an edge."""
        if not self.recipe.smoothness:
            return None
        predictions = objective.estimates(self._last_outputs[0])
        roughness = laplacian_regularizer(predictions, self.graph)
        total_weight = max(self.graph.degrees.sum(), 1e-9)
        return self.recipe.smoothness * (2 * roughness / total_weight)

    @paddle.no_grad()
    def outputs(self, examples: np.ndarray | None = None) -> np.ndarray:
        self.eval()
        outputs = self.all_outputs().numpy()
        return outputs if examples is None else outputs[examples]


class NeighbourSamplingLoader(FullGraphLoader):
    """Each step samples neighbours, and never sees a validation or a test node."""

    def begin_training(self, trial_spec: TrialSpec) -> None:
        super().begin_training(trial_spec)
        is_visible = np.ones(self.graph.num_nodes, bool)
        is_visible[np.r_[self.data.validation, self.data.test].astype(np.int64)] = False
        self._training_graph = self.graph.edge_subgraph(is_visible[edges_of(self.graph).sources])

    def forward(self, nodes: Tensor) -> Tensor:
        seed = int(paddle.randint(0, 2**31 - 1, []))
        distinct, inverse = np.unique(nodes.numpy(), return_inverse=True)
        sampled_nodes, subgraph = sample_neighbours(
            self._training_graph, distinct, self.recipe.neighbours, seed=seed
        )
        if sparse.issparse(self.x):
            x = self.x[sampled_nodes]
        else:
            x = paddle.gather(self.x, paddle.to_tensor(sampled_nodes))
        logits = self.network.sampled_logits(x, subgraph, len(distinct))
        return paddle.index_select(logits, paddle.to_tensor(inverse))


class LabelPropagationLoader(FullGraphLoader):
    """The input is the training labels. Each step masks the labels that it must predict."""

    def __init__(
        self, network: paddle.nn.Layer, data: NodeData, recipe: Recipe, known: np.ndarray
    ) -> None:
        self._known = known
        super().__init__(network, data, recipe)

    def begin_training(self, trial_spec: TrialSpec) -> None:
        self.network.known.set_value(self._known.astype(np.int64))

    def inputs(self, rows: np.ndarray | None = None) -> tuple[FeatureMatrix, Graph]:
        return one_hot(self._known, self.network.spec.num_classes).numpy(), self.graph

    def load(self, examples: np.ndarray, random: np.random.Generator | None) -> np.ndarray:
        # Mask the whole batch. With several processes, `forward` gets only a share of it.
        self._masked = examples
        return examples

    def forward(self, nodes: Tensor) -> Tensor:
        known = self._known.copy()
        known[self._masked] = -1
        x = self.network.prepared(one_hot(known, self.network.spec.num_classes), self.graph)
        return paddle.index_select(self.network.logits(x, self.graph), nodes)
