"""Let Paddle trace our layers by running them, not by rewriting their Python."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

import paddle

from ..graph.graph import Graph
from ..graph.traced import as_written, mark_graph_methods
from ..paddle_internals import PARAMETERS, leave_layer_untranslated, set_translator

Function = TypeVar("Function", bound=Callable[..., Any])

mark_graph_methods(Graph)


def traced(function: Function) -> Function:
    """Mark a function that `jit.save` and `to_static` must run as it is written."""
    wrapper: Any = as_written(function)
    wrapper.__signature__ = inspect.signature(function)  # jit.save matches its specs to this.
    return wrapper


def traced_forward(function: Function) -> Function:
    """The same for a `forward` that has options after x.

    `paddle.Model` would feed labels to options that can be positional, and `recompute` refuses
    those that cannot. The first reads this wrapper's signature, and the second the function's.
    """

    @functools.wraps(function)
    def forward(self: Any, x: Any, *options: Any, **named: Any) -> Any:
        translator = set_translator(None)  # As in `as_written`, without one more call.
        try:
            return function(self, x, *options, **named)
        finally:
            set_translator(translator)

    return paddle.jit.not_to_static(forward)


class TakesGraph(paddle.nn.Layer):
    """The base of layers whose `forward` takes `graph=`.

    The default `to_static` fails on that keyword, so it is told not to translate such layers.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        leave_layer_untranslated(cls)

    def __getattr__(self, name: str) -> Any:
        """Find a parameter in half of Paddle's time, which matters on small graphs."""
        parameters = self.__dict__.get(PARAMETERS, ())
        if name in parameters and paddle.in_dynamic_mode():
            return parameters[name]
        return super().__getattr__(name)
