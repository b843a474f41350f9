"""Choose between a primitive's tuned and portable form, and tie the tuned one into autograd."""

import contextlib
import contextvars
import math
import weakref
from collections.abc import Callable, Iterator, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import paddle
from paddle import Tensor

from ..paddle_internals import (
    VIEWS_FLAG,
    add_gradient_hook,
    changed_names,
    flags,
    is_autocast,
    to_tensor,
    view,
    view_of,
)
from .checks import widened
from .kernels.dense import elementwise
from .raising import catch_interrupts_before, raise_after_backward

Gradients = Sequence[Any]  # An array for each input that wants one.


class Forward(NamedTuple):
    """What a tuned form returns.

    `pullback(grad, wanted, *saved)` maps the output's gradient, and which inputs want one, to the
    inputs' gradients. It must read the inputs and the output only through `saved`.
    """

    out: np.ndarray
    pullback: Callable[..., Gradients]
    saved: Sequence[Any] = ()


class StandIn:
    """Takes a tensor's place, and runs the tuned forms by itself."""

    __slots__ = ()

    def run(self, tuned: Any, tensors: Sequence[Any], constants: Sequence[Any]) -> Any:
        raise NotImplementedError


_FLOATS = (paddle.float32, paddle.float64)
_COPY_FLOATS = 1 << 15  # Below this a copy is quicker than the DLPack handshake.
_PROBES = 64
_NO_SECOND_DERIVATIVE = (
    "the tuned kernels have no second derivative, which create_graph=True and Paddle's jacobian "
    "and hessian ask for; run the forward pass inside `with paddle_gcn.portable():`"
)
_portable = contextvars.ContextVar("portable", default=bool(changed_names))


@contextlib.contextmanager
def portable() -> Iterator[None]:
    """Run layers on stock Paddle operators, as they do on a GPU and under `jit.save`.

    Use it for Jacobians and second derivatives, and to call `.backward()` twice on one result.

    >>> layer = pg.GCNLayer(pg.grid_graph(2, 2), 1, 3)
    >>> with portable():
    ...     tuple(layer(paddle.ones([4, 1])).shape)
    (4, 3)
    """
    token = _portable.set(True)
    try:
        yield
    finally:
        _portable.reset(token)


def is_asked_portable() -> bool:
    return _portable.get()


def is_tuned(*tensors: Any) -> bool:
    if not paddle.in_dynamic_mode() or _portable.get():
        return False
    for tensor in tensors:
        if tensor is not None and not (tensor.dtype in _FLOATS and tensor.place.is_cpu_place()):
            return False
    return True


def run(
    tuned: Callable[..., Forward],
    native: Callable[..., Tensor],
    tensors: Sequence[Tensor | None],
    *constants: Any,
) -> Tensor:
    """Return `stock(*tensors, *constants)`, or the same from `tuned` on NumPy views."""
    if isinstance(tensors[0], StandIn):
        return tensors[0].run(tuned, tensors, constants)
    suits_kernels = is_tuned(*tensors)
    if not suits_kernels and is_autocast():
        tensors = list(map(widened, tensors))
        suits_kernels = is_tuned(*tensors)
    if not suits_kernels:
        return native(*tensors, *constants)
    if not paddle.is_grad_enabled():
        return to_tensor(tuned(*map(to_array, tensors), *constants).out)
    arrays = list(map(to_array, tensors))
    return record(tuned(*arrays, *constants), list(zip(tensors, arrays, strict=True)))


def to_array(tensor: Tensor | None) -> Any:
    """A C-contiguous array with the tensor's values, for reading only."""
    if tensor is None:
        return None
    is_small = math.prod(tensor.shape) < _COPY_FLOATS
    return np.ascontiguousarray(tensor.numpy() if is_small else view_of(tensor))


def record(forward: Forward, inputs: list[tuple[Any, Any]]) -> Tensor:
    """The output as a tensor, whose gradient reaches the inputs: (tensor, its array) pairs."""
    wanted = [tensor is not None and not tensor.stop_gradient for tensor, _ in inputs]
    if not any(wanted) or not paddle.is_grad_enabled():
        return to_tensor(forward.out)
    pullback, saved, watched = forward.pullback, list(forward.saved), list[_Watch]()

    def backward(grad: Tensor) -> list[Tensor]:
        if paddle.is_grad_enabled():  # Only create_graph=True enables it here.
            raise_after_backward(RuntimeError(_NO_SECOND_DERIVATIVE))
        if any(watch.has_changed() for watch in watched):
            raise RuntimeError(
                "a layer's input, or the output of its activation, changed in place before the "
                "backward pass; change a .clone() of it"
            )
        upstream = to_array(grad)
        return [  # Paddle adds to a gradient in place, so it must not get its own one back.
            to_tensor(elementwise.copy(array) if array is upstream else array)
            for array in compress(pullback(upstream, wanted, *saved), wanted)
        ]

    def refuse_second_pass(_: Tensor) -> None:
        # Paddle frees a PyLayer's context in `.backward()`, and segfaults if it comes again.
        if context() is None:
            raise RuntimeError(
                "Paddle cannot run `.backward()` twice through the tuned kernels; add the losses, "
                "use paddle.grad(..., retain_graph=True) or run in `with paddle_gcn.portable():`"
            )

    # One list, not one argument each: only then can paddle.grad ask for some of the inputs.
    out = _Recorded.apply([pair[0] for pair in compress(inputs, wanted)], forward.out, backward)
    context = weakref.ref(backward)
    catch_interrupts_before(out)
    add_gradient_hook(out, refuse_second_pass)
    for place, array in enumerate(saved):
        if array is forward.out:
            watched.append(_Watch(out, array))
        for tensor, given in inputs:
            if given is array and array is not None and array.size >= _COPY_FLOATS:
                if tensor.is_leaf:  # Users refill these with set_value, which leaves no trace.
                    saved[place] = elementwise.copy(array)
                else:
                    watched.append(_Watch(tensor, array))
    # Paddle drops what a hook on a PyLayer's own output returns, so users get another tensor.
    return view(out, out.shape) if forward.out.size and flags[VIEWS_FLAG] else out.clone()


class _Watch:
    """Notices when a tensor changes in place: by its version, or else by a few of its values."""

    def __init__(self, tensor: Tensor, array: np.ndarray) -> None:
        self._tensor = tensor.detach()  # Or the context and the output would keep each other alive.
        self._probes = array.ravel()[:: array.size // _PROBES | 1]
        self._first = self._state()

    def _state(self) -> tuple[int, bytes]:
        return self._tensor.inplace_version, self._probes.tobytes()

    def has_changed(self) -> bool:
        return self._state() != self._first


class _Recorded(paddle.autograd.PyLayer):
    @staticmethod
    def forward(ctx: Any, inputs: list[Tensor], out: np.ndarray, backward: Any) -> Tensor:
        ctx.gradients = backward
        return to_tensor(out)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[list[Tensor]]:
        try:
            return (ctx.gradients(grad),)
        except KeyboardInterrupt as interrupt:  # The pass ends first, as in Paddle's operators.
            gradients = ctx.gradients(grad)
            raise_after_backward(interrupt)
            return (gradients,)
