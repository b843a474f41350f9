"""`infer_schema` makes the few guesses that a TU data set needs, and `read` follows them."""

import numpy as np
from msgspec.structs import replace

from ....data.features import Kind, names_of
from ....data.labels import Written, label_text
from ....data.reading import require_fits
from ....graph.graph import Graph, batched_as, members
from ....graph.operator import membership
from ....notices import note
from ....objectives import objective_named
from ..data import GraphData
from ..schema import GraphSchema, TargetFile
from .numbers import read_numbers, read_targets
from .source import Source

LOG_DEGREE = "log degree"
_MAX_DEGREE = 64  # Higher degrees share the one-hot feature of this one.


def infer_schema(source: Source, options: GraphSchema) -> GraphSchema:
    """Complete the user's options, for a new run."""
    objective = objective_named(options.objective)
    schema = adapt_schema(source, options)
    if schema.targets is None and not objective.has_classes:
        missing = source.path(_target_files(options.objective)[0])
        raise ValueError(f"{source.location} has no {missing.name}; add it")
    if schema.targets is None and source.has("graph_attributes"):
        remedy = "for its graph attributes, pass objective=regression"
        note(f"{source.name} has no classes; {remedy}")
    has_features = source.has("node_labels") or source.has("node_attributes")
    return replace(schema, uses_degrees=not has_features)


def adapt_schema(source: Source, stored: GraphSchema) -> GraphSchema:
    """A run's schema, with the decimal mark and the targets that these files have."""
    decimal = stored.decimal
    if decimal is None and ";" in source.text("A", stored.encoding):
        decimal = "comma"  # A spreadsheet that separates with semicolons.
    candidates = [stored.targets] if stored.targets else _target_files(stored.objective)
    targets = next((part for part in candidates if source.has(part)), None)
    return replace(stored, decimal=decimal, targets=targets)


def _target_files(name: str) -> list[TargetFile]:
    objective = objective_named(name)
    if objective.has_classes:
        return ["graph_labels"]
    if objective.is_continuous:
        return ["graph_attributes", "graph_labels"]
    return ["graph_labels", "graph_attributes"]


def read(source: Source, schema: GraphSchema, needs_labels: bool = True) -> GraphData:
    indicator = _table(source, schema, "graph_indicator")[:, 0].astype(int)
    ids, graph_of_node = np.unique(indicator, return_inverse=True)
    if not len(ids):
        raise ValueError(f"{source.path('graph_indicator')} is empty")
    written = _targets(source, schema, ids, needs_labels)
    labels, class_names = objective_named(schema.objective).read(written, schema.class_names)

    order = np.argsort(graph_of_node, kind="stable")
    edges = np.argsort(order)[_edges(source, schema, graph_of_node)]
    of_edges = _FeatureBuilder(source)
    if len(edges):
        of_edges.add_files(schema, "edge", len(edges))
    edge_features = of_edges.stacked() if of_edges.values else None
    whole = _undirected(edges, len(order), edge_features)

    of_nodes = _FeatureBuilder(source)
    if not schema.uses_degrees:
        of_nodes.add_files(schema, "node", len(order))
    if of_nodes.values:
        features = of_nodes.stacked()[order]
    else:
        of_nodes.add_one_hot("degree", whole.degrees.clip(0, _MAX_DEGREE))
        of_nodes.values[LOG_DEGREE] = np.log1p(whole.degrees)
        features = of_nodes.stacked()

    return GraphData(
        name=source.name,
        graphs=members(batched_as(whole, graph_of_node[order])),
        features=np.split(features, np.cumsum(np.bincount(graph_of_node))[:-1]),
        labels=labels,
        class_names=class_names,
        source=source.given_path,
        feature_names=list(of_nodes.values),
        edge_feature_names=list(of_edges.values) or None,
        ids=ids.tolist(),
        read_with=schema.stored(),
        objective=schema.objective,
        columns=of_edges.columns | of_nodes.columns,
    )


