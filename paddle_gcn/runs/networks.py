"""Helpers for any network: build it, read and load its weights, and record its layers' calls."""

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


def built(custom: object) -> paddle.nn.Layer:
    """A custom network, which the user gave as a layer or as a function that builds one."""
    network = custom
    if callable(custom) and not isinstance(custom, paddle.nn.Layer):
        network = custom()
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


def in_units(network: paddle.nn.Layer, scaling: Scaling) -> paddle.nn.Layer:
    """The trained network, with outputs in the user's units."""
    return network if scaling.kind == "none" else _InUnits(network, scaling)


class _InUnits(TakesGraph):
    def __init__(self, network: paddle.nn.Layer, scaling: Scaling) -> None:
        super().__init__()
        self.network = network
        self.scaling = scaling
        self.class_names = network.class_names
        self.eval()

    @traced_forward
    def forward(self, x: Any, graph: Any = None) -> Tensor:
        y = self.network(x) if graph is None else self.network(x, graph=graph)
        scaled = y * constant(np.array(self.scaling.std), y)
        return scaled + constant(np.array(self.scaling.mean), y)


def weights_of(network: paddle.nn.Layer) -> Arrays:
    return {name: tensor.numpy() for name, tensor in network.state_dict().items()}


def mismatched_weights(network: paddle.nn.Layer, arrays: Arrays) -> list[str]:
    """The names that only the network or only `arrays` has, or whose shapes differ."""
    ours = {name: tuple(tensor.shape) for name, tensor in network.state_dict().items()}
    theirs = {name: array.shape for name, array in arrays.items()}
    return [name for name in ours | theirs if ours.get(name) != theirs.get(name)]


def load_weights(network: paddle.nn.Layer, arrays: Arrays, problem: str) -> None:
    """Load the weights, and refuse any that do not fit. `set_state_dict` would only warn."""
    mismatched = mismatched_weights(network, arrays)
    if mismatched:
        name = mismatched[0]
        raise ValueError(f"{problem}: the weight {name} is missing, extra or of another shape")
    for name, tensor in network.state_dict().items():
        tensor.set_value(paddle.to_tensor(arrays[name], dtype=tensor.dtype))


class Call(NamedTuple):
    layer: paddle.nn.Layer
    x: Any
    graph: Any


def calls_to(layers: Iterable[paddle.nn.Layer], run: Callable[[], object]) -> list[Call]:
    """The calls to those layers during `run()`, in their order."""
    calls: list[Call] = []

    def recording(layer: paddle.nn.Layer, forward: Callable[..., Any]) -> Callable[..., Any]:
        def record(*args: Any, **kwargs: Any) -> Any:
            x, graph, *_ = (*args, None, None)  # Either may be missing, or given as a keyword.
            calls.append(Call(layer, kwargs.get("x", x), kwargs.get("graph", graph)))
            return forward(*args, **kwargs)

        return record

    # Skip a layer whose `forward` is already replaced, as by `to_static`.
    layers = [layer for layer in layers if "forward" not in vars(layer)]
    try:
        for layer in layers:
            vars(layer)["forward"] = recording(layer, layer.forward)  # Hooks see no keywords.
        with paddle.no_grad():
            run()
    finally:
        for layer in layers:
            vars(layer).pop("forward", None)
    return calls
