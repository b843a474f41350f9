"""One graph with features and labels on its nodes."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from ...checks import as_array
from ...data.features import Features, Kind, matching, require_features, require_names
from ...data.reading import require_fits
from ...graph.graph import Graph
from ...graph.inputs import as_nodes
from ...notices import note, some_of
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
        columns: optional. For a one-hot column its words, such as `{"city": ["Lima", "Oslo"]}` for
            the features "city=Lima" and "city=Oslo". New data may then lack some of the words.
        is_split_drawn: whether a reader drew the split, since the files give none.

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
    read_with: dict[str, Any] = field(default_factory=dict)  # The schema of its tables.
    notes: list[str] = field(default_factory=list)  # What the reader assumed or left out.
    objective: str = DEFAULT
    columns: dict[str, Kind] = field(default_factory=dict)
    is_split_drawn: bool = False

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
    require_fits("a vector for each node", 4 * num_nodes * _RANDOM_CHANNELS)
    return np.random.RandomState(0).standard_normal((num_nodes, _RANDOM_CHANNELS)).astype("f4")


def has_features(data: NodeData) -> bool:
    """Whether the features tell anything: they are not all alike, nor each node's own one-hot."""
    x, (nodes, channels) = data.features, data.features.shape
    if data.feature_names == [] or abs(x.max(axis=0) - x.min(axis=0)).max() == 0:
        return False
    return not (nodes == channels == (x != 0).sum() and x.diagonal().all())


def with_features(data: NodeData, wanted: Features) -> NodeData:
    """The same data with the features that a run was trained on, in their order."""
    given = Features(data.features.shape[1], data.feature_names, data.columns)
    if (order := matching(data.name, given, wanted)) is None:
        return data
    columns = data.columns | wanted.columns
    return replace(
        data, features=data.features @ order, feature_names=wanted.names, columns=columns
    )


def with_own_vectors(data: NodeData, known: list[str] | None, count: int) -> NodeData:
    """The same data, where each node has the vector that a run of `count` nodes gave it."""
    if known is None or data.node_ids is None:
        if data.graph.num_nodes != count:
            raise ValueError(
                f"the run knows {count:,} nodes by their place, and cannot take others"
            )
        if data.node_ids is not None:
            note("the run has no ids for its nodes, so they are matched by their rows")
        return data
    places, ids = {node: place for place, node in enumerate(known)}, list(map(str, data.node_ids))
    if new := [node for node in ids if node not in places]:
        raise ValueError(
            f"the run has a vector for each of its own nodes, and none for {some_of(new)}; "
            "train again, or train model=gcn, which takes new nodes"
        )
    vectors = _own_vectors(len(known))[[places[node] for node in ids]]
    return replace(data, features=vectors, feature_names=[])


def run_order(ids: list[str], known: list[str] | None) -> np.ndarray:
    """The rows of `ids` in the order of a run's `known` ids. New nodes come last."""
    places = {node: place for place, node in enumerate(known or ())}
    return np.argsort([places.get(str(node), len(places)) for node in ids], kind="stable")


def reordered(data: NodeData, order: np.ndarray) -> NodeData:
    """The same data, whose node n is the former `order[n]`."""
    if (np.diff(order) > 0).all():
        return data
    old, places = data.graph, np.argsort(order)
    positions = None if old.positions is None else old.positions[order]
    more = {"positions": positions, "edge_features": old.edge_features}
    parts = {n: places[np.asarray(getattr(data, n), int)] for n in ("train", "validation", "test")}
    return replace(
        data,
        graph=Graph.from_edges(places[old.edges], old.num_nodes, old.weights, **more),
        features=data.features[order],
        labels=data.labels[order],
        node_ids=data.node_ids and [data.node_ids[row] for row in order],
        **parts,
    )
