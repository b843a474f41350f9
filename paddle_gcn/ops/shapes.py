"""The checks that stand between a tensor and a kernel, which checks no bounds."""

from typing import Any

from paddle import Tensor


def require_shape(name: str, tensor: Tensor | None, expected: tuple[Any, ...], dtype: Any) -> None:
    """A size that is not an int, or that is unknown in tracing, fits any other."""
    if tensor is None:
        return
    shape = tensor.shape
    if len(shape) != len(expected) or not all(map(fits, shape, expected)):
        sizes = ", ".join(str(size) if isinstance(size, int) else "any" for size in expected)
        raise ValueError(f"{name} must be [{sizes}], got {list(shape)}")
    if tensor.dtype != dtype:
        raise TypeError(f"{name} must be of {dtype}, got {tensor.dtype}: use .astype")


def fits(size: int, expected: Any) -> bool:
    return not isinstance(expected, int) or size == expected or size < 0 or expected < 0
