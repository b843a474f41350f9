"""Keep a scene's pyramid between fits, since it does not depend on the labels."""

import contextlib
import hashlib
from collections.abc import Iterator
from contextvars import ContextVar

import numpy as np

from .pyramid import Pyramid

Cache = dict[bytes, Pyramid[np.ndarray]]  # An LRU cache: the most recently used comes last.

_MAX_BYTES = 400 << 20
_active: ContextVar[Cache | None] = ContextVar("pyramids", default=None)


@contextlib.contextmanager
def keeping_pyramids(cache: Cache) -> Iterator[None]:
    """Use this cache within the block, unless an enclosing block has already set one."""
    outer = _active.get()
    token = _active.set(cache if outer is None else outer)
    try:
        yield
    finally:
        _active.reset(token)


def pyramid_of(values: np.ndarray, is_valid: np.ndarray) -> Pyramid[np.ndarray]:
    """The pyramid of `[H, W, C]` values, which must be finite even where they are not valid."""
    weights = is_valid[..., None].astype(values.dtype)
    cache = _active.get()
    if cache is None:
        return Pyramid(values, weights)
    key = hashlib.sha1(repr(values.shape).encode() + values.tobytes() + is_valid.tobytes()).digest()
    pyramid = cache.pop(key, None) or Pyramid(values, weights)
    cache[key] = pyramid
    while sum(each.nbytes for each in cache.values()) > _MAX_BYTES:
        del cache[next(iter(cache))]
    return pyramid
