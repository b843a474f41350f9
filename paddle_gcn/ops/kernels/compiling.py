"""Compile a kernel on first use, once for each float type, and keep it on disk.

A kernel's annotations are its Numba signature, so no argument ever triggers a second compile.
"""

import functools
import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, get_type_hints

import numba
import numpy as np
from numba import types
from numba.core import event

Pointer = Any
Dense1 = Annotated[np.ndarray, None, 1, "C"]
Dense2 = Annotated[np.ndarray, None, 2, "C"]
Dense3 = Annotated[np.ndarray, None, 3, "C"]
Strided2 = Annotated[np.ndarray, None, 2, "A"]
Strided3 = Annotated[np.ndarray, None, 3, "A"]
Strided4 = Annotated[np.ndarray, None, 4, "A"]
Indices = Annotated[np.ndarray, types.int32, 1, "C"]
Bits3 = Annotated[np.ndarray, types.int32, 3, "C"]

_SCALARS = {int: types.intp, float: types.float64, bool: types.boolean}
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}

routine: Callable[[Callable[..., Any]], Callable[..., Any]] = numba.njit(
    no_cpython_wrapper=True, **_OPTIONS
)
"""Decorates a function that only kernels call."""


class Kernel:
    """Decorates `function(part, parts, ...)`, which does one of `parts` shares of a job."""

    def __init__(self, function: Callable[..., None]) -> None:
        self._function = function
        self._compiled: dict[np.dtype, Callable[..., None]] = {}

    def compiled(self, dtype: np.dtype) -> Callable[..., None]:
        if dtype not in self._compiled:
            with event.install_listener("numba:compile", _Announcer()):
                self._compiled[dtype] = self._compile(numba.from_dtype(dtype))
        return self._compiled[dtype]

    def _compile(self, real: Any) -> Callable[..., None]:
        hints = get_type_hints(self._function, include_extras=True)
        del hints["return"]
        signature = tuple(_numba_type(hint, real) for hint in hints.values())
        # Numba watches only the kernel's own file. This name makes it see the routines' too.
        self._function.__qualname__ = f"{self._function.__name__}_{_source_digest()}"
        try:
            return numba.njit([signature], cache=True, **_OPTIONS)(self._function)
        except (RuntimeError, OSError):  # Nowhere to write the cache.
            return numba.njit([signature], **_OPTIONS)(self._function)


def _numba_type(hint: Any, real: Any) -> Any:
    if hint in _SCALARS:
        return _SCALARS[hint]
    dtype, rank, layout = hint.__metadata__
    return types.Array(dtype or real, rank, layout, readonly=True)  # Kernels write by pointer.


@functools.cache
def _source_digest() -> str:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:8]


@functools.cache
def _announce_once() -> None:
    logging.getLogger("paddle_gcn").warning(
        "paddle_gcn: compiling kernels for this CPU (a few seconds each; later runs reuse them)"
    )


class _Announcer(event.Listener):
    def on_start(self, _: Any) -> None:
        _announce_once()

    def on_end(self, _: Any) -> None:
        pass
