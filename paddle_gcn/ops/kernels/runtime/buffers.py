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
_LARGEST_RECYCLED_BYTES = 31 << 20  # Just under glibc's limit.
_MAX_BYTES = 1 << 30  # Of the blocks that are kept, in use or not.
_MAX_BLOCKS = 256
_ALIGNMENT = 64


class _Block:
    def __init__(self, size: int) -> None:
        # glibc reuses only sizes that it has seen freed. Allocating and freeing this array, which
        # is never touched, saves page faults in the next native operator with a tensor of our size.
        np.empty(min(2 * size, _LARGEST_RECYCLED_BYTES), np.uint8)
        self.memory = np.empty(size + _ALIGNMENT, np.uint8)
        self.size = size
        self.offset = -self.memory.ctypes.data % _ALIGNMENT
        self.own_references = getrefcount(self.memory)  # Each view of it adds one.


_blocks: dict[int, list[_Block]] = {}  # By size. The most recently used comes first.
_lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: globals().update(_lock=threading.RLock()))


def empty(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Like `np.empty`, but the memory is reused once no view or tensor refers to it."""
    size = math.prod(shape) * dtype.itemsize
    if size < _SMALLEST_BYTES:
        return np.empty(shape, dtype)
    step = 1 << (size.bit_length() - 4)  # Similar sizes share blocks, wasting at most an eighth.
    size = -(-size // step) * step
    with _lock:
        same_size = _blocks.get(size, [])
        for index, block in enumerate(same_size):  # The first is the likeliest to be in the cache.
            if getrefcount(block.memory) == block.own_references:
                same_size.insert(0, same_size.pop(index))
                break
        else:
            block = _new_block(size)
        return np.ndarray(shape, dtype, block.memory, block.offset)


def per_thread_shape(parts: int, count: int) -> tuple[int, int]:
    """A row of `count` values for each part, padded so that no thread prefetches another's row."""
    row = count + -count % _ALIGNMENT
    if parts > 1:
        row += 2048
    return parts, row


def per_thread(parts: int, count: int, dtype: np.dtype) -> np.ndarray:
    """Scratch memory, with a row of at least `count` values for each part."""
    return empty(per_thread_shape(parts, count), dtype)


def _new_block(size: int) -> _Block:
    """Allocate a block, and keep it if dropping free ones makes enough room."""
    kept = [block for same_size in _blocks.values() for block in reversed(same_size)]
    excess = sum(block.size for block in kept) + size - _MAX_BYTES
    count = len(kept)
    for old in kept:
        is_full = excess > 0 or count >= _MAX_BLOCKS
        if is_full and getrefcount(old.memory) == old.own_references:
            _blocks[old.size].remove(old)
            excess -= old.size
            count -= 1
    block = _Block(size)
    if excess <= 0 and count < _MAX_BLOCKS:
        _blocks[size] = [block, *_blocks.pop(size, [])]  # The oldest sizes are the first to go.
    return block
