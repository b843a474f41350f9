"""Reads a graph's two tables as a schema says. It makes no guess."""

import numpy as np

from ....data.features import names_of
from ....data.labels import Written
from ....data.reading import column_names
from ....objectives import objective_named
from ..data import NodeData, run_order
from ..schema import EdgeSchema, NodeSchema
from .columns import read_features
from .edge_table import read_edges
from .node_ids import NodeIds
from .source import Columns, Source
from .split_columns import given_splits, split


def read(source: Source, schema: NodeSchema, needs_labels: bool = True) -> NodeData:
    nodes = source.nodes
    table = nodes.table
    id_column = 0
    if schema.id_column:
        id_column = table.chosen(schema.id_column, "id_column")
    label_names = column_names(schema.label_column or ())
    label_columns = [table.chosen(name, "label_column") for name in label_names]
    split_columns = [table.chosen(name, "the split") for name in schema.split_columns]
    ignored = [table.chosen(name, "ignore_columns") for name in schema.ignore_columns]
    used = {id_column, *label_columns, *split_columns, *ignored}
    others = [column for column in range(len(table.header)) if column not in used]

    ids = NodeIds(nodes, id_column)
    objective = objective_named(schema.objective)
    # Classes are read even to predict, since a run without features uses label propagation.
    if not (needs_labels or objective.has_classes):
        label_columns = []
    written = _written(nodes, label_columns, schema)
    labels, class_names = objective.read(written, schema.class_names)
    if needs_labels and objective.has_classes and len(class_names) < 2:
        raise ValueError(f"{table.path} labels fewer than two classes; label more nodes")

    given = given_splits(nodes, split_columns)
    order = run_order(ids.names, schema.node_ids)  # In this order, a random split is the run's.
    strata = objective.strata(labels)
    train, validation, test = (order[rows] for rows in split(strata[order], given[order]))
    features, kinds = read_features(nodes, others, schema)
    graph = read_edges(source.edges, ids, schema.edge_layout or EdgeSchema())
    if not schema.directed:
        graph = graph.symmetrized()
    folder = source.folder.resolve()
    return NodeData(
        name=folder.name,
        graph=graph,
        features=features,
        labels=labels,
        class_names=class_names,
        train=train,
        validation=validation,
        test=test,
        node_ids=ids.names,
        source=str(folder),
        feature_names=[name for column, kind in kinds.items() for name in names_of(column, kind)],
        read_with=schema.stored() | {"directed": schema.directed},
        objective=schema.objective,
        columns=kinds,
        is_split_drawn=bool((given < 0).all()),
    )


def _written(nodes: Columns, columns: list[int], schema: NodeSchema) -> Written:
    table = nodes.table
    if not columns:
        width = 1 if objective_named(schema.objective).has_classes else len(schema.class_names)
        return Written(table.path, np.full((len(nodes.lines), width), ""))
    texts = np.stack([nodes.text(column) for column in columns], axis=1)
    names = [table.header[column] for column in columns]
    return Written(table.path, texts, names, nodes.lines, table.decimal)
