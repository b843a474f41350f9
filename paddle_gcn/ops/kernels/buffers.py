"""Recycle large arrays, since fresh memory costs a page fault for every 4 KB touched.

A block is free again once the weak reference to its user is dead. A finalizer could tell us
sooner, but Python drops a Ctrl-C that arrives inside one.
"""

import math
import os
import threading
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

_SMALLEST_BYTES = 1 << 17  # Below this malloc recycles by itself.
_LARGEST_RECYCLED_BYTES = 31 << 20
_MAX_BYTES, _MAX_BLOCKS = 1 << 30, 256  # Of the blocks that are kept, in use or not.
_ALIGNMENT = 64


class _Block:
    def __init__(self, size: int) -> None:
        # glibc recycles only sizes that it has seen freed. Showing it this one, untouched,
        # spares the page faults of the stock operator that next makes a tensor of our size.
        np.empty(min(2 * size, _LARGEST_RECYCLED_BYTES), np.uint8)
        memory = np.empty(size + _ALIGNMENT, np.uint8)
        self.size = size
        self.memory = memory[-memory.ctypes.data % _ALIGNMENT :].data
        self.user: Callable[[], Any] = lambda: None


_blocks: list[_Block] = []  # The one that was lent last comes last.
_lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: globals().update(_lock=threading.RLock()))


def empty(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Like `np.empty`, but the memory is used again once its last view or tensor has died."""
    count = math.prod(shape)
    size = count * dtype.itemsize
    if size < _SMALLEST_BYTES:
        return np.empty(shape, dtype)
    step = 1 << (size.bit_length() - 4)  # Similar sizes share blocks, wasting at most an eighth.
    with _lock:
        block = _take(-(-size // step) * step)
        user = np.frombuffer(block.memory, dtype, count)  # Every view keeps this array alive.
        block.user = weakref.ref(user)
    return user.reshape(shape)


def per_thread(parts: int, count: int, dtype: np.dtype) -> np.ndarray:
    """Room for `count` values in each row, so far apart that no thread prefetches another's."""
    if parts == 1 and count < _SMALLEST_BYTES // 8:
        return np.empty((1, count), dtype)
    return empty((parts, count + (-count % _ALIGNMENT) + 2048 * (parts > 1)), dtype)


def _take(size: int) -> _Block:
    for block in reversed(_blocks):  # The newest is the likeliest to be in the CPU's cache.
        if block.size == size and block.user() is None:
            _blocks.remove(block)
            _blocks.append(block)
            return block
    excess = sum(block.size for block in _blocks) + size - _MAX_BYTES
    for free in [block for block in _blocks if block.user() is None]:
        if excess > 0 or len(_blocks) >= _MAX_BLOCKS:
            _blocks.remove(free)
            excess -= free.size
    block = _Block(size)
    if excess <= 0 and len(_blocks) < _MAX_BLOCKS:
        _blocks.append(block)
    return block
