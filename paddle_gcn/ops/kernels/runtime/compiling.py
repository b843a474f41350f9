"""Compile a kernel on first use, once for each float type, and cache it on disk.

A kernel's annotations are its Numba signature, so no argument ever triggers a second compile.
Arguments that belong together come as a `NamedTuple`, which is annotated in the same way.
"""

import contextlib
import functools
import hashlib
import logging
import time
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Annotated, Any, get_type_hints

import numba
import numpy as np
from numba import types
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.dispatcher import Dispatcher
from numba.core.typeconv import Conversion
from numba.core.typing import Context
from numba.extending import models, register_model

from . import work_queue
from .simd import WIDEST

Pointer = Any  # A raw pointer, which exists only in compiled code. See `simd.address`.

# Array types: (dtype, number of axes, layout). A dtype of None is the float type of the launch.
# "C" is contiguous, and "A" allows any strides.
Dense1 = Annotated[np.ndarray, None, 1, "C"]
Dense2 = Annotated[np.ndarray, None, 2, "C"]
Dense3 = Annotated[np.ndarray, None, 3, "C"]
Strided2 = Annotated[np.ndarray, None, 2, "A"]
Strided3 = Annotated[np.ndarray, None, 3, "A"]
Strided4 = Annotated[np.ndarray, None, 4, "A"]
Indices = Annotated[np.ndarray, types.int32, 1, "C"]
Integers = Annotated[np.ndarray, types.int64, 1, "C"]
Doubles1 = Annotated[np.ndarray, types.float64, 1, "C"]
Doubles2 = Annotated[np.ndarray, types.float64, 2, "C"]
Bits3 = Annotated[np.ndarray, types.int32, 3, "C"]

QUEUE = types.int64[::1]
_SCALARS = {int: types.intp, float: types.float64, bool: types.boolean}
# Kernels allocate nothing, so they need not count references (`_nrt`).
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}

routine: Callable[[Callable[..., Any]], Callable[..., Any]] = numba.njit(
    no_cpython_wrapper=True, **_OPTIONS
)
"""Decorates a function that only kernels call."""

inlined: Callable[[Callable[..., Any]], Callable[..., Any]] = numba.njit(
    no_cpython_wrapper=True, forceinline=True, **_OPTIONS
)
"""Like `routine`, but always inlined: for a function that an inner loop calls."""


class Kernel:
    """Decorates `function(part, parts, ...)`, which does one part of a job. `launch` runs it."""

    # Numba's check of the argument types takes longer than a small job. The tests turn it on.
    checks_types = False

    def __init__(self, function: Callable[..., None]) -> None:
        self._function = function
        self._compiled: dict[np.dtype, Callable[..., None]] = {}
        self._dispatchers: list[Dispatcher] = []  # They own the machine code, so they must live.

    def compiled(self, dtype: np.dtype) -> Callable[..., None]:
        """A compiled copy of `work_queue.run` that runs this kernel on floats of `dtype`."""
        if dtype not in self._compiled:
            self._compiled[dtype] = self._compile(dtype)
        return self._compiled[dtype]

    def _compile(self, dtype: np.dtype) -> Callable[..., None]:
        function = self._function
        namespace = vars(work_queue) | {"kernel": routine(function)}
        run = FunctionType(work_queue.run.__code__, namespace)
        # The qualified name is also that of the cache file.
        run.__qualname__ = function.__module__.rpartition(".")[2] + function.__name__
        _part, _parts, *argument_types = _numba_types(function, numba.from_dtype(dtype))
        dispatcher = compile_once(run, QUEUE, types.intp, types.Tuple(argument_types))
        self._dispatchers.append(dispatcher)
        if self.checks_types:
            return dispatcher
        return dispatcher.get_overload(dispatcher.signatures[0])


_durations: list[float] = []


def seconds_spent() -> float:
    """The time that this process has spent on compiling kernels and loading them."""
    return sum(_durations)


def compile_once(function: Callable[..., object], *signature: types.Type) -> Dispatcher:
    """Compile a function for these argument types only, or load it from the cache."""
    started = time.perf_counter()
    try:
        return _compiled_or_loaded(function, signature)
    finally:
        _durations.append(time.perf_counter() - started)


def _compiled_or_loaded(
    function: Callable[..., object], signature: tuple[types.Type, ...]
) -> Dispatcher:
    # Numba's cache watches only the function's own file, and under NUMBA_CPU_NAME it ignores
    # the CPU that chose the vector width. So the name holds the width, and a hash of all sources.
    function.__qualname__ += f"_{WIDEST}_{_source_digest()}"
    with event.install_listener("numba:compile", _Announcer()):
        with contextlib.suppress(Exception):  # A truncated cache file can raise almost anything.
            return numba.njit([signature], cache=True, **_OPTIONS)(function)
        try:
            FunctionCache(function).flush()
            return numba.njit([signature], cache=True, **_OPTIONS)(function)
        except (RuntimeError, OSError):  # Nowhere to write the cache.
            return numba.njit([signature], **_OPTIONS)(function)


class _ConvertibleTuple(types.NamedTuple):
    """A named tuple type whose fields allow conversions. Numba's needs an exact match."""

    def can_convert_from(self, context: Context, given: types.Type) -> Conversion | None:
        if getattr(given, "instance_class", None) is not self.instance_class:
            return None
        conversions = list(map(context.can_convert, given.types, self.types))
        if None in conversions:
            return None
        return max(Conversion.safe, *conversions)


register_model(_ConvertibleTuple)(models.TupleModel)


def _numba_types(annotated: object, real: types.Float) -> tuple[types.Type, ...]:
    """The types of a function's arguments or a named tuple's fields. `real` is the float type."""
    hints = get_type_hints(annotated, include_extras=True)
    return tuple(_numba_type(hint, real) for name, hint in hints.items() if name != "return")


def _numba_type(hint: Any, real: types.Float) -> types.Type:
    if hint in _SCALARS:
        return _SCALARS[hint]
    if hasattr(hint, "_fields"):
        return _ConvertibleTuple(_numba_types(hint, real), hint)
    dtype, rank, layout = hint.__metadata__
    return types.Array(dtype or real, rank, layout, readonly=True)  # Kernels write by pointer.


@functools.cache
def _source_digest() -> str:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))  # Of every folder of kernels.
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:8]


@functools.cache
def _announce_once() -> None:
    logging.getLogger("paddle_gcn").warning(
        "paddle_gcn: compiling kernels for this CPU (a few seconds each; later runs reuse them)"
    )


class _Announcer(event.Listener):
    def on_start(self, _: event.Event) -> None:
        _announce_once()

    def on_end(self, _: event.Event) -> None:
        pass
