"""Labelled nodes of one graph, and labelled graphs."""

from dataclasses import dataclass

import numpy as np

from ..graph.graph import Graph
from ..graph.inputs import as_nodes
from .labels import require_labels


@dataclass(frozen=True)
class NodeData:
    """A graph with `[N, C]` features and `[N]` labels, which index `class_names` or are −1.

    `train`, `validation` and `test` list labelled nodes. `test` may be empty.
    """

    name: str
    graph: Graph
    features: np.ndarray
    labels: np.ndarray
    class_names: list[str]
    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    node_ids: list[str] | None = None
    source: str | None = None  # The path that it was read from, unless it has a known name.

    def __post_init__(self) -> None:
        nodes = self.graph.num_nodes
        _require_features(self.name, self.features, nodes, self.features.shape[-1])
        if self.labels.shape != (nodes,):
            raise ValueError(f"labels must be [{nodes}], got {list(self.labels.shape)}")
        parts = [
            as_nodes(part, nodes, "a split") for part in (self.train, self.validation, self.test)
        ]
        for part in parts[: 3 if len(self.test) else 2]:
            require_labels(self.name, self.labels[part], len(part), len(self.class_names))
        if np.bincount(np.concatenate(parts)).max() > 1:
            raise ValueError(f"{self.name} has a node twice in train, validation and test")


@dataclass(frozen=True)
class GraphData:
    """Graphs, each with `[its nodes, C]` features and a label that indexes `class_names`."""

    name: str
    graphs: list[Graph]
    features: list[np.ndarray]
    labels: np.ndarray
    class_names: list[str]

    def __post_init__(self) -> None:
        require_labels(self.name, self.labels, len(self.graphs), len(self.class_names))
        if len(self.features) != len(self.graphs):
            raise ValueError(f"{self.name} needs one array of features for each graph")
        for graph, features in zip(self.graphs, self.features, strict=True):
            _require_features(self.name, features, graph.num_nodes, self.features[0].shape[-1])


def _require_features(name: str, features: np.ndarray, nodes: int, channels: int) -> None:
    if features.shape != (nodes, channels) or not channels:
        raise ValueError(f"{name} needs [{nodes}, C] features, got {list(features.shape)}")
    if not np.isfinite([features.min(), features.max()]).all():
        raise ValueError(f"{name} has a feature that is NaN or infinite")
