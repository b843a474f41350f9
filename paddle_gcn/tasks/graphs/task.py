"""The graph task: each graph is an example, tested by cross-validation or on a fixed split."""

import os
from collections.abc import Iterator

import msgspec
import numpy as np
import paddle

from ...checks import as_array
from ...data import digests
from ...data.features import FeatureSchema, Kind
from ...data.reading import Reading
from ...data.splits import fold_numbers, hold_out
from ...graph.graph import Graph
from ...notices import listed
from ...objectives.base import Prediction
from ...runs.batch_loader import BatchLoader
from ...runs.exporting import exportable_network
from ...runs.predict_options import PredictOptions
from ...runs.records import Config, Field
from ...runs.split import Identities
from ...runs.task import Task, Tested, TrialSpec, checksum, only_one
from ...runs.tensor_form import Exportable, graph_inputs, random_graph
from ...specs import Count
from ..scaling import choose_scaling
from .data import GraphData, with_edge_features, with_features
from .io.tu import LOG_DEGREE
from .loading import load_for_run
from .network import GraphClassifier
from .presets import GRAPH_PRESETS, GraphSpec
from .schema import GraphSchema

_VALIDATION_SHARE = 0.1
_REFINEMENTS = 3  # Weisfeiler-Lehman iterations in a graph's hash.


class GraphConfig(Config, frozen=True, kw_only=True):
    architecture: GraphSpec
    feature_names: list[str] | None = None
    edge_feature_names: list[str] | None = None
    columns: dict[str, Kind] = {}  # Of the nodes and of the edges.
    fields: dict[Field, int] = {}
    folds: Count = 10
    split: tuple[list[int], list[int], list[int]] | None = None  # In place of the folds.


