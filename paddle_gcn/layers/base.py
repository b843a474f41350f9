"""What every graph layer shares: its graph, its activation and the checks of a call."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import paddle
from numpy.typing import ArrayLike
from paddle import Tensor

from ..checks import as_array, require_count
from ..graph.graph import Graph, operator_of
from ..graph.inputs import is_symbolic
from ..ops import native
from ..ops.dispatch import is_tuned
from ..ops.tape import in_one_step
from ..paddle_internals import PARAMETERS
from .activations import Activation, activate, require_activation
from .adjacency import choose_graph, describe, per_edge, require_graph
from .signals import Signal
from .tracing import Function, TakesGraph, traced_forward

# The `convolve` methods that `only_primitives` has marked, each with its condition or None.
_ONLY_PRIMITIVES: dict[object, Callable[[Any, Graph], bool] | None] = {}


class GraphLayer(TakesGraph):
    """The base class of layers that map `[..., N, C]` to `[..., N, F]` on a graph.

    A subclass writes its equation in `convolve`. The base class checks the input, chooses the
    graph, handles the leading axes and applies the activation. A subclass that sets
    `edge_features_dtype = "int64"` gets its edge features as exact integers, as `nn.Embedding`
    needs. Others get them in the dtype of x.

    Args:
        graph: a `Graph`, or None to pass `graph=` with each call.
        num_signals: C, the number of input channels.
        num_filters: F, the number of output channels.
        activation: a name, a callable or None.

    >>> class Difference(GraphLayer):
    ...     def convolve(self, x, graph, edge_weights=None):
    ...         return pg.propagate(x, graph, edge_weights) - x
    >>> layer = Difference(pg.grid_graph(1, 2), 1, 1)
    >>> layer(paddle.to_tensor([[1.0], [5.0]]), edge_weights=[2.0, 1.0]).tolist()
    [[9.0], [0.0]]
    """

    edge_features_dtype: paddle.dtype | str | None = None

    def __init__(
        self,
        graph: Graph | None,
        num_signals: int,
        num_filters: int,
        activation: Activation = "relu",
    ) -> None:
        super().__init__(dtype=paddle.get_default_dtype())
        self.graph: Any = None if graph is None else require_graph(self, graph)
        self.num_signals = require_count("num_signals", num_signals)
        self.num_filters = require_count("num_filters", num_filters)
        self.activation = require_activation(activation)

    @traced_forward
    def forward(
        self,
        x: Tensor,
        graph: Graph | None = None,
        edge_weights: ArrayLike | None = None,
        edge_features: ArrayLike | None = None,
    ) -> Tensor:
        """Apply the layer to x of `[..., N, C]`.

        Args:
            graph: in place of the layer's own.
            edge_weights: `[E]`, or `[B, E]` for the first axis of x, in place of the graph's
                weights and in the order of `graph.edges`. They get a gradient.
            edge_features: `[E, D]` or `[B, E, D]`, in place of the graph's. They get a gradient.
        """
        if edge_weights is None and edge_features is None:
            step = plain_step(self, x, graph)
            if step is not None:
                return in_one_step(step, x)
        graph = require_graph(self, choose_graph(self, graph))
        signal = checked_input(self, x, graph.num_nodes)
        return call_convolve(self, signal, graph, edge_weights, edge_features)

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


def only_primitives(
    when: Callable[[Any, Graph], bool] | None = None,
) -> Callable[[Function], Function]:
    """Mark a `convolve` that passes x only through the primitives of `ops`, on a constant graph.

    Such a method can run on the tape of `ops/tape.py`, where x is no real tensor. So it must not
    call a user's code. If that depends on the layer, `when(layer, graph)` says whether it is safe.
    """

    def mark(convolve: Function) -> Function:
        _ONLY_PRIMITIVES[convolve] = when
        return convolve

    return mark


def plain_step(layer: GraphLayer, x: Tensor, graph: Any) -> Callable[[Tensor], Tensor] | None:
    """The fast path: the layer as a function of x for `in_one_step`, or None.

    It takes the usual call: a marked `convolve`, a constant `Graph`, a CPU tensor of the right
    shape and dtype, and ReLU or no activation. Any other call, and any wrong one, goes through
    `call_convolve`, which has the error messages. Nothing is cached, so nothing can go stale.
    """
    attributes = vars(layer)  # Quicker than Paddle's attribute lookup.
    convolve = layer.convolve  # A user may have replaced it on this very layer.
    condition: Any = _ONLY_PRIMITIVES.get(getattr(convolve, "__func__", None), False)
    if condition is False:
        return None
    if graph is None:
        graph = attributes.get("graph")
    if type(graph) is not Graph or type(x) is not Tensor or not is_tuned(x):
        return None
    shape = x.shape
    weight = attributes[PARAMETERS].get("weight")
    activation = attributes.get("activation", "")  # Paddle stores a `Layer` elsewhere.
    is_usual = (
        (activation is None or activation == "relu")
        and (len(shape) == 2 or (len(shape) == 3 and shape[0] > 0))
        and (shape[-2] == graph.num_nodes and shape[-1] == layer.num_signals)
        and (weight is not None and weight.dtype is x.dtype)
        and convolve.__self__ is layer  # type: ignore[attr-defined]
        and (condition is None or condition(layer, graph))
    )
    if not is_usual:
        return None
    return lambda x: convolve(x, graph, relu=activation is not None)


def checked_input(layer: GraphLayer, x: Tensor, num_nodes: int) -> Signal:
    weight = vars(layer).get(PARAMETERS, {}).get("weight")  # Quicker than Paddle's own lookup.
    dtype = None if weight is None else weight.dtype
    return Signal(layer, x, num_nodes, layer.num_signals, dtype)


def call_convolve(
    layer: GraphLayer,
    signal: Signal,
    graph: Graph,
    edge_weights: ArrayLike | None,
    edge_features: ArrayLike | None,
) -> Tensor:
    """The general path: call `layer.convolve` with the arguments that it names, then activate."""
    arguments = _arguments_of(type(layer).convolve)
    options: dict[str, object] = {}
    if edge_weights is not None:
        _require_argument(layer, "edge_weights")
        options["edge_weights"] = per_edge(signal, "edge_weights", edge_weights, graph)
    elif "edge_weights" in arguments:
        options["edge_weights"] = None

    if edge_features is not None:
        _require_argument(layer, "edge_features")
        values = _without_fractions(layer, edge_features)
        dtype = layer.edge_features_dtype
        options["edge_features"] = per_edge(
            signal, "edge_features", values, graph, None, dtype=dtype
        )
    elif "edge_features" in arguments:
        options["edge_features"] = _graph_features(layer, signal, graph)
        is_required = arguments["edge_features"]
        if is_required and options["edge_features"] is None:
            raise ValueError(
                f"{type(layer).__name__} needs edge features: give them to the graph, or pass "
                "edge_features="
            )

    activation = layer.activation
    if "relu" in arguments:
        options["relu"] = activation == "relu"
        if options["relu"]:
            activation = None  # `convolve` fuses it into its last primitive.
    y = signal.restore(layer.convolve(signal.batch, graph, **options))
    if activation is None:
        return y
    return activate(y, activation)


def _graph_features(layer: GraphLayer, signal: Signal, graph: Graph) -> Tensor | None:
    """The graph's edge features as a `[1, E, D]` tensor, if it has any."""
    values = graph.edge_features
    if values is None:
        return None
    features = native.kept(
        operator_of(graph),
        "edge_features",
        lambda: _without_fractions(layer, values)[None],
        like=signal.batch,
        dtype=layer.edge_features_dtype,
    )
    if paddle.in_dynamic_mode():
        return features.clone()  # The tensor is cached, and `convolve` may change it in place.
    return features


def _without_fractions(layer: GraphLayer, features: Any) -> Any:
    """Refuse fractions that the layer's integer type would cut off."""
    if "int" not in str(layer.edge_features_dtype).lower() or is_symbolic(features):
        return features
    if isinstance(features, Tensor) and not features.is_floating_point():
        return features
    values = as_array(features)
    if values.dtype.kind != "f":
        return features
    fractions = values[values != np.trunc(values)]
    if fractions.size:
        raise ValueError(
            f"{type(layer).__name__} has edge_features_dtype = {layer.edge_features_dtype!r}, so "
            f"its edge features must be whole numbers; got {fractions[0]}"
        )
    return features


def _require_argument(layer: GraphLayer, name: str) -> None:
    if name not in _arguments_of(type(layer).convolve):
        raise ValueError(f"{type(layer).__name__} takes no {name}=: its formula has none")


@functools.cache
def _arguments_of(method: Callable[..., Tensor]) -> dict[str, bool]:
    """The names of a method's arguments, and whether each is required."""
    arguments = inspect.signature(method).parameters
    return {name: each.default is each.empty for name, each in arguments.items()}
