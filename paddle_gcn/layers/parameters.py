"""How the layers create their parameters."""

import copy
import math
from typing import Any

import paddle
from paddle import Tensor

from .. import ops
from ..checks import require_count
from ..graph.graph import Graph
from ..paddle_internals import has_hooks
from .tracing import traced


def create_weight(layer: paddle.nn.Layer, shape: list[int], attr: Any, fan_in: int = 0) -> Tensor:
    """Glorot initialisation of `[..., C, F]`. By default all leading axes count as inputs."""
    if attr is False:
        raise ValueError("weight_attr cannot be False: only the bias is optional")
    glorot = paddle.nn.initializer.XavierUniform(fan_in or math.prod(shape[:-1]), shape[-1])
    return layer.create_parameter(shape, attr=attr, default_initializer=glorot)


def create_bias(layer: paddle.nn.Layer, attr: Any) -> Tensor | None:
    return layer.create_parameter([layer.num_filters], attr=attr, is_bias=True)


def second_attr(attr: Any) -> Any:
    """The same settings for another parameter, which must not repeat the name."""
    if isinstance(attr, paddle.ParamAttr):
        attr = copy.copy(attr)
        attr.name = None
    return None if isinstance(attr, str) else attr


def create_epsilon(layer: paddle.nn.Layer, epsilon: float, is_learned: bool) -> Any:
    """GIN's ε, as a parameter or a number."""
    start = paddle.nn.initializer.Constant(epsilon)
    return layer.create_parameter([1], default_initializer=start) if is_learned else float(epsilon)


class EdgeInput(paddle.nn.Layer):
    """e W, from `[B or 1, E, D]`. Features are never ignored unless `count` says so with 0."""

    def __init__(self, graph: Graph | None, count: int | None, width: int, attr: Any) -> None:
        super().__init__(dtype=paddle.get_default_dtype())
        if count is None and graph is not None and graph.edge_features is not None:
            count = graph.edge_features.shape[1]
        self.count = None if count is None else require_count("num_edge_features", count, 0)
        self.weight = create_weight(self, [count, width], attr) if count else None

    @traced
    def forward(self, features: Tensor) -> Tensor:
        return ops.dense(features, self.weight)


_FORWARD = EdgeInput.forward


def edge_term(layer: Any, features: Tensor | None) -> ops.EdgeTerm:
    """`layer(features)`, for an `EdgeInput` or whatever has taken its place."""
    given = None if features is None else features.shape[-1]
    if isinstance(layer, EdgeInput):
        if layer.count == 0 or (layer.count is None and given is None):
            return ops.EdgeTerm()
        if given != layer.count:
            raise ValueError(
                f"the layer was built for {layer.count or 'no'} edge features, and got "
                f"{given or 'none'}; build it with num_edge_features={given or 0}"
            )
    elif features is None:
        raise ValueError(
            "the layer's edge_input needs edge features: give them to the graph, or pass "
            "edge_features="
        )
    is_ours = type(layer) is EdgeInput and getattr(layer.forward, "__func__", None) is _FORWARD
    if is_ours and not has_hooks(layer):  # Then the kernel may multiply, edge by edge.
        return ops.EdgeTerm(features, layer.weight)
    return ops.EdgeTerm(layer(features))
