"""Export a network that is called as `network(x, graph=graph)`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import paddle
from paddle import Tensor

from ...data.graphs.collating import collate
from ...graph.graph import Graph
from ...specs import Scaling
from ..folder import Arrays
from ..records import Field
from .base import Input


class TensorForm(paddle.nn.Layer):
    def __init__(self, network: paddle.nn.Layer, fields: Sequence[str]) -> None:
        super().__init__()
        self.network, self.fields = network, list(fields)

    def forward(self, inputs: list[Tensor]) -> Tensor:
        named = {name: inputs[3 + place] for place, name in enumerate(self.fields)}
        graph = Graph.from_tensors(inputs[1], inputs[2], **named)
        logits = self.network(inputs[0], graph=graph)
        if paddle.in_dynamic_mode():
            return logits
        # jit.save refuses an input that is not used, and a network may ignore the edges.
        return logits + (graph.graph_ids.min() < 0).astype(logits.dtype)


def fields_of(graphs: Sequence[Graph]) -> dict[Field, int]:
    """What the graphs have besides their edges, and how wide it is."""
    fields: dict[Field, int] = {}
    if any((graph.weights != 1).any() for graph in graphs):
        fields["weights"] = 1
    for name in ("positions", "edge_features"):
        if (values := getattr(graphs[0], name)) is not None:
            fields[name] = values.shape[1]
    return fields


def graph_inputs(channels: int, fields: dict[Field, int]) -> dict[str, Input]:
    optional = {
        "weights": Input([None], "float32", "the weight of each edge"),
        "positions": Input([None, fields.get("positions")], "float32", "each node's coordinates"),
        "edge_features": Input([None, fields.get("edge_features")], "float32", "a row an edge"),
    }
    return {
        "x": Input([None, channels], "float32", "the features of each node, not scaled"),
        "edges": Input([2, None], "int64", "sources and targets; an undirected edge goes twice"),
        "graph_ids": Input([None], "int64", "the graph of each node, counting up from 0"),
    } | {name: optional[name] for name in fields}


def random_batch(
    sizes: Sequence[int], channels: int, fields: dict[Field, int], scaling: Scaling
) -> Arrays:
    """Undirected graphs with features of the usual size."""
    random, samples = np.random.default_rng(sizes), []
    for nodes in sizes:
        ends = np.unique(random.integers(nodes, size=(2, 2 * nodes)), axis=1)
        rows = {"weights": ends.shape[1], "edge_features": ends.shape[1], "positions": nodes}
        more: dict[str, Any] = {name: random.random((rows[name], fields[name])) for name in fields}
        more["weights"] = more["weights"][:, 0] + 0.5 if "weights" in more else None
        x = random.random((nodes, channels)) * (scaling.std or 1) + (scaling.mean or 0)
        samples.append((x.astype(np.float32), Graph.from_edges(ends, nodes, **more).symmetrized()))
    names = graph_inputs(channels, fields)
    return dict(zip(names, collate(samples, fields=list(fields)), strict=True))
