"""A network as a function of plain tensors, which is what an export is."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import paddle
from paddle import Tensor

from ..graph.graph import Graph
from ..specs import Scaling
from .folder import Arrays
from .records import Field


class Input(NamedTuple):
    """One input of an export. None is a free size."""

    shape: list[int | None]
    dtype: str
    meaning: str


class Sample(NamedTuple):
    """Small inputs to check an export on, and what `predict` computes for them."""

    inputs: Arrays
    expected: np.ndarray
    tolerance: np.ndarray  # For each column, in its units.


class Exportable(NamedTuple):
    layer: paddle.nn.Layer  # It takes the list of the inputs.
    inputs: dict[str, Input]
    output: str  # Its meaning.
    samples: Iterable[Sample]
    description: dict[str, Any]


class TensorForm(paddle.nn.Layer):
    def __init__(self, network: paddle.nn.Layer, names: Sequence[str]) -> None:
        super().__init__()
        self.network = network
        self.names = list(names)

    def forward(self, inputs: list[Tensor]) -> Tensor:
        if len(self.names) == 1:
            return self.network(inputs[0])
        named = {name: inputs[3 + place] for place, name in enumerate(self.names[3:])}
        graph = Graph.from_tensors(inputs[1], inputs[2], **named)
        outputs = self.network(inputs[0], graph=graph)
        # jit.save refuses an input that is not used, and a network may ignore the edges.
        return outputs + (graph.graph_ids.min() < 0).astype(outputs.dtype)


def as_arrays(x: np.ndarray, graph: Any, inputs: dict[str, Input]) -> Arrays:
    """A feeder's inputs, as an export takes them."""
    values = {name: x if name == "x" else getattr(graph, name) for name in inputs}
    return {name: np.array(values[name], each.dtype, order="C") for name, each in inputs.items()}


def fields_of(graphs: Sequence[Graph]) -> dict[Field, int]:
    """What the graphs have besides their edges, and how wide it is."""
    fields: dict[Field, int] = {}
    if any((graph.weights != 1).any() for graph in graphs):
        fields["weights"] = 1
    for name in ("positions", "edge_features"):
        if (values := getattr(graphs[0], name)) is not None:
            fields[name] = values.shape[1]
    return fields


def graph_inputs(
    channels: int, fields: dict[Field, int], x: str = "the features of each node, not scaled"
) -> dict[str, Input]:
    optional = {
        "weights": Input([None], "float32", "the weight of each edge"),
        "positions": Input([None, fields.get("positions")], "float32", "each node's coordinates"),
        "edge_features": Input([None, fields.get("edge_features")], "float32", "a row an edge"),
    }
    return {
        "x": Input([None, channels], "float32", x),
        "edges": Input([2, None], "int64", "sources and targets; an undirected edge goes twice"),
        "graph_ids": Input([None], "int64", "the graph of each node, counting up from 0"),
    } | {name: optional[name] for name in fields}


def random_graph(
    nodes: int, channels: int, fields: dict[Field, int], scaling: Scaling
) -> tuple[np.ndarray, Graph]:
    """Features of the usual size, on an undirected graph."""
    random = np.random.default_rng(nodes)
    ends = np.unique(random.integers(nodes, size=(2, 2 * nodes)), axis=1)
    rows = {"weights": ends.shape[1], "edge_features": ends.shape[1], "positions": nodes}
    more: dict[str, Any] = {name: random.random((rows[name], fields[name])) for name in fields}
    more["weights"] = more["weights"][:, 0] + 0.5 if "weights" in more else None
    x = random.random((nodes, channels)) * (scaling.std or 1) + (scaling.mean or 0)
    return x.astype(np.float32), Graph.from_edges(ends, nodes, **more).symmetrized()
