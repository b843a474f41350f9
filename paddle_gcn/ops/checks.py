"""The shapes and types that a kernel can take. It checks neither, nor any bounds."""

from typing import Any

import paddle
from paddle import Tensor

from ..paddle_internals import is_autocast

_HALVES = paddle.float16, paddle.bfloat16


def require_shape(name: str, tensor: Tensor | None, expected: tuple[Any, ...], dtype: Any) -> None:
    """A size that is not an int, or that is unknown in tracing, fits any other."""
    if tensor is None:
        return
    shape = tensor.shape
    is_right = len(shape) == len(expected)
    for size, wanted in zip(shape, expected):  # noqa: B905 (every call of a layer comes here)
        if isinstance(wanted, int) and size != wanted and not fits(size, wanted):
            is_right = False
    if not is_right:
        sizes = ", ".join(str(size) if isinstance(size, int) else "any" for size in expected)
        raise ValueError(f"{name} must be [{sizes}], got {list(shape)}")
    if tensor.dtype is not dtype and not goes_with(tensor.dtype, dtype):  # `is` is far quicker.
        raise TypeError(f"{name} must be of {dtype}, got {tensor.dtype}: use .astype")


def fits(size: int, expected: Any) -> bool:
    return not isinstance(expected, int) or size == expected or size < 0 or expected < 0


def goes_with(dtype: Any, other: Any) -> bool:
    mixable = *_HALVES, paddle.float32
    return dtype == other or (dtype in mixable and other in mixable and is_autocast())


def widened(tensor: Any) -> Any:
    """Under `auto_cast`, only matrix products run in half precision. A hub's sum would overflow."""
    return tensor.astype("float32") if tensor is not None and tensor.dtype in _HALVES else tensor
