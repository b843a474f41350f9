"""The node task: each node of one graph is an example."""

import dataclasses
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import numpy as np
import paddle
from scipy import sparse

from ...data import digests
from ...data.csv_writing import to_csv
from ...data.features import FeatureSchema, Kind
from ...data.labels import numbered
from ...data.names import SPLITS
from ...data.reading import Reading
from ...notices import listed, note
from ...objectives.base import Prediction
from ...runs.batch_loader import BatchLoader
from ...runs.exporting import exportable_network
from ...runs.folder import SAMPLES, SPLIT, Arrays
from ...runs.networks import calls_to
from ...runs.predict_options import PredictOptions
from ...runs.records import Config, Field, Metrics
from ...runs.split import TRAIN, VALIDATION, Identities, Split, was_seen
from ...runs.task import Figures, Task, Tested, TrialSpec, checksum, only_one
from ...runs.tensor_form import Exportable, graph_inputs, random_graph
from ...specs import Count, Depth
from .batch_loaders import FullGraphLoader, LabelPropagationLoader, NeighbourSamplingLoader
from .data import NodeData, reordered, run_order, with_features, with_identity_features
from .label_propagation import require_propagation_fits
from .loading import load_for_run
from .network import NodeClassifier
from .presets import NODE_PRESETS, NodeSpec
from .schema import NodeSchema

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PREDICTIONS = "predictions.csv"
_MOST_DRAWN_NODES = 3000


class NodeConfig(Config, frozen=True, kw_only=True):
    architecture: NodeSpec
    directed: bool = False
    num_nodes: Count | None = None
    feature_names: list[str] | None = None
    columns: dict[str, Kind] = {}
    # The graph's attributes besides its edges, such as weights, each with its width.
    fields: dict[Field, int] = {}
    runs: Count = 1
    depths: tuple[Depth, ...] = ()
    node_ids: list[str] | None = None

    @property
    def features(self) -> FeatureSchema:
        return FeatureSchema(self.architecture.num_signals, self.feature_names, self.columns)

    @property
    def has_identity_features(self) -> bool:
        """Whether the graph had no features, and each node got a vector that identifies it."""
        return self.feature_names == [] and not self.architecture.labelled_nodes


