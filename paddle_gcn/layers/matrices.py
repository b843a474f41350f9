"""Products with a matrix that is passed in place of a `Graph`.

`GCNLayer`, `propagate` and `convolve` take one, and use it as given. A dense tensor stays a tensor,
so that it can get a gradient. Any other matrix is copied into a `SparseConstant`.
"""

import weakref
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import paddle
from paddle import Tensor
from scipy import sparse

from .. import ops
from ..checks import as_array
from ..graph.graph import Graph
from ..graph.inputs import Matrix, is_symbolic
from ..graph.operator import Operator
from ..graph.traced import TracedGraph
from ..ops import native
from .adjacency import GRAPH_TYPES, SparseConstant, adjacency, unit_weights
from .signals import Signal

GraphOrMatrix: TypeAlias = Graph | Matrix

_BARE_ADJACENCY = (
    "GCNLayer uses a matrix as Â, but this one holds only 0 and 1 and has no self-loops, so it is "
    "not normalised. For Â X W, pass paddle_gcn.Graph(A), or Graph.batch of several. For A X W, "
    "call paddle_gcn.propagate(x @ W, A)"
)


def _operand_and_shape(
    graph: Any, to_constant: Callable[[Matrix], SparseConstant]
) -> tuple[Any, list[Any]]:
    """A graph, a dense tensor or a `SparseConstant`, and its shape: targets, then sources."""
    if isinstance(graph, GRAPH_TYPES):
        return graph, [graph.num_nodes] * 2
    if not isinstance(graph, SparseConstant):
        if _is_dense_tensor(graph):
            return graph, list(graph.shape[-2:])
        graph = to_constant(graph)
    return graph, [graph.num_nodes, graph.operator.edges.num_sources]


def _is_dense_tensor(matrix: Any) -> bool:
    if isinstance(matrix, Tensor):
        return not matrix.is_sparse()
    return paddle.is_tensor(matrix)  # A traced one.


def _dense_product(matrices: Tensor, x: Tensor) -> Tensor:
    """`[G, N, M]` times `[B, M, C]`, where each matrix serves B / G consecutive samples."""
    groups, nodes, sources = native.sizes(matrices)
    channels = x.shape[2]
    if x.shape[0] == 1 and matrices.shape[0] > 1:  # x is the placeholder of an empty batch.
        return paddle.matmul(matrices[:1], x)
    wide = native.flatten(x.reshape([groups, -1, sources, channels]).transpose([0, 2, 1, 3]), 2)
    if matrices.shape[0] == 1:
        product = ops.dense(matrices.squeeze(0), wide.squeeze(0))
    else:
        product = paddle.matmul(matrices, wide)
    by_sample = product.reshape([groups, nodes, -1, channels]).transpose([0, 2, 1, 3])
    return native.flatten(by_sample, 0, 1)


# For `GCNLayer`, where the matrix stands for Â.


def to_store(graph: Any) -> Any:
    """The layer's `graph` attribute. A constant matrix is copied, and a learned one is not."""
    if graph is None or isinstance(graph, (*GRAPH_TYPES, SparseConstant)):
        return graph
    if not _is_dense_tensor(graph) or (_is_constant(graph) and graph.ndim <= 2):
        return _normalized_constant(graph)
    _refuse_bare_tensor(graph)
    return graph


def signal_and_graph(
    check_input: Callable[[Any, Tensor, Any], Signal],
    layer: paddle.nn.Layer,
    x: Tensor,
    graph: Any,
    edge_weights: object,
) -> tuple[Signal, Any]:
    """`check_input(layer, x, N)`, and the graph or matrix as `GCNLayer.convolve` takes it."""
    if edge_weights is not None and not isinstance(graph, GRAPH_TYPES):
        raise TypeError("edge_weights= needs a Graph; a matrix is already its own weights")
    operand, shape = _operand_and_shape(graph, _normalized_constant)
    if isinstance(operand, (*GRAPH_TYPES, SparseConstant)):
        return check_input(layer, x, shape[0]), operand
    if len(shape) < 2 or shape[0] != shape[1]:
        raise ValueError(
            f"expected a square [N, N] or [B, N, N] matrix, got shape {list(operand.shape)}; "
            "for a list of edges use Graph.from_edges"
        )
    signal = check_input(layer, x, shape[0])
    _refuse_bare_tensor(operand)
    return signal, signal.per_sample("a matrix", operand, tuple(shape))


def convolve_with_matrix(
    matrix: SparseConstant | Tensor, x: Tensor, weight: Tensor, bias: Tensor | None, relu: bool
) -> Tensor:
    """act(S X W + b), for the matrix S as given."""
    if isinstance(matrix, SparseConstant):
        return ops.convolve(matrix.operator, x, weight, bias, relu)
    return ops.dense(_dense_product(matrix, x), weight, bias, relu)


def _is_constant(matrix: Tensor) -> bool:
    is_parameter = hasattr(matrix, "trainable")  # A frozen one may be changed, or trained later.
    return matrix.stop_gradient and not is_parameter


def _normalized_constant(matrix: Matrix) -> SparseConstant:
    """Copy a matrix that stands for Â, unless it is a bare A: only 0 and 1, and no self-loops."""
    constant = SparseConstant(matrix)
    edges = constant.operator.edges
    if (constant.operator.values == 1).all() and (edges.sources != edges.targets).all():
        raise ValueError(_BARE_ADJACENCY)
    return constant


