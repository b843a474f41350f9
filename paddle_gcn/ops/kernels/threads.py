"""Run a kernel's shares on threads of our own.

Numba's `prange` would pick up Paddle's TBB or OpenMP runtime, whose idle threads spin against
the next operator's. These threads yield their core, survive a fork and compile in no time.
"""

import contextlib
import functools
import os
import threading
import time
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

import joblib
import numba
import numpy as np

from ...checks import require_count
from . import board
from .compiling import BOARD, Kernel, compile_once, routine

_WORK_PER_THREAD = 400_000  # Multiply-adds that repay the moving of data to another core.
_WORK_PER_TURN, _MOST_TURNS = 6_000_000, 4

# Numba counts the machine's cores, and joblib also heeds a container's CPU quota.
_is_set = "NUMBA_NUM_THREADS" in os.environ
_num_threads: int = numba.config.NUMBA_NUM_THREADS if _is_set else joblib.cpu_count()
_is_single = ContextVar("single_threaded", default=False)


class _Helpers:
    """Threads that serve one board, and sleep when it stays empty."""

    def __init__(self) -> None:
        self.board, self.awake, self._asleep = board.new_board(), list[None](), list[Any]()

    def wake(self, count: int) -> None:
        serve = _compiled_serve()
        while len(self.awake) < count:
            self.awake.append(None)
            try:
                self._asleep.pop().release()
            except IndexError:
                threading.Thread(None, self._serve, "paddle_gcn", (serve,), daemon=True).start()

    def _serve(self, serve: Any) -> None:
        (alarm := threading.Lock()).acquire()
        while True:
            serve(self.board)
            self._asleep.append(alarm)
            self.awake.pop()
            alarm.acquire()


@functools.cache
def _compiled_serve() -> Any:
    return compile_once(board.serve, BOARD)


_helpers = _Helpers()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: globals().update(_helpers=_Helpers()))


def set_num_threads(count: int) -> None:
    """Set the threads of the tuned kernels.

    The default is `NUMBA_NUM_THREADS`, or else every core that a container's CPU quota allows.

    Args:
        count: 1 or more.

    >>> set_num_threads(2)
    """
    global _num_threads
    _num_threads = require_count("count", count)
    for _ in range(100):  # Spare helpers would go on taking parts, so let them fall asleep.
        if len(_helpers.awake) >= _num_threads:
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
    if _is_single.get():
        return 1
    if work < 2 * _num_threads * _WORK_PER_TURN or _num_threads == 1:
        return min(_num_threads, work // _WORK_PER_THREAD or 1)
    return _num_threads * min(_MOST_TURNS, work // (_num_threads * _WORK_PER_TURN))


def launch(kernel: Kernel, dtype: np.dtype, parts: int, *arguments: Any) -> None:
    """Call `kernel(part, parts, *arguments)` for every part, and wait for all."""
    if parts > 1 and len(_helpers.awake) < (count := min(parts, _num_threads) - 1):
        _helpers.wake(count)
    kernel.compiled(dtype)(_helpers.board, parts, arguments)


@routine
def share(count: int, part: int, parts: int) -> tuple[int, int]:
    """The start and stop of one part of `range(count)`."""
    return count * part // parts, count * (part + 1) // parts
