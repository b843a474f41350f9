"""Users' tensors have any leading axes, and the primitives take exactly one."""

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
    """Checks x of `[..., rows, channels]`, and holds it as the `[B, rows, channels]` batch."""

    def __init__(
        self, owner: object, x: Tensor, rows: Any, channels: int | None = None, dtype: Any = None
    ) -> None:
        if not (isinstance(x, Tensor) or paddle.is_tensor(x)):  # The second knows traced ones.
            raise TypeError(f"{name_of(owner)} expects a paddle.Tensor, got {type(x).__name__}")
        shape = x.shape
        self._owner, self.x, self._rank, self._is_empty = owner, x, len(shape), False
        if (
            type(rows) is int
            and shape[-2:] == [rows, channels]
            and x.dtype is dtype is paddle.float32
        ):
            if len(shape) == 3 and shape[0]:  # The usual calls.
                self.batch = x
                return
            if len(shape) == 2 and paddle.in_dynamic_mode():
                return  # A layer may never ask for the batch.
        if len(shape) < 2 or not fits(shape[-2], rows) or shape[-1] != (channels or shape[-1] or 1):
            expected = f"{rows if isinstance(rows, int) else 'N'}, {channels or 'C'}"
            raise ValueError(
                f"{name_of(owner)} expects [{expected}] or [B, {expected}], with any number of "
                f"leading axes; got {list(shape)}"
            )
        if shape[-1] < 0:
            raise ValueError(f"{name_of(owner)} cannot trace x with a free number of channels")
        if x.dtype is not dtype and not _has_type(x, dtype):
            wanted = dtype or "a float type"
            raise TypeError(f"{name_of(owner)} expects x of {wanted}, got {x.dtype}: use x.astype")
        x = widened(x) if is_autocast() else x
        if 0 in shape and 0 in shape[:-2]:  # Several of Paddle's gradients fail on no sample.
            self._is_empty, flat = True, native.flatten(x, 0, -3)
            self.batch = paddle.concat([flat, native.full([1, *flat.shape[1:]], 0, x)])
        else:
            self.batch = x if self._rank == 3 else _with_one_leading_axis(x, 2)

    @functools.cached_property
    def batch(self) -> Tensor:
        return unsqueeze(self.x, [0])

    def restore(self, y: Tensor) -> Tensor:
        """Give `[B, ...]` the leading axes of x."""
        y = y[:0] if self._is_empty else y
        if self._rank == 3:
            return y
        if self._rank == 2:  # Paddle Inference cannot squeeze a tensor that has no edges.
            return squeeze(y, [0]) if paddle.in_dynamic_mode() else y.sum(axis=0)
        leading = native.sizes(self.x)[:-2]
        return _by_rows(lambda y: y.reshape([*leading, *native.sizes(y)[1:]]), y, y.ndim - 1)

    def per_sample(
        self, name: str, values: Any, trailing: tuple[Any, ...], hint: str = "", dtype: Any = None
    ) -> Any:
        """`[*trailing]`, shared by all samples, or with the first axes of x in front.

        Returns it in `dtype` or that of x, with one leading axis that holds each value once.
        """
        if not (isinstance(values, Tensor) or paddle.is_tensor(values)):
            values = np.asarray(values)
        shape, leading = list(values.shape), list(self.x.shape[:-2])
        own = shape[: max(len(shape) - len(trailing), 0)]
        is_aligned = own == [1] or (len(own) <= len(leading) and all(map(fits, own, leading)))
        if (
            not (len(shape) >= len(trailing) and all(map(fits, shape[len(own) :], trailing)))
            or not is_aligned
        ):
            sizes = [size if isinstance(size, int) else "any" for size in trailing]
            options = ([*leading[:count], *sizes] for count in range(len(leading) + 1))
            allowed = " or ".join(map(str, options)).replace("'", "")
            raise ValueError(
                f"{name_of(self._owner)} expects {name} of {allowed}, got {shape}{hint}"
            )
        values = native.constant(values, self.batch, dtype)
        if self._is_empty and 0 in own:
            return native.full([1, *shape[len(own) :]], 1, values)
        return _with_one_leading_axis(values, len(trailing))

    def repeated(self, values: Tensor) -> Tensor:
        """What `per_sample` gave, as `[1, ...]` or with a row for each of the batch."""
        count, batch = values.shape[0], self.batch.shape[0]
        if count == 1 or self._rank <= 3 or 0 < count == batch:
            return values
        if self._is_empty:
            return values[:1]
        count, batch = native.size(values, 0), native.size(self.batch, 0)

        def repeat(each: Tensor) -> Tensor:
            shape = [count, batch // count, *native.sizes(each)[1:]]
            return native.flatten(each.unsqueeze(1).expand(shape), 0, 1)

        return _by_rows(repeat, values, values.ndim - 1)


def _has_type(x: Tensor, dtype: Any) -> bool:
    return bool(paddle.is_floating_point(x) if dtype is None else goes_with(x.dtype, dtype))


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
    rows, shape[-trailing] = shape[-trailing], 1
    y = regroup(paddle.concat([x, native.full(shape, 0, x)], axis=x.ndim - trailing))
    return paddle.index_select(y, native.numbers(rows, y), axis=y.ndim - trailing)
