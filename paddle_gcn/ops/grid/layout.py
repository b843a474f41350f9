"""Between `[B, H·W, C]` signals and the `[B, C, H, W]` feature maps that convolutions take.

An inference engine is only fast if its convolutions, activations and pooling follow each other
directly. So in tracing for inference, a signal remembers the maps that it was made of, and the next
primitive continues from those. The transposes in between are then unused, and Paddle drops them.
"""

import weakref
from collections.abc import Callable
from typing import NamedTuple

import paddle
from paddle import Tensor

from .. import native


class FeatureMaps(NamedTuple):
    values: Tensor  # [B, C, H, W]
    # Only in tracing for inference: [B, 1] of 0, or of NaN for a sample that was not finite.
    # The engines' fused ReLU and pooling drop a NaN, so this brings it to the output.
    nan_flags: Tensor | None = None
    # If the values are a convolution: the same, with a scale and a shift folded into its weights.
    rescaled: Callable[[Tensor, Tensor], Tensor] | None = None

    def replaced(self, values: Tensor) -> "FeatureMaps":
        return FeatureMaps(values, self.nan_flags)

    def flagging(self, *parameters: Tensor | None) -> "FeatureMaps":
        """The same, with every sample flagged if one of the parameters is not finite."""
        if self.nan_flags is None:
            return self
        total = sum(each.sum() for each in parameters if each is not None)
        flag = total - total  # 0 if the total is finite, and otherwise NaN.
        return self._replace(nan_flags=self.nan_flags + flag)


_remembered: dict[int, FeatureMaps] = {}


def remembered_maps(x: Tensor) -> FeatureMaps | None:
    """The maps behind a signal, unless an operator has had the chance to change it in place."""
    maps = _remembered.get(id(x))
    if maps is None or not x.use_empty():  # `use_empty` means that no operator has read x yet.
        return None
    return maps


def to_maps(x: Tensor, height: int, width: int) -> FeatureMaps:
    maps = remembered_maps(x)
    if maps is not None and maps.values.shape[2:] == [height, width]:
        return maps
    channels = x.shape[2]
    by_channel = x if channels == 1 else x.transpose([0, 2, 1])
    values = by_channel.reshape([0, channels, height, width])
    if not native.is_tracing_for_inference():
        return FeatureMaps(values)
    ones = native.full([height * width * channels, 1], 1, x)
    totals = paddle.matmul(native.flatten(x, 1), ones)  # Paddle's own sum is much slower.
    return FeatureMaps(values, totals - totals)


def to_signal(maps: FeatureMaps) -> Tensor:
    _, channels, height, width = maps.values.shape
    shape = [0, height * width, channels]
    x = maps.values.transpose([0, 2, 3, 1]).reshape(shape)
    if maps.nan_flags is None:
        return x
    ones = native.full([1, height * width * channels], 1, x)
    x = x + paddle.matmul(maps.nan_flags, ones).reshape(shape)  # oneDNN broadcasts slowly.
    _remembered[id(x)] = maps
    weakref.finalize(x, _remembered.pop, id(x), None)
    return x


def rectified(maps: FeatureMaps) -> FeatureMaps:
    """ReLU."""
    if maps.nan_flags is None:
        return maps.replaced(native.activate(maps.values, None, relu=True))
    return maps.replaced(paddle.nn.functional.relu(maps.values))
