"""A network as a function of plain tensors, since an export cannot take a `Graph`."""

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
    """One input of an export. None in its shape is a dynamic size."""

    shape: list[int | None]
    dtype: str
    meaning: str


class Sample(NamedTuple):
    """Small inputs to check an export on, and what `predict` computes for them."""

    inputs: Arrays
    expected: np.ndarray
    tolerance: np.ndarray  # For each output column, in the user's units.


class Exportable(NamedTuple):
    layer: paddle.nn.Layer  # It takes the list of the inputs.
    inputs: dict[str, Input]
    output: str  # A description of the output.
    samples: Iterable[Sample]
    description: dict[str, Any]


class TensorForm(paddle.nn.Layer):
    """Calls a network with a list of tensors: `x` alone, or those of `graph_inputs`."""

    def __init__(self, network: paddle.nn.Layer, names: Sequence[str]) -> None:
        super().__init__()
        self.network = network
        self.names = list(names)

    def forward(self, inputs: list[Tensor]) -> Tensor:
        if len(self.names) == 1:
            return self.network(inputs[0])
        # x, edges and graph_ids come first, and the optional fields of the graph follow.
        named = {name: inputs[3 + index] for index, name in enumerate(self.names[3:])}
        graph = Graph.from_tensors(inputs[1], inputs[2], **named)
        outputs = self.network(inputs[0], graph=graph)
        # jit.save refuses an input that is not used, and a network may ignore the edges.
        # So add a term that depends on the graph, and is always 0.
        return outputs + (graph.graph_ids.min() < 0).astype(outputs.dtype)


def as_arrays(x: np.ndarray, graph: Any, inputs: dict[str, Input]) -> Arrays:
    """A batch loader's inputs, as the arrays that an export takes."""
    values = {name: x if name == "x" else getattr(graph, name) for name in inputs}
    return {name: np.array(values[name], each.dtype, order="C") for name, each in inputs.items()}


def fields_of(graphs: Sequence[Graph]) -> dict[Field, int]:
    """The optional fields that the graphs have, with the number of columns of each."""
    fields: dict[Field, int] = {}
    if any((graph.weights != 1).any() for graph in graphs):
        fields["weights"] = 1
    for name in ("positions", "edge_features"):
        values = getattr(graphs[0], name)
        if values is not None:
            fields[name] = values.shape[1]
    return fields


def graph_inputs(
    channels: int, fields: dict[Field, int], x: str = "the features of each node, not scaled"
) -> dict[str, Input]:
    optional = {
        "weights": Input([None], "float32", "the weight of each edge"),
        "positions": Input([None, fields.get("positions")], "float32", "each node's coordinates"),
        "edge_features": Input(
            [None, fields.get("edge_features")], "float32", "each edge's features"
        ),
    }
    return {
        "x": Input([None, channels], "float32", x),
        "edges": Input(
            [2, None], "int64", "sources and targets; list an undirected edge both ways"
        ),
        "graph_ids": Input([None], "int64", "the graph of each node, counting up from 0"),
    } | {name: optional[name] for name in fields}


def random_graph(
    nodes: int, channels: int, fields: dict[Field, int], scaling: Scaling
) -> tuple[np.ndarray, Graph]:
    """A random undirected graph, with features on the scale of the training data."""
    random = np.random.default_rng(nodes)
    edges = np.unique(random.integers(nodes, size=(2, 2 * nodes)), axis=1)
    rows = {"weights": edges.shape[1], "edge_features": edges.shape[1], "positions": nodes}
    optional: dict[str, Any] = {name: random.random((rows[name], fields[name])) for name in fields}
    if "weights" in optional:
        optional["weights"] = optional["weights"][:, 0] + 0.5
    else:
        optional["weights"] = None
    x = random.random((nodes, channels)) * (scaling.std or 1) + (scaling.mean or 0)
    return x.astype(np.float32), Graph.from_edges(edges, nodes, **optional).symmetrized()
