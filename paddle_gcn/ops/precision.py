"""Under `auto_cast`, only matrix products run in half precision. A hub's sum would overflow it."""

from typing import Any

import paddle

from ..paddle_internals import is_autocast

_HALVES = paddle.float16, paddle.bfloat16


def goes_with(dtype: Any, other: Any) -> bool:
    mixable = *_HALVES, paddle.float32
    return dtype == other or (dtype in mixable and other in mixable and is_autocast())


def widened(tensor: Any) -> Any:
    return tensor.astype("float32") if tensor is not None and tensor.dtype in _HALVES else tensor
