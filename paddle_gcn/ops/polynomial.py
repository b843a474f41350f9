"""act(Σₖ Tₖ(S) X Wₖ + b), by a recurrence, since the matrices Tₖ(S) would fill in."""

import functools
from collections.abc import Callable, Sequence

import numpy as np
from paddle import Tensor

from ..graph.operator import Operator
from . import dispatch, native
from .checks import require_shape
from .dense import dense
from .grid import convolutions as on_grid
from .kernels.edges.sums import constant, epilogue, weighted_sum
from .kernels.runtime import buffers
from .propagate import propagate

_CACHED_FLOATS = 1 << 21  # The terms of so many samples at a time stay in the cache.


def polynomial(
    operator: Operator, x: Tensor, weight: Tensor, bias: Tensor | None, relu: bool, chebyshev: bool
) -> Tensor:
    """`[B, N, C]` to `[B, N, F]`, with a weight of `[order + 1, C, F]`.

    Tₖ is Sᵏ, or with `chebyshev` T₀ = I, T₁ = S and Tₖ = 2 S Tₖ₋₁ − Tₖ₋₂.
    """
    require_shape("x", x, (None, operator.edges.num_sources, weight.shape[1]), weight.dtype)
    order = weight.shape[0] - 1
    if not dispatch.is_tuned(x):
        stencil = on_grid.stencil_for(operator, x)
        if stencil is not None:
            terms_of = functools.partial(_recurrence, order=order, chebyshev=chebyshev)
            return on_grid.polynomial(operator, stencil, x, weight, bias, relu, terms_of)
    if operator.is_constant:
        terms = dispatch.run(_tuned, _step_by_step, (x,), operator, order, chebyshev)
    else:
        terms = _step_by_step(x, operator, order, chebyshev)
    return dense(terms, weight.reshape([-1, weight.shape[2]]), bias, relu)


def _step_by_step(x: Tensor, operator: Operator, order: int, chebyshev: bool) -> Tensor:
    terms = _recurrence(x, functools.partial(propagate, operator), order, chebyshev)
    return native.concat(terms, axis=2)


def _recurrence(
    x: Tensor, multiply: Callable[[Tensor], Tensor], order: int, chebyshev: bool
) -> list[Tensor]:
    """T₀(S) X, T₁(S) X and so on, where `multiply` gives the product with S."""
    terms = [x]
    for k in range(1, order + 1):
        step = multiply(terms[-1])
        if chebyshev and k > 1:
            step = 2 * step - terms[-2]
        terms.append(step)
    return terms


def _tuned(x: np.ndarray, operator: Operator, order: int, chebyshev: bool) -> dispatch.Forward:
    batch, nodes, channels = x.shape
    dtype = x.dtype
    matrix = constant(operator, dtype)
    shape = (batch, nodes, order + 1, 1, channels)
    out = buffers.empty(shape, x.dtype)
    step = max(1, _CACHED_FLOATS // (nodes * (order + 1) * channels))
    chunks = [slice(start, start + step) for start in range(0, batch, step)]
    for chunk in chunks:
        terms = out[chunk].transpose(2, 0, 1, 3, 4)
        terms[0, :, :, 0] = x[chunk]
        for k in range(1, order + 1):
            if chebyshev and k > 1:
                end = epilogue(dtype, 2.0, terms[k - 2])  # 2 S Tₖ₋₁ − Tₖ₋₂.
            else:
                end = epilogue(dtype, 1.0, None)
            weighted_sum(matrix, terms[k - 1], end, terms[k])

    def pullback(grad: np.ndarray, needs_grad: Sequence[bool]) -> dispatch.Gradients:
        grad_x = buffers.empty((batch, nodes, channels), dtype)
        transposed = constant(operator.transposed(), dtype)
        for chunk in chunks:
            terms = grad.reshape(shape)[chunk].transpose(2, 0, 1, 3, 4)
            total = terms[order]  # Clenshaw's recurrence, from the top term down.
            before: np.ndarray | None = None
            for k in reversed(range(order)):
                scale = 2.0 if chebyshev and k else 1.0
                minus = before
                if chebyshev:
                    before = total
                total = weighted_sum(transposed, total, epilogue(dtype, scale, minus, terms[k]))
            grad_x[chunk] = total[:, :, 0]
        return (grad_x,)

    return dispatch.Forward(out.reshape(batch, nodes, (order + 1) * channels), pullback)
