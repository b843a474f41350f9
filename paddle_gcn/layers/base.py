"""What every graph layer shares: its graph, its bias, its activation and its input checks."""

import copy
import functools
import inspect
import math
from collections.abc import Callable
from typing import Any, TypeVar

import paddle
import paddle.nn.functional as F
from paddle import Tensor
from paddle.jit.sot.utils import no_eval_frame

from ..graph.graph import Graph
from ..graph.matrices import require_choice, require_count

Activation = str | Callable[[Tensor], Tensor] | None
Function = TypeVar("Function", bound=Callable[..., Any])

_ACTIVATIONS = ("relu", "leaky_relu", "elu", "gelu", "silu", "softplus", "sigmoid", "tanh")
_TENSOR = Tensor, paddle.pir.Value


def traced(function: Function) -> Function:
    """Keep `jit.save` and `to_static` from rewriting this Python, and the SciPy that it calls."""
    wrapper: Any = functools.wraps(function)(no_eval_frame(function))
    wrapper.__signature__ = inspect.signature(function)  # jit.save matches its specs to this.
    return paddle.jit.not_to_static(wrapper)


class GraphLayer(paddle.nn.Layer):
    """A map from `[N, C]` or `[B, N, C]` to F channels. Subclasses define `_convolve`."""

    _needs_undirected = False

    def __init__(
        self, graph: Any, num_signals: int, num_filters: int, activation: Activation
    ) -> None:
        super().__init__(dtype=paddle.get_default_dtype())
        self.graph: Any = None if graph is None else self._accept(graph)
        self.num_signals = require_count("num_signals", num_signals)
        self.num_filters = require_count("num_filters", num_filters)
        self.activation = require_activation(activation)

    @traced
    def forward(self, x: Tensor, *, graph: Any = None) -> Tensor:
        batch, graph = self._checked(x, graph)
        y = self._convolve(batch, graph, relu=self.activation == "relu")
        return activate_unfused(y if batch is x else y.squeeze(0), self.activation)

    def _convolve(self, x: Tensor, graph: Any, relu: bool) -> Tensor:
        """The layer's equation on a `[B, N, C]` signal, through a fused ReLU if asked."""
        raise NotImplementedError

    def _accept(self, graph: Any) -> Any:
        require_graph(self, graph)
        if self._needs_undirected:
            graph._require_undirected(type(self).__name__)
        return graph

    def _create_weight(self, shape: list[int], attr: Any, fan_in: int = 0) -> Tensor:
        """Glorot initialisation of `[..., C, F]`. By default all leading axes count as inputs."""
        if attr is False:
            raise ValueError("weight_attr cannot be False: only the bias is optional")
        glorot = paddle.nn.initializer.XavierUniform(fan_in or math.prod(shape[:-1]), shape[-1])
        return self.create_parameter(shape, attr=attr, default_initializer=glorot)

    def _create_bias(self, attr: Any) -> Tensor | None:
        return self.create_parameter([self.num_filters], attr=attr, is_bias=True)

    def _checked(self, x: Tensor, graph: Any) -> tuple[Tensor, Any]:
        """The signal as `[B, N, C]`, and the graph of this call."""
        graph = choose_graph(self, None) if graph is None else self._accept(graph)
        return as_batch(self, x, graph.num_nodes, self.num_signals, self.weight.dtype), graph

    def extra_repr(self) -> str:
        return f"{self.graph}, {self.num_signals} -> {self.num_filters}"


def require_activation(activation: Activation) -> Activation:
    if activation is not None and not callable(activation):
        require_choice("activation", activation, _ACTIVATIONS)
    return activation


def activate_unfused(y: Tensor, activation: Activation) -> Tensor:
    """Apply any activation but ReLU, which the primitives have applied already."""
    if activation is None or activation == "relu":
        return y
    if callable(activation):
        return activation(y)
    if not paddle.in_dynamic_mode():  # paddle2onnx aborts on the one and misreads the other.
        if activation == "softplus":
            return (y + y.abs()) / 2 + paddle.log(1 + paddle.exp(-y.abs()))
        if activation == "leaky_relu":
            return paddle.maximum(y, 0.01 * y)
    return getattr(F, activation)(y)


def second_attr(attr: Any) -> Any:
    """The same settings for another parameter, which must not repeat the name."""
    if isinstance(attr, paddle.ParamAttr):
        attr = copy.copy(attr)
        attr.name = None
    return None if isinstance(attr, str) else attr


def choose_graph(layer: paddle.nn.Layer, graph: Any) -> Any:
    if graph is None and layer.graph is None:
        raise ValueError(f"{type(layer).__name__} has no graph: call it as layer(x, graph=...)")
    return layer.graph if graph is None else graph


def _name(owner: object) -> str:
    return getattr(owner, "__name__", None) or type(owner).__name__


def require_graph(owner: object, graph: Any) -> Graph:
    if not isinstance(graph, Graph):
        raise TypeError(
            f"{_name(owner)} needs a Graph, got {type(graph).__name__}: "
            "wrap an adjacency matrix as paddle_gcn.Graph(A)"
        )
    return graph


def as_batch(
    owner: object, x: Tensor, num_nodes: int, channels: int | None = None, dtype: Any = None
) -> Tensor:
    """Check a signal's shape and dtype, and give it a batch axis if it has none."""
    if not isinstance(x, _TENSOR):
        raise TypeError(f"{_name(owner)} expects a paddle.Tensor, got {type(x).__name__}")
    shape = x.shape
    if len(shape) not in (2, 3) or shape[-2] != num_nodes or channels not in (None, shape[-1]):
        expected = f"{num_nodes}, {channels or 'C'}"
        raise ValueError(
            f"{_name(owner)} expects [{expected}] or [B, {expected}], got {list(shape)}"
        )
    if x.dtype != dtype and (dtype is not None or not paddle.is_floating_point(x)):
        wanted = dtype or "a float type"
        raise TypeError(f"{_name(owner)} expects x of {wanted}, got {x.dtype}: use x.astype")
    return x if len(shape) == 3 else x.unsqueeze(0)
