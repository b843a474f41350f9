"""Record several primitives on a tape, and make them one node of Paddle's autograd graph.

On a small graph, handing a result to Paddle and back takes longer than computing it. On a large
one, Paddle would add the gradients of a branch, such as a residual, on one thread.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import paddle
from paddle import Tensor

from . import dispatch
from .checks import widened
from .dispatch import to_array
from .kernels.dense import elementwise


class _Tape:
    """The primitives that have run, and their inputs.

    Each value that needs a gradient has an id, from 1 on. All other values have the id 0.
    """

    __slots__ = "dtype", "inputs", "is_recording", "last_id", "saved", "steps", "x"

    def __init__(self, x: Tensor) -> None:
        self.x = x
        self.dtype = x.dtype
        self.is_recording = paddle.is_grad_enabled()
        self.last_id = 0
        # Each tensor that comes from outside, such as x or a weight, with its array and its id.
        self.inputs: list[tuple[Tensor, np.ndarray, int]] = []
        self.saved: list[Any] = []
        # For each primitive: its pullback, its inputs' ids, its part of `saved`, its output's id.
        self.steps: list[tuple[Callable[..., dispatch.Gradients], list[int], slice, int]] = []

    def add_input(self, tensor: Tensor, array: np.ndarray) -> int:
        """Note a tensor that comes from outside, and return its id."""
        if not self.is_recording:
            return 0
        self.last_id += 1
        value_id = 0 if tensor.stop_gradient else self.last_id
        self.inputs.append((tensor, array, value_id))
        return value_id


class _Value(dispatch.StandIn):
    """An array on a tape, with those attributes of a tensor that the primitives read."""

    __slots__ = "array", "dtype", "id", "ndim", "shape", "stop_gradient", "tape"

    def __init__(self, tape: _Tape, array: np.ndarray, value_id: int) -> None:
        self.tape = tape
        self.array = array
        self.id = value_id
        self.stop_gradient = not value_id
        self.dtype = tape.dtype
        self.shape = [*array.shape]
        self.ndim = array.ndim

    @property
    def place(self) -> Any:
        return self.tape.x.place

    def run(
        self,
        tuned_form: Callable[..., dispatch.Forward],
        tensors: Sequence[Any],
        constants: Sequence[Any],
    ) -> "_Value":
        """Run one primitive, and record it if one of its inputs needs a gradient."""
        tape = self.tape
        dtype = self.array.dtype
        arrays: list[np.ndarray | None] = []
        input_ids = []
        for given in tensors:
            if given is None:
                arrays.append(None)
                input_ids.append(0)
            elif type(given) is _Value:
                arrays.append(given.array)
                input_ids.append(given.id)
            else:
                array = to_array(given)
                if array.dtype != dtype:  # Only half precision under `auto_cast` gets this far.
                    given = widened(given)
                    array = to_array(given)
                arrays.append(array)
                input_ids.append(tape.add_input(given, array))
        out, pullback, saved = tuned_form(*arrays, *constants)
        if not any(input_ids):
            return _Value(tape, out, 0)
        tape.last_id += 1
        first_saved = len(tape.saved)
        tape.saved += saved
        tape.steps.append((pullback, input_ids, slice(first_saved, len(tape.saved)), tape.last_id))
        return _Value(tape, out, tape.last_id)


def in_one_step(function: Callable[..., Any], x: Tensor) -> Tensor:
    """`function(x)`, as one node of the autograd graph.

    The function gets a stand-in for x, so it may pass x and its results only to primitives.
    An x of `[N, C]` reaches it as a batch of one.
    """
    tape = _Tape(x)
    array = to_array(x)
    x_shape = array.shape
    is_unbatched = array.ndim == 2
    if is_unbatched:
        array = array[None]
    y = function(_Value(tape, array, tape.add_input(x, array)))
    out = y.array[0] if is_unbatched else y.array
    y_id = y.id
    if not y_id:
        return dispatch.to_tensor(out)

    # The pullback must not refer to the tape or its tensors: that cycle would never be freed.
    steps = tape.steps
    ids_and_shapes = [(value_id, array.shape) for _, array, value_id in tape.inputs]
    ids_and_shapes[0] = ids_and_shapes[0][0], x_shape

    def pullback(grad: np.ndarray, needs_grad: Sequence[bool], *saved: Any) -> dispatch.Gradients:
        if is_unbatched:
            grad = grad[None]
        grads = {y_id: grad}
        for step_pullback, input_ids, its_saved, output_id in reversed(steps):
            upstream = np.ascontiguousarray(grads.pop(output_id))
            input_grads = step_pullback(upstream, list(map(bool, input_ids)), *saved[its_saved])
            for value_id, input_grad in zip(input_ids, input_grads, strict=True):
                if value_id in grads:  # The value was used twice, so its gradients add.
                    grads[value_id] = elementwise.add(grads[value_id], input_grad)
                elif value_id:
                    grads[value_id] = input_grad
        return [
            grads[value_id].reshape(shape) if value_id else None
            for value_id, shape in ids_and_shapes
        ]

    saved = tape.saved
    if is_unbatched and any(each is y.array for each in saved):
        saved = [*saved, out]  # `record` finds a saved output by its identity, and `out` is a view.
    inputs = [(tensor, array) for tensor, array, _ in tape.inputs]
    return dispatch.record(dispatch.Forward(out, pullback, saved), inputs)
