"""MoNet's weights, wₖ(u) = exp(−½ ‖(u − μₖ) / sₖ‖²), and its convolution over few offsets."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import paddle
from paddle import Tensor

from ..graph.operator import Operator
from . import dispatch, native
from .checks import require_shape
from .convolve import convolve, tuned_convolve
from .kernels.conv import blending
from .kernels.edges import gaussian


def gaussians(u: Tensor, factors: Tensor, means: Tensor, log_widths: Tensor) -> Tensor:
    """factor · wₖ(u) as `[B, E·K, 1]`, the K of each edge together.

    u is `[B or 1, E, D]`, the factors are `[B, E, 1]`, and the parameters are `[K, D]`.
    """
    require_shape("the factors", factors, (None, None, 1), u.dtype)
    batch = 1 if u.shape[0] == 1 else factors.shape[0]
    require_shape("the coordinates", u, (batch, factors.shape[1], None), u.dtype)
    require_shape("the means", means, (None, u.shape[2]), u.dtype)
    require_shape("the widths", log_widths, tuple(means.shape), u.dtype)
    return dispatch.run(_tuned, _portable, (u, factors, means, log_widths))


class Mixture(NamedTuple):
    """K Gaussians, each with a matrix."""

    weight: Tensor  # [K, C, F]
    means: Tensor  # [K, D]
    log_widths: Tensor


def convolve_offsets(
    by_offset: Operator,
    offsets: np.ndarray,
    x: Tensor,
    mixture: Mixture,
    bias: Tensor | None,
    relu: bool,
) -> Tensor:
    """act(Σᵤ Sᵤ X Σₖ wₖ(u) Wₖ + b), for `[U, D]` offsets with a term of the operator each."""
    weight, means, log_widths = mixture
    dtype = x.dtype
    require_shape("x", x, (None, by_offset.edges.num_sources, None), dtype)
    require_shape("the weight", weight, (None, x.shape[2], None), dtype)
    kernels, _, filters = weight.shape
    require_shape("the means", means, (kernels, offsets.shape[1]), dtype)
    require_shape("the widths", log_widths, (kernels, offsets.shape[1]), dtype)
    require_shape("the bias", bias, (filters,), dtype)
    return dispatch.run(
        _tuned_offsets, _portable_offsets, (x, bias, *mixture), by_offset, offsets, relu
    )


def _portable_offsets(
    x: Tensor,
    bias: Tensor | None,
    weight: Tensor,
    means: Tensor,
    log_widths: Tensor,
    by_offset: Operator,
    offsets: np.ndarray,
    relu: bool,
) -> Tensor:
    kernels, _, filters = weight.shape
    u = native.kept(by_offset, "offsets", lambda: offsets[None], x)
    responses = gaussians(u, native.full([1, len(offsets), 1], 1, x), means, log_widths)
    blended = paddle.matmul(responses.reshape([-1, kernels]), weight.reshape([kernels, -1]))
    return convolve(by_offset, x, blended.reshape([-1, filters]), bias, relu)


def _tuned_offsets(x: np.ndarray, bias: np.ndarray | None, *others: Any) -> dispatch.Forward:
    *mixture, by_offset, offsets, relu = others
    offsets = offsets.astype(x.dtype, order="C")
    blended = blending.blended(blending.BlendingJob(offsets, *mixture))
    out, convolve_pullback, convolve_saved = tuned_convolve(x, blended, bias, by_offset, relu)

    def pullback(grad: np.ndarray, needs_grad: Sequence[bool], *saved: Any) -> dispatch.Gradients:
        weight, means, log_widths, *rest = saved
        needed = needs_grad[0], True, needs_grad[1]
        grad_x, grad_blended, grad_bias = convolve_pullback(grad, needed, *rest)
        job = blending.BlendingJob(offsets, weight, means, log_widths)
        return grad_x, grad_bias, *blending.gradients(job, grad_blended)

    return dispatch.Forward(out, pullback, (*mixture, *convolve_saved))


def _portable(u: Tensor, factors: Tensor, means: Tensor, log_widths: Tensor) -> Tensor:
    # Paddle Inference fails if the operand of the lower rank is the larger, as with few edges.
    scaled = (u.unsqueeze(2) - means.unsqueeze([0, 1])) * paddle.exp(-log_widths)
    return (paddle.exp(-0.5 * scaled.square().sum(axis=3)) * factors).reshape([0, -1, 1])


def _tuned(
    u: np.ndarray, factors: np.ndarray, means: np.ndarray, log_widths: np.ndarray
) -> dispatch.Forward:
    def job(u: np.ndarray, factors: np.ndarray) -> gaussian.GaussianJob:
        by_axis = np.ascontiguousarray(
            np.broadcast_to(u, (len(factors), *u.shape[1:])).reshape(-1, u.shape[2]).T
        )
        return gaussian.GaussianJob(by_axis, factors.ravel(), means, np.exp(-log_widths))

    def pullback(
        grad: np.ndarray, needs_grad: Sequence[bool], u: np.ndarray, factors: np.ndarray
    ) -> dispatch.Gradients:
        grad_u, grad_factors, *others = gaussian.gradients(
            job(u, factors), grad.reshape(-1, len(means))
        )
        if needs_grad[0]:
            grad_u = grad_u.T.reshape(len(u), -1, *u.shape[1:]).sum(axis=1)
        return grad_u, grad_factors.reshape(factors.shape), *others

    out = gaussian.values(job(u, factors)).reshape(len(factors), -1, 1)
    return dispatch.Forward(out, pullback, (u, factors))
