"""From any kind of graph to what a layer asks for. No layer needs to know the kind.

A graph is a constant `Graph`, the same with learned edge weights, or a `TracedGraph`. `GCNLayer`,
`propagate` and `convolve` also take a matrix, which is a `SparseConstant` or a dense tensor.
"""

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
import paddle
from paddle import Tensor
from scipy import sparse

from .. import ops
from ..checks import as_array, require_choice
from ..graph.graph import Graph, edges_of, operator_of
from ..graph.inputs import as_matrix, explain_edge_count, is_symbolic
from ..graph.operator import Edges, Operator
from ..graph.traced import TracedGraph, untraceable
from ..ops import native
from .signals import Signal, name_of

_GRAPHS = Graph, TracedGraph
_BARE_ADJACENCY = (
    "GCNLayer uses a matrix as Â, but this one holds only 0 and 1 and has no self-loops, so it is "
    "not normalised. For Â X W, pass paddle_gcn.Graph(A), or Graph.batch of several. For A X W, "
    "call paddle_gcn.propagate(x @ W, A)"
)


class SparseConstant:
    """A matrix that is used as given."""

    def __init__(self, matrix: Any, is_square: bool = True) -> None:
        checked = as_matrix(matrix, allow_negative=True, is_square=is_square)
        self.operator = Operator.from_matrix(checked)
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
    return operator_of(graph).cached(x.dtype, lambda: adjacency(graph, x, own_weights(graph, x)))


def own_weights(graph: Graph, x: Tensor) -> Tensor:
    """`[1, E]`, in the type and the place of x."""
    return native.kept(operator_of(graph), "weights", lambda: graph.weights[None], x)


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
        ones = _ones(edges, x)
        return ops.propagate(ones.cached("mean", ones.row_mean) if reduce == "mean" else ones, x)
    sums = ops.sum_messages(edges, x)
    if reduce == "sum":
        return sums
    return sums / ops.sum_messages(edges, paddle.ones([1, edges.count, 1], x.dtype)).clip(1)


def _ones(edges: Edges, x: Tensor) -> Operator:
    if isinstance(edges.targets, np.ndarray):
        return edges.cached("ones", lambda: Operator(edges, np.ones(edges.count)))
    return ops.LearnedOperator(edges, paddle.ones([1, edges.count, 1], x.dtype))


# For those that take a matrix as well as a graph.


def to_keep(graph: Any) -> Any:
    """What a layer stores. A constant matrix is copied, and a learned one stays a tensor."""
    if graph is None or isinstance(graph, (*_GRAPHS, SparseConstant)):
        return graph
    if not _is_dense_tensor(graph) or (_is_constant(graph) and graph.ndim <= 2):
        return _constant_filter(graph)
    _refuse_bare_tensor(graph)
    return graph


def _is_constant(matrix: Tensor) -> bool:
    is_parameter = hasattr(matrix, "trainable")  # A frozen one may be changed, or trained later.
    return matrix.stop_gradient and not is_parameter


def _constant_filter(matrix: Any) -> SparseConstant:
    """A matrix that stands for Â. One that is plainly A is refused."""
    constant = SparseConstant(matrix)
    edges = constant.operator.edges
    if (constant.operator.values == 1).all() and (edges.sources != edges.targets).all():
        raise ValueError(_BARE_ADJACENCY)
    return constant


def _refuse_bare_tensor(matrices: Tensor) -> None:
    """The same check for a dense `[..., N, N]` tensor, where its values can be read."""
    if is_symbolic(matrices) or not _is_constant(matrices) or 0 in matrices.shape:
        return
    # One row clears nearly every normalised matrix, which then stays on its device.
    if paddle.in_dynamic_mode() and not _is_binary(as_array(matrices[..., 0, :])):
        return
    values = as_array(matrices)
    has_loops = values.diagonal(axis1=-2, axis2=-1).any(axis=-1)
    is_padding = ~values.any(axis=(-2, -1)) & has_loops.any()
    if not (has_loops | is_padding).all() and _is_binary(values):
        raise ValueError(_BARE_ADJACENCY)


def _is_binary(values: np.ndarray) -> bool:
    return bool(((values == 0) | (values == 1)).all())


def describe(graph: Any) -> str:
    return f"Tensor({list(graph.shape)})" if hasattr(graph, "shape") else str(graph)


def signal_and_graph(
    read: Callable[[Any, Tensor, Any], Signal], owner: object, x: Tensor, graph: Any, weights: Any
) -> tuple[Signal, Any]:
    """`read(owner, x, N)`, and the graph as `convolve_normalized` takes it."""
    if isinstance(graph, _GRAPHS):
        return read(owner, x, graph.num_nodes), graph
    if weights is not None:
        raise TypeError("edge_weights= needs a Graph; a matrix is already its own weights")
    if _is_dense_tensor(graph):
        signal = read(owner, x, nodes := _count_nodes(graph))
        _refuse_bare_tensor(graph)
        return signal, signal.per_sample("a matrix", graph, (nodes, nodes))
    matrix = graph if isinstance(graph, SparseConstant) else _constant_filter(graph)
    return read(owner, x, matrix.num_nodes), matrix


