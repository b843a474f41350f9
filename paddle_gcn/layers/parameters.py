"""How the layers create their parameters."""

import copy
import math
from typing import Any, TypeAlias

import paddle
from paddle import Tensor

from .. import ops
from ..checks import require_count
from ..graph.graph import Graph
from ..paddle_internals import has_hooks
from .tracing import traced

# What `paddle.nn.Linear` takes as `weight_attr` and `bias_attr`.
Attr: TypeAlias = paddle.ParamAttr | paddle.nn.initializer.Initializer | str | bool | None


def create_weight(layer: paddle.nn.Layer, shape: list[int], attr: Attr, fan_in: int = 0) -> Tensor:
    """Glorot initialisation of `[..., C, F]`. By default all leading axes count as inputs."""
    if attr is False:
        raise ValueError("weight_attr cannot be False: only the bias is optional")
    glorot = paddle.nn.initializer.XavierUniform(fan_in or math.prod(shape[:-1]), shape[-1])
    return layer.create_parameter(shape, attr=attr, default_initializer=glorot)


def create_bias(layer: paddle.nn.Layer, attr: Attr) -> Tensor | None:
    return layer.create_parameter([layer.num_filters], attr=attr, is_bias=True)


def second_attr(attr: Attr) -> Attr:
    """The same settings for another parameter, which must not repeat the name."""
    if isinstance(attr, str):
        return None
    if not isinstance(attr, paddle.ParamAttr):
        return attr
    unnamed: paddle.ParamAttr = copy.copy(attr)
    unnamed.name = None
    return unnamed


def create_epsilon(layer: paddle.nn.Layer, epsilon: float, is_learned: bool) -> Any:
    """GIN's ε, as a parameter or a number."""
    if not is_learned:
        return float(epsilon)
    return layer.create_parameter([1], default_initializer=paddle.nn.initializer.Constant(epsilon))


class EdgeInput(paddle.nn.Layer):
    """The linear map e W of `[B or 1, E, D]` edge features. Only a `count` of 0 ignores them."""

    def __init__(self, graph: Graph | None, count: int | None, width: int, attr: Attr) -> None:
        super().__init__(dtype=paddle.get_default_dtype())
        if count is None and graph is not None and graph.edge_features is not None:
            count = graph.edge_features.shape[1]
        self.count = None if count is None else require_count("num_edge_features", count, 0)
        self.weight = create_weight(self, [count, width], attr) if count else None

    @traced
    def forward(self, features: Tensor) -> Tensor:
        return ops.dense(features, self.weight)


_FORWARD = EdgeInput.forward


def edge_term(layer: paddle.nn.Layer, features: Tensor | None) -> ops.EdgeTerm:
    """`layer(features)`, for an `EdgeInput` or a user's replacement of it."""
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
    is_unchanged = type(layer) is EdgeInput and getattr(layer.forward, "__func__", None) is _FORWARD
    if is_unchanged and not has_hooks(layer):  # Then the kernel can compute e W by itself.
        return ops.EdgeTerm(features, layer.weight)
    return ops.EdgeTerm(layer(features))
