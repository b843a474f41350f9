"""How the layers create their parameters."""

import copy
import math
from typing import Any

import paddle
from paddle import Tensor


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
