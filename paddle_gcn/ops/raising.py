"""Raise an error from inside a backward pass with its own type. Paddle would make it an OSError."""

import ctypes
import functools
import threading
from collections.abc import Generator

from paddle import Tensor

from ..paddle_internals import add_gradient_hook, after_backward


def raise_after_backward(error: BaseException) -> None:
    """Let the running pass end, and then raise the error in the code that started it."""
    # PyThreadState_SetAsyncExc takes only a class, so make one whose instance is the error.
    # The hook itself must not be Python code, or the error would be raised inside it.
    kind = type(type(error).__name__, (type(error),), {"__new__": lambda *_: error})
    arguments = ctypes.c_ulong(threading.get_ident()), ctypes.py_object(kind)
    after_backward(functools.partial(ctypes.pythonapi.PyThreadState_SetAsyncExc, *arguments))


def catch_interrupts_before(tensor: Tensor) -> None:
    """Defer a Ctrl-C that came during Paddle's operators, so that no later hook receives it."""
    if threading.get_ident() == _MAIN_THREAD:  # No other thread gets signals.
        add_gradient_hook(tensor, _catcher.send)


def _catching() -> Generator[None, object, None]:
    """A function would get the signal before its `try`. A generator wakes up inside it."""
    while True:
        try:
            while True:
                yield
        except GeneratorExit:
            return
        except BaseException as error:  # Whatever the signal's handler raises.
            raise_after_backward(error)


_MAIN_THREAD = threading.main_thread().ident
_catcher = _catching()
next(_catcher)
