"""A set of graphs, each with a label."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...data.features import matching, require_features, require_names
from ...graph.graph import Graph
from ...objectives import DEFAULT, objective_named


@dataclass(frozen=True)
class GraphData:
    """Graphs, each with `[its nodes, C]` features and a label that indexes `class_names`.

    A graph without a label has −1. A run keeps the names of the features, and matches new data
    to them.

    Args:
        name: shown in the run's summary.
        graphs: a `Graph` for each example.
        features: an array for each graph.
        labels: an integer for each graph, or see `objective`.
        class_names: a name for each label.
        feature_names, edge_feature_names: optional, a name for each column.
        ids: optional, a name for each graph.
        source, read_with, notes: the path, the options and the guesses of a reader. A run keeps
            them.
        objective: "classification", "regression" or "multilabel". For the last two, the labels are
            `[examples, K]` numbers, NaN is a missing one, and `class_names` names the K columns.

    >>> graphs, features = [pg.grid_graph(1, 3)] * 2, [np.ones((3, 1), np.float32)] * 2
    >>> GraphData("mine", graphs, features, np.array([0, 1]), ["a", "b"]).name
    'mine'
    """

    name: str
    graphs: list[Graph] = field(repr=False)
    features: list[np.ndarray] = field(repr=False)
    labels: np.ndarray
    class_names: list[str]
    source: str | None = None  # The path that it was read from, unless it has a known name.
    feature_names: list[str] | None = None
    edge_feature_names: list[str] | None = None
    ids: list[int] | None = None  # The graphs' numbers in their files.
    read_with: dict[str, Any] = field(default_factory=dict)  # The options of `load_graphs`.
    notes: list[str] = field(default_factory=list)  # What the reader assumed or left out.
    objective: str = DEFAULT

    def __post_init__(self) -> None:
        objective = objective_named(self.objective)(self.class_names)
        if not self.graphs:
            raise ValueError(f"{self.name} needs one or more graphs")
        vars(self)["labels"] = objective.checked(self.name, self.labels, len(self.graphs))
        if len(self.features) != len(self.graphs):
            raise ValueError(f"{self.name} needs one array of features for each graph")
        for graph, features in zip(self.graphs, self.features, strict=True):
            require_features(self.name, features, graph.num_nodes, self.features[0].shape[-1])
        require_names(self.name, self.feature_names, self.features[0].shape[-1])


def with_features(data: GraphData, names: list[str] | None, count: int) -> GraphData:
    """The same data with the node features that a run was trained on, in their order."""
    order = matching(data.name, data.feature_names, data.features[0].shape[1], names, count)
    if order is None:
        return data
    return replace(data, features=[each @ order for each in data.features], feature_names=names)


def with_edge_features(data: GraphData, names: list[str] | None, count: int) -> GraphData:
    """Likewise for the edges."""
    given = data.graphs[0].edge_features
    if given is None and any(graph.num_edges for graph in data.graphs):
        raise ValueError(f"{data.name} has no edge features, and the run was trained on {count}")
    order = np.zeros((0, count))
    if given is not None:
        order = matching(data.name, data.edge_feature_names, given.shape[1], names, count)  # type: ignore[assignment]
    if order is None:
        return data

    def rebuilt(old: Graph) -> Graph:
        features = order if old.edge_features is None else old.edge_features @ order
        more = {"positions": old.positions, "edge_features": features}
        return Graph.from_edges(old.edges, old.num_nodes, old.weights, **more)

    return replace(data, graphs=list(map(rebuilt, data.graphs)), edge_feature_names=names)
