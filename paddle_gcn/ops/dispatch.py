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

Gradients = Sequence[Any]  # An array for each input. It is ignored if the input needs no gradient.


class Forward(NamedTuple):
    """What a tuned form returns.

    `pullback(grad, needs_grad, *saved)` is the backward pass. It maps the output's gradient to the
    inputs' gradients, and `needs_grad` says which of these are needed. It must read the inputs and
    the output only through `saved`, so that `record` can protect them from changes in place.
    """

    out: np.ndarray
    pullback: Callable[..., Gradients]
    saved: Sequence[Any] = ()


class StandIn:
    """Replaces a tensor while `tape.py` records a layer, and runs the tuned forms by itself."""

    __slots__ = ()

    def run(
        self, tuned_form: Callable[..., Forward], tensors: Sequence[Any], constants: Sequence[Any]
    ) -> Any:
        raise NotImplementedError


_FLOATS = (paddle.float32, paddle.float64)
_COPY_FLOATS = 1 << 15  # Below this a copy is quicker than the DLPack handshake.
_PROBES = 64  # How many of a saved tensor's values are compared, to notice a change in place.
_NO_SECOND_DERIVATIVE = (
    "the tuned kernels have no second derivative, which create_graph=True and Paddle's jacobian "
    "and hessian ask for; run the forward pass inside `with paddle_gcn.portable():`"
)
_portable = contextvars.ContextVar("portable", default=bool(changed_names))


@contextlib.contextmanager
def portable() -> Iterator[None]:
    """Run layers on native Paddle operators, as they do on a GPU and under `jit.save`.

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


def is_tuned(*tensors: Tensor | None) -> bool:
    """Whether the kernels can take these tensors: eager mode, a CPU, and float32 or float64."""
    if not paddle.in_dynamic_mode() or _portable.get():
        return False
    for tensor in tensors:
        if tensor is not None and not (tensor.dtype in _FLOATS and tensor.place.is_cpu_place()):
            return False
    return True


def run(
    tuned_form: Callable[..., Forward],
    portable_form: Callable[..., Tensor],
    tensors: Sequence[Tensor | None],
    *constants: object,
) -> Tensor:
    """Return `portable_form(*tensors, *constants)`, or the same from `tuned_form` on arrays."""
    if isinstance(tensors[0], StandIn):
        return tensors[0].run(tuned_form, tensors, constants)
    suits_kernels = is_tuned(*tensors)
    if not suits_kernels and is_autocast():
        tensors = list(map(widened, tensors))
        suits_kernels = is_tuned(*tensors)
    if not suits_kernels:
        return portable_form(*tensors, *constants)
    if not paddle.is_grad_enabled():
        return to_tensor(tuned_form(*map(to_array, tensors), *constants).out)
    arrays = list(map(to_array, tensors))
    return record(tuned_form(*arrays, *constants), list(zip(tensors, arrays, strict=True)))


def to_array(tensor: Tensor | None) -> Any:
    """A C-contiguous array with the tensor's values, for reading only."""
    if tensor is None:
        return None
    if math.prod(tensor.shape) < _COPY_FLOATS:
        return np.ascontiguousarray(tensor.numpy())
    return np.ascontiguousarray(view_of(tensor))


def record(forward: Forward, inputs: list[tuple[Any, Any]]) -> Tensor:
    """Add a tuned form's result to Paddle's autograd graph, and return it as a tensor.

    `inputs` has a pair for each input: its tensor, and the array that the tuned form read.
    """
    needs_grad = [tensor is not None and not tensor.stop_gradient for tensor, _ in inputs]
    if not any(needs_grad) or not paddle.is_grad_enabled():
        return to_tensor(forward.out)
    pullback = forward.pullback  # `backward` must not hold `forward`, or it keeps the output alive.
    saved = list(forward.saved)
    watched: list[_Watch] = []

    def backward(grad: Tensor) -> list[Tensor]:
        if paddle.is_grad_enabled():  # Only create_graph=True enables it here.
            raise_after_backward(RuntimeError(_NO_SECOND_DERIVATIVE))
        if any(watch.has_changed() for watch in watched):
            raise RuntimeError(
                "a layer's input, or the output of its activation, changed in place before the "
                "backward pass; change a .clone() of it"
            )
        upstream = to_array(grad)
        # Paddle adds to a gradient in place, so it must not get the upstream array back.
        return [
            to_tensor(elementwise.copy(array) if array is upstream else array)
            for array in compress(pullback(upstream, needs_grad, *saved), needs_grad)
        ]

    def refuse_second_pass(_: Tensor) -> None:
        # Paddle frees a PyLayer's context in `.backward()`, and segfaults if it comes again.
        if context() is None:
            raise RuntimeError(
                "Paddle cannot run `.backward()` twice through the tuned kernels; add the losses, "
                "use paddle.grad(..., retain_graph=True) or run in `with paddle_gcn.portable():`"
            )

    # One list, not one argument each: only then can paddle.grad ask for some of the inputs.
    differentiable = [tensor for tensor, _ in compress(inputs, needs_grad)]
    out = _Recorded.apply(differentiable, forward.out, backward)
    context = weakref.ref(backward)
    catch_interrupts_before(out)
    add_gradient_hook(out, refuse_second_pass)
    # A large saved array shares its tensor's memory, so it is copied or watched for changes.
    for index, array in enumerate(saved):
        if array is forward.out:
            watched.append(_Watch(out, array))
        for tensor, given in inputs:
            if given is array and array is not None and array.size >= _COPY_FLOATS:
                if tensor.is_leaf:  # Users refill these with set_value, which leaves no trace.
                    saved[index] = elementwise.copy(array)
                else:
                    watched.append(_Watch(tensor, array))
    # Paddle drops what a hook on a PyLayer's own output returns, so users get another tensor.
    if forward.out.size and flags[VIEWS_FLAG]:
        return view(out, out.shape)
    return out.clone()


class _Watch:
    """Notices when a tensor changes in place: by its version, or else by a few of its values."""

    def __init__(self, tensor: Tensor, array: np.ndarray) -> None:
        self._tensor = tensor.detach()  # Or the context and the output would keep each other alive.
        stride = array.size // _PROBES | 1  # Odd, so that the probes do not all hit one channel.
        self._probes = array.ravel()[::stride]
        self._first = self._state()

    def _state(self) -> tuple[int, bytes]:
        return self._tensor.inplace_version, self._probes.tobytes()

    def has_changed(self) -> bool:
        return self._state() != self._first


class _Recorded(paddle.autograd.PyLayer):
    @staticmethod
    def forward(
        ctx: Any, inputs: list[Tensor], out: np.ndarray, backward: Callable[[Tensor], list[Tensor]]
    ) -> Tensor:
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
