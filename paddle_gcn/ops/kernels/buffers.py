"""Recycle large arrays, since fresh memory costs a page fault for every 4 KB touched."""

import math
import weakref
from collections import deque

import numpy as np

_SMALLEST_BYTES = 1 << 17  # Below this malloc recycles by itself.
_LARGEST_RECYCLED_BYTES = 31 << 20
_MAX_IDLE_BYTES = 1 << 30
_ALIGNMENT = 64

# A deque's operations are atomic, and a finalizer may run in any thread at any time.
_idle: deque["_Block"] = deque(maxlen=64)


class _Block:
    def __init__(self, size: int) -> None:
        # glibc recycles only sizes that it has seen freed. Showing it this one, untouched,
        # spares the page faults of the stock operator that next makes a tensor of our size.
        np.empty(min(2 * size, _LARGEST_RECYCLED_BYTES), np.uint8)
        memory = np.empty(size + _ALIGNMENT, np.uint8)
        self.size = size
        self.memory = memory[-memory.ctypes.data % _ALIGNMENT :].data


def empty(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Like `np.empty`, but the memory returns here when its last view or tensor dies."""
    count = math.prod(shape)
    size = count * dtype.itemsize
    if size < _SMALLEST_BYTES:
        return np.empty(shape, dtype)
    step = 1 << (size.bit_length() - 4)  # Similar sizes share blocks, wasting at most an eighth.
    block = _take(-(-size // step) * step)
    owner = np.frombuffer(block.memory, dtype, count)  # Every view keeps this array alive.
    weakref.finalize(owner, _give_back, block).atexit = False
    return owner.reshape(shape)


def per_thread(parts: int, count: int, dtype: np.dtype) -> np.ndarray:
    """Room for `count` values in each row, so far apart that no thread prefetches another's."""
    return empty((parts, count + (-count % _ALIGNMENT) + 2048 * (parts > 1)), dtype)


def _take(size: int) -> _Block:
    for block in reversed(tuple(_idle)):  # The newest is the likeliest to be in the CPU's cache.
        if block.size == size:
            try:
                _idle.remove(block)
            except (ValueError, IndexError, RuntimeError):  # Another thread came first.
                continue
            return block
    return _Block(size)


def _give_back(block: _Block) -> None:
    _idle.append(block)
    while sum(idle.size for idle in tuple(_idle)) > _MAX_IDLE_BYTES:
        _idle.popleft()
