"""An operator whose values are a tensor, so that its normalisations have gradients."""

from typing import Any

import paddle
from paddle import Tensor

from ..graph.operator import Operator
from . import stock
from .messages import gather, sum_messages


class LearnedOperator(Operator):
    """The values are `[B or 1, E, 1]`, and what belongs to the nodes is `[B or 1, N, C]`."""

    def scaled(self, factors: Any) -> "LearnedOperator":
        if isinstance(factors, int | float):  # Paddle Inference cannot `scale` an empty tensor.
            factors = stock.constant(factors, self.values)
        return super().scaled(factors)

    def degrees(self) -> Tensor:
        return sum_messages(self.edges, self.values)

    def power(self, degrees: Tensor, exponent: float) -> Tensor:
        is_zero = (degrees == 0).astype(degrees.dtype)
        return (degrees + is_zero) ** exponent * (1 - is_zero)  # No infinity, nor in the gradient.

    def at_sources(self, of_nodes: Tensor) -> Tensor:
        return gather(self.edges.reversed(), of_nodes)

    def at_targets(self, of_nodes: Tensor) -> Tensor:
        return gather(self.edges, of_nodes)

    def per_node(self, value: float) -> Tensor:
        shape = [stock.size(self.values, 0), self.edges.num_targets, 1]
        return paddle.full(shape, value, self.values.dtype)

    def values_and(self, more: Tensor) -> Tensor:
        return paddle.concat([self.values, more], axis=1)