class Graphs(Task):
    config: GraphConfig
    name = "graphs"
    config_type = GraphConfig
    presets = GRAPH_PRESETS
    read_with = GraphSchema

    def load(self, dataset: object, given: Reading, needs_labels: bool = True) -> GraphData:
        if isinstance(dataset, GraphData):
            return dataset
        if not isinstance(dataset, str | os.PathLike):
            raise TypeError(f"a run of graphs needs GraphData or a path, got {type(dataset)}")
        config = self.config
        schema = msgspec.structs.replace(
            msgspec.convert(config.read_with, GraphSchema),
            objective=config.objective,
            class_names=config.class_names,
            uses_degrees=LOG_DEGREE in (config.feature_names or ()),
        )
        return load_for_run(dataset, schema, given, self.began_with(dataset), needs_labels)

    def matched(self, data: GraphData) -> GraphData:
        config = self.config
        wanted = FeatureSchema(
            config.architecture.num_signals, config.feature_names, config.columns
        )
        data = with_features(data, wanted)
        edge_width = config.fields.get("edge_features", 0)
        if not edge_width:
            return data
        wanted = FeatureSchema(edge_width, config.edge_feature_names, config.columns)
        return with_edge_features(data, wanted)

    @staticmethod
    def checksum(data: GraphData) -> int:
        edge_arrays = []
        for graph in data.graphs:
            edge_arrays += [graph.edges, graph.weights]
            if graph.edge_features is not None:
                edge_arrays.append(graph.edge_features)
        return checksum(data.labels, *data.features, *edge_arrays)

    def identities(self, data: GraphData) -> Identities:
        """A graph is identified by its Weisfeiler-Lehman hash, which ignores the node order."""
        batch = Graph.batch(data.graphs)
        nodes = digests.of_rows(np.concatenate(data.features))
        if "edge_features" in self.config.fields and batch.edge_features is not None:
            edges = digests.of_rows(np.asarray(batch.edge_features))
            nodes = digests.combined(nodes, digests.sum_by(edges, batch.edges[1], len(nodes)))
        for _ in range(_REFINEMENTS):
            nodes = digests.with_neighbours(nodes, batch.edges)
        sizes = [graph.num_nodes for graph in data.graphs]
        contents = digests.sum_by(nodes, np.repeat(np.arange(len(sizes)), sizes), len(sizes))
        names = digests.of_texts(data.ids or range(len(sizes)))
        return Identities(names, contents, self.target_digests(data), has_names=False)

    @staticmethod
    def preset(architecture: GraphSpec) -> paddle.nn.Layer:
        return GraphClassifier(architecture)

    def batch_loader(self, network: paddle.nn.Layer, data: GraphData) -> BatchLoader:
        return GraphBatchLoader(network, data)

    def trial_specs(self, data: GraphData) -> list[TrialSpec]:
        config = self.config
        trial_specs = []
        for fold, (train, validation, test) in enumerate(self._splits(data)):
            spec = config.architecture
            if not (config.init or config.is_custom):
                features = np.concatenate([data.features[index] for index in train])
                scaling = choose_scaling(features, allow_rows=False)
                spec = spec.changed(scaling=scaling, mean_nodes=len(features) / len(train))
            label = None if config.split else f"fold {fold + 1}/{config.folds}"
            trial_specs.append(TrialSpec(config.seed + fold, spec, train, validation, test, label))
        return trial_specs

    def _splits(self, data: GraphData) -> Iterator[tuple[np.ndarray, ...]]:
        """The training, validation and test graphs of each fold, or of the given split."""
        config = self.config
        if config.split:
            yield tuple(np.array(indices, np.int64) for indices in config.split)
            return
        strata = self.objective.strata(data.labels)
        labelled = np.flatnonzero(strata >= 0)
        fold_of_graph = fold_numbers(strata[labelled], config.folds, config.seed)
        for fold in range(config.folds):
            test = labelled[fold_of_graph == fold]
            rest = labelled[fold_of_graph != fold]
            train, validation = hold_out(strata[rest], _VALIDATION_SHARE, config.seed + fold)
            yield rest[train], rest[validation], test

    def describe(self, data: GraphData, trial_specs: list[TrialSpec]) -> list[str]:
        config = self.config
        nodes = sum(graph.num_nodes for graph in data.graphs)
        lines = [
            f"Data: {data.name}, {len(data.graphs):,} graphs with {nodes:,} nodes",
            f"Features: {listed(data.feature_names, config.architecture.num_signals)}",
        ]
        edge_features = data.graphs[0].edge_features
        if edge_features is not None:
            line = f"Edge features: {listed(data.edge_feature_names, edge_features.shape[1])}"
            if "edge_features" not in config.fields:
                line += f", which {config.model} does not use"
            lines.append(line)
        if config.split:
            lines.append(f"{trial_specs[0].split()}, as given")
        else:
            lines.append(f"{trial_specs[0].split()} in the first of {len(trial_specs)} folds")
        return lines

    def predict(self, inputs: object, given: Reading, options: PredictOptions) -> list[Prediction]:
        data = _from_pairs(inputs)
        if data is None:
            data = self.load(only_one(inputs, self.name), given, needs_labels=False)
        ids = data.ids or range(len(data.graphs))
        predictions = self.predictions(self.outputs(data), options)
        return [
            {"id": graph} | prediction for graph, prediction in zip(ids, predictions, strict=True)
        ]

    def tested(self, dataset: object, given: Reading) -> Tested | None:
        if dataset is None:
            return None
        data = self.matched(self.load(dataset, given))
        targets = self.own_targets(data, data.labels)
        labelled = np.flatnonzero(self.objective.strata(targets) >= 0)
        if not len(labelled):
            raise ValueError(f"{data.name} has no labels, so it can only be predicted")
        test = self.unseen(data.name, labelled, self.roles(dataset, data, given))
        outputs = self.batch_loader(self.network, data).outputs(test)
        return Tested([(outputs, targets[test])], left_out=len(labelled) - len(test))

    def exportable(self) -> Exportable:
        config = self.config
        spec = config.architecture
        fields = config.fields
        pairs = [random_graph(n, spec.num_signals, fields, spec.scaling) for n in (9, 5, 30, 12)]
        names = {"feature_names": config.feature_names}
        if "edge_features" in fields:
            names["edge_feature_names"] = config.edge_feature_names
        samples = [_from_pairs(pairs[:1]), _from_pairs(pairs[1:])]
        return exportable_network(self, graph_inputs(spec.num_signals, fields), samples, names)


class GraphBatchLoader(BatchLoader):
    """Joins the graphs of a batch into one disjoint graph, and concatenates their features."""

    def __init__(self, network: paddle.nn.Layer, data: GraphData) -> None:
        super().__init__(network, len(data.graphs))
        self._data = data

    def inputs(self, rows: np.ndarray) -> tuple[np.ndarray, Graph]:
        data = self._data
        indices = rows.tolist()
        x = np.concatenate([data.features[index] for index in indices], dtype=np.float32)
        return x, Graph.batch(data.graphs[index] for index in indices)


def _from_pairs(inputs: object) -> GraphData | None:
    """The data set of one `(x, graph)` pair or a list of them. Other inputs give None."""

    def is_pair(value: object) -> bool:
        return isinstance(value, tuple) and len(value) == 2 and isinstance(value[1], Graph)

    pairs = [inputs] if is_pair(inputs) else inputs
    if not (isinstance(pairs, list | tuple) and pairs and all(map(is_pair, pairs))):
        return None
    features = [as_array(x).astype(np.float32) for x, _ in pairs]
    graphs = [graph for _, graph in pairs]
    return GraphData("the input", graphs, features, labels=np.full(len(pairs), -1), class_names=[])
