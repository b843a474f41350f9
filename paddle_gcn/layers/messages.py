"""Message passing as a few functions. Per-edge arrays follow the order of `graph.edges`."""

from collections.abc import Sequence
from typing import Any, Literal, get_args

import numpy as np
import paddle
from numpy.typing import ArrayLike
from paddle import Tensor

from .. import ops
from ..checks import require_choice, require_count
from ..graph.graph import Graph, edges_of
from ..graph.inputs import explain_edge_count
from ..ops.checks import fits
from .activations import Activation, activate, require_activation
from .adjacency import per_edge, reduced, require_graph
from .matrices import GraphOrMatrix, as_operand, convolve_each, multiply
from .signals import Signal, name_of
from .tracing import traced

Reduction = Literal["sum", "mean", "max"]


@traced
def convolve(
    x: Tensor,
    graphs: Sequence[GraphOrMatrix | None],
    weight: Tensor,
    bias: Tensor | None = None,
    activation: Activation = None,
) -> Tensor:
    """Y = σ(Σₖ Aₖ X Wₖ + b), in one pass: `[..., N, C]` to `[..., N, F]`.

    Args:
        x: the node features.
        graphs: the K matrices Aₖ, each as `propagate` takes it. None is the identity. The pass is
            fused where all are constant, and graphs are joined only once.
        weight: `[K, C, F]`.
        bias: `[F]`, or None.
        activation: σ, as a name, a callable or None.

    >>> x, weight = paddle.to_tensor([[1.0], [5.0]]), paddle.to_tensor([[[10.0]], [[1.0]]])
    >>> convolve(x, [None, pg.grid_graph(1, 2)], weight).tolist()
    [[15.0], [51.0]]
    """
    if not isinstance(graphs, list | tuple) or not graphs:
        raise TypeError("convolve needs a list of one or more graphs, such as [None, graph]")
    relu = require_activation(activation) == "relu"
    signal = Signal(convolve, x, None)
    identity = None, [x.shape[-2]] * 2
    operands = [identity if graph is None else as_operand(graph) for graph in graphs]
    terms, shapes = zip(*operands, strict=True)
    for index, shape in enumerate(shapes):
        _require_product(convolve, shape, x)
        if isinstance(shape[0], int) and not fits(shape[0], shapes[0][0]):
            raise ValueError(f"graphs[0] is {shapes[0]}, but graphs[{index}] is {shape}")
    if not paddle.is_tensor(weight) or list(weight.shape[:-1]) != [len(graphs), x.shape[-1]]:
        raise ValueError(
            f"for {len(graphs)} graph(s) and x of {list(x.shape)}, the weight must be a tensor of "
            f"[{len(graphs)}, {x.shape[-1]}, F]; got {list(np.shape(weight))}"
        )
    y = signal.restore(convolve_each(terms, signal, weight, bias, relu))
    if relu:  # It was fused.
        return y
    return activate(y, activation)


@traced
def propagate(
    x: Tensor,
    graph: GraphOrMatrix,
    weights: ArrayLike | None = None,
    *,
    reduce: Reduction = "sum",
    heads: int | None = None,
) -> Tensor:
    """yᵢ = Σⱼ wᵢⱼ xⱼ, in one pass that makes no per-edge copy of x.

    Args:
        x: `[..., N, C]`, which is also the shape of the result.
        graph: a `Graph`, whose A is used. Or a matrix, which is used as given: a dense tensor of
            `[M, N]` or `[B, M, N]` gets a gradient, and any other is converted on each call.
            The result then has M rows.
        weights: `[E]` or `[B, E]`, in place of a `Graph`'s own. They get a gradient.
        reduce: "mean" divides the sum by the number of edges into i. "max" takes the largest
            term, and ignores the graph's own weights. A node that no edge enters gets 0.
        heads: H. Then x is `[..., N, H·D]`, and each head has its weights: `[..., E, H]`.

    >>> x, path = paddle.to_tensor([[1.0], [5.0], [3.0]]), pg.grid_graph(1, 3)
    >>> propagate(x, path).tolist(), propagate(x, path, reduce="max").tolist()
    ([[5.0], [4.0], [5.0]], [[5.0], [3.0], [5.0]])
    """
    require_choice("reduce", reduce, get_args(Reduction))
    operand, shape = as_operand(graph)
    signal = Signal(propagate, x, None)
    _require_product(propagate, shape, x)
    if heads is not None:
        heads = _require_heads(heads, x)
    by_head = None
    if weights is not None:
        by_head = _weights_by_head(signal, weights, require_graph(propagate, operand), heads)
    return signal.restore(multiply(operand, signal, by_head, reduce))


