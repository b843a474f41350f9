"""Products with a `Stencil`, as 2-D convolutions."""

import functools
from collections.abc import Callable

import numpy as np
import paddle
from paddle import Tensor
from paddle.nn.functional import conv2d

from ...graph.operator import Operator
from ...graph.stencil import Stencil, stencil_of
from .. import native
from .layout import FeatureMaps, rectified, remembered_maps, to_maps, to_signal

_FEW_CHANNELS = 8  # Up to here, a pass over the image costs more than the products in it.


def stencil_for(operator: Operator, x: Tensor) -> Stencil | None:
    """The operator's stencil, if it has one that is exact in the dtype of x."""
    if not operator.is_constant:
        return None
    if x.dtype == paddle.float32:
        return stencil_of(operator, tolerance=2**-21)
    if x.dtype == paddle.float64 and paddle.in_dynamic_mode():  # ONNX Runtime has no such Conv.
        return stencil_of(operator, tolerance=2**-48)
    return None


def propagate(operator: Operator, stencil: Stencil, x: Tensor) -> Tensor:
    """S X, for an operator of one term."""
    maps = to_maps(x, stencil.height, stencil.width)
    with native.full_precision():
        return to_signal(maps.replaced(_Product(operator, stencil, x).depthwise(maps.values)))


def convolve(
    operator: Operator, stencil: Stencil, x: Tensor, weight: Tensor, bias: Tensor | None, relu: bool
) -> Tensor:
    """act(Σₖ Sₖ X Wₖ + b)."""
    maps = to_maps(x, stencil.height, stencil.width)
    product = _Product(operator, stencil, x)
    weight = weight.reshape([operator.terms, x.shape[2], weight.shape[-1]])
    return _activated_signal(
        maps, functools.partial(product.dense, maps.values), weight, bias, relu
    )


def polynomial(
    operator: Operator,
    stencil: Stencil,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    relu: bool,
    terms_of: Callable[[Tensor, Callable[[Tensor], Tensor]], list[Tensor]],
) -> Tensor:
    """act(Σₖ Tₖ(S) X Wₖ + b). `terms_of(X, product with S)` gives the Tₖ(S) X."""
    maps = to_maps(x, stencil.height, stencil.width)
    with native.full_precision():
        terms = terms_of(maps.values, _Product(operator, stencil, x).depthwise)
    joined = native.concat(terms, axis=1)
    return _activated_signal(maps, functools.partial(_pointwise, joined), weight, bias, relu)


def can_fold_into(x: Tensor) -> bool:
    """Whether x is the plain result of a convolution, in tracing for inference."""
    maps = remembered_maps(x)
    return maps is not None and maps.rescaled is not None


def normalise(x: Tensor, scale: Tensor, shift: Tensor, residual: Tensor | None) -> Tensor:
    """residual + ReLU(scale · x + shift), folded into the convolution that gave x."""
    maps = remembered_maps(x)
    assert maps is not None and maps.rescaled is not None
    maps = rectified(maps.flagging(shift).replaced(maps.rescaled(scale, shift)))
    if residual is not None:
        maps = maps.replaced(maps.values + to_maps(residual, *maps.values.shape[2:]).values)
    return to_signal(maps)


def _activated_signal(
    maps: FeatureMaps,
    linear: Callable[[Tensor, Tensor | None], Tensor],
    weight: Tensor,
    bias: Tensor | None,
    relu: bool,
) -> Tensor:
    """act(linear(weight, bias)) as a signal, into which a batch norm can later be folded."""

    def rescaled(scale: Tensor, shift: Tensor) -> Tensor:
        if bias is not None:
            shift = bias * scale + shift
        return linear(weight * scale, shift)

    nan_flags = maps.flagging(weight, bias).nan_flags
    with native.full_precision():
        result = FeatureMaps(linear(weight, bias), nan_flags, rescaled)
    if relu:
        result = rectified(result)
    return to_signal(result)


