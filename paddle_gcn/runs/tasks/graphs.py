"""Use a stored classifier of whole graphs."""

import os
from typing import Any

import numpy as np
import paddle
from paddle import Tensor

from ...checks import as_array
from ...data.graphs.data import GraphData, with_edge_features, with_features
from ...data.graphs.tu import read_graphs
from ...data.reading import Reading
from ...graph.graph import Graph
from ...models.whole_graph import GraphClassifier
from ...notices import note
from ...specs import GraphSpec
from ..records import GraphConfig
from ..scores import confusion_by_name, in_batches
from .base import Answer, Exportable, Stored, only_one, refuse
from .tensor_form import TensorForm, graph_inputs, random_batch


class StoredGraphs(Stored):
    config: GraphConfig

    def preset(self, architecture: GraphSpec) -> paddle.nn.Layer:
        return GraphClassifier(architecture)

    def own_data(self, dataset: Any, given: Reading) -> GraphData:
        if isinstance(dataset, GraphData):
            return dataset
        if not isinstance(dataset, str | os.PathLike):
            raise TypeError(
                f"a classifier of graphs needs GraphData or a path, got {type(dataset)}"
            )
        return read_graphs(dataset, self.reading(dataset, given))

    def logits(self, data: GraphData) -> np.ndarray:
        data = matched(data, self.config)
        numbers = np.arange(len(data.graphs))
        return in_batches(lambda some: on_graphs(self.network, data, some.tolist()), numbers)

    def predict(self, inputs: Any, given: Reading, **options: Any) -> list[Answer]:
        refuse(options, f"is for pictures, and {self.run.folder} holds a classifier of graphs")
        data = _of_pairs(inputs) or self.own_data(only_one(inputs, "graphs"), given)
        ids, answers = data.ids or range(len(data.graphs)), self.answers(self.logits(data))
        return [{"id": graph} | answer for graph, answer in zip(ids, answers, strict=True)]

    def confusion(self, dataset: Any, given: Reading) -> np.ndarray:
        if dataset is None:
            return np.array(self.run.read_metrics().confusion)
        data = self.own_data(dataset, given)
        if not len(known := np.flatnonzero(data.labels >= 0)):
            raise ValueError(f"{data.name} has no labels, so it can only be predicted")
        if data.name == self.config.dataset:
            note(f"this includes training graphs of {data.name}; the run's own score is fairer")
        texts = [data.class_names[label] for label in data.labels[known]]
        return confusion_by_name(texts, self.logits(data)[known], self.config.class_names)

    def exportable(self, network: paddle.nn.Layer) -> Exportable:
        config, spec, fields = self.config, self.config.architecture, self.config.fields
        batches = [9], [5, 30, 12]
        samples = [random_batch(sizes, spec.num_signals, fields, spec.scaling) for sizes in batches]
        names = {"feature_names": config.feature_names}
        if "edge_features" in fields:
            names["edge_feature_names"] = config.edge_feature_names
        inputs = graph_inputs(spec.num_signals, fields)
        return Exportable(TensorForm(network, list(fields)), inputs, samples, names)


def _of_pairs(inputs: Any) -> GraphData | None:
    """The data set of one `(x, graph)` pair or a list of them, if the inputs are that."""

    def is_pair(value: Any) -> bool:
        return isinstance(value, tuple) and len(value) == 2 and isinstance(value[1], Graph)

    pairs = [inputs] if is_pair(inputs) else inputs
    if not (isinstance(pairs, list | tuple) and pairs and all(map(is_pair, pairs))):
        return None
    features, graphs = [as_array(x).astype(np.float32) for x, _ in pairs], [g for _, g in pairs]
    return GraphData("the input", graphs, features, np.full(len(pairs), -1), [])


def matched(data: GraphData, config: GraphConfig) -> GraphData:
    """The data with the features that a run was trained on."""
    data = with_features(data, config.feature_names, config.architecture.num_signals)
    if width := config.fields.get("edge_features"):
        return with_edge_features(data, config.edge_feature_names, width)
    return data


def on_graphs(network: paddle.nn.Layer, data: GraphData, numbers: list[int]) -> Tensor:
    x = np.concatenate([data.features[number] for number in numbers], dtype=np.float32)
    return network(paddle.to_tensor(x), graph=Graph.batch(data.graphs[n] for n in numbers))
