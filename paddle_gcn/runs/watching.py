"""See what the layers of any network receive."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import paddle


class Call(NamedTuple):
    layer: paddle.nn.Layer
    x: Any
    graph: Any


def calls_to(layers: Iterable[paddle.nn.Layer], run: Callable[[], object]) -> list[Call]:
    """The calls to those layers during `run()`, in their order."""
    calls, layers = list[Call](), list(layers)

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
