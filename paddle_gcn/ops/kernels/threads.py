"""Run a kernel's shares on threads of our own.

Numba's `prange` would pick up Paddle's TBB or OpenMP runtime, whose idle threads spin against
the next operator's. These threads yield their core, survive a fork and compile in no time.
"""

import os
import threading
from typing import Any

import joblib
import numba
import numpy as np

from ...checks import require_count
from .compiling import Kernel, routine
from .mailbox import Mailbox

_WORK_PER_THREAD = 1_000_000  # Multiply-adds that repay the waking of a thread.

# Numba counts the machine's cores, and joblib also heeds a container's CPU quota.
_is_set = "NUMBA_NUM_THREADS" in os.environ
_num_threads: int = numba.config.NUMBA_NUM_THREADS if _is_set else joblib.cpu_count()
_inboxes: list[Mailbox] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_inboxes.clear)


def set_num_threads(count: int) -> None:
    """Set the threads of the tuned kernels.

    The default is `NUMBA_NUM_THREADS`, or else every core that a container's CPU quota allows.

    Args:
        count: 1 or more.

    >>> set_num_threads(2)
    """
    global _num_threads
    _num_threads = require_count("count", count)


def get_num_threads() -> int:
    return _num_threads


def parts_for(work: int) -> int:
    """The number of threads that about `work` multiply-adds are worth."""
    return 1 if work < 2 * _WORK_PER_THREAD else min(_num_threads, work // _WORK_PER_THREAD)


def launch(kernel: Kernel, dtype: np.dtype, parts: int, *arguments: Any) -> None:
    """Call `kernel(part, parts, *arguments)` for every part at once, and wait for all."""
    function = kernel.compiled(dtype)
    if parts == 1:
        return function(0, 1, *arguments)
    while len(_inboxes) < parts - 1:
        inbox = Mailbox()
        threading.Thread(target=_serve, args=(inbox,), name="paddle_gcn", daemon=True).start()
        _inboxes.append(inbox)
    outcomes = Mailbox()
    for part in range(1, parts):
        _inboxes[part - 1].put((function, (part, parts, *arguments), outcomes))
    function(0, parts, *arguments)
    for error in [outcomes.get() for _ in range(1, parts)]:
        if error is not None:
            raise error


def _serve(inbox: Mailbox) -> None:
    while True:
        function, arguments, outcomes = inbox.get()
        outcome = None
        try:
            function(*arguments)
        except Exception as error:
            outcome = error
        del arguments  # Before the caller goes on, so that its buffers can be reused.
        outcomes.put(outcome)


@routine
def share(count: int, part: int, parts: int) -> tuple[int, int]:
    """The start and stop of one part of `range(count)`."""
    return count * part // parts, count * (part + 1) // parts
