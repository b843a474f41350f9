"""Choose between a primitive's tuned and portable form, and tie the tuned one into autograd."""

import contextlib
import contextvars
import math
import weakref
from collections.abc import Callable, Iterator, Sequence
from itertools import compress
from typing import Any

import numpy as np
import paddle
from paddle import Tensor

Gradients = Sequence[Any]  # An array for each input that wants one.
Pullback = Callable[[np.ndarray, Sequence[bool]], Gradients]
"""Maps the output's gradient, and which inputs want one, to the inputs' gradients."""

_FLOATS = (paddle.float32, paddle.float64)
_CPU = paddle.CPUPlace()
_COPY_FLOATS = 1 << 15  # Below this a copy is quicker than the DLPack handshake.
_blanks: list[Tensor] = []
_portable = contextvars.ContextVar("portable", default=False)


@contextlib.contextmanager
def portable() -> Iterator[None]:
    """Run layers on stock Paddle operators, as they do on a GPU and under `jit.save`.

    Use it for second derivatives, and to call `.backward()` twice on one result.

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


def is_tuned(tensor: Tensor) -> bool:
    return (
        paddle.in_dynamic_mode()
        and not _portable.get()
        and tensor.dtype in _FLOATS
        and tensor.place.is_cpu_place()
    )


def run(
    tuned: Callable[..., tuple[np.ndarray, Pullback]],
    stock: Callable[..., Tensor],
    tensors: Sequence[Tensor | None],
    *constants: Any,
) -> Tensor:
    """Return `stock(*tensors, *constants)`, or the same from `tuned` on NumPy views."""
    first = tensors[0]
    assert first is not None
    if not is_tuned(first):
        return stock(*tensors, *constants)
    out, pullback = tuned(*map(to_array, tensors), *constants)
    if paddle.is_grad_enabled():
        wanted = [tensor is not None and not tensor.stop_gradient for tensor in tensors]
        if any(wanted):
            return _record(out, pullback, tensors, wanted)
    return to_tensor(out)


def to_array(tensor: Tensor | None) -> Any:
    """A C-contiguous array with the tensor's values, for reading only."""
    if tensor is None:
        return None
    if math.prod(tensor.shape) < _COPY_FLOATS:
        return np.ascontiguousarray(tensor.numpy())
    return np.ascontiguousarray(np.from_dlpack(tensor.detach()))


def to_tensor(array: np.ndarray) -> Tensor:
    """A tensor on the array's own memory, in a third of the time of `paddle.from_dlpack`."""
    tensor = _blank()
    tensor.get_tensor().set(np.ascontiguousarray(array), _CPU, True)  # True: without a copy.
    return tensor


def _blank() -> Tensor:
    """Made in bulk: right after a kernel, with cold caches, one takes ten times as long."""
    try:
        return _blanks.pop()
    except IndexError:
        first = Tensor(np.zeros(1, np.float32), place=_CPU)
        _blanks.extend([first.clone() for _ in range(128)])
        return first


def _record(
    array: np.ndarray, pullback: Pullback, tensors: Sequence[Tensor | None], wanted: list[bool]
) -> Tensor:
    def backward(grad: Tensor) -> list[Tensor]:
        if paddle.is_grad_enabled():  # Only create_graph=True enables it here.
            raise RuntimeError(
                "the tuned kernels have no second derivative; "
                "run the forward pass inside `with paddle_gcn.portable():`"
            )
        if any(tensor.inplace_version != version for tensor, version in watched):
            raise RuntimeError(
                "a layer's input or output changed in place before the backward pass"
            )
        return [to_tensor(array) for array in compress(pullback(to_array(grad), wanted), wanted)]

    def refuse_second_pass(_: Tensor) -> None:
        # Paddle frees a PyLayer's context in `.backward()`, and segfaults if it comes again.
        if context() is None:
            raise RuntimeError(
                "Paddle cannot run `.backward()` twice through the tuned kernels; add the losses, "
                "use paddle.grad(..., retain_graph=True) or run in `with paddle_gcn.portable():`"
            )

    # One list, not one argument each: only then can paddle.grad ask for some of the inputs.
    out = _Recorded.apply(list(compress(tensors, wanted)), array, backward)
    # Detached, or the context and the output would keep each other alive for ever.
    watched = [(t.detach(), t.inplace_version) for t in (*tensors, out) if t is not None]
    context = weakref.ref(backward)
    out._register_grad_hook(refuse_second_pass)
    return out


class _Recorded(paddle.autograd.PyLayer):
    @staticmethod
    def forward(ctx: Any, inputs: list[Tensor], out: np.ndarray, backward: Any) -> Tensor:
        ctx.gradients = backward
        return to_tensor(out)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[list[Tensor]]:
        return (ctx.gradients(grad),)
