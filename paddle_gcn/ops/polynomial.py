"""act(Σₖ Tₖ(S) X Wₖ + b), by a recurrence, since the matrices Tₖ(S) would fill in."""

from collections.abc import Sequence

import numpy as np
import paddle
from paddle import Tensor

from . import dispatch, rows
from .dense import dense
from .kernels import buffers
from .kernels.edges import weighted_sum
from .operator import Operator

_CACHED_FLOATS = 1 << 21  # The terms of so many samples at a time stay in the cache.


def polynomial(
    operator: Operator, x: Tensor, weight: Tensor, bias: Tensor | None, relu: bool, chebyshev: bool
) -> Tensor:
    """`[B, N, C]` to `[B, N, F]`, with a weight of `[order + 1, C, F]`.

    Tₖ is Sᵏ, or with `chebyshev` T₀ = I, T₁ = S and Tₖ = 2 S Tₖ₋₁ − Tₖ₋₂.
    """
    terms = dispatch.run(_tuned, _portable, (x,), operator, weight.shape[0] - 1, chebyshev)
    return dense(terms, weight.reshape([-1, weight.shape[2]]), bias, relu)


def _portable(x: Tensor, operator: Operator, order: int, chebyshev: bool) -> Tensor:
    terms = [x]
    for k in range(1, order + 1):
        step = rows.sparse_product(operator, terms[-1])
        terms.append(2 * step - terms[-2] if chebyshev and k > 1 else step)
    return paddle.concat(terms, axis=2)


def _tuned(
    x: np.ndarray, operator: Operator, order: int, chebyshev: bool
) -> tuple[np.ndarray, dispatch.Pullback]:
    batch, nodes, channels = x.shape
    shape = (batch, nodes, order + 1, 1, channels)
    out = buffers.empty(shape, x.dtype)
    step = max(1, _CACHED_FLOATS // (nodes * (order + 1) * channels))
    chunks = [slice(start, start + step) for start in range(0, batch, step)]
    for chunk in chunks:
        terms = out[chunk].transpose(2, 0, 1, 3, 4)
        terms[0, :, :, 0] = x[chunk]
        for k in range(1, order + 1):
            scale, minus = (2.0, terms[k - 2]) if chebyshev and k > 1 else (1.0, None)
            weighted_sum(operator, terms[k - 1], scale=scale, minus=minus, out=terms[k])

    def pullback(grad: np.ndarray, wanted: Sequence[bool]) -> dispatch.Gradients:
        grad_x = buffers.empty(x.shape, x.dtype)
        for chunk in chunks:
            terms = grad.reshape(shape)[chunk].transpose(2, 0, 1, 3, 4)
            total = terms[order]  # Clenshaw's recurrence, from the top term down.
            before: np.ndarray | None = None
            for k in reversed(range(order)):
                scale = 2.0 if chebyshev and k else 1.0
                minus, before = before, total if chebyshev else None
                total = weighted_sum(
                    operator, total, transpose=True, scale=scale, minus=minus, plus=terms[k]
                )
            grad_x[chunk] = total[:, :, 0]
        return (grad_x,)

    return out.reshape(batch, nodes, (order + 1) * channels), pullback