class _FeatureBuilder:
    """Collects the named feature columns of the nodes or of the edges."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.values: dict[str, np.ndarray] = {}
        self.columns: dict[str, Kind] = {}

    def add_files(self, schema: GraphSchema, owner: str, num_rows: int) -> None:
        if self._source.has(f"{owner}_labels"):
            labels = _table(self._source, schema, f"{owner}_labels", num_rows)
            for number, column in enumerate(labels.T, start=1):
                self.add_one_hot(f"{owner} label {number}", column)
        if self._source.has(f"{owner}_attributes"):
            attributes = _table(self._source, schema, f"{owner}_attributes", num_rows)
            for number, column in enumerate(attributes.T, start=1):
                self.values[f"{owner} attribute {number}"] = column

    def add_one_hot(self, name: str, column: np.ndarray) -> None:
        distinct = np.unique(column)
        require_fits(self._source.location, 4 * len(column) * (len(self.values) + len(distinct)))
        categories = list(map(label_text, distinct))
        self.columns[name] = categories
        self.values.update(
            zip(names_of(name, categories), column == distinct[:, None], strict=True)
        )

    def stacked(self) -> np.ndarray:
        return np.stack(list(self.values.values()), axis=1, dtype=np.float32)


def _table(source: Source, schema: GraphSchema, part: str, *row_counts: int) -> np.ndarray:
    """A file's numbers. It must have one of `row_counts` rows, if any is given."""
    file = source.path(part)
    decimal = None if part == "A" else schema.decimal  # There, 1,2 is a pair of nodes.
    values = read_numbers(file, source.text(part, schema.encoding), decimal)
    if row_counts and len(values) not in row_counts:
        raise ValueError(f"{file} has {len(values):,} rows, but should have {row_counts[0]:,}")
    if part in ("A", "graph_indicator"):
        is_wrong = (values % 1 != 0) | (abs(values) > 2**53)
        if is_wrong.any():
            raise ValueError(
                f"{file} holds {values[is_wrong][0]:g}, which is not a node or graph number"
            )
    if part.startswith("graph") and values.shape[1] > 1:
        raise ValueError(
            f"{file} has {values.shape[1]} columns, but a graph has one class and one id; "
            "keep one column, or pass objective=multilabel"
        )
    return values


def _edges(source: Source, schema: GraphSchema, graph_of_node: np.ndarray) -> np.ndarray:
    """`[E, 2]` node indices, from 0."""
    edges = _table(source, schema, "A").astype(int) - 1
    if not len(edges):
        return edges.reshape(0, 2)
    num_nodes = len(graph_of_node)
    if edges.shape[1] != 2 or edges.min() < 0 or edges.max() >= num_nodes:
        raise ValueError(f"{source.path('A')} must hold pairs of nodes from 1 to {num_nodes}")
    if (graph_of_node[edges[:, 0]] != graph_of_node[edges[:, 1]]).any():
        raise ValueError(f"{source.path('A')} joins nodes of different graphs; download it again")
    return edges


def _targets(source: Source, schema: GraphSchema, ids: np.ndarray, needs_labels: bool) -> Written:
    objective = objective_named(schema.objective)
    name = source.name
    part = schema.targets
    if part is None or not (needs_labels or objective.has_classes):
        width = 1 if objective.has_classes else len(schema.class_names)
        return Written(name, np.full((len(ids), width), ""))

    # A graph without nodes is not in the indicator, but may have a row here.
    num_with_empty = ids[-1] if ids[0] > 0 else len(ids)
    row_counts = (len(ids), num_with_empty)
    if objective.has_classes:
        # The format has no mark for a missing label, so −1 is a class like any other.
        labels = _table(source, schema, part, *row_counts)
        written = Written(name, labels, declared={"-1": "-1"})
    else:
        text = source.text(part, schema.encoding)
        written = read_targets(source.path(part), text, schema.decimal, row_counts)
        note(f"{name}: the {objective.noun} are from {source.path(part).name}")
    num_empty = len(written.cells) - len(ids)
    if num_empty <= 0:
        return written
    note(f"{name}: {num_empty:,} graphs have no nodes, and are left out")
    rows = ids - 1
    if written.lines is not None:
        written = written._replace(lines=np.asarray(written.lines)[rows])
    return written._replace(cells=written.cells[rows])


def _undirected(edges: np.ndarray, num_nodes: int, features: np.ndarray | None) -> Graph:
    """A repeated row is one edge, with the mean of the features."""
    keys = edges[:, 0] * num_nodes + edges[:, 1]
    _, first_rows, edge_of_row = np.unique(keys, return_index=True, return_inverse=True)
    order = np.argsort(first_rows)  # The order of the file.
    if features is not None:
        means = membership(edge_of_row).row_mean().to_matrix() @ features
        features = means[order].astype(np.float32)
    distinct_edges = edges[first_rows[order]]
    return Graph.from_edges(distinct_edges.T, num_nodes, edge_features=features).symmetrized()