def _pointwise(maps: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """X W + b, as a 1×1 convolution."""
    filters = weight.shape[-1]
    kernel = weight.reshape([-1, filters]).transpose([1, 0]).reshape([filters, -1, 1, 1])
    return conv2d(maps, kernel, bias)


def _plus_bias(maps: Tensor, bias: Tensor | None) -> Tensor:
    if bias is None:
        return maps
    return maps + bias.reshape([1, -1, 1, 1])


def _regrouped(maps: Tensor, channels: int) -> Tensor:
    """The same planes, reshaped to the given number of channels in each sample."""
    if maps.shape[1] == channels:
        return maps
    return maps.reshape([-1, channels, *maps.shape[2:]])


class _Product:
    """Multiplies feature maps by a stencil, in the dtype and on the device of a signal."""

    def __init__(self, operator: Operator, stencil: Stencil, like: Tensor) -> None:
        self._operator = operator
        self._stencil = stencil
        self._like = like

    def depthwise(self, maps: Tensor, term: int = 0) -> Tensor:
        """Sₖ X."""
        taps = self._stencil.taps[term]
        diagonal = float(self._stencil.diagonal[term])
        if not taps.any():
            return maps if diagonal == 1 else diagonal * maps
        # Paddle's depthwise convolution has no second derivative, so in eager mode each channel
        # goes as an image of its own.
        groups = 1 if paddle.in_dynamic_mode() else maps.shape[1]

        def kernel(name: str, all_taps: np.ndarray) -> Tensor:
            return self._constant((name, term, groups), np.tile(all_taps[term], (groups, 1, 1, 1)))

        sources = _regrouped(self._scaled(maps, "source_scale"), groups)
        sums = self._scaled(self._sums(sources, kernel, None, groups), "target_scale")
        sums = _regrouped(sums, maps.shape[1])
        if diagonal:
            sums = sums + diagonal * maps
        return sums

    def dense(self, maps: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        """Σₖ Sₖ X Wₖ + b, for a weight of `[K, C, F]`."""
        stencil = self._stencil
        terms, channels, filters = weight.shape
        if terms == 1 and filters < channels:
            return _plus_bias(self.depthwise(_pointwise(maps, weight, None)), bias)
        if terms == 1:
            return _pointwise(self.depthwise(maps), weight, bias)
        if stencil.diagonal.any():
            products = [self.depthwise(maps, term) for term in range(terms)]
            return _pointwise(native.concat(products, axis=1), weight, bias)
        # As in MoNet, whose terms are the neighbours: all of them make one ordinary kernel.
        kernel = functools.partial(self._kernel, weight)
        sources = self._scaled(maps, "source_scale")
        if stencil.target_scale is None:
            return self._sums(sources, kernel, bias)
        return _plus_bias(self._scaled(self._sums(sources, kernel, None), "target_scale"), bias)

    def _sums(
        self,
        maps: Tensor,
        kernel: Callable[[str, np.ndarray], Tensor],
        bias: Tensor | None,
        groups: int = 1,
    ) -> Tensor:
        """Convolve with `kernel(name, taps)`: as one 3×3 kernel, or as a row and a column."""
        taps = self._stencil.taps
        has_corners = taps[:, ::2, ::2].any()
        has_few_channels = maps.shape[1] // groups <= _FEW_CHANNELS
        if has_corners or (has_few_channels and native.is_tracing_for_inference()):
            return conv2d(maps, kernel("square", taps), bias, padding=1, groups=groups)
        # Without the corners it is five ninths of the work, and a NaN reaches only its neighbours.
        row = kernel("row", taps[:, 1:2])
        column = kernel("above and below", taps[:, ::2, 1:2])
        along_rows = conv2d(maps, row, bias, padding=[0, 1], groups=groups)
        return along_rows + conv2d(maps, column, padding=[1, 0], dilation=[2, 1], groups=groups)

    def _kernel(self, weight: Tensor, name: str, taps: np.ndarray) -> Tensor:
        """Σₖ tapsₖ ⊗ Wₖ, as `[F, C, height, width]`."""
        terms, channels, filters = weight.shape
        by_filter = weight.transpose([2, 1, 0]).reshape([filters * channels, terms])
        kernel = paddle.matmul(by_filter, self._constant(name, taps.reshape(terms, -1)))
        return kernel.reshape([filters, channels, *taps.shape[1:]])

    def _scaled(self, maps: Tensor, name: str) -> Tensor:
        scale = getattr(self._stencil, name)
        if scale is None:
            return maps
        # On feature maps, oneDNN would multiply pixel by pixel.
        planes = maps.reshape([-1, scale.size])
        scaled = planes * self._constant(name, scale.reshape(1, -1))
        return scaled.reshape([-1, *maps.shape[1:]])

    def _constant(self, key: object, values: np.ndarray) -> Tensor:
        return native.kept(self._operator, ("stencil", key), lambda: values, self._like)
