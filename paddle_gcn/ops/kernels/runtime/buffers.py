"""Recycle large arrays, since fresh memory costs a page fault for every 4 KB touched.

A block is free again once no array refers to its memory. A finalizer could tell us sooner, but
Python drops a Ctrl-C that arrives inside one.
"""

import math
import os
import threading
from sys import getrefcount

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
        self.memory, self.size = np.empty(size + _ALIGNMENT, np.uint8), size
        self.offset = -self.memory.ctypes.data % _ALIGNMENT
        self.own_references = getrefcount(self.memory)  # Each view of it adds one.


_blocks: dict[int, list[_Block]] = {}  # By size. The one that was lent last comes first.
_lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: globals().update(_lock=threading.RLock()))


def empty(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Like `np.empty`, but the memory is used again once its last view or tensor has died."""
    size = math.prod(shape) * dtype.itemsize
    if size < _SMALLEST_BYTES:
        return np.empty(shape, dtype)
    step = 1 << (size.bit_length() - 4)  # Similar sizes share blocks, wasting at most an eighth.
    with _lock:
        alike = _blocks.get(size := -(-size // step) * step, [])
        for place, block in enumerate(alike):  # The first is the likeliest to be in the cache.
            if getrefcount(block.memory) == block.own_references:
                alike.insert(0, alike.pop(place))
                break
        else:
            block = _new_block(size)
        return np.ndarray(shape, dtype, block.memory, block.offset)


def apart(parts: int, count: int) -> tuple[int, int]:
    """A shape for `count` values in each row, so far apart that no thread prefetches another's."""
    return parts, count + (-count % _ALIGNMENT) + 2048 * (parts > 1)


def per_thread(parts: int, count: int, dtype: np.dtype) -> np.ndarray:
    return empty(apart(parts, count), dtype)


def _new_block(size: int) -> _Block:
    kept = [block for alike in _blocks.values() for block in reversed(alike)]
    excess, count = sum(block.size for block in kept) + size - _MAX_BYTES, len(kept)
    for old in kept:
        if (excess > 0 or count >= _MAX_BLOCKS) and getrefcount(old.memory) == old.own_references:
            _blocks[old.size].remove(old)
            excess, count = excess - old.size, count - 1
    block = _Block(size)
    if excess <= 0 and count < _MAX_BLOCKS:
        _blocks[size] = [block, *_blocks.pop(size, [])]  # The oldest sizes are the first to go.
    return block
