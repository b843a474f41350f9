"""One graph with features and labels on its nodes."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from ...checks import as_array
from ...data.features import (
    FeatureSchema,
    Kind,
    matching,
    require_features,
    require_names,
)
from ...data.reading import require_fits
from ...graph.graph import Graph
from ...graph.inputs import as_nodes
from ...notices import note, some_of
from ...objectives import DEFAULT, objective_named

_MOST_ONE_HOT_NODES = 4096
_RANDOM_CHANNELS = 256


@dataclass(frozen=True)
class NodeData:
    """A graph with `[N, C]` features and `[N]` labels, which index `class_names` or are −1.

    Args:
        name: shown in the run's summary.
        graph: a `Graph` of N nodes.
        features: an array, a SciPy sparse matrix, or None for a graph that has none.
        labels: an integer for each node. See `objective` for other targets.
        class_names: a name for each label.
        train, validation, test: the indices of labelled nodes. Training needs the first two.
        node_ids: optional, a name for each node.
        feature_names: optional. A run keeps them, and matches new data to them.
        source, read_with, notes: the path, the schema and the assumptions of the reader that loaded
            the data. A run keeps them.
        objective: "classification", "regression" or "multilabel". For the last two, the labels are
            `[examples, K]` numbers, NaN is a missing one, and `class_names` names the K columns.
        columns: optional, the categories of each one-hot encoded column, such as
            `{"city": ["Lima", "Oslo"]}` for the features "city=Lima" and "city=Oslo". New data may
            then lack some of the categories.
        is_split_drawn: whether the reader drew a random split, since the files give none.

    >>> labels, splits = np.array([0, 1, 0, 1]), np.split(np.arange(4), [2, 3])
    >>> NodeData("mine", pg.grid_graph(2, 2), np.eye(4), labels, ["a", "b"], *splits).name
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
    read_with: dict[str, Any] = field(default_factory=dict)  # The schema of its tables.
    notes: list[str] = field(default_factory=list)  # What the reader assumed or left out.
    objective: str = DEFAULT
    columns: dict[str, Kind] = field(default_factory=dict)
    is_split_drawn: bool = False

    def __post_init__(self) -> None:
        nodes = self.graph.num_nodes
        if self.features is None:
            vars(self).update(features=_identity_features(nodes), feature_names=[])
        elif sparse.issparse(self.features):
            vars(self).update(features=sparse.csr_array(self.features, dtype=np.float32))
        require_features(self.name, self.features, nodes, self.features.shape[-1])
        require_names(self.name, self.feature_names, self.features.shape[-1])
        objective = objective_named(self.objective)(self.class_names)
        splits = self.train, self.validation, self.test
        in_splits = np.concatenate([as_nodes(split, nodes, "a split") for split in splits])
        labels = as_array(self.labels)
        if objective.has_classes and labels.shape == (nodes,) and labels.dtype.kind in "iu":
            # For a node outside the splits, any number that is no class also means unlabelled.
            is_unlabelled = (labels < 0) | (labels >= len(self.class_names))
            is_unlabelled[in_splits] = False
            labels = np.where(is_unlabelled, np.int64(-1), labels.astype(np.int64))
        labels = objective.checked(self.name, labels, nodes)
        vars(self).update(labels=labels)

        unlabelled = in_splits[objective.strata(labels[in_splits]) < 0]
        if len(unlabelled):
            raise ValueError(
                f"{self.name} has node {unlabelled[0]} in its split, but with no label"
            )
        if len(in_splits) and np.bincount(in_splits).max() > 1:
            raise ValueError(f"{self.name} has a node twice in train, validation and test")


def _identity_features(num_nodes: int) -> np.ndarray:
    """A vector that identifies each node: one-hot, or random if the graph is large."""
    if num_nodes <= _MOST_ONE_HOT_NODES:
        return np.eye(num_nodes, dtype=np.float32)
    require_fits("a feature vector for each node", 4 * num_nodes * _RANDOM_CHANNELS)
    random = np.random.RandomState(0)
    return random.standard_normal((num_nodes, _RANDOM_CHANNELS)).astype(np.float32)


def has_features(data: NodeData) -> bool:
    """Whether the features are informative: neither constant nor a diagonal matrix."""
    if data.feature_names == []:
        return False
    x = data.features
    is_constant = abs(x.max(axis=0) - x.min(axis=0)).max() == 0
    if is_constant:
        return False
    nodes, channels = x.shape
    is_diagonal = nodes == channels == (x != 0).sum() and x.diagonal().all()
    return not is_diagonal


def with_features(data: NodeData, wanted: FeatureSchema) -> NodeData:
    """The same data with the features that a run was trained on, in their order."""
    given = FeatureSchema(data.features.shape[1], data.feature_names, data.columns)
    selection = matching(data.name, given, wanted)
    if selection is None:
        return data
    return replace(
        data,
        features=data.features @ selection,
        feature_names=wanted.names,
        columns=data.columns | wanted.columns,
    )


def with_identity_features(data: NodeData, known: list[str] | None, count: int) -> NodeData:
    """The same data, where each node has the feature vector that it had in a run.

    That run had `count` nodes, whose ids were `known`.
    """
    if known is None or data.node_ids is None:
        if data.graph.num_nodes != count:
            raise ValueError(
                f"the run identifies its {count:,} nodes by their index, and cannot take others"
            )
        if data.node_ids is not None:
            note("the run has no ids for its nodes, so they are matched by their rows")
        return data
    index_of = {node: index for index, node in enumerate(known)}
    ids = list(map(str, data.node_ids))
    new = [node for node in ids if node not in index_of]
    if new:
        raise ValueError(
            f"the run has a vector for each of its own nodes, and none for {some_of(new)}; "
            "train again, or train model=gcn, which takes new nodes"
        )
    vectors = _identity_features(len(known))[[index_of[node] for node in ids]]
    return replace(data, features=vectors, feature_names=[])


def run_order(ids: list[str], known: list[str] | None) -> np.ndarray:
    """The indices that sort `ids` into the order of a run's `known` ids. New nodes come last."""
    index_of = {node: index for index, node in enumerate(known or ())}
    return np.argsort([index_of.get(str(node), len(index_of)) for node in ids], kind="stable")


def reordered(data: NodeData, order: np.ndarray) -> NodeData:
    """The same data with permuted nodes: node n is the former node `order[n]`."""
    if (np.diff(order) > 0).all():
        return data
    old = data.graph
    new_index = np.argsort(order)
    positions = None if old.positions is None else old.positions[order]
    graph = Graph.from_edges(
        new_index[old.edges],
        old.num_nodes,
        old.weights,
        positions=positions,
        edge_features=old.edge_features,
    )
    node_ids = data.node_ids
    if node_ids:
        node_ids = [node_ids[row] for row in order]
    return replace(
        data,
        graph=graph,
        features=data.features[order],
        labels=data.labels[order],
        node_ids=node_ids,
        train=new_index[np.asarray(data.train, int)],
        validation=new_index[np.asarray(data.validation, int)],
        test=new_index[np.asarray(data.test, int)],
    )
