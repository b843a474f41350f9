"""From what users pass as `graph` to what the primitives take."""

from typing import Any

import paddle
from paddle import Tensor

from .. import ops
from ..graph.graph import Graph, explain_edge_count, operator_of
from ..graph.inputs import as_matrix
from ..graph.operator import Edges, Operator
from ..graph.traced import TracedGraph, untraceable
from ..ops import stock
from .signals import TENSOR, Signal, name_of

GRAPH = Graph, TracedGraph


def require_graph(owner: object, graph: Any) -> Graph:
    if not isinstance(graph, GRAPH):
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
        raise ValueError(f"{name_of(layer)} has no graph: call it as layer(x, graph=...)")
    return layer.graph if graph is None else graph


def edges_of(graph: Graph) -> Edges:
    return graph.ends if isinstance(graph, TracedGraph) else operator_of(graph).edges


def adjacency(graph: Graph, x: Tensor, weights: Tensor | None = None) -> Operator:
    """A, or the same edges with the `[B or 1, E]` weights."""
    if weights is not None:
        return ops.LearnedOperator(edges_of(graph), weights.unsqueeze(2))
    if not isinstance(graph, TracedGraph):
        return operator_of(graph)
    return graph.cached(x.dtype, lambda: adjacency(graph, x, own_values(graph, "weights", x)))


def own_values(graph: Graph, name: str, x: Tensor) -> Tensor | None:
    """The graph's "weights" or "edge_features", with a leading axis, in the type and place of x."""
    if (values := getattr(graph, name)) is None:
        return None
    if isinstance(graph, TracedGraph):
        return stock.constant(values, x).unsqueeze(0)
    return stock.kept(operator_of(graph), name, lambda: values[None], x)


def per_edge(signal: Signal, name: str, values: Any, graph: Graph, *width: Any) -> Tensor:
    """Check an array that has a row for each edge, and return it as `[B or 1, E, *width]`."""
    hint = explain_edge_count(graph) if isinstance(graph, Graph) else ""
    return signal.repeated(signal.per_sample(name, values, (graph.num_edges, *width), hint))


class SparseConstant:
    """A matrix that is used as given."""

    def __init__(self, matrix: Any) -> None:
        self.operator = Operator.from_matrix(as_matrix(matrix, allow_negative=True))
        self.num_nodes = self.operator.num_targets

    def __repr__(self) -> str:
        return f"Matrix(num_nodes={self.num_nodes})"


def is_dense_tensor(matrix: Any) -> bool:
    return isinstance(matrix, TENSOR) and not (isinstance(matrix, Tensor) and matrix.is_sparse())


def count_nodes(matrix: Tensor) -> int:
    shape = list(matrix.shape)
    if len(shape) < 2 or shape[-1] != shape[-2]:
        raise ValueError(
            f"expected a square [N, N] or [B, N, N] matrix, got shape {shape}; "
            "for a list of edges use Graph.from_edges"
        )
    return shape[-1]


def dense_product(matrices: Tensor, x: Tensor) -> Tensor:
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
