"""From any kind of graph to the operator that a layer asks for, so that no layer tests the kind.

A graph is a constant `Graph`, the same with learned edge weights, or a `TracedGraph`. Products with
a plain matrix are in `matrices.py`.
"""

from typing import Any

import numpy as np
import paddle
from numpy.typing import ArrayLike
from paddle import Tensor

from .. import ops
from ..checks import require_choice
from ..graph.graph import Graph, edges_of, operator_of
from ..graph.inputs import Matrix, as_matrix, explain_edge_count
from ..graph.operator import Edges, Operator
from ..graph.traced import TracedEdges, TracedGraph, untraceable
from ..ops import native
from .signals import Signal, name_of

GRAPH_TYPES = Graph, TracedGraph


class SparseConstant:
    """A constant matrix that is used as given, without normalisation."""

    def __init__(self, matrix: Matrix, is_square: bool = True) -> None:
        checked = as_matrix(matrix, allow_negative=True, is_square=is_square)
        self.operator = Operator.from_matrix(checked)
        self.num_nodes = self.operator.num_targets

    def __repr__(self) -> str:
        return f"Matrix(num_nodes={self.num_nodes})"


def require_graph(owner: object, graph: Graph | Matrix | None) -> Graph:
    if not isinstance(graph, GRAPH_TYPES):
        raise TypeError(
            f"{name_of(owner)} needs a Graph, got {type(graph).__name__}: wrap an adjacency "
            "matrix as paddle_gcn.Graph(A), or a list of edges as Graph.from_edges(edges, N)"
        )
    return graph


def require_untraced(owner: object, graph: Graph | Matrix | None) -> Graph:
    """For a layer that must read the edges in Python."""
    if isinstance(graph, TracedGraph):
        raise ValueError(untraceable(name_of(owner)))
    return require_graph(owner, graph)


def choose_graph(layer: paddle.nn.Layer, graph: object) -> Any:
    """The graph of the call, or else that of the layer."""
    if graph is None:
        graph = layer.graph
    if graph is None:
        raise ValueError(f"{name_of(layer)} has no graph: call it as layer(x, graph=...)")
    return graph


def adjacency(graph: Graph, x: Tensor, weights: Tensor | None = None) -> Operator:
    """The adjacency matrix A, or the same edges with the given `[B or 1, E]` weights."""
    if weights is not None:
        return ops.LearnedOperator(edges_of(graph), weights.unsqueeze(2))
    if not isinstance(graph, TracedGraph):
        return operator_of(graph)
    return operator_of(graph).cached(x.dtype, lambda: adjacency(graph, x, graph_weights(graph, x)))


def graph_weights(graph: Graph, x: Tensor) -> Tensor:
    """The graph's edge weights as a `[1, E]` tensor, with the dtype and the device of x."""
    return native.kept(operator_of(graph), "weights", lambda: graph.weights[None], x)


def per_edge(
    signal: Signal,
    name: str,
    values: ArrayLike,
    graph: Graph,
    *width: int | None,
    dtype: paddle.dtype | str | None = None,
) -> Tensor:
    """Check an array that has a row for each edge, and return it as `[B or 1, E, *width]`.

    A width of None matches any size. The dtype is by default that of the signal.
    """
    shape = graph.num_edges, *width
    return signal.repeated(signal.per_sample(name, values, shape, explain_edge_count(graph), dtype))


def reduced(edges: Edges, x: Tensor, reduce: str) -> Tensor:
    """The sum, mean or max of `[B, M, C]` at the targets, where edge e starts at row e of x."""
    require_choice("reduce", reduce, ("max", "mean", "sum"))
    if reduce == "max":
        return ops.gather_max(edges, x)
    if isinstance(edges, TracedEdges):  # The rows of x are the messages, so nothing is gathered.
        sums = ops.sum_messages(edges, x)
        if reduce == "sum":
            return sums
        return sums / unit_weights(edges, x).degrees().clip(1)
    operator = unit_weights(edges, x)
    if reduce == "mean":
        operator = operator.cached("mean", operator.row_mean)
    return ops.propagate(operator, x)


def unit_weights(edges: Edges, x: Tensor) -> Operator:
    """The operator with the weight 1 on each edge."""
    if isinstance(edges, TracedEdges):
        return ops.LearnedOperator(edges, paddle.ones([1, edges.count, 1], x.dtype))
    return edges.cached("ones", lambda: Operator(edges, np.ones(edges.count)))


def describe(graph: object) -> str:
    """For a layer's `repr`."""
    if hasattr(graph, "shape"):
        return f"Tensor({list(graph.shape)})"
    return str(graph)
