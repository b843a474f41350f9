"""The thread pool, and `launch`, which runs the parts of a kernel on it.

Numba's `prange` would use Paddle's TBB or OpenMP runtime, whose idle threads busy-wait and so slow
down the next operator. These threads yield their core when idle, survive a fork, and add almost
nothing to the compile time.
"""

import contextlib
import functools
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar

import joblib
import numba
import numpy as np

from ....checks import require_count
from . import work_queue
from .compiling import QUEUE, Kernel, compile_once, routine

_WORK_PER_THREAD = 400_000  # The fewest multiply-adds that are worth moving data to another core.
_WORK_PER_PART = 6_000_000  # The fewest in each part, if a thread is to get several parts.
_MOST_PARTS_PER_THREAD = 4
_SHORTEST_PAUSE = 0.01  # Seconds for which a worker backs off when other programs need its core.
_LONGEST_PAUSE = 0.5

_num_threads: int
if "NUMBA_NUM_THREADS" in os.environ:
    _num_threads = numba.config.NUMBA_NUM_THREADS
else:
    _num_threads = joblib.cpu_count()  # Unlike Numba's count, it respects a container's CPU quota.
_is_single = ContextVar("single_threaded", default=False)


class _Workers:
    """The threads of one work queue. They sleep when it stays empty, or the cores are busy."""

    def __init__(self) -> None:
        self.queue = work_queue.new_queue()
        self.awake: list[None] = []  # A counter: a list's `append` and `pop` need no lock.
        self._asleep: list[threading.Lock] = []

    def wake(self, count: int) -> None:
        """Wake sleeping workers, or start new ones, until `count` are awake."""
        serve = _compiled_serve()
        while len(self.awake) < count:
            self.awake.append(None)
            try:
                self._asleep.pop().release()
            except IndexError:
                threading.Thread(
                    target=self._serve, name="paddle_gcn", args=(serve,), daemon=True
                ).start()

    def _serve(self, serve: Callable[[np.ndarray], bool]) -> None:
        alarm = threading.Lock()  # The worker blocks on it, and `wake` releases it.
        alarm.acquire()
        pause = _SHORTEST_PAUSE
        while True:
            started = time.monotonic()
            is_preempted = serve(self.queue)
            if is_preempted:  # It counts as awake meanwhile, so that no launch wakes it.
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
    """Set the number of threads that the tuned CPU kernels use.

    The default is `NUMBA_NUM_THREADS`, or else every core that a container's CPU quota allows.

    Args:
        count: 1 or more.

    >>> set_num_threads(2)
    """
    global _num_threads
    _num_threads = require_count("count", count)
    for _ in range(100):  # Surplus workers would go on taking parts, so wait until they sleep.
        if len(_workers.awake) >= _num_threads:
            time.sleep(0.001)


def get_num_threads() -> int:
    return _num_threads


@contextlib.contextmanager
def single_threaded() -> Iterator[None]:
    """Use one thread. Between small kernels and much Python, a second one would only busy-wait."""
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
    """The number of parts into which to split a job of about `work` multiply-adds.

    It is one for each thread, or several in a long job, so that a faster core can take more.
    """
    threads = threads_for(work)
    if threads == 1 or work < 2 * threads * _WORK_PER_PART:
        return threads
    return threads * min(_MOST_PARTS_PER_THREAD, work // (threads * _WORK_PER_PART))


def launch(kernel: Kernel, dtype: np.dtype, parts: int, *arguments: object) -> None:
    """Call `kernel(part, parts, *arguments)` for each part in `range(parts)`, and wait for all.

    The kernel is compiled for the float type `dtype` on first use, or loaded from the disk cache.
    The calling thread posts the job on the work queue, and takes parts alongside the workers. The
    GIL is released meanwhile. Kernels return nothing: they write into arrays in `arguments`.
    """
    if parts > 1:
        num_workers = min(parts, _num_threads) - 1  # The calling thread works too.
        if len(_workers.awake) < num_workers:
            _workers.wake(num_workers)
    kernel.compiled(dtype)(_workers.queue, parts, arguments)


@routine
def share(count: int, part: int, parts: int) -> tuple[int, int]:
    """The start and stop of a part's share, when `range(count)` is split evenly."""
    return count * part // parts, count * (part + 1) // parts
