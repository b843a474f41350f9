"""Users' tensors may have any number of leading axes, but the primitives take exactly one.

"Signal" is the term of graph signal processing for the features on a graph's nodes or edges.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import paddle
from paddle import Tensor

from ..ops import native
from ..ops.checks import fits, goes_with, widened
from ..paddle_internals import is_autocast, squeeze, unsqueeze


def name_of(owner: object) -> str:
    return getattr(owner, "__name__", None) or type(owner).__name__


class Signal:
    """Checks x of `[..., rows, channels]`, and holds it as `batch`, of `[B, rows, channels]`.

    `owner` is the layer or function that error messages name. `rows` is not checked if it is None
    or traced, nor are `channels` if None. Without a `dtype`, x may have any float type.
    """

    def __init__(
        self,
        owner: object,
        x: Tensor,
        rows: int | Tensor | None,
        channels: int | None = None,
        dtype: paddle.dtype | str | None = None,
    ) -> None:
        if not (isinstance(x, Tensor) or paddle.is_tensor(x)):  # The second is for traced ones.
            raise TypeError(f"{name_of(owner)} expects a paddle.Tensor, got {type(x).__name__}")
        shape = x.shape
        self._owner = owner
        self.x = x
        self._rank = len(shape)
        self._is_empty = False
        # A shortcut for the usual call, which needs none of the checks below.
        if (
            type(rows) is int
            and shape[-2:] == [rows, channels]
            and x.dtype is dtype is paddle.float32
        ):
            if len(shape) == 3 and shape[0]:
                self.batch = x
                return
            if len(shape) == 2 and paddle.in_dynamic_mode():
                return  # The property `batch` adds the axis on first use.
        is_right_shape = (
            len(shape) >= 2
            and fits(shape[-2], rows)
            and shape[-1] != 0
            and (channels is None or shape[-1] == channels)
        )
        if not is_right_shape:
            expected_rows = rows if isinstance(rows, int) else "N"
            expected = f"{expected_rows}, {channels or 'C'}"
            raise ValueError(
                f"{name_of(owner)} expects [{expected}] or [B, {expected}], with any number of "
                f"leading axes; got {list(shape)}"
            )
        if shape[-1] < 0:
            raise ValueError(f"{name_of(owner)} cannot trace x with a free number of channels")
        if x.dtype is not dtype and not _has_type(x, dtype):
            wanted = dtype or "a float type"
            raise TypeError(f"{name_of(owner)} expects x of {wanted}, got {x.dtype}: use x.astype")
        if is_autocast():
            x = widened(x)
        if 0 in shape and 0 in shape[:-2]:  # The first test spares most calls the slice.
            # Several of Paddle's gradients fail on an empty batch, so add one sample of zeros.
            self._is_empty = True
            flat = native.flatten(x, 0, -3)
            self.batch = paddle.concat([flat, native.full([1, *flat.shape[1:]], 0, x)])
        elif self._rank == 3:
            self.batch = x
        else:
            self.batch = _with_one_leading_axis(x, 2)

    @functools.cached_property
    def batch(self) -> Tensor:
        return unsqueeze(self.x, [0])

    def restore(self, y: Tensor) -> Tensor:
        """Give `[B, ...]` the leading axes of x."""
        if self._is_empty:
            y = y[:0]
        if self._rank == 3:
            return y
        if self._rank == 2:
            if paddle.in_dynamic_mode():
                return squeeze(y, [0])
            return y.sum(axis=0)  # Paddle Inference cannot squeeze a tensor that has no edges.
        leading = native.sizes(self.x)[:-2]

        def unflatten(batch: Tensor) -> Tensor:
            return batch.reshape([*leading, *native.sizes(batch)[1:]])

        return _by_rows(unflatten, y, trailing=y.ndim - 1)

    def per_sample(
        self,
        name: str,
        values: Any,
        trailing: tuple[Any, ...],
        hint: str = "",
        dtype: paddle.dtype | str | None = None,
    ) -> Any:
        """Check values that go with x, such as edge weights, and flatten their leading axes to one.

        Their shape is `trailing` if all samples share them, or has the first axes of x in front.
        The result has the given `dtype` or that of x. Shared values are not repeated.
        """
        if not (isinstance(values, Tensor) or paddle.is_tensor(values)):
            values = np.asarray(values)
        shape = list(values.shape)
        x_leading = list(self.x.shape[:-2])
        leading = shape[: max(len(shape) - len(trailing), 0)]
        leading_fits = leading == [1] or (
            len(leading) <= len(x_leading) and all(map(fits, leading, x_leading))
        )
        trailing_fits = len(shape) >= len(trailing) and all(
            map(fits, shape[len(leading) :], trailing)
        )
        if not (leading_fits and trailing_fits):
            sizes = [size if isinstance(size, int) else "any" for size in trailing]
            options = ([*x_leading[:count], *sizes] for count in range(len(x_leading) + 1))
            allowed = " or ".join(map(str, options)).replace("'", "")
            raise ValueError(
                f"{name_of(self._owner)} expects {name} of {allowed}, got {shape}{hint}"
            )
        values = native.constant(values, self.batch, dtype)
        if self._is_empty and 0 in leading:
            return native.full([1, *shape[len(leading) :]], 1, values)
        return _with_one_leading_axis(values, len(trailing))

    def repeated(self, values: Tensor) -> Tensor:
        """Repeat a result of `per_sample` to `[B, ...]`, unless it is `[1, ...]` and broadcasts."""
        count = values.shape[0]
        if count == 1 or self._rank <= 3 or 0 < count == self.batch.shape[0]:
            return values
        if self._is_empty:
            return values[:1]
        count = native.size(values, 0)
        batch = native.size(self.batch, 0)

        def repeat(each: Tensor) -> Tensor:
            shape = [count, batch // count, *native.sizes(each)[1:]]
            return native.flatten(each.unsqueeze(1).expand(shape), 0, 1)

        return _by_rows(repeat, values, values.ndim - 1)


def _has_type(x: Tensor, dtype: paddle.dtype | str | None) -> bool:
    if dtype is None:
        return bool(paddle.is_floating_point(x))
    return goes_with(x.dtype, dtype)


def _with_one_leading_axis(x: Tensor, trailing: int) -> Tensor:
    if x.ndim == trailing:
        return native.unfused(x).unsqueeze(0)  # Fused with a product before it, this fails.
    if x.ndim == trailing + 1:
        return x
    return _by_rows(lambda x: native.flatten(x, 0, -trailing - 1), x, trailing)


def _by_rows(regroup: Callable[[Tensor], Tensor], x: Tensor, trailing: int) -> Tensor:
    """`regroup(x)`, which changes only the axes before the trailing ones.

    An export cannot reshape a tensor without rows, so where it may meet one, a row is added first.
    """
    if paddle.in_dynamic_mode() or not trailing or x.shape[-trailing] > 0:
        return regroup(x)
    shape = native.sizes(x)
    rows = shape[-trailing]
    shape[-trailing] = 1
    y = regroup(paddle.concat([x, native.full(shape, 0, x)], axis=x.ndim - trailing))
    return paddle.index_select(y, native.numbers(rows, y), axis=y.ndim - trailing)
