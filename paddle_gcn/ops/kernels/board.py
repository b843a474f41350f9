"""The board on which a thread posts a job, and others take its parts. None of it needs the GIL.

The poster takes parts too. So a helper that is asleep or late delays nothing, and since a part is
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

# The board's entries. Helpers watch the first, so those that change for other reasons are far off.
_UNTAKEN, _FUNCTION, _ARGUMENTS, _PARTS, _DONE, _IS_IN_USE = 0, 1, 2, 3, 16, 32
_PATIENCE = 10_000  # Yields, of about half a microsecond. Waking a core can take as long as a job.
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


def new_board() -> np.ndarray:
    return np.zeros(_IS_IN_USE + 1, np.int64)


def run(board: np.ndarray, parts: int, arguments: tuple[Any, ...]) -> None:
    """`kernel(part, parts, *arguments)` for every part."""
    function, place = _as_job(kernel, arguments)
    _share_out(address(board), parts, function, place)


def serve(board: np.ndarray) -> None:
    """Take parts, until none has come for some milliseconds."""
    idle = 0
    while idle < _PATIENCE:
        if _take_part(address(board)):
            idle = 0
        else:
            idle += 1
            _yield()  # Any thread with work to do gets the core.


@_routine
def _share_out(board: Any, parts: int, function: int, arguments: int) -> None:
    if parts == 1 or not _swap(board, _IS_IN_USE, 0, 1):  # Another Python thread may have it.
        for part in range(parts):
            _call(function, part, parts, arguments)
        return
    board[_FUNCTION], board[_ARGUMENTS], board[_PARTS], board[_DONE] = function, arguments, parts, 1
    _swap(board, _UNTAKEN, 0, parts - 1)
    _call(function, 0, parts, arguments)
    while _read(board, _DONE) < parts:
        if not _take_part(board):
            _yield()
    _swap(board, _IS_IN_USE, 1, 0)


@_routine
def _take_part(board: Any) -> bool:
    part = _read(board, _UNTAKEN)
    if not (part and _swap(board, _UNTAKEN, part, part - 1)):
        return False
    _call(board[_FUNCTION], part, board[_PARTS], board[_ARGUMENTS])
    done = _read(board, _DONE)
    while not _swap(board, _DONE, done, done + 1):
        done = _read(board, _DONE)
    return True


@intrinsic
def _read(_: Any, board: Any, entry: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(builder.gep(args[0], [args[1]]), "acquire", 8)

    return types.int64(board, types.intp), emit


@intrinsic
def _swap(_: Any, board: Any, entry: Any, old: Any, new: Any) -> Any:
    """Set the entry to `new` if it is `old`, in one step. Returns whether it was."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        outcome = builder.cmpxchg(builder.gep(args[0], [args[1]]), *args[2:], "seq_cst")
        return builder.extract_value(outcome, 1)

    return types.boolean(board, types.intp, types.int64, types.int64), emit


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
