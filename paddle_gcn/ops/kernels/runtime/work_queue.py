"""The queue on which a thread posts a job, and workers take its parts. None of it needs the GIL.

The poster takes parts too. So a worker that is asleep or late delays nothing, and since a part is
the same work whoever takes it, the result is the same.
"""

import ctypes
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .simd import address

# The queue's entries. Workers watch the first, so those that change for other reasons are far off.
_UNTAKEN = 0
_FUNCTION = 1
_ARGUMENTS = 2
_PARTS = 3
_JOBS_POSTED = 4
_DONE = 16
_IS_IN_USE = 32

_PATIENCE = 10_000  # Yields, of about half a microsecond. Waking a core can take as long as a job.
_SPINS_PER_YIELD = 2_000_000  # About a millisecond.
_MOST_ABSENCES = 3
_JOBS_PER_ABSENCE = 8  # So many jobs that a worker sees make up for one absence.
_PART = types.intp, types.intp, types.intp  # The part, the parts, and where the arguments lie.


def _link_yield() -> Any:
    """The system's call that offers the core to another thread, as a kernel can call it."""
    if hasattr(ctypes, "windll"):
        function = ctypes.windll.kernel32.SwitchToThread
    else:
        function = ctypes.CDLL(None).sched_yield
    # Kernels on disk hold only the name, since the address differs in each process.
    binding.add_symbol("paddle_gcn_yield", ctypes.cast(function, ctypes.c_void_p).value)
    return types.ExternalFunction("paddle_gcn_yield", types.intc())


_yield = _link_yield()
_routine = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False)
kernel: Any = None  # Each kernel gets a copy of `run`, in which this name means that kernel.


def new_queue() -> np.ndarray:
    return np.zeros(_IS_IN_USE + 1, np.int64)


def run(queue: np.ndarray, parts: int, arguments: tuple[Any, ...]) -> None:
    """`kernel(part, parts, *arguments)` for every part."""
    function, place = _as_job(kernel, arguments)
    _share_out(address(queue), parts, function, place)


def serve(queue: np.ndarray) -> bool:
    """Take parts, until none has come for some milliseconds. True if other programs need the core.

    That shows in whole jobs going by while this thread is off its core. It then helps little, and
    the poster would wait for a part that it holds.
    """
    entries = address(queue)
    last_job = _read(entries, _JOBS_POSTED)
    idle = 0
    debt = 0
    while idle < _PATIENCE:
        job = _read(entries, _JOBS_POSTED)
        if job > last_job + 1:
            debt += _JOBS_PER_ABSENCE
        elif job > last_job:
            debt = max(0, debt - 1)
        last_job = job
        if debt >= _MOST_ABSENCES * _JOBS_PER_ABSENCE:
            return True
        if _take_part(entries):
            idle = 0
        else:
            idle += 1
            _yield()  # Any thread with work to do gets the core.
    return False


@_routine
def _share_out(queue: Any, parts: int, function: int, arguments: int) -> None:
    if parts == 1 or not _swap(queue, _IS_IN_USE, 0, 1):  # Another Python thread may have it.
        for part in range(parts):
            _call(function, part, parts, arguments)
        return
    queue[_FUNCTION] = function
    queue[_ARGUMENTS] = arguments
    queue[_PARTS] = parts
    queue[_DONE] = 1
    queue[_JOBS_POSTED] += 1
    _swap(queue, _UNTAKEN, 0, parts - 1)
    _call(function, 0, parts, arguments)
    spins = 0
    while _read(queue, _DONE) < parts:
        if not _take_part(queue):
            spins += 1
            # A yield hands a busy core over for milliseconds, and the last part is nearly done.
            if spins % _SPINS_PER_YIELD == 0:
                _yield()
    _swap(queue, _IS_IN_USE, 1, 0)


@_routine
def _take_part(queue: Any) -> bool:
    part = _read(queue, _UNTAKEN)
    if not (part and _swap(queue, _UNTAKEN, part, part - 1)):
        return False
    _call(queue[_FUNCTION], part, queue[_PARTS], queue[_ARGUMENTS])
    done = _read(queue, _DONE)
    while not _swap(queue, _DONE, done, done + 1):
        done = _read(queue, _DONE)
    return True


@intrinsic
def _read(_: Any, queue: Any, entry: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(builder.gep(args[0], [args[1]]), "acquire", 8)

    return types.int64(queue, types.intp), emit


@intrinsic
def _swap(_: Any, queue: Any, entry: Any, old: Any, new: Any) -> Any:
    """Set the entry to `new` if it is `old`, in one step. Returns whether it was."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        outcome = builder.cmpxchg(builder.gep(args[0], [args[1]]), *args[2:], "seq_cst")
        return builder.extract_value(outcome, 1)

    return types.boolean(queue, types.intp, types.int64, types.int64), emit


@intrinsic
def _as_job(typing: Any, kernel: Any, arguments: Any) -> Any:
    """The addresses of a function that runs one part, and of the arguments, on the stack."""
    wanted = typing.resolve_function_type(kernel, (types.intp, types.intp, *arguments), {})

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        place, convention = cgutils.alloca_once_value(builder, args[1]), context.call_conv
        function = ir.Function(
            builder.module, convention.get_function_type(types.none, _PART), "part"
        )
        function.linkage, inner = "internal", ir.IRBuilder(function.append_basic_block())
        part, parts, given = convention.get_arguments(function)
        values = cgutils.unpack_tuple(inner, inner.load(inner.inttoptr(given, place.type)))
        context.get_function(kernel, wanted)(inner, [part, parts, *values])
        convention.return_native_none(inner)
        return cgutils.pack_array(
            builder, [builder.ptrtoint(a, part.type) for a in (function, place)]
        )

    return types.UniTuple(types.intp, 2)(kernel, arguments), emit


@intrinsic
def _call(_: Any, function: Any, part: Any, parts: Any, arguments: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        kind = context.call_conv.get_function_type(types.none, _PART).as_pointer()
        target = builder.inttoptr(args[0], kind)
        context.call_conv.call_function(builder, target, types.none, _PART, args[1:])

    return types.void(types.intp, *_PART), emit
