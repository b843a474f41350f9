"""Run several primitives as one step of Paddle's autograd.

On a small graph, handing a result to Paddle and back takes longer than computing it.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from paddle import Tensor

from ..paddle_internals import is_autocast
from . import dispatch


class _Step(NamedTuple):
    pullback: Callable[..., dispatch.Gradients]
    inputs: list[int]  # The number of each input's value, or −1 if it wants no gradient.
    saved: slice
    output: int


class _Tape:
    def __init__(self, x: Tensor) -> None:
        self.dtype, self.place = x.dtype, x.place
        self.count, self.steps, self.saved = 0, list[_Step](), list[Any]()
        self.inputs: list[tuple[Tensor, np.ndarray, int]] = []

    def add(self, tensor: Tensor, array: np.ndarray) -> tuple[np.ndarray, int]:
        self.count += 1
        self.inputs.append((tensor, array, number := -1 if tensor.stop_gradient else self.count))
        return array, number

    def run(self, tuned: Any, tensors: Sequence[Any], constants: Sequence[Any]) -> "_Value":
        arrays, numbers = zip(*map(self._look_up, tensors), strict=True)
        out, pullback, saved = tuned(*arrays, *constants)
        if max(numbers) < 0:
            return _Value(self, out, -1)
        self.count += 1
        own = slice(len(self.saved), len(self.saved) + len(saved))
        self.saved += saved
        self.steps.append(_Step(pullback, list(numbers), own, self.count))
        return _Value(self, out, self.count)

    def _look_up(self, given: Any) -> tuple[Any, int]:
        if type(given) is _Value:
            return given.array, given.number
        return (None, -1) if given is None else self.add(given, dispatch.to_array(given))


class _Value(dispatch.StandIn):
    """What the primitives need of a tensor."""

    def __init__(self, tape: _Tape, array: np.ndarray, number: int) -> None:
        self.run, self.dtype, self.place = tape.run, tape.dtype, tape.place
        self.array, self.number, self.shape, self.ndim = array, number, [*array.shape], array.ndim
        self.stop_gradient = number < 0


def suits_tape(x: Tensor, weight: Tensor) -> bool:
    return dispatch.is_tuned(x, weight) and not is_autocast()


def in_one_step(function: Callable[..., Any], x: Tensor, *arguments: Any, **named: Any) -> Tensor:
    """`function(x[None], ...)[0]`, where only primitives touch x and what comes from it."""
    tape = _Tape(x)
    y = function(_Value(tape, *tape.add(x, dispatch.to_array(x)[None])), *arguments, **named)
    steps, last, out = tape.steps, y.number, y.array[0]
    ends = [(number, tensor.shape) for tensor, _, number in tape.inputs]

    def pullback(grad: np.ndarray, wanted: Sequence[bool], *saved: Any) -> dispatch.Gradients:
        found = {last: grad[None]}
        for step in reversed(steps):
            upstream, wants = np.ascontiguousarray(found.pop(step.output)), step.inputs
            gradients = step.pullback(upstream, [n >= 0 for n in wants], *saved[step.saved])
            for number, gradient in zip(wants, gradients, strict=True):
                if number >= 0:
                    found[number] = found[number] + gradient if number in found else gradient
        return [None if number < 0 else found[number].reshape(shape) for number, shape in ends]

    watched = [out] * any(array is y.array for array in tape.saved)
    forward = dispatch.Forward(out, pullback, tape.saved + watched)
    return dispatch.record(forward, [entry[:2] for entry in tape.inputs])
