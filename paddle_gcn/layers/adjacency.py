"""From any kind of graph to what a layer asks for. No layer needs to know the kind.

A graph is a constant `Graph`, the same with learned edge weights, or a `TracedGraph`. `GCNLayer`
and `propagate` also take a matrix, which is a `SparseConstant` or a dense tensor.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import paddle
from paddle import Tensor

from .. import ops
from ..checks import require_choice
from ..graph.graph import Graph, edges_of, explain_edge_count, operator_of
from ..graph.inputs import as_matrix
from ..graph.operator import Edges, Operator
from ..graph.traced import TracedGraph, untraceable
from ..ops import stock
from .signals import Signal, name_of

_GRAPHS = Graph, TracedGraph


class SparseConstant:
    """A matrix that is used as given."""

    def __init__(self, matrix: Any) -> None:
        self.operator = Operator.from_matrix(as_matrix(matrix, allow_negative=True))
        self.num_nodes = self.operator.num_targets

    def __repr__(self) -> str:
        return f"Matrix(num_nodes={self.num_nodes})"


def require_graph(owner: object, graph: Any) -> Graph:
    if not isinstance(graph, _GRAPHS):
        raise TypeError(
            f"{name_of(owner)} needs a Graph, got {type(graph).__name__}: wrap an adjacency "
            "matrix as paddle_gcn.Graph(A), or a list of edges as Graph.from_edges(edges, N)"
        )
    return graph


def require_known(owner: object, graph: Any) -> Graph:
    """For what must read the edges in Python."""
    if isinstance(graph, TracedGraph):
        raise ValueError(untraceable(name_of(owner)))
    return require_graph(owner, graph)


def choose_graph(layer: paddle.nn.Layer, graph: Any) -> Any:
    if graph is None and layer.graph is None:
        raise no_graph(layer)
    return layer.graph if graph is None else graph


def no_graph(layer: paddle.nn.Layer) -> ValueError:
    return ValueError(f"{name_of(layer)} has no graph: call it as layer(x, graph=...)")


def adjacency(graph: Graph, x: Tensor, weights: Tensor | None = None) -> Operator:
    """A, or the same edges with the `[B or 1, E]` weights."""
    if weights is not None:
        return ops.LearnedOperator(edges_of(graph), weights.unsqueeze(2))
    if not isinstance(graph, TracedGraph):
        return operator_of(graph)
    return operator_of(graph).cached(
        x.dtype, lambda: adjacency(graph, x, own_values(graph, "weights", x))
    )


def own_values(graph: Graph, name: str, x: Tensor) -> Tensor | None:
    """The graph's "weights" or "edge_features", with a leading axis, in the type and place of x."""
    if (values := getattr(graph, name)) is None:
        return None
    return stock.kept(operator_of(graph), name, lambda: values[None], x)


def per_edge(signal: Signal, name: str, values: Any, graph: Graph, *width: Any) -> Tensor:
    """Check an array that has a row for each edge, and return it as `[B or 1, E, *width]`."""
    shape, hint = (graph.num_edges, *width), explain_edge_count(graph)
    return signal.repeated(signal.per_sample(name, values, shape, hint))


def reduced(edges: Edges, x: Tensor, reduce: str) -> Tensor:
    """The sum, mean or max of `[B, M, C]` at the targets, where source e has the one edge e."""
    require_choice("reduce", reduce, ("max", "mean", "sum"))
    if reduce == "max":
        return ops.gather_max(edges, x)
    if isinstance(edges.targets, np.ndarray):
        ones = edges.cached("ones", lambda: Operator(edges, np.ones(edges.count)))
        return ops.propagate(ones.cached("mean", ones.row_mean) if reduce == "mean" else ones, x)
    sums = ops.sum_messages(edges, x)
    if reduce == "sum":
        return sums
    return sums / ops.sum_messages(edges, paddle.ones([1, edges.count, 1], x.dtype)).clip(1)


# For those that take a matrix as well as a graph.


def to_keep(graph: Any) -> Any:
    """What a layer stores. A constant matrix is copied, and a learned one stays a tensor."""
    if graph is None or isinstance(graph, (*_GRAPHS, SparseConstant)):
        return graph
    is_learned = _is_dense_tensor(graph) and (not graph.stop_gradient or graph.ndim > 2)
    return graph if is_learned else SparseConstant(graph)


def describe(graph: Any) -> str:
    return f"Tensor({list(graph.shape)})" if hasattr(graph, "shape") else str(graph)


def signal_and_graph(
    read: Callable[[Any, Tensor, Any], Signal], owner: object, x: Tensor, graph: Any, weights: Any
) -> tuple[Signal, Any]:
    """`read(owner, x, N)`, and the graph as `multiply` and `convolve_normalized` take it."""
    if isinstance(graph, _GRAPHS):
        return read(owner, x, graph.num_nodes), graph
    if weights is not None:
        raise TypeError("edge_weights= needs a Graph; a matrix is already its own weights")
    if _is_dense_tensor(graph):
        signal = read(owner, x, nodes := _count_nodes(graph))
        return signal, signal.per_sample("a matrix", graph, (nodes, nodes))
    matrix = graph if isinstance(graph, SparseConstant) else SparseConstant(graph)
    return read(owner, x, matrix.num_nodes), matrix


def multiply(graph: Any, x: Tensor, weights: Tensor | None) -> Tensor:
    """A X."""
    if isinstance(graph, _GRAPHS):
        return ops.propagate(adjacency(graph, x, weights), x)
    if isinstance(graph, SparseConstant):
        return ops.propagate(graph.operator, x)
    return _dense_product(graph, x)


def convolve_normalized(
    normalize: Callable[[Operator], Operator],
    graph: Any,
    edge_weights: Tensor | None,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    relu: bool,
) -> Tensor:
    """act(S X W + b), where S is `normalize(A)` of a graph, or a matrix as given."""
    if isinstance(graph, _GRAPHS):
        a = adjacency(graph, x, edge_weights)
        return ops.convolve(a.cached(normalize, normalize, a), x, weight, bias, relu)
    if isinstance(graph, SparseConstant):
        return ops.convolve(graph.operator, x, weight, bias, relu)
    return ops.dense(_dense_product(graph, x), weight, bias, relu)


def _is_dense_tensor(matrix: Any) -> bool:
    return not matrix.is_sparse() if isinstance(matrix, Tensor) else paddle.is_tensor(matrix)


def _count_nodes(matrix: Tensor) -> int:
    shape = list(matrix.shape)
    if len(shape) < 2 or shape[-1] != shape[-2]:
        raise ValueError(
            f"expected a square [N, N] or [B, N, N] matrix, got shape {shape}; "
            "for a list of edges use Graph.from_edges"
        )
    return shape[-1]


def _dense_product(matrices: Tensor, x: Tensor) -> Tensor:
    """`[G, N, N]` times `[B, N, C]`, where each matrix serves B / G samples in a row."""
    (groups, nodes, _), channels = stock.sizes(matrices), x.shape[2]
    if x.shape[0] == 1 and matrices.shape[0] > 1:  # The stand-in for an empty batch.
        return paddle.matmul(matrices[:1], x)
    wide = x.reshape([groups, -1, nodes, channels]).transpose([0, 2, 1, 3]).flatten(2)
    if matrices.shape[0] == 1:
        product = ops.dense(matrices, wide.squeeze(0))
    else:
        product = paddle.matmul(matrices, wide)
    return product.reshape([groups, nodes, -1, channels]).transpose([0, 2, 1, 3]).flatten(0, 1)
