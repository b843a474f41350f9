"""Use a stored classifier of nodes."""

import json
import os
from typing import Any

import numpy as np
import paddle

from ...data.labels import numbered
from ...data.nodes.data import NodeData, with_features
from ...data.nodes.loading import read_nodes
from ...data.reading import BY_POSITION, Reading
from ...models.node import NodeClassifier, network_input
from ...models.spreading import one_hot
from ...notices import note
from ...specs import NodeSpec
from ..folder import SAMPLES
from ..records import Metrics, NodeConfig
from ..scores import confusion_by_name
from .base import Answer, Exportable, Figures, Stored, only_one, refuse
from .tensor_form import TensorForm, graph_inputs, random_batch


class StoredNodes(Stored):
    config: NodeConfig

    def preset(self, architecture: NodeSpec) -> paddle.nn.Layer:
        return NodeClassifier(architecture)

    def own_data(self, dataset: Any, given: Reading, needs_labels: bool = True) -> NodeData:
        if isinstance(dataset, NodeData):
            return dataset
        if not isinstance(dataset, str | os.PathLike):
            raise TypeError(f"a classifier of nodes needs NodeData or a path, got {type(dataset)}")
        names = self.config.feature_names
        features = BY_POSITION if names is None else names
        reading = self.reading(dataset, given)._replace(
            features=features, needs_labels=needs_labels
        )
        return read_nodes(dataset, self.config.directed, reading)

    @paddle.no_grad()
    def logits(self, data: NodeData) -> np.ndarray:
        spec = self.config.architecture
        if spec.labelled_nodes:
            x = one_hot(self._known_labels(data), spec.num_classes)
        else:
            x = with_features(data, self.config.feature_names, spec.num_signals).features
            x = network_input(x, self.config.is_own)
        return self.network(x, graph=data.graph).numpy()

    def _known_labels(self, data: NodeData) -> np.ndarray:
        """Those of the data's training nodes or, if it has none, the run's own by their ids."""
        known, train = np.full(data.graph.num_nodes, -1), np.asarray(data.train, np.int64)
        texts = [data.class_names[label] for label in data.labels[train]]
        known[train] = numbered(texts, self.config.class_names)
        if known.max() >= 0:
            return known
        arrays = self.run.read_arrays(SAMPLES)
        with self.run.reading(SAMPLES):
            ids = json.loads(arrays["ids/json"].tobytes())
            stored = dict(zip(ids, self.network.known.tolist(), strict=True))
        known = np.array([stored.get(str(node), -1) for node in data.node_ids or range(len(known))])
        if known.max() < 0:
            raise ValueError(
                f"this run spreads labels along edges; label some nodes of {data.name}"
            )
        note(f"{data.name} has no labels, so {(known >= 0).sum():,} of the run's are taken, by id")
        return known

    def predict(self, inputs: Any, given: Reading, **options: Any) -> list[Answer]:
        refuse(options, f"is for pictures, and {self.run.folder} holds a classifier of nodes")
        data = self.own_data(only_one(inputs, "nodes"), given, needs_labels=False)
        ids = data.node_ids or range(data.graph.num_nodes)
        answers = self.answers(self.logits(data))
        return [{"id": node} | answer for node, answer in zip(ids, answers, strict=True)]

    def confusion(self, dataset: Any, given: Reading) -> np.ndarray:
        data = self.own_data(self.config.data if dataset is None else dataset, given)
        if not len(test := np.asarray(data.test, np.int64)):
            raise ValueError(f"{data.name} has no test nodes; label more")
        texts = [data.class_names[label] for label in data.labels[test]]
        return confusion_by_name(texts, self.logits(data)[test], self.config.class_names)

    def exportable(self, network: paddle.nn.Layer) -> Exportable:
        spec, fields = self.config.architecture, self.config.fields
        # A user's network may hold something for each node.
        sizes = [self.config.num_nodes or 9] if self.config.is_own else [9, 40]
        samples = [random_batch([size], spec.num_signals, fields, spec.scaling) for size in sizes]
        inputs, names = graph_inputs(spec.num_signals, fields), self.config.feature_names
        if spec.labelled_nodes:
            inputs["x"] = inputs["x"]._replace(meaning="each known label one-hot, and 0 elsewhere")
        return Exportable(
            TensorForm(network, list(fields)), inputs, samples, {"feature_names": names}
        )

    def figures(self, metrics: Metrics) -> Figures:
        from ... import plotting  # It needs matplotlib.

        samples, names = self.run.read_arrays(SAMPLES), self.config.class_names

        def embedding(fig: Any) -> None:
            plotting.embedding(samples["embedding"], samples["labels"], names, ax=fig.subplots())
            fig.suptitle("The nodes in the last hidden layer", fontsize=11)

        figures: Figures = {"embedding": (embedding, 6.5, 5)}
        if metrics.depths:
            figures["depth"] = lambda fig: plotting.oversmoothing(metrics.depths, fig=fig), 9, 3.6
        return figures
