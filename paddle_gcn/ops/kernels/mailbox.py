"""A queue between two threads, whose reader stays awake for a few milliseconds.

On a virtual machine, waking a sleeping core can take as long as a whole kernel.
"""

import os
from queue import SimpleQueue
from typing import Any

import numpy as np
from numba import types

from .compiling import Indices, Kernel

_PATIENCE = 10_000  # Yields, of about half a microsecond each.
_HANDOVER = 12  # Yields in which the writer lets go of the GIL, or the reader would sleep on that.
_CAN_YIELD = hasattr(os, "sched_yield")
_yield = types.ExternalFunction("sched_yield", types.intc())


class Mailbox:
    def __init__(self) -> None:
        self._queue: SimpleQueue[Any] = SimpleQueue()
        self._has_mail = np.zeros(1, np.int32)  # Only a hint: the queue does the synchronising.
        self._linger = _linger.compiled(np.dtype("float32")) if _CAN_YIELD else None

    def put(self, item: Any) -> None:
        self._queue.put(item)
        self._has_mail[0] = 1

    def get(self) -> Any:
        self._has_mail[0] = 0
        if self._linger and self._queue.empty():
            self._linger(self._has_mail)
        return self._queue.get()


@Kernel
def _linger(has_mail: Indices) -> None:
    for _ in range(_PATIENCE):
        if has_mail[0]:
            break
        _yield()  # Any thread with work to do gets the core.
    for _ in range(_HANDOVER):
        _yield()
