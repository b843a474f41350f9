"""Run a kernel's shares on threads of our own.

Numba's `prange` would pick up Paddle's TBB or OpenMP runtime, whose idle threads spin against
the next operator's. These threads yield their core, survive a fork and compile in no time.
"""

import contextlib
import functools
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

import joblib
import numba
import numpy as np

from ....checks import require_count
from . import work_queue
from .compiling import QUEUE, Kernel, compile_once, routine

_WORK_PER_THREAD = 400_000  # Multiply-adds that repay the moving of data to another core.
_WORK_PER_TURN = 6_000_000
_MOST_TURNS = 4
_SHORTEST_PAUSE = 0.01  # Seconds that a worker stays away, once other programs have had its core.
_LONGEST_PAUSE = 0.5

# Numba counts the machine's cores, and joblib also heeds a container's CPU quota.
_is_set = "NUMBA_NUM_THREADS" in os.environ
_num_threads: int = numba.config.NUMBA_NUM_THREADS if _is_set else joblib.cpu_count()
_is_single = ContextVar("single_threaded", default=False)


class _Workers:
    """Threads that serve one queue. They sleep when it stays empty, or when the cores are busy."""

    def __init__(self) -> None:
        self.queue = work_queue.new_queue()
        self.awake: list[None] = []  # A list, since `append` and `pop` need no lock.
        self._asleep: list[threading.Lock] = []

    def wake(self, count: int) -> None:
        serve = _compiled_serve()
        while len(self.awake) < count:
            self.awake.append(None)
            try:
                self._asleep.pop().release()
            except IndexError:
                threading.Thread(None, self._serve, "paddle_gcn", (serve,), daemon=True).start()

    def _serve(self, serve: Callable[[np.ndarray], bool]) -> None:
        alarm = threading.Lock()
        alarm.acquire()
        pause = _SHORTEST_PAUSE
        while True:
            started = time.monotonic()
            is_crowded_out = serve(self.queue)
            if is_crowded_out:  # It counts as awake meanwhile, so that no launch wakes it.
                is_still_busy = time.monotonic() - started < _LONGEST_PAUSE
                pause = min(2 * pause, _LONGEST_PAUSE) if is_still_busy else _SHORTEST_PAUSE
                time.sleep(pause)
            self._asleep.append(alarm)
            self.awake.pop()
            alarm.acquire()


@functools.cache
def _compiled_serve() -> Callable[[np.ndarray], bool]:
    return compile_once(work_queue.serve, QUEUE)


_workers = _Workers()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: globals().update(_workers=_Workers()))


def set_num_threads(count: int) -> None:
    """Set the threads of the tuned kernels.

    The default is `NUMBA_NUM_THREADS`, or else every core that a container's CPU quota allows.

    Args:
        count: 1 or more.

    >>> set_num_threads(2)
    """
    global _num_threads
    _num_threads = require_count("count", count)
    for _ in range(100):  # Spare workers would go on taking parts, so let them fall asleep.
        if len(_workers.awake) >= _num_threads:
            time.sleep(0.001)


def get_num_threads() -> int:
    return _num_threads


@contextlib.contextmanager
def single_threaded() -> Iterator[None]:
    """For many small kernels between Python's work, where a second thread would only spin."""
    token = _is_single.set(True)
    try:
        yield
    finally:
        _is_single.reset(token)


def threads_for(work: int) -> int:
    """The number of threads that about `work` multiply-adds are worth."""
    if _is_single.get():
        return 1
    return min(_num_threads, work // _WORK_PER_THREAD or 1)


def parts_for(work: int) -> int:
    """The same, but a long job has several parts to a thread, so a quicker core can take more."""
    threads = threads_for(work)
    if threads == 1 or work < 2 * threads * _WORK_PER_TURN:
        return threads
    return threads * min(_MOST_TURNS, work // (threads * _WORK_PER_TURN))


def launch(kernel: Kernel, dtype: np.dtype, parts: int, *arguments: Any) -> None:
    """Call `kernel(part, parts, *arguments)` for every part, and wait for all."""
    if parts > 1:
        wanted = min(parts, _num_threads) - 1
        if len(_workers.awake) < wanted:
            _workers.wake(wanted)
    kernel.compiled(dtype)(_workers.queue, parts, arguments)


@routine
def share(count: int, part: int, parts: int) -> tuple[int, int]:
    """The start and stop of one part of `range(count)`."""
    return count * part // parts, count * (part + 1) // parts
