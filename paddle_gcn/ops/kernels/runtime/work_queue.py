"""A lock-free work queue: one thread posts a job, and workers take its parts, without the GIL.

The posting thread takes parts too, so a worker that is asleep or late delays nothing. A part is the
same work on any thread, so the result does not depend on which thread takes it.
"""

import ctypes
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from llvmlite.ir import IRBuilder
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.types import CPointer, Integer
from numba.core.typing import Context as TypingContext
from numba.core.typing import Signature
from numba.extending import intrinsic

from .simd import Intrinsic, Values, address

# The queue is an int64 array with these slots. Workers poll the first, so the last two, which
# change for other reasons, are on other cache lines.
_UNTAKEN = 0  # The number of parts that no thread has taken yet.
_FUNCTION = 1
_ARGUMENTS = 2
_PARTS = 3
_JOBS_POSTED = 4
_DONE = 16
_IS_IN_USE = 32

# A worker sleeps after this many yields without work, of about half a microsecond each. It waits so
# long because waking a core can take as long as a job.
_IDLE_YIELDS = 10_000
_SPINS_PER_YIELD = 2_000_000  # About a millisecond.
_MOST_ABSENCES = 3  # A worker backs off when it has missed whole jobs this many times.
_JOBS_PER_ABSENCE = 8  # Seeing this many jobs in time cancels one absence.
_PART = types.intp, types.intp, types.intp  # The types of part, parts and the arguments' address.


def _link_yield() -> types.ExternalFunction:
    """The system call that yields the core to another thread, in a form that kernels can call."""
    if hasattr(ctypes, "windll"):
        function = ctypes.windll.kernel32.SwitchToThread
    else:
        function = ctypes.CDLL(None).sched_yield
    # Cached kernels hold only the name, since the address differs in each process.
    binding.add_symbol("paddle_gcn_yield", ctypes.cast(function, ctypes.c_void_p).value)
    return types.ExternalFunction("paddle_gcn_yield", types.intc())


_yield = _link_yield()
_routine = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False)
kernel: Any = None  # Each kernel gets a copy of `run`, in which this name means that kernel.


def new_queue() -> np.ndarray:
    return np.zeros(_IS_IN_USE + 1, np.int64)


def run(queue: np.ndarray, parts: int, arguments: tuple[object, ...]) -> None:
    """Call `kernel(part, parts, *arguments)` for every part, and wait for all."""
    function_address, arguments_address = _as_job(kernel, arguments)
    _post_and_wait(address(queue), parts, function_address, arguments_address)


def serve(queue: np.ndarray) -> bool:
    """A worker's loop: take parts, until none has come for some milliseconds.

    It returns True early if other programs need the core, which shows in whole jobs that pass while
    this thread is preempted. The thread then helps little, and any part that it holds makes the
    posting thread wait.
    """
    slots = address(queue)
    last_job = _atomic_load(slots, _JOBS_POSTED)
    idle = 0
    debt = 0
    while idle < _IDLE_YIELDS:
        job = _atomic_load(slots, _JOBS_POSTED)
        if job > last_job + 1:
            debt += _JOBS_PER_ABSENCE
        elif job > last_job:
            debt = max(0, debt - 1)
        last_job = job
        if debt >= _MOST_ABSENCES * _JOBS_PER_ABSENCE:
            return True
        if _take_part(slots):
            idle = 0
        else:
            idle += 1
            _yield()  # Any thread with work to do gets the core.
    return False


