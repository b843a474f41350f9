"""Raise an error from inside a backward pass as itself. Paddle would turn it into an OSError."""

import ctypes
import functools
import threading
from collections.abc import Generator
from typing import Any

from paddle import Tensor

from ..paddle_internals import add_gradient_hook, after_backward


def raise_after_backward(error: BaseException) -> None:
    """Let the running pass end, and then raise the error in the code that started it."""
    # Python takes only a class here. The last step is not Python code, or that would get the error.
    kind = type(type(error).__name__, (type(error),), {"__new__": lambda *_: error})
    arguments = ctypes.c_ulong(threading.get_ident()), ctypes.py_object(kind)
    after_backward(functools.partial(ctypes.pythonapi.PyThreadState_SetAsyncExc, *arguments))


def catch_interrupts_before(tensor: Tensor) -> None:
    """Put off a Ctrl-C that came during Paddle's operators, before the tensor's later hooks."""
    if threading.get_ident() == _MAIN_THREAD:  # No other thread gets signals.
        add_gradient_hook(tensor, _catcher.send)


def _catching() -> Generator[None, Any, None]:
    """A function would get the signal before its `try`. A generator wakes up inside it."""
    while True:
        try:
            while True:
                yield
        except GeneratorExit:
            return
        except BaseException as error:  # Whatever the signal's handler raises.
            raise_after_backward(error)


_MAIN_THREAD, _catcher = threading.main_thread().ident, _catching()
next(_catcher)
