"""A set of graphs, each with a label."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...data.features import (
    FeatureMatrix,
    FeatureSchema,
    Kind,
    matching,
    require_features,
    require_names,
)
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
        labels: an integer for each graph. See `objective` for other targets.
        class_names: a name for each label.
        feature_names, edge_feature_names: optional, a name for each column.
        ids: optional, a name for each graph.
        source, read_with, notes: the path, the schema and the assumptions of the reader that loaded
            the data. A run keeps them.
        objective: "classification", "regression" or "multilabel". For the last two, the labels are
            `[examples, K]` numbers, NaN is a missing one, and `class_names` names the K columns.
        columns: as in `NodeData`, for the features of both nodes and edges.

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
    read_with: dict[str, Any] = field(default_factory=dict)  # The schema of its files.
    notes: list[str] = field(default_factory=list)  # What the reader assumed or left out.
    objective: str = DEFAULT
    columns: dict[str, Kind] = field(default_factory=dict)

    def __post_init__(self) -> None:
        objective = objective_named(self.objective)(self.class_names)
        if not self.graphs:
            raise ValueError(f"{self.name} needs one or more graphs")
        vars(self)["labels"] = objective.checked(self.name, self.labels, len(self.graphs))
        if len(self.features) != len(self.graphs):
            raise ValueError(f"{self.name} needs one array of features for each graph")
        channels = self.features[0].shape[-1]
        for graph, features in zip(self.graphs, self.features, strict=True):
            require_features(self.name, features, graph.num_nodes, channels)
        require_names(self.name, self.feature_names, channels)


def with_features(data: GraphData, wanted: FeatureSchema) -> GraphData:
    """The same data with the node features that a run was trained on, in their order."""
    given = FeatureSchema(data.features[0].shape[1], data.feature_names, data.columns)
    selection = matching(data.name, given, wanted)
    if selection is None:
        return data
    return replace(
        data,
        features=[x @ selection for x in data.features],
        feature_names=wanted.names,
        columns=data.columns | wanted.kinds(),
    )


def with_edge_features(data: GraphData, wanted: FeatureSchema) -> GraphData:
    """The same data with the edge features that a run was trained on, in their order."""
    first = data.graphs[0].edge_features
    selection: FeatureMatrix | None
    if first is None:
        if any(graph.num_edges for graph in data.graphs):
            raise ValueError(
                f"{data.name} has no edge features, and the run was trained on {wanted.width}"
            )
        selection = np.zeros((0, wanted.width))  # Also the features of a graph without edges.
    else:
        given = FeatureSchema(first.shape[1], data.edge_feature_names, data.columns)
        selection = matching(data.name, given, wanted)
    if selection is None:
        return data

    def rebuilt(old: Graph) -> Graph:
        features = selection if old.edge_features is None else old.edge_features @ selection
        return Graph.from_edges(
            old.edges, old.num_nodes, old.weights, positions=old.positions, edge_features=features
        )

    return replace(
        data,
        graphs=list(map(rebuilt, data.graphs)),
        edge_feature_names=wanted.names,
        columns=data.columns | wanted.kinds(),
    )