@traced
def edge_dot(a: Tensor, b: Tensor, graph: Graph, *, heads: int = 1) -> Tensor:
    """sᵢⱼ = aᵢ · bⱼ for each edge j → i and each head, without a per-edge copy of a or b.

    Args:
        a: `[..., N, H·D]`, which is read at the targets.
        b: the same shape, read at the sources.
        graph: the edges. Their weights are not used.
        heads: H. The result is `[..., E, H]`.

    >>> x = paddle.to_tensor([[1.0, 2.0], [3.0, 4.0]])
    >>> edge_dot(x, x, pg.Graph.from_edges([[0], [1]], 2), heads=2).tolist()
    [[3.0, 8.0]]
    """
    nodes = require_graph(edge_dot, graph).num_nodes
    first = Signal(edge_dot, a, nodes)
    second = Signal(edge_dot, b, None)
    if a.ndim != b.ndim or not all(map(fits, a.shape, b.shape)):
        raise ValueError(f"edge_dot needs one shape, got {list(a.shape)} and {list(b.shape)}")
    scores = ops.edge_dot(edges_of(graph), first.batch, second.batch, _require_heads(heads, a))
    return first.restore(scores)


@traced
def gather(x: Tensor, graph: Graph, end: Literal["source", "target"] = "source") -> Tensor:
    """The values of x at one end of each edge: `[..., N, C]` to `[..., E, C]`.

    Args:
        x: the node features.
        graph: the edges.
        end: "source" gives xⱼ for the edge j → i, and "target" gives xᵢ.

    >>> gather(paddle.to_tensor([[1.0], [5.0]]), pg.Graph.from_edges([[1], [0]], 2)).tolist()
    [[5.0]]
    """
    require_choice("end", end, ("source", "target"))
    signal = Signal(gather, x, require_graph(gather, graph).num_nodes)
    edges = edges_of(graph)
    if end == "source":
        edges = edges.reversed()
    return signal.restore(ops.gather(edges, signal.batch))


@traced
def aggregate(messages: Tensor, graph: Graph, reduce: Reduction = "sum") -> Tensor:
    """Reduce the messages of the edges into each node: `[..., E, C]` to `[..., N, C]`.

    Args:
        messages: a row for each edge.
        graph: the edges. Their weights are not used.
        reduce: "sum", "mean" or "max". A node that no edge enters gets 0.

    >>> graph = pg.Graph.from_edges([[0, 1], [1, 1]], 2)
    >>> aggregate(paddle.to_tensor([[1.0], [5.0]]), graph).tolist()
    [[0.0], [6.0]]
    """
    signal = _on_edges(aggregate, messages, graph)
    return signal.restore(reduced(edges_of(graph).into_targets(), signal.batch, reduce))


@traced
def edge_softmax(scores: Tensor, graph: Graph) -> Tensor:
    """αᵢⱼ = exp(sᵢⱼ) / Σₖ exp(sᵢₖ), over the edges into each node, for each of H heads.

    Args:
        scores: `[..., E, H]`, which is also the shape of the result.
        graph: the edges. Their weights are not used.

    >>> edge_softmax(paddle.ones([4, 1]), pg.grid_graph(1, 3)).flatten().tolist()
    [1.0, 0.5, 0.5, 1.0]
    """
    signal = _on_edges(edge_softmax, scores, graph)
    return signal.restore(ops.edge_softmax(edges_of(graph), signal.batch))


def _weights_by_head(signal: Signal, weights: ArrayLike, graph: Graph, heads: int | None) -> Tensor:
    """The weights of `propagate` as `[B or 1, E, H]`."""
    if heads is not None:
        return per_edge(signal, "weights", weights, graph, heads)
    try:
        return per_edge(signal, "weights", weights, graph).unsqueeze(2)
    except ValueError as error:
        raise ValueError(f"{error}; weights of [..., E, H] need heads=H") from None


def _on_edges(owner: object, values: Tensor, graph: Graph) -> Signal:
    count = require_graph(owner, graph).num_edges
    try:
        return Signal(owner, values, count)
    except ValueError as error:
        raise ValueError(f"{error}{explain_edge_count(graph)}") from None


def _require_product(owner: object, shape: list[Any], x: Tensor) -> None:
    if not fits(x.shape[-2], shape[1]):
        hint = "; for a list of edges use Graph.from_edges" if shape[0] == 2 != shape[1] else ""
        raise ValueError(
            f"for a graph of {shape}, {name_of(owner)} expects [{shape[1]}, C] with any number of "
            f"leading axes; got {list(x.shape)}{hint}"
        )


def _require_heads(heads: int, x: Tensor) -> int:
    if x.shape[-1] % require_count("heads", heads):
        raise ValueError(
            f"{heads} heads need [..., N, {heads}·D], got {list(x.shape)}; "
            f"choose a width that is a multiple of {heads}, or another number of heads"
        )
    return int(heads)
