"""The task of whole graphs: each is an example, and folds or a fixed split test them."""

import os
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np
import paddle

from ...checks import as_array
from ...data import digests
from ...data.features import Features, Kind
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
_REFINEMENTS = 3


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
    name, config_type, presets = "graphs", GraphConfig, GRAPH_PRESETS
    read_with = GraphSchema

    def load(self, dataset: Any, given: Reading, needs_labels: bool = True) -> GraphData:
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
        config, width = self.config, self.config.architecture.num_signals
        data = with_features(data, Features(width, config.feature_names, config.columns))
        if width := config.fields.get("edge_features", 0):
            wanted = Features(width, config.edge_feature_names, config.columns)
            return with_edge_features(data, wanted)
        return data

    @staticmethod
    def checksum(data: GraphData) -> int:
        parts = ((g.edges, g.weights, g.edge_features) for g in data.graphs)
        of_edges = (array for part in parts for array in part if array is not None)
        return checksum(data.labels, *data.features, *of_edges)

    def identities(self, data: GraphData) -> Identities:
        """A graph is known by its Weisfeiler-Lehman hash, so its nodes may be numbered anew."""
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
        return OnGraphs(network, data)

    def trial_specs(self, data: GraphData) -> list[TrialSpec]:
        config, trial_specs = self.config, []
        for k, (train, validation, test) in enumerate(self._splits(data)):
            spec, label = config.architecture, f"fold {k + 1}/{config.folds}"
            if not (config.init or config.is_own):
                features = np.concatenate([data.features[number] for number in train])
                scaling = choose_scaling(features, allow_rows=False)
                spec = spec.changed(scaling=scaling, mean_nodes=len(features) / len(train))
            trial_spec = TrialSpec(config.seed + k, spec, train, validation, test)
            trial_specs.append(trial_spec if config.split else trial_spec._replace(label=label))
        return trial_specs

    def _splits(self, data: GraphData) -> Iterator[Any]:
        config, strata = self.config, self.objective.strata(data.labels)
        if config.split:
            yield [np.array(part, np.int64) for part in config.split]
            return
        known = np.flatnonzero(strata >= 0)
        numbers = fold_numbers(strata[known], config.folds, config.seed)
        for k in range(config.folds):
            test, rest = known[numbers == k], known[numbers != k]
            train, validation = hold_out(strata[rest], _VALIDATION_SHARE, config.seed + k)
            yield rest[train], rest[validation], test

    def describe(self, data: GraphData, trial_specs: list[TrialSpec]) -> list[str]:
        config, nodes = self.config, sum(graph.num_nodes for graph in data.graphs)
        how = ", as given" if config.split else f" in the first of {len(trial_specs)} folds"
        lines = [
            f"Data: {data.name}, {len(data.graphs):,} graphs with {nodes:,} nodes",
            f"Features: {listed(data.feature_names, config.architecture.num_signals)}",
        ]
        if (given := data.graphs[0].edge_features) is not None:
            use = "" if "edge_features" in config.fields else f", which {config.model} does not use"
            lines.append(f"Edge features: {listed(data.edge_feature_names, given.shape[1])}{use}")
        return [*lines, trial_specs[0].split() + how]

    def predict(self, inputs: Any, given: Reading, options: PredictOptions) -> list[Prediction]:
        data = _of_pairs(inputs) or self.load(
            only_one(inputs, self.name), given, needs_labels=False
        )
        ids = data.ids or range(len(data.graphs))
        predictions = self.predictions(self.outputs(data), options)
        return [
            {"id": graph} | prediction for graph, prediction in zip(ids, predictions, strict=True)
        ]

    def tested(self, dataset: Any, given: Reading) -> Tested | None:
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
        config, spec, fields = self.config, self.config.architecture, self.config.fields
        pairs = [random_graph(n, spec.num_signals, fields, spec.scaling) for n in (9, 5, 30, 12)]
        names = {"feature_names": config.feature_names}
        if "edge_features" in fields:
            names["edge_feature_names"] = config.edge_feature_names
        samples = [_of_pairs(pairs[:1]), _of_pairs(pairs[1:])]
        return exportable_network(self, graph_inputs(spec.num_signals, fields), samples, names)


class OnGraphs(BatchLoader):
    def __init__(self, network: paddle.nn.Layer, data: GraphData) -> None:
        super().__init__(network, len(data.graphs))
        self._data = data

    def inputs(self, rows: np.ndarray) -> tuple[np.ndarray, Graph]:
        data, numbers = self._data, rows.tolist()
        x = np.concatenate([data.features[number] for number in numbers], dtype=np.float32)
        return x, Graph.batch(data.graphs[number] for number in numbers)


def _of_pairs(inputs: Any) -> GraphData | None:
    """The data set of one `(x, graph)` pair or a list of them, if the inputs are that."""

    def is_pair(value: Any) -> bool:
        return isinstance(value, tuple) and len(value) == 2 and isinstance(value[1], Graph)

    pairs = [inputs] if is_pair(inputs) else inputs
    if not (isinstance(pairs, list | tuple) and pairs and all(map(is_pair, pairs))):
        return None
    features, graphs = [as_array(x).astype(np.float32) for x, _ in pairs], [g for _, g in pairs]
    return GraphData("the input", graphs, features, np.full(len(pairs), -1), [])
