"""Checks of shapes and dtypes. The kernels rely on them, and check no bounds by themselves."""

import paddle
from paddle import Tensor

from ..paddle_internals import is_autocast

_HALVES = paddle.float16, paddle.bfloat16


def require_shape(
    name: str, tensor: Tensor | None, expected: tuple[object, ...], dtype: object
) -> None:
    """A size that is not an int, or that is unknown in tracing, fits any other."""
    if tensor is None:
        return
    shape = tensor.shape
    is_right = len(shape) == len(expected)
    for size, wanted in zip(shape, expected):  # noqa: B905 (a wrong rank is reported below)
        if isinstance(wanted, int) and size != wanted and not fits(size, wanted):
            is_right = False
    if not is_right:
        sizes = ", ".join(str(size) if isinstance(size, int) else "any" for size in expected)
        raise ValueError(f"{name} must be [{sizes}], got {list(shape)}")
    if tensor.dtype is not dtype and not goes_with(tensor.dtype, dtype):  # `is` is far quicker.
        raise TypeError(f"{name} must be of {dtype}, got {tensor.dtype}: use .astype")


def fits(size: int, expected: object) -> bool:
    """Whether two sizes are equal, or one of them is unknown."""
    return not isinstance(expected, int) or size == expected or size < 0 or expected < 0


def goes_with(dtype: object, other: object) -> bool:
    """Whether two dtypes are equal, or `auto_cast` lets them mix."""
    mixable = *_HALVES, paddle.float32
    return dtype == other or (dtype in mixable and other in mixable and is_autocast())


def widened(tensor: Tensor | None) -> Tensor | None:
    """Half precision as float32, since the sum over a node's many neighbours could overflow."""
    if tensor is not None and tensor.dtype in _HALVES:
        return tensor.astype("float32")
    return tensor
