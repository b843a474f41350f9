"""Run several primitives as one step of Paddle's autograd.

Handing a result to Paddle and back takes longer than computing it on a small graph. On a large one,
Paddle would add the gradients of a branch on one thread.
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
    """Values have numbers from 1 on, and 0 if they want no gradient."""

    __slots__ = "count", "dtype", "inputs", "is_recording", "saved", "steps", "x"

    def __init__(self, x: Tensor) -> None:
        self.x, self.dtype, self.is_recording = x, x.dtype, paddle.is_grad_enabled()
        self.count = 0
        self.inputs: list[tuple[Tensor, np.ndarray, int]] = []
        self.saved: list[Any] = []
        # The pullback, the numbers of its inputs, its part of `saved`, and its output's number.
        self.steps: list[tuple[Any, list[int], slice, int]] = []

    def add(self, tensor: Tensor, array: np.ndarray) -> int:
        if not self.is_recording:
            return 0
        self.count += 1
        self.inputs.append((tensor, array, number := 0 if tensor.stop_gradient else self.count))
        return number


class _Value(dispatch.StandIn):
    """What the primitives need of a tensor."""

    __slots__ = "array", "dtype", "ndim", "number", "shape", "stop_gradient", "tape"

    def __init__(self, tape: _Tape, array: np.ndarray, number: int) -> None:
        self.tape, self.array, self.number, self.stop_gradient = tape, array, number, not number
        self.dtype, self.shape, self.ndim = tape.dtype, [*array.shape], array.ndim

    @property
    def place(self) -> Any:
        return self.tape.x.place

    def run(self, tuned: Any, tensors: Sequence[Any], constants: Sequence[Any]) -> "_Value":
        tape, real, arrays, numbers = self.tape, self.array.dtype, [], []
        for given in tensors:
            if given is None:
                array, number = None, 0
            elif type(given) is _Value:
                array, number = given.array, given.number
            else:
                if (array := to_array(given)).dtype != real:  # Only `auto_cast` gets this far.
                    array = to_array(given := widened(given))
                number = tape.add(given, array)
            arrays.append(array)
            numbers.append(number)
        out, pullback, saved = tuned(*arrays, *constants)
        if not any(numbers):
            return _Value(tape, out, 0)
        tape.count, first = tape.count + 1, len(tape.saved)
        tape.saved += saved
        tape.steps.append((pullback, numbers, slice(first, len(tape.saved)), tape.count))
        return _Value(tape, out, tape.count)


def in_one_step(function: Callable[..., Any], x: Tensor, *arguments: Any) -> Tensor:
    """`function(x, *arguments)`, where only primitives touch x and what comes from it.

    It gets `[N, C]` as a batch of one.
    """
    tape, array = _Tape(x), to_array(x)
    is_flat = array.ndim == 2
    array = array[None] if is_flat else array
    y = function(_Value(tape, array, tape.add(x, array)), *arguments)
    out = y.array[0] if is_flat else y.array
    if not (last := y.number):
        return dispatch.to_tensor(out)
    steps = tape.steps  # The pullback must not hold the tape's tensors, or they hold each other.
    ends = [(number, array.shape) for _, array, number in tape.inputs]
    ends[0] = ends[0][0], array.shape[is_flat:]

    def pullback(grad: np.ndarray, wanted: Sequence[bool], *saved: Any) -> dispatch.Gradients:
        found = {last: grad[None] if is_flat else grad}
        for back, numbers, own, output in reversed(steps):
            upstream = np.ascontiguousarray(found.pop(output))
            gradients = back(upstream, list(map(bool, numbers)), *saved[own])
            for number, gradient in zip(numbers, gradients, strict=True):
                if number:
                    is_second = number in found
                    found[number] = (
                        elementwise.add(found[number], gradient) if is_second else gradient
                    )
        return [found[number].reshape(shape) if number else None for number, shape in ends]

    saved = tape.saved + [out] * (is_flat and any(each is y.array for each in tape.saved))
    return dispatch.record(
        dispatch.Forward(out, pullback, saved), [each[:2] for each in tape.inputs]
    )
