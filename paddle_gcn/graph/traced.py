"""The graph that `Graph.from_tensors` gives while Paddle traces a network into a static program.

Its edges are inputs of that program, so their values and their number are not known yet.
"""

import functools
from collections.abc import Callable
from typing import Any, NoReturn

import paddle
from numpy.typing import ArrayLike
from paddle import Tensor

from ..checks import require_choice
from ..paddle_internals import leave_function_untranslated, set_translator
from .inputs import NORMALIZATIONS, is_symbolic, require_edge_shape, require_mask
from .operator import Edges, Operator


class TracedEdges(Edges):
    """The ends are int64 tensors and the counts are 0-D tensors."""

    def __post_init__(self) -> None:
        """Nothing is known of the sizes yet."""

    @property
    def count(self) -> Tensor:
        return paddle.shape(self.sources)[0]

    def arange(self, count: Tensor) -> Tensor:
        return paddle.arange(count, dtype="int64")

    def join(self, first: Tensor, second: Tensor) -> Tensor:
        return paddle.concat([first, second])

    def where(self, is_kept: Tensor) -> Edges:
        kept = _nonzero(is_kept)
        sources, targets = (paddle.index_select(end, kept) for end in (self.sources, self.targets))
        return TracedEdges(sources, targets, self.num_sources, self.num_targets)


class TracedGraph:
    """Has the arrays of a `Graph` as tensors, with repeats merged and weights of 0 left out."""

    _num_dropped_edges = 0  # Not known yet, so no message speaks of them.

    @paddle.jit.not_to_static
    def __init__(
        self,
        edges: Tensor,
        graph_ids: Tensor,
        weights: ArrayLike | None,
        positions: ArrayLike | None,
        edge_features: ArrayLike | None,
    ) -> None:
        edges, graph_ids = (_tensor(each).astype("int64") for each in (edges, graph_ids))
        # jit.save refuses an unused input. So add a 0 that depends on the length of each input.
        given = [each for each in (edges, weights, positions, edge_features) if each is not None]
        lengths = paddle.stack([paddle.shape(_tensor(each))[0] for each in given])
        self.graph_ids = graph_ids + (lengths.min() < 0).astype("int64")
        require_edge_shape(edges.shape)
        self.num_nodes = paddle.shape(self.graph_ids)[0]
        self.num_graphs = self.graph_ids.max() + 1
        sources, targets = paddle.unbind(edges)  # Paddle Inference cannot slice an empty tensor.
        keys = targets * self.num_nodes + sources
        kept, self.weights = _merged(keys, _tensor(weights))
        self.edges = paddle.index_select(edges, kept, axis=1)
        self.num_edges = paddle.shape(kept)[0]
        self.positions = _tensor(positions)
        features = _tensor(edge_features)
        self.edge_features = None if features is None else paddle.index_select(features, kept)
        sources, targets = (paddle.index_select(end, kept) for end in (sources, targets))
        ends = TracedEdges(sources, targets, self.num_nodes, self.num_nodes)
        self._operator = Operator(ends, self.weights)

    # These three build a new graph, whose constructor merges repeats and drops weights of 0.

    @paddle.jit.not_to_static
    def edge_subgraph(self, mask: ArrayLike) -> "TracedGraph":
        is_kept = _tensor(mask)
        require_mask(is_kept.shape, is_kept.dtype, self)
        return self._with_weights(self.weights * is_kept.astype(self.weights.dtype))

    @paddle.jit.not_to_static
    def with_self_loops(self) -> "TracedGraph":
        nodes = self._operator.edges.arange(self.num_nodes)
        features = self.edge_features
        edges = paddle.concat([self.edges, paddle.stack([nodes, nodes])], axis=1)
        weights = paddle.concat([self.weights, paddle.ones_like(nodes, self.weights.dtype)])
        if features is not None:
            width = features.shape[1] if features.shape[1] >= 0 else paddle.shape(features)[1]
            zeros = paddle.zeros([self.num_nodes, width], features.dtype)
            features = paddle.concat([features, zeros])
        return TracedGraph(edges, self.graph_ids, weights, self.positions, features)

    @paddle.jit.not_to_static
    def normalized(self, kind: str = "symmetric") -> "TracedGraph":
        require_choice("kind", kind, NORMALIZATIONS)
        ends = self._operator.edges
        dtype = self.weights.dtype
        # One more edge, of weight 0, since Paddle Inference cannot scatter nothing.
        targets = paddle.concat([ends.targets, paddle.zeros([1], "int64")])
        weights = paddle.concat([self.weights, paddle.zeros([1], dtype)])
        zeros = paddle.zeros_like(self.graph_ids, dtype)
        degrees = _scatter_add(zeros, targets, weights)
        is_zero = (degrees == 0).astype(dtype)
        exponent = -1.0 if kind == "row" else -0.5
        scales = (degrees + is_zero) ** exponent * (1 - is_zero)
        weights = self.weights * paddle.index_select(scales, ends.targets)
        if kind == "symmetric":
            weights = weights * paddle.index_select(scales, ends.sources)
        return self._with_weights(weights)

    def _with_weights(self, weights: Tensor) -> "TracedGraph":
        return TracedGraph(self.edges, self.graph_ids, weights, self.positions, self.edge_features)

    def _padding(self) -> tuple[TracedEdges, Tensor]:
        nodes = self._operator.edges.arange(self.num_nodes)
        ids = self.graph_ids
        previous_ids = paddle.concat([paddle.full([1], -1, "int64"), ids])[:-1]
        first_nodes = _nonzero(ids != previous_ids)
        index_in_graph = nodes - paddle.index_select(first_nodes, ids)
        max_nodes = index_in_graph.max() + 1
        padded_rows = ids * max_nodes + index_in_graph
        return TracedEdges(
            nodes, padded_rows, self.num_nodes, self.num_graphs * max_nodes
        ), max_nodes

    def _membership(self) -> TracedEdges:
        nodes = self._operator.edges.arange(self.num_nodes)
        return TracedEdges(nodes, self.graph_ids, self.num_nodes, self.num_graphs)

    def __deepcopy__(self, memo: dict[int, object]) -> "TracedGraph":
        return self

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(untraceable(f"graph.{name}"))