def as_product(graph: Any) -> tuple[Any, list[Any]]:
    """A graph or any matrix as `multiply` takes it, and its shape: targets, then sources."""
    if isinstance(graph, _GRAPHS):
        return graph, [graph.num_nodes] * 2
    if not isinstance(graph, SparseConstant) and not sparse.issparse(graph):
        graph = graph if paddle.is_tensor(graph) else np.asarray(graph)
        shape = list(graph.shape)
        if len(shape) < 2 or (shape[0] == 2 != shape[1] and "int" in str(graph.dtype).lower()):
            raise ValueError(
                f"expected a Graph, or a matrix of floats; got shape {shape} of {graph.dtype}. "
                "For a list of edges use Graph.from_edges"
            )
        if _is_dense_tensor(graph):
            return graph, shape[-2:]
    matrix = graph if isinstance(graph, SparseConstant) else SparseConstant(graph, is_square=False)
    return matrix, [matrix.operator.num_targets, matrix.operator.edges.num_sources]


def multiply(graph: Any, signal: Signal, weights: Tensor | None = None, reduce: str = "sum") -> Any:
    """A X, or the mean or the max of its terms. `[B or 1, E, H]` weights replace those of A."""
    x = signal.batch
    if _is_dense_tensor(graph) and reduce != "max":
        matrices = signal.per_sample("a matrix", graph, tuple(graph.shape[-2:]))
        if reduce == "mean":
            matrices = matrices / (matrices != 0).astype(x.dtype).sum(axis=2, keepdim=True).clip(1)
        return _dense_product(matrices, x)
    if _is_dense_tensor(graph):
        if graph.ndim > 2 or is_symbolic(graph):
            raise ValueError('reduce="max" needs a Graph, or one matrix that is not traced')
        graph = SparseConstant(graph.detach(), is_square=False)
    a = graph.operator if isinstance(graph, SparseConstant) else adjacency(graph, x)
    if reduce == "max":
        return ops.gather_max(a.edges, x, weights)
    if reduce == "mean":
        ones = _ones(a.edges, x)
        shares = ones.cached("mean", ones.row_mean)
        if weights is None:
            a = a.cached("over the count", a.scaled, shares.values)
        else:
            weights = weights * ops.values_of(shares, x)
    return ops.propagate(a, x) if weights is None else ops.propagate_heads(a.edges, x, weights)


def convolve_each(graphs: list[Any], signal: Signal, weight: Tensor, bias: Any, relu: bool) -> Any:
    """act(Σₖ Aₖ X Wₖ + b), where None is I."""
    if any(isinstance(each, TracedGraph) or _is_dense_tensor(each) for each in graphs) or not any(
        graphs
    ):
        products = [signal.batch if each is None else multiply(each, signal) for each in graphs]
        return ops.dense(native.concat(products, 2), native.flatten(weight, 0, 1), bias, relu)
    terms = [
        g and (g.operator if isinstance(g, SparseConstant) else operator_of(g)) for g in graphs
    ]
    return ops.convolve(_stacked(terms), signal.batch, weight, bias, relu)


def _stacked(terms: list[Any]) -> Operator:
    """It is kept for as long as all the terms live."""
    if len(terms) == 1:
        return terms[0]
    known: dict[Any, Operator] = next(filter(None, terms)).cached("stacks", dict)
    key = tuple(term and weakref.ref(term) for term in terms)
    if key not in known:
        for old in known.copy():  # Other threads may add and remove keys meanwhile.
            if any(ref and ref() is None for ref in old):
                known.pop(old, None)
        known.setdefault(key, Operator.stacked(terms))
    return known[key]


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
    """`[G, N, M]` times `[B, M, C]`, where each matrix serves B / G samples in a row."""
    (groups, nodes, sources), channels = native.sizes(matrices), x.shape[2]
    if x.shape[0] == 1 and matrices.shape[0] > 1:  # The stand-in for an empty batch.
        return paddle.matmul(matrices[:1], x)
    wide = native.flatten(x.reshape([groups, -1, sources, channels]).transpose([0, 2, 1, 3]), 2)
    if matrices.shape[0] == 1:
        product = ops.dense(matrices.squeeze(0), wide.squeeze(0))
    else:
        product = paddle.matmul(matrices, wide)
    by_sample = product.reshape([groups, nodes, -1, channels]).transpose([0, 2, 1, 3])
    return native.flatten(by_sample, 0, 1)
