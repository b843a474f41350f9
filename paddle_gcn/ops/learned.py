"""An operator whose values are a tensor, so that its normalisations have gradients."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import paddle
from paddle import Tensor

from ..graph.operator import Edges, Operator
from . import dispatch, native
from .checks import require_shape
from .kernels.edges import degrees
from .messages import gather, sum_messages


class LearnedOperator(Operator):
    """The values are `[B or 1, E, 1]`, and node values, such as degrees, are `[B or 1, N, C]`."""

    is_constant = False

    def precomputed(self, *_: object) -> None:
        return None

    def scaled(self, factors: float | Tensor) -> "LearnedOperator":
        if isinstance(factors, int | float):  # Paddle Inference cannot `scale` an empty tensor.
            factors = native.constant(factors, self.values)
        return super().scaled(factors)

    def symmetric(self) -> "LearnedOperator":
        return self._by_degrees(Operator.symmetric, is_symmetric=True)

    def row_mean(self) -> "LearnedOperator":
        return self._by_degrees(Operator.row_mean, is_symmetric=False)

    def _by_degrees(
        self, method: Callable[[Operator], Operator], is_symmetric: bool
    ) -> "LearnedOperator":
        """Normalise in one kernel. The portable form is the `method` of the base class."""
        require_shape("the weights", self.values, (None, self.edges.count, 1), self.values.dtype)
        values = dispatch.run(
            _tuned, lambda *_: method(self).values, (self.values,), self.edges, is_symmetric
        )
        return replace(self, values=values)

    def degrees(self) -> Tensor:
        return sum_messages(self.edges, self.values)

    def power(self, degrees: Tensor, exponent: float) -> Tensor:
        is_zero = (degrees == 0).astype(degrees.dtype)
        # A degree of 0 gives 0, with no infinity in the result or in its gradient.
        return (degrees + is_zero) ** exponent * (1 - is_zero)

    def at_sources(self, node_values: Tensor) -> Tensor:
        return gather(self.edges.reversed(), node_values)

    def at_targets(self, node_values: Tensor) -> Tensor:
        return gather(self.edges, node_values)

    def per_node(self, value: float) -> Tensor:
        shape = [native.size(self.values, 0), self.edges.num_targets, 1]
        return native.full(shape, value, self.values)

    def values_followed_by(self, more: Tensor) -> Tensor:
        return paddle.concat([self.values, more], axis=1)


def _tuned(values: np.ndarray, edges: Edges, is_symmetric: bool) -> dispatch.Forward:
    out, scales = degrees.normalised(edges, values, is_symmetric)
    return dispatch.Forward(
        out,
        lambda grad, needs_grad, values: [
            degrees.gradient(edges, values, is_symmetric, scales, grad)
        ],
        (values,),
    )
