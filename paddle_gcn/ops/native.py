"""The native Paddle operators behind the portable forms. Nodes and edges are on axis 1."""

import contextlib
import math
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import paddle
from paddle import Tensor

from .. import paddle_internals
from ..graph.operator import Cache, Edges


def constant(values: Any, like: Tensor, dtype: paddle.dtype | str | None = None) -> Tensor:
    """A number, array or tensor on the device of another tensor, by default in its dtype too."""
    if dtype is None:
        dtype = like.dtype
    if isinstance(values, int | float):
        return full([1], values, like, dtype)
    if not isinstance(values, np.ndarray):
        if values.dtype == dtype:
            return values
        return values.astype(dtype)
    if not values.size:  # paddle2onnx loses an empty array.
        return full(list(values.shape), 0, like, dtype)
    device = like.place if paddle.in_dynamic_mode() else None
    return paddle.to_tensor(values, dtype, device)


def kept(
    owner: Cache,
    key: Hashable,
    values: Callable[[], Any],
    like: Tensor,
    dtype: paddle.dtype | str | None = None,
) -> Tensor:
    """A `constant` that `owner` caches, so that it is uploaded to the device only once.

    In tracing it is made anew, since a tensor from an earlier call would break the export.
    """
    if not paddle.in_dynamic_mode():
        return constant(values(), like, dtype)
    if dtype is None:
        dtype = like.dtype
    return owner.cached((key, dtype, str(like.place)), lambda: constant(values(), like, dtype))


def full(
    shape: list[int | Tensor], value: float, like: Tensor, dtype: paddle.dtype | str | None = None
) -> Tensor:
    """Filled on the device of another tensor, which need not be Paddle's current one."""
    if dtype is None:
        dtype = like.dtype
    if not paddle.in_dynamic_mode():
        return paddle.full(shape, value, dtype)
    return paddle_internals.full(shape, float(value), dtype, like.place)


def numbers(count: int | Tensor, like: Tensor) -> Tensor:
    """0, 1, … as int64, on the device of another tensor."""
    if not paddle.in_dynamic_mode():
        return paddle.arange(count, dtype="int64")
    return full([count], 1, like, paddle.int64).cumsum(0) - 1


def is_tracing_for_inference() -> bool:
    return not paddle.in_dynamic_mode() and not paddle.is_grad_enabled()


def full_precision() -> contextlib.AbstractContextManager[object]:
    """Keeps `auto_cast` from turning a sum over edges into a product in half precision."""
    if paddle_internals.is_autocast():
        return paddle.amp.auto_cast(enable=False)
    return contextlib.nullcontext()


def size(x: Tensor, axis: int) -> Any:
    """An int, or a 0-D tensor where the size is not known in tracing."""
    if x.shape[axis] >= 0:
        return x.shape[axis]
    return paddle.shape(x)[axis % x.ndim]


def sizes(x: Tensor) -> list[Any]:
    return [size(x, axis) for axis in range(x.ndim)]


def flatten(x: Tensor, first: int, last: int = -1) -> Tensor:
    """`x.flatten(first, last)`, which itself has no second derivative."""
    if not paddle.in_dynamic_mode():
        return x.flatten(first, last)
    shape = list(x.shape)
    stop = last % x.ndim + 1
    return x.reshape([*shape[:first], math.prod(shape[first:stop]), *shape[stop:]])


def concat(parts: list[Tensor], axis: int) -> Tensor:
    """The second derivative of `paddle.concat` fails if only later parts need a gradient."""
    first, *others = parts
    if paddle.in_dynamic_mode() and first.stop_gradient and not parts[-1].stop_gradient:
        first = first.detach()
        first.stop_gradient = False
    return paddle.concat([first, *others], axis)


def indices(edges: Edges, end: str, like: Tensor) -> Tensor:
    """The edges' "sources" or "targets", as an int64 tensor."""
    return kept(edges, end, lambda: getattr(edges, end), like, paddle.int64)


def take(x: Tensor, edges: Edges, end: str) -> Tensor:
    """Gather `[B, N, ...]` at the edges' "sources" or "targets", which gives `[B, E, ...]`."""
    return paddle.index_select(x, indices(edges, end, x), axis=1)


def add_up(messages: Tensor, edges: Edges) -> Tensor:
    """`[B, E, C]` to the `[B, N, C]` sums at the targets."""
    if paddle.in_dynamic_mode():  # `index_add` has a second derivative, but aborts paddle2onnx.
        targets = indices(edges, "targets", messages)
        return paddle.index_add(_filled(messages, edges, 0), targets, 1, messages)
    targets, messages = _never_empty(messages, edges, 0)
    # Not `scatter_nd_add`: ONNX Runtime adds that in threads, which lose each other's sums.
    scatter_indices = targets.reshape([1, -1, 1]).expand(sizes(messages))
    zeros = _filled(messages, edges, 0)
    return paddle.put_along_axis(zeros, scatter_indices, messages, 1, "add", broadcast=False)


def largest(messages: Tensor, edges: Edges, floor: float) -> Tensor:
    """`[B, E, C]` to the `[B, N, C]` maxima at the targets, at least `floor`. No gradient."""
    targets, messages = _never_empty(messages.detach(), edges, floor)
    scatter_indices = targets.reshape([1, -1, 1]).expand(sizes(messages))
    start = _filled(messages, edges, floor)
    # Nothing needs broadcasting, but `broadcast=False` makes eager mode read back from the device.
    is_eager = paddle.in_dynamic_mode()
    return paddle.put_along_axis(
        start, scatter_indices, messages, 1, "amax", broadcast=is_eager
    ).detach()


def _filled(like: Tensor, edges: Edges, value: float) -> Tensor:
    return full([size(like, 0), edges.num_targets, size(like, 2)], value, like)


def _never_empty(messages: Tensor, edges: Edges, neutral: float) -> tuple[Tensor, Tensor]:
    """The targets and the messages. Paddle cannot scatter an empty tensor, so one may be added."""
    targets = indices(edges, "targets", messages)
    if targets.shape[0] > 0:
        return targets, messages
    extra = full([size(messages, 0), 1, size(messages, 2)], neutral, messages)
    return paddle.concat([targets, full([1], 0, targets)]), paddle.concat([messages, extra], 1)


def activate(y: Tensor, bias: Tensor | None, relu: bool) -> Tensor:
    """y plus the bias, through an optional ReLU."""
    if bias is not None:
        y = y + bias
    if not relu:
        return y
    # `F.relu` would turn NaN into 0. `maximum` is quicker than `where`, but has a slope at 0.
    if is_tracing_for_inference():
        return paddle.maximum(full([1], 0, y), y)
    return paddle.where(y <= 0, paddle.zeros_like(y), y)


def sigmoid(x: Tensor) -> Tensor:
    """Paddle Inference fuses it with a sum before it, into an operator that fails on no edges."""
    return paddle.nn.functional.sigmoid(unfused(x))


def unfused(x: Tensor) -> Tensor:
    """x, but Paddle Inference cannot fuse the operators before and after it."""
    if paddle.in_dynamic_mode():
        return x
    return paddle.maximum(x, x)