def as_written(function: Callable[..., Any]) -> Callable[..., Any]:
    """Keep `jit.save` and `to_static` from rewriting a function, and the NumPy that it calls."""

    @functools.wraps(function)
    def wrapper(*arguments: Any, **named: Any) -> Any:
        translator = set_translator(None)
        try:
            return function(*arguments, **named)
        finally:
            set_translator(translator)

    leave_function_untranslated(wrapper)
    return paddle.jit.not_to_static(wrapper)


@functools.cache
def mark_graph_methods(graph_class: type) -> None:
    """Apply `as_written`, once, to the methods of `Graph` that a `forward` may call.

    They cannot be decorated where they are defined, since `Graph` must load without Paddle.
    """
    for name in ("edge_subgraph", "with_self_loops", "normalized"):
        setattr(graph_class, name, as_written(getattr(graph_class, name)))


@as_written
def graph_of(graph_class: type, build_constant: Callable[..., Any], *arrays: Any) -> Any:
    """A `TracedGraph` if any of the arrays is traced, and otherwise `build_constant(*arrays)`."""
    mark_graph_methods(graph_class)
    if any(map(is_symbolic, arrays)):
        return TracedGraph(*arrays)
    return build_constant(*arrays)


def untraceable(what: str) -> str:
    return (
        f"{what} needs the values of the graph, so it cannot be traced with the graph as an "
        "input; build the Graph outside forward, or run the network in eager mode"
    )


def _tensor(values: ArrayLike | None) -> Tensor:
    """An array as a tensor. None and traced tensors pass through."""
    if values is None or is_symbolic(values):
        return values
    return paddle.to_tensor(values)


def _nonzero(flags: Tensor) -> Tensor:
    return paddle.unbind(paddle.nonzero(flags), axis=1)[0]


def _scatter_add(zeros: Tensor, indices: Tensor, values: Tensor) -> Tensor:
    return paddle.put_along_axis(zeros, indices, values, axis=0, reduce="add", broadcast=False)


def _merged(keys: Tensor, weights: Tensor | None) -> tuple[Tensor, Tensor]:
    """The edges that `EdgeList.merged` would keep, and their weights."""
    if weights is None:
        weights = paddle.ones_like(keys, "float32")
    elif not paddle.is_floating_point(weights):
        weights = weights.astype("float32")
    # One more edge, of weight 0, since Paddle Inference cannot scatter nothing.
    keys = paddle.concat([keys, paddle.zeros([1], "int64")])
    weights = paddle.concat([weights, paddle.zeros([1], weights.dtype)])
    weights = weights * (keys >= 0).astype(weights.dtype)  # Drops the `NO_EDGE` of `collate`.
    keys = paddle.where(weights == 0, paddle.full_like(keys, -1), keys)
    order = paddle.argsort(keys, stable=True)  # paddle2onnx mistranslates `unique`.
    keys, weights = (paddle.index_select(each, order) for each in (keys, weights))
    is_first = keys != paddle.concat([paddle.full([1], -2, "int64"), keys])[:-1]
    firsts = paddle.index_select(order, _nonzero(is_first))
    first = paddle.index_select(firsts, is_first.astype("int64").cumsum(0) - 1)
    sums = _scatter_add(paddle.zeros_like(weights), first, weights)
    kept = _nonzero(sums != 0)
    return kept, paddle.index_select(sums, kept)