def _refuse_bare_tensor(matrices: Tensor) -> None:
    """The same check for a dense `[..., N, N]` tensor, if its values can be read."""
    if is_symbolic(matrices) or not _is_constant(matrices) or 0 in matrices.shape:
        return
    # The first row of a normalised matrix is rarely binary, and then the rest stays on its device.
    if paddle.in_dynamic_mode() and not _is_binary(as_array(matrices[..., 0, :])):
        return
    values = as_array(matrices)
    has_loops = values.diagonal(axis1=-2, axis2=-1).any(axis=-1)
    is_padding = ~values.any(axis=(-2, -1)) & has_loops.any()
    if not (has_loops | is_padding).all() and _is_binary(values):
        raise ValueError(_BARE_ADJACENCY)


def _is_binary(values: np.ndarray) -> bool:
    return bool(((values == 0) | (values == 1)).all())


# For `propagate` and `convolve`, where the matrix may be rectangular.


def as_operand(graph: Any) -> tuple[Any, list[Any]]:
    """A graph or any matrix as `multiply` takes it, and its shape: targets, then sources."""
    if not isinstance(graph, (*GRAPH_TYPES, SparseConstant)) and not sparse.issparse(graph):
        if not paddle.is_tensor(graph):
            graph = np.asarray(graph)
        _refuse_edge_list(graph)
    return _operand_and_shape(graph, _rectangular_constant)


def _refuse_edge_list(matrix: np.ndarray | Tensor) -> None:
    shape = list(matrix.shape)
    if len(shape) < 2 or (shape[0] == 2 != shape[1] and "int" in str(matrix.dtype).lower()):
        raise ValueError(
            f"expected a Graph, or a matrix of floats; got shape {shape} of {matrix.dtype}. "
            "For a list of edges use Graph.from_edges"
        )


def _rectangular_constant(matrix: Matrix) -> SparseConstant:
    return SparseConstant(matrix, is_square=False)


def _sparse_operator(graph: Graph | SparseConstant, x: Tensor) -> Operator:
    if isinstance(graph, SparseConstant):
        return graph.operator
    return adjacency(graph, x)


def multiply(
    graph: Any, signal: Signal, weights: Tensor | None = None, reduce: str = "sum"
) -> Tensor:
    """A X, or the mean or the max of its terms. `[B or 1, E, H]` weights replace those of A."""
    x = signal.batch
    if _is_dense_tensor(graph):
        if reduce != "max":
            return _multiply_dense(graph, signal, reduce)
        if graph.ndim > 2 or is_symbolic(graph):
            raise ValueError('reduce="max" needs a Graph, or one matrix that is not traced')
        graph = _rectangular_constant(graph.detach())
    a = _sparse_operator(graph, x)
    if reduce == "max":
        return ops.gather_max(a.edges, x, weights)
    if reduce == "mean":
        ones = unit_weights(a.edges, x)
        inverse_counts = ones.cached("mean", ones.row_mean)
        if weights is None:
            a = a.cached("over the count", a.scaled, inverse_counts.values)
        else:
            weights = weights * ops.values_of(inverse_counts, x)
    if weights is None:
        return ops.propagate(a, x)
    return ops.propagate_heads(a.edges, x, weights)


def _multiply_dense(matrix: Tensor, signal: Signal, reduce: str) -> Tensor:
    x = signal.batch
    matrices = signal.per_sample("a matrix", matrix, tuple(matrix.shape[-2:]))
    if reduce == "mean":
        counts = (matrices != 0).astype(x.dtype).sum(axis=2, keepdim=True)
        matrices = matrices / counts.clip(1)
    return _dense_product(matrices, x)


def convolve_each(
    graphs: Sequence[Any], signal: Signal, weight: Tensor, bias: Tensor | None, relu: bool
) -> Tensor:
    """act(Σₖ Aₖ X Wₖ + b), where None is I. It is one fused pass if all Aₖ are constant."""
    x = signal.batch
    has_tensors = any(isinstance(each, TracedGraph) or _is_dense_tensor(each) for each in graphs)
    if has_tensors or all(each is None for each in graphs):
        products = [x if each is None else multiply(each, signal) for each in graphs]
        return ops.dense(native.concat(products, 2), native.flatten(weight, 0, 1), bias, relu)
    terms = [None if each is None else _sparse_operator(each, x) for each in graphs]
    return ops.convolve(_stacked(terms), x, weight, bias, relu)


def _stacked(terms: list[Any]) -> Operator:
    """`Operator.stacked(terms)`, which is cached for as long as all the terms live."""
    if len(terms) == 1:
        return terms[0]
    first = next(term for term in terms if term is not None)
    known: dict[Any, Operator] = first.cached("stacks", dict)
    key = tuple(None if term is None else weakref.ref(term) for term in terms)
    if key not in known:
        for old_key in known.copy():  # Other threads may add and remove keys meanwhile.
            if any(reference is not None and reference() is None for reference in old_key):
                known.pop(old_key, None)
        known.setdefault(key, Operator.stacked(terms))
    return known[key]
