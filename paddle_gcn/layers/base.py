"""What every graph layer shares: its graph, its activation and the checks of a call."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import paddle
from paddle import Tensor

from ..checks import as_array, require_count
from ..graph.graph import Graph, operator_of
from ..graph.inputs import explain_edge_count, is_symbolic
from ..ops import native
from ..ops.dispatch import is_tuned
from ..ops.tape import in_one_step
from ..paddle_internals import PARAMETERS
from .activations import Activation, activate, require_activation
from .adjacency import choose_graph, describe, per_edge, require_graph
from .signals import Signal
from .tracing import Function, TakesGraph, traced_forward

_OF_PRIMITIVES: dict[Any, Callable[[Any, Graph], bool] | None] = {}


class GraphLayer(TakesGraph):
    """The base class of layers that map `[..., N, C]` to `[..., N, F]` on a graph.

    A subclass writes its equation in `convolve`. The base class checks the input, chooses the
    graph, handles the leading axes and applies the activation. A subclass that sets
    `edge_features_dtype = "int64"` gets its edge features as exact integers, as `nn.Embedding`
    needs. Others get them in the type of x.

    Args:
        graph: a `Graph`, or None to pass `graph=` with each call.
        num_signals: C.
        num_filters: F.
        activation: a name, a callable or None.

    >>> class Difference(GraphLayer):
    ...     def convolve(self, x, graph, edge_weights=None):
    ...         return pg.propagate(x, graph, edge_weights) - x
    >>> layer = Difference(pg.grid_graph(1, 2), 1, 1)
    >>> layer(paddle.to_tensor([[1.0], [5.0]]), edge_weights=[2.0, 1.0]).tolist()
    [[9.0], [0.0]]
    """

    edge_features_dtype: Any = None

    def __init__(
        self, graph: Any, num_signals: int, num_filters: int, activation: Activation = "relu"
    ) -> None:
        super().__init__(dtype=paddle.get_default_dtype())
        self.graph: Any = None if graph is None else require_graph(self, graph)
        self.num_signals = require_count("num_signals", num_signals)
        self.num_filters = require_count("num_filters", num_filters)
        self.activation = require_activation(activation)

    @traced_forward
    def forward(
        self, x: Tensor, graph: Any = None, edge_weights: Any = None, edge_features: Any = None
    ) -> Tensor:
        """Apply the layer to x of `[..., N, C]`.

        Args:
            graph: in place of the layer's own.
            edge_weights: `[E]`, or `[B, E]` for the first axis of x, in place of the graph's
                weights and in the order of `graph.edges`. They get a gradient.
            edge_features: `[E, D]` or `[B, E, D]`, in place of the graph's. Likewise.
        """
        if edge_weights is None is edge_features and (step := plain_step(self, x, graph)):
            return in_one_step(step, x)
        graph = require_graph(self, choose_graph(self, graph))
        signal = checked_input(self, x, graph.num_nodes)
        return run_hook(self, signal, graph, edge_weights, edge_features)

    def convolve(self, x: Tensor, graph: Graph, *options: Any, **named: Any) -> Tensor:
        """The equation before the activation, from `[B, N, C]` to `[B, N, F]`. Override it.

        It receives each of these arguments only if it names it. A call that gives one that it does
        not name is refused.

        Args:
            edge_weights: `[B or 1, E]`, or None where the call gave none.
            edge_features: `[B or 1, E, D]`, the call's or else a copy of the graph's. If there
                are none, it is None where the argument has a default. Otherwise the call is
                refused.
            relu: whether the activation is ReLU, which the method must then apply by itself.
        """
        raise NotImplementedError(f"{type(self).__name__} must define convolve(self, x, graph)")

    def extra_repr(self) -> str:
        return f"{describe(self.graph)}, {self.num_signals} -> {self.num_filters}"


def of_primitives(
    when: Callable[[Any, Graph], bool] | None = None,
) -> Callable[[Function], Function]:
    """Marks a `convolve` in which only primitives touch x, on a constant graph.

    It must then run no code of a user's, and `when(layer, graph)` says whether that is so.
    """

    def mark(convolve: Function) -> Function:
        _OF_PRIMITIVES[convolve] = when
        return convolve

    return mark


def plain_step(layer: GraphLayer, x: Any, graph: Any) -> Callable[[Any], Any] | None:
    """The layer as a function for `in_one_step`, if the call is the usual one.

    Every call asks anew, so no answer can go stale. Any other call, and any wrong one, takes the
    long way.
    """
    own, convolve = vars(layer), layer.convolve  # A user may have set another on this very layer.
    when: Any = _OF_PRIMITIVES.get(getattr(convolve, "__func__", None), False)
    graph, activation = own.get("graph") if graph is None else graph, own.get("activation", "")
    if when is False or type(graph) is not Graph or type(x) is not Tensor or not is_tuned(x):
        return None
    shape, weight = x.shape, own[PARAMETERS].get("weight")
    is_usual = (
        (activation is None or activation == "relu")
        and (len(shape) == 2 or (len(shape) == 3 and shape[0] > 0))
        and (shape[-2] == graph.num_nodes and shape[-1] == layer.num_signals)
        and (weight is not None and weight.dtype is x.dtype)
        and convolve.__self__ is layer  # type: ignore[attr-defined]
        and (when is None or when(layer, graph))
    )
    return (lambda x: convolve(x, graph, relu=activation is not None)) if is_usual else None


def checked_input(layer: GraphLayer, x: Tensor, num_nodes: Any) -> Signal:
    weight = vars(layer).get(PARAMETERS, {}).get("weight")  # Quicker than Paddle's own lookup.
    return Signal(layer, x, num_nodes, layer.num_signals, None if weight is None else weight.dtype)


def run_hook(layer: GraphLayer, signal: Signal, graph: Any, weights: Any, features: Any) -> Tensor:
    names, activation = _arguments_of(type(layer).convolve), layer.activation
    options: dict[str, Any] = {}
    if "edge_weights" in names:
        options["edge_weights"] = None
    if weights is not None:
        _require_argument(layer, "edge_weights")
        options["edge_weights"] = per_edge(signal, "edge_weights", weights, graph)
    if "edge_features" in names and features is None:
        options["edge_features"] = _own_features(layer, signal, graph)
        if options["edge_features"] is None and names["edge_features"]:
            raise ValueError(
                f"{type(layer).__name__} needs edge features: give them to the graph, or pass "
                "edge_features="
            )
    if features is not None:
        _require_argument(layer, "edge_features")
        options["edge_features"] = _given_features(layer, signal, graph, features)
    if "relu" in names:
        options["relu"] = activation == "relu"
        activation = None if activation == "relu" else activation
    y = signal.restore(layer.convolve(signal.batch, graph, **options))
    return y if activation is None else activate(y, activation)


def _own_features(layer: GraphLayer, signal: Signal, graph: Any) -> Tensor | None:
    if (values := graph.edge_features) is None:
        return None
    x, dtype = signal.batch, layer.edge_features_dtype
    kept = native.kept(
        operator_of(graph), "edge_features", lambda: _exact(layer, values)[None], x, dtype
    )
    return kept.clone() if paddle.in_dynamic_mode() else kept  # `convolve` may change it in place.


def _given_features(layer: GraphLayer, signal: Signal, graph: Any, features: Any) -> Tensor:
    shape, hint = (graph.num_edges, None), explain_edge_count(graph)
    features, dtype = _exact(layer, features), layer.edge_features_dtype
    return signal.repeated(signal.per_sample("edge_features", features, shape, hint, dtype))


def _exact(layer: GraphLayer, features: Any) -> Any:
    """Refuse fractions that the layer's integer type would cut off."""
    if "int" not in str(layer.edge_features_dtype).lower() or is_symbolic(features):
        return features
    if isinstance(features, Tensor) and not features.is_floating_point():
        return features
    values = as_array(features)
    if values.dtype.kind == "f" and (fractions := values[values != np.trunc(values)]).size:
        raise ValueError(
            f"{type(layer).__name__} has edge_features_dtype = {layer.edge_features_dtype!r}, so "
            f"its edge features must be whole numbers; got {fractions[0]}"
        )
    return features


def _require_argument(layer: GraphLayer, name: str) -> None:
    if name not in _arguments_of(type(layer).convolve):
        raise ValueError(f"{type(layer).__name__} takes no {name}=: its formula has none")


@functools.cache
def _arguments_of(method: Any) -> dict[str, bool]:
    """Whether each argument is required."""
    arguments = inspect.signature(method).parameters
    return {name: each.default is each.empty for name, each in arguments.items()}