class Nodes(Task):
    config: NodeConfig
    name = "nodes"
    config_type = NodeConfig
    presets = NODE_PRESETS
    read_with = NodeSchema
    path_options = ("nodes", "edges")
    files = (_PREDICTIONS, "embedding.png", "depth.png")

    def load(self, dataset: object, given: Reading, needs_labels: bool = True) -> NodeData:
        if isinstance(dataset, NodeData):
            return dataset
        if not isinstance(dataset, str | os.PathLike):
            raise TypeError(f"a run of nodes needs NodeData or a path, got {type(dataset)}")
        is_own_data = self.began_with(dataset)
        return load_for_run(dataset, self._schema(), given, is_own_data, needs_labels)

    def _schema(self) -> NodeSchema:
        config = self.config
        columns = None
        if config.feature_names is not None:
            plain = [name for name in config.feature_names if name in config.columns]
            columns = dict.fromkeys(plain) | config.features.kinds()
        # Fine-tuning may have put the ids in the order of the earlier run, after the split.
        is_reordered = config.init and (config.is_custom or config.has_identity_features)
        node_ids = None if is_reordered else config.node_ids
        return msgspec.structs.replace(
            msgspec.convert(config.read_with, NodeSchema),
            directed=config.directed,
            objective=config.objective,
            class_names=config.class_names,
            columns=columns,
            node_ids=node_ids,
        )

    def matched(self, data: NodeData) -> NodeData:
        config = self.config
        if config.architecture.labelled_nodes:
            return data
        if config.has_identity_features and (data.feature_names == [] or data.node_ids):
            count = config.num_nodes or config.architecture.num_signals
            data = with_identity_features(data, config.node_ids, count)
        return reordered(with_features(data, config.features), self._order(data))

    def _order(self, data: NodeData) -> np.ndarray:
        """A custom network may have per-node parameters, so it gets nodes in the run's order."""
        if self.config.is_custom and data.node_ids:
            return run_order(data.node_ids, self.config.node_ids)
        return np.arange(data.graph.num_nodes)

    def outputs(self, data: NodeData) -> np.ndarray:
        return super().outputs(data)[np.argsort(self._order(data))]

    @staticmethod
    def checksum(data: NodeData) -> int:
        x = data.features
        features = (x.data, x.indices, x.indptr) if sparse.issparse(x) else (x,)
        graph = data.graph
        return checksum(data.labels, *_splits(data), *features, graph.edges, graph.weights)

    @staticmethod
    def input_paths(data: NodeData) -> list[Path]:
        """Only the two tables, so that the run folder may be in the same folder as they are."""
        tables = [data.read_with[kind] for kind in ("nodes", "edges") if kind in data.read_with]
        return [Path(data.source or "", table) for table in tables]

    def identities(self, data: NodeData) -> Identities:
        contents = np.zeros(data.graph.num_nodes, np.uint64)
        if not (self.config.architecture.labelled_nodes or self.config.has_identity_features):
            contents = digests.of_rows(data.features)
        neighbourhoods = digests.with_neighbours(contents, data.graph.edges)
        contexts = digests.combined(neighbourhoods, self.target_digests(data))
        return Identities(digests.of_texts(_ids(data)), contents, contexts, has_names=True)

    def split_of(self, data: NodeData, trial_spec: TrialSpec) -> Arrays:
        return super().split_of(data, trial_spec) | {"edges": _edges_digest(data)}

    def roles_in(self, split: Arrays, data: NodeData, is_own_data: bool) -> np.ndarray:
        """A graph with the same edges between the same ids has the run's nodes."""
        with self.run.reading(SPLIT):
            stored = Split.from_arrays(split)
            is_same_graph = data.graph.num_edges > 0 and split["edges"] == _edges_digest(data)
        # Among identical nodes, the run's training nodes are matched to non-test nodes first.
        is_test = np.isin(np.arange(data.graph.num_nodes), data.test)
        order = np.argsort(is_test, kind="stable")
        identities = self.identities(data).take(order)
        roles = stored.roles_of(identities, is_own_data or bool(is_same_graph))
        return roles[np.argsort(order)]

    @staticmethod
    def preset(architecture: NodeSpec) -> paddle.nn.Layer:
        return NodeClassifier(architecture)

    def batch_loader(self, network: paddle.nn.Layer, data: NodeData) -> BatchLoader:
        recipe = self.config.recipe
        if self.config.architecture.labelled_nodes:
            if data.graph.num_nodes > self.config.architecture.labelled_nodes:
                require_propagation_fits(data.graph.num_nodes, len(self.config.class_names))
            return LabelPropagationLoader(network, data, recipe, self._known_labels(network, data))
        if recipe.neighbours:
            return NeighbourSamplingLoader(network, data, recipe)
        return FullGraphLoader(network, data, recipe)

    def _known_labels(self, network: paddle.nn.Layer, data: NodeData) -> np.ndarray:
        """The labels to propagate: the data's training labels, or else the run's, matched by id."""
        known = np.full(data.graph.num_nodes, -1)
        train, _, _ = _splits(data)
        if data.objective == self.config.objective:
            texts = [str(data.class_names[label]) for label in data.labels[train]]
            known[train] = numbered(texts, self.config.class_names)
        if known.max() >= 0:
            return known
        arrays = self.run.read_arrays(SAMPLES)
        with self.run.reading(SAMPLES):
            ids = self.config.node_ids or json.loads(arrays["ids/json"].tobytes())
            stored = dict(zip(ids, network.known.tolist(), strict=True))
        known = np.array([stored.get(str(node), -1) for node in _ids(data)])
        if known.max() < 0:
            raise ValueError(f"this run uses label propagation; label some nodes of {data.name}")
        count = (known >= 0).sum()
        note(f"{data.name} has no labels, so {count:,} labels of the run are used, matched by id")
        return known

    def trial_specs(self, data: NodeData) -> list[TrialSpec]:
        config = self.config
        layers = "" if config.is_custom else f", {config.architecture.depth} layers"
        seeds = range(config.seed, config.seed + config.runs)
        return [
            TrialSpec(seed, config.architecture, *_splits(data), f"seed {seed}{layers}")
            for seed in seeds
        ]

    def describe(self, data: NodeData, trial_specs: list[TrialSpec]) -> list[str]:
        graph = data.graph
        config = self.config
        spec = config.architecture
        if graph.is_directed:
            edges = f"{graph.num_edges:,} directed edges"
        else:
            sources, targets = graph.edges
            edges = f"{(sources <= targets).sum():,} undirected edges"
        if "weights" in config.fields:
            edges += ", weighted"

        if spec.labelled_nodes:
            features = "none, so the input is label propagation from the training labels"
        elif config.feature_names == []:
            features = "none, so each node gets a one-hot or random vector"
        else:
            features = listed(config.feature_names, spec.num_signals)
            if spec.scaling.kind == "rows":
                features += "; each row is normalised to a sum of 1"
        return [
            f"Data: {data.name}, {graph.num_nodes:,} nodes, {edges}",
            f"Features: {features}",
            trial_specs[0].split(),
        ]

    def keep(self, data: NodeData, trial_spec: TrialSpec, batch_loader: FullGraphLoader) -> None:
        outputs = batch_loader.outputs()
        self._write_predictions(data, outputs)
        self._write_samples(data, batch_loader, outputs)

    def _write_predictions(self, data: NodeData, outputs: np.ndarray) -> None:
        split_names = np.full(data.graph.num_nodes, "", object)
        for name, nodes in zip(SPLITS, _splits(data), strict=True):
            split_names[nodes] = name
        table = {"id": _ids(data)} | self.report.columns(outputs, data.labels)
        table |= {"split": split_names}
        rows = zip(*table.values(), strict=True)
        self.run.write(_PREDICTIONS, to_csv([list(table), *rows]))

    def _write_samples(
        self, data: NodeData, batch_loader: FullGraphLoader, outputs: np.ndarray
    ) -> None:
        """Store the last hidden layer of some nodes, for the figure of embeddings."""
        layers = [each for each in batch_loader.network.sublayers() if each.parameters(False)]
        inputs = [call.x for call in calls_to(layers[1:], batch_loader.all_outputs)]
        hidden = [x for x in inputs if list(getattr(x, "shape", ())[:-1]) == [batch_loader.count]]
        drawn = np.random.default_rng(0).permutation(batch_loader.count)[:_MOST_DRAWN_NODES]
        embedding = hidden[-1].numpy() if hidden else outputs
        samples = {"embedding": embedding[drawn], "labels": data.labels[drawn]}
        if isinstance(batch_loader, LabelPropagationLoader) and not self.config.node_ids:
            ids = json.dumps(list(map(str, _ids(data))))
            samples["ids/json"] = np.frombuffer(ids.encode(), np.uint8)
        self.run.write_arrays(SAMPLES, samples)

    def figures(self, metrics: Metrics) -> Figures:
        from ...plotting import nodes  # It needs matplotlib.

        samples = self.run.read_arrays(SAMPLES)
        names = self.config.class_names

        def embedding(fig: "Figure") -> None:
            draw = nodes.embedding if self.objective.has_classes else nodes.embedding_by_value
            draw(samples["embedding"], samples["labels"], names, ax=fig.subplots())
            fig.suptitle("Node embeddings in the last hidden layer", fontsize=11)

        figures: Figures = {"embedding": (embedding, 6.5, 5)}
        if metrics.depths:
            figures["depth"] = lambda fig: nodes.oversmoothing(metrics.depths, fig=fig), 9, 3.6
        return figures

    def predict(self, inputs: object, given: Reading, options: PredictOptions) -> list[Prediction]:
        data = self.load(only_one(inputs, self.name), given, needs_labels=False)
        predictions = self.predictions(self.outputs(data), options)
        return [
            {"id": node} | prediction
            for node, prediction in zip(_ids(data), predictions, strict=True)
        ]

    def tested(self, dataset: object, given: Reading) -> Tested:
        if dataset is None:
            dataset = self.config.data
        data = self.matched(self.load(dataset, given))
        roles = self.roles(dataset, data, given)
        _, _, candidates = _splits(data)
        if data.is_split_drawn and was_seen(roles[candidates]).any():
            # The data has changed, and so has its random split. Use the run's split instead.
            candidates = np.concatenate(_splits(data))
            data = dataclasses.replace(
                data,
                train=candidates[roles[candidates] == TRAIN],
                validation=candidates[roles[candidates] == VALIDATION],
                test=candidates[~was_seen(roles[candidates])],
            )
        if not len(candidates):
            raise ValueError(f"{data.name} has no test nodes; label more")
        test = self.unseen(data.name, candidates, roles)
        targets = self.own_targets(data, data.labels[test])
        outputs = self.batch_loader(self.network, data).outputs()[test]
        return Tested([(outputs, targets)], left_out=len(candidates) - len(test))

    def exportable(self) -> Exportable:
        config = self.config
        spec = config.architecture
        # A custom network may have per-node parameters, so it is checked at one size only.
        sizes = [config.num_nodes or 9] if config.is_custom else [9, 40]
        samples = []
        for nodes in sizes:
            x, graph = random_graph(nodes, spec.num_signals, config.fields, spec.scaling)
            train = np.arange(0, nodes, 3)
            sample = NodeData(
                name="sample",
                graph=graph,
                features=x,
                labels=np.arange(nodes) % spec.num_classes,
                class_names=config.class_names,
                train=train,
                validation=train[:0],
                test=train[:0],
            )
            samples.append(sample)
        if spec.labelled_nodes:
            meaning = "each known label one-hot, and 0 elsewhere"
            inputs = graph_inputs(spec.num_signals, config.fields, meaning)
        else:
            inputs = graph_inputs(spec.num_signals, config.fields)
        return exportable_network(self, inputs, samples, {"feature_names": config.feature_names})


def _splits(data: NodeData) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return (
        np.asarray(data.train, np.int64),
        np.asarray(data.validation, np.int64),
        np.asarray(data.test, np.int64),
    )


def _ids(data: NodeData) -> Sequence[str | int]:
    return data.node_ids or range(data.graph.num_nodes)


def _edges_digest(data: NodeData) -> np.ndarray:
    sources, targets = digests.of_texts(_ids(data))[data.graph.edges]
    return digests.combined(sources, targets).sum(keepdims=True)