@_routine
def _post_and_wait(queue: CPointer, parts: int, function: int, arguments: int) -> None:
    # If another Python thread is using the queue, this one runs all of its parts itself.
    if parts == 1 or not _compare_and_swap(queue, _IS_IN_USE, 0, 1):
        for part in range(parts):
            _call(function, part, parts, arguments)
        return
    queue[_FUNCTION] = function
    queue[_ARGUMENTS] = arguments
    queue[_PARTS] = parts
    queue[_DONE] = 1  # It counts part 0, which this thread runs before it starts to wait.
    queue[_JOBS_POSTED] += 1
    _compare_and_swap(queue, _UNTAKEN, 0, parts - 1)
    _call(function, 0, parts, arguments)
    spins = 0
    while _atomic_load(queue, _DONE) < parts:
        if not _take_part(queue):
            spins += 1
            # Yield rarely: a busy core is then lost for milliseconds, and the job is nearly done.
            if spins % _SPINS_PER_YIELD == 0:
                _yield()
    _compare_and_swap(queue, _IS_IN_USE, 1, 0)


@_routine
def _take_part(queue: CPointer) -> bool:
    """Claim one part and run it. False if there is none, or another thread was faster."""
    part = _atomic_load(queue, _UNTAKEN)
    if not (part and _compare_and_swap(queue, _UNTAKEN, part, part - 1)):
        return False
    _call(queue[_FUNCTION], part, queue[_PARTS], queue[_ARGUMENTS])
    done = _atomic_load(queue, _DONE)
    while not _compare_and_swap(queue, _DONE, done, done + 1):
        done = _atomic_load(queue, _DONE)
    return True


@intrinsic
def _atomic_load(_: object, queue: CPointer, slot: Integer) -> Intrinsic:
    def emit(context: BaseContext, builder: IRBuilder, _: Signature, args: Values) -> ir.Value:
        return builder.load_atomic(builder.gep(args[0], [args[1]]), "acquire", 8)

    return types.int64(queue, types.intp), emit


@intrinsic
def _compare_and_swap(
    _: object, queue: CPointer, slot: Integer, old: Integer, new: Integer
) -> Intrinsic:
    """Atomically set the slot to `new` if it is `old`. Returns whether it was."""

    def emit(context: BaseContext, builder: IRBuilder, _: Signature, args: Values) -> ir.Value:
        outcome = builder.cmpxchg(builder.gep(args[0], [args[1]]), *args[2:], "seq_cst")
        return builder.extract_value(outcome, 1)

    return types.boolean(queue, types.intp, types.int64, types.int64), emit


@intrinsic
def _as_job(typing: TypingContext, kernel: types.Dispatcher, arguments: types.Tuple) -> Intrinsic:
    """The addresses of a function that runs one part, and of the arguments' copy on the stack."""
    wanted = typing.resolve_function_type(kernel, (types.intp, types.intp, *arguments), {})

    def emit(context: BaseContext, builder: IRBuilder, _: Signature, args: Values) -> ir.Value:
        on_stack = cgutils.alloca_once_value(builder, args[1])
        convention = context.call_conv
        function_type = convention.get_function_type(types.none, _PART)
        function = ir.Function(builder.module, function_type, "part")
        function.linkage = "internal"
        inner = ir.IRBuilder(function.append_basic_block())
        part, parts, given = convention.get_arguments(function)
        values = cgutils.unpack_tuple(inner, inner.load(inner.inttoptr(given, on_stack.type)))
        context.get_function(kernel, wanted)(inner, [part, parts, *values])
        convention.return_native_none(inner)
        addresses = [builder.ptrtoint(pointer, part.type) for pointer in (function, on_stack)]
        return cgutils.pack_array(builder, addresses)

    return types.UniTuple(types.intp, 2)(kernel, arguments), emit


@intrinsic
def _call(
    _: object, function: Integer, part: Integer, parts: Integer, arguments: Integer
) -> Intrinsic:
    def emit(context: BaseContext, builder: IRBuilder, _: Signature, args: Values) -> None:
        kind = context.call_conv.get_function_type(types.none, _PART).as_pointer()
        target = builder.inttoptr(args[0], kind)
        context.call_conv.call_function(builder, target, types.none, _PART, args[1:])

    return types.void(types.intp, *_PART), emit
