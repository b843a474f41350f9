"""Message passing as four functions. Per-edge arrays follow the order of `graph.edges`."""

from typing import Any, Literal

from paddle import Tensor

from .. import ops
from ..checks import require_choice
from ..graph.graph import Graph, edges_of, explain_edge_count
from .adjacency import multiply, per_edge, reduced, require_graph, signal_and_graph
from .signals import Signal
from .tracing import traced

Reduction = Literal["sum", "mean", "max"]


@traced
def propagate(x: Tensor, graph: Any, weights: Any = None) -> Tensor:
    """yᵢ = Σⱼ wᵢⱼ xⱼ, in one pass that makes no per-edge copy of x.

    Args:
        x: `[..., N, C]`, which is also the shape of the result.
        graph: a `Graph`, whose A is used. Or a matrix, which is used as given: a dense tensor of
            `[N, N]` or `[B, N, N]` gets a gradient, and any other is converted on each call.
        weights: `[E]` or `[B, E]`, in place of a `Graph`'s own. They get a gradient.

    >>> propagate(paddle.to_tensor([[1.0], [5.0]]), pg.grid_graph(1, 2)).tolist()
    [[5.0], [1.0]]
    """
    if weights is not None:
        require_graph(propagate, graph)
    signal, graph = signal_and_graph(Signal, propagate, x, graph, weights)
    weights = None if weights is None else per_edge(signal, "weights", weights, graph)
    return signal.restore(multiply(graph, signal.batch, weights))


@traced
def gather(x: Tensor, graph: Graph, end: Literal["source", "target"] = "source") -> Tensor:
    """The values of x at one end of each edge: `[..., N, C]` to `[..., E, C]`.

    Args:
        x: a signal on the nodes.
        graph: the edges.
        end: "source" gives xⱼ for the edge j → i, and "target" gives xᵢ.

    >>> gather(paddle.to_tensor([[1.0], [5.0]]), pg.Graph.from_edges([[1], [0]], 2)).tolist()
    [[5.0]]
    """
    require_choice("end", end, ("source", "target"))
    signal, edges = Signal(gather, x, require_graph(gather, graph).num_nodes), edges_of(graph)
    return signal.restore(ops.gather(edges.reversed() if end == "source" else edges, signal.batch))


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


def _on_edges(owner: object, values: Tensor, graph: Graph) -> Signal:
    count = require_graph(owner, graph).num_edges
    try:
        return Signal(owner, values, count)
    except ValueError as error:
        raise ValueError(f"{error}{explain_edge_count(graph)}") from None
