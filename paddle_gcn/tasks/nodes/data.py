"""One graph with features and labels on its nodes."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from ...checks import as_array
from ...data.features import matching, require_features, require_names
from ...graph.graph import Graph
from ...graph.inputs import as_nodes
from ...objectives import DEFAULT, objective_named

_MOST_ONE_HOT_NODES, _RANDOM_CHANNELS = 4096, 256


@dataclass(frozen=True)
class NodeData:
    """A graph with `[N, C]` features and `[N]` labels, which index `class_names` or are −1.

    Args:
        name: shown in the run's summary.
        graph: a `Graph` of N nodes.
        features: an array, a SciPy sparse matrix, or None for a graph that has none.
        labels: an integer for each node, or see `objective`.
        class_names: a name for each label.
        train, validation, test: lists of labelled nodes. Training needs the first two.
        node_ids: optional, a name for each node.
        feature_names: optional. A run keeps them, and matches new data to them.
        source, read_with, notes: the path, the options and the guesses of a reader. A run keeps
            them.
        objective: "classification", "regression" or "multilabel". For the last two, the labels are
            `[examples, K]` numbers, NaN is a missing one, and `class_names` names the K columns.

    >>> labels, parts = np.array([0, 1, 0, 1]), np.split(np.arange(4), [2, 3])
    >>> NodeData("mine", pg.grid_graph(2, 2), np.eye(4), labels, ["a", "b"], *parts).name
    'mine'
    """

    name: str
    graph: Graph
    features: Any
    labels: np.ndarray
    class_names: list[str]
    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    node_ids: list[str] | None = None
    source: str | None = None  # The path that it was read from, unless it has a known name.
    feature_names: list[str] | None = None
    read_with: dict[str, Any] = field(default_factory=dict)  # The options of `load_nodes`.
    notes: list[str] = field(default_factory=list)  # What the reader assumed or left out.
    objective: str = DEFAULT

    def __post_init__(self) -> None:
        nodes = self.graph.num_nodes
        if self.features is None:
            vars(self).update(features=_own_vectors(nodes), feature_names=[])
        elif sparse.issparse(self.features):
            vars(self).update(features=sparse.csr_array(self.features, dtype=np.float32))
        require_features(self.name, self.features, nodes, self.features.shape[-1])
        require_names(self.name, self.feature_names, self.features.shape[-1])
        objective = objective_named(self.objective)(self.class_names)
        splits = self.train, self.validation, self.test
        used = np.concatenate([as_nodes(part, nodes, "a split") for part in splits])
        labels = as_array(self.labels)
        if objective.has_classes and labels.shape == (nodes,) and labels.dtype.kind in "iu":
            # Outside the split, any other number also stands for no label.
            is_stray = (labels < 0) | (labels >= len(self.class_names))
            is_stray[used] = False
            labels = np.where(is_stray, np.int64(-1), labels.astype(np.int64))
        vars(self)["labels"] = labels = objective.checked(self.name, labels, nodes)
        if len(unknown := used[objective.strata(labels[used]) < 0]):
            raise ValueError(f"{self.name} has node {unknown[0]} in its split, but with no label")
        if len(used) and np.bincount(used).max() > 1:
            raise ValueError(f"{self.name} has a node twice in train, validation and test")


def _own_vectors(num_nodes: int) -> np.ndarray:
    if num_nodes <= _MOST_ONE_HOT_NODES:
        return np.eye(num_nodes, dtype=np.float32)
    return np.random.RandomState(0).standard_normal((num_nodes, _RANDOM_CHANNELS)).astype("f4")


def has_features(data: NodeData) -> bool:
    """Whether the features tell anything: they are not all alike, nor each node's own one-hot."""
    x, (nodes, channels) = data.features, data.features.shape
    if data.feature_names == [] or abs(x.max(axis=0) - x.min(axis=0)).max() == 0:
        return False
    return not (nodes == channels == (x != 0).sum() and x.diagonal().all())


def with_features(data: NodeData, names: list[str] | None, count: int) -> NodeData:
    """The same data with the features that a run was trained on, in their order."""
    if names == [] and data.feature_names == [] and data.features.shape[1] != count:
        raise ValueError(f"the run knows {count:,} nodes by their place, and cannot take others")
    order = matching(data.name, data.feature_names, data.features.shape[1], names, count)
    if order is None:
        return data
    return replace(data, features=data.features @ order, feature_names=names)
