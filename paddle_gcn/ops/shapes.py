"""The checks that stand between a tensor and a kernel, which checks no bounds."""

from typing import Any

from paddle import Tensor

from .precision import goes_with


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
