"""What a run does with any network: build it, store its weights, and watch its layers."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import paddle
from paddle import Tensor

from ..layers.tracing import TakesGraph, traced_forward
from ..ops.native import constant
from ..specs import Scaling
from .folder import Arrays


def built(own: Any) -> paddle.nn.Layer:
    """A user's network, from itself or from a function that builds it."""
    network = own() if callable(own) and not isinstance(own, paddle.nn.Layer) else own
    if not isinstance(network, paddle.nn.Layer):
        raise TypeError(
            "expected a paddle.nn.Layer, or a function without arguments that builds one; "
            f"got {type(network).__name__}"
        )
    return network


def require_graph_argument(network: paddle.nn.Layer) -> None:
    parameters = inspect.signature(network.forward).parameters.values()
    if not any(each.name == "graph" or each.kind is each.VAR_KEYWORD for each in parameters):
        raise TypeError(
            f"the network is called as network(x, graph=graph), but {type(network).__name__} takes "
            "no graph; write a paddle.nn.Layer whose forward(self, x, graph) gives each graph "
            "layer graph=graph"
        )


def in_units(network: Any, scaling: Scaling) -> Any:
    """The trained network, with outputs in the user's units."""
    return network if scaling.kind == "none" else _InUnits(network, scaling)


class _InUnits(TakesGraph):
    def __init__(self, network: Any, scaling: Scaling) -> None:
        super().__init__()
        self.network = network
        self.scaling = scaling
        self.class_names = network.class_names
        self.eval()

    @traced_forward
    def forward(self, x: Any, graph: Any = None) -> Tensor:
        y = self.network(x) if graph is None else self.network(x, graph=graph)
        return y * constant(np.array(self.scaling.std), y) + constant(
            np.array(self.scaling.mean), y
        )


def weights_of(network: paddle.nn.Layer) -> Arrays:
    return {name: tensor.numpy() for name, tensor in network.state_dict().items()}


def misfits(network: paddle.nn.Layer, arrays: Arrays) -> list[str]:
    """The names that only one of the two has, or that differ in shape."""
    ours = {name: tuple(tensor.shape) for name, tensor in network.state_dict().items()}
    theirs = {name: array.shape for name, array in arrays.items()}
    return [name for name in ours | theirs if ours.get(name) != theirs.get(name)]


def load_weights(network: paddle.nn.Layer, arrays: Arrays, problem: str) -> None:
    """Unlike `set_state_dict`, which warns and goes on, refuse weights that do not fit."""
    if wrong := misfits(network, arrays):
        raise ValueError(f"{problem}: the weight {wrong[0]} is missing, extra or of another shape")
    for name, tensor in network.state_dict().items():
        tensor.set_value(paddle.to_tensor(arrays[name], dtype=tensor.dtype))


class Call(NamedTuple):
    layer: paddle.nn.Layer
    x: Any
    graph: Any


def calls_to(layers: Iterable[paddle.nn.Layer], run: Callable[[], object]) -> list[Call]:
    """The calls to those layers during `run()`, in their order."""
    calls = list[Call]()
    layers = list(layers)

    def watched(layer: paddle.nn.Layer, forward: Any) -> Any:
        def note(*given: Any, **named: Any) -> Any:
            x, graph, *_ = (*given, None, None)
            calls.append(Call(layer, named.get("x", x), named.get("graph", graph)))
            return forward(*given, **named)

        return note

    layers = [layer for layer in layers if "forward" not in vars(layer)]  # Not after to_static.
    try:
        for layer in layers:
            vars(layer)["forward"] = watched(layer, layer.forward)  # Hooks see no keywords.
        with paddle.no_grad():
            run()
    finally:
        for layer in layers:
            vars(layer).pop("forward", None)
    return calls
