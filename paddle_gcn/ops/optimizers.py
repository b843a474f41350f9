"""One in-place step of Adam (Kingma and Ba 2015) or of Muon (Jordan et al. 2024)."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import paddle
from paddle import Tensor

from ..checks import as_array
from . import dispatch
from .kernels.optimizers import adam, muon

_REALS: dict[Any, np.dtype] = {
    paddle.float32: np.dtype("float32"),
    paddle.float64: np.dtype("float64"),
}

_SIZE_OF_ADAM = 0.2  # The root mean square of Adam's step, so that Muon can share its rate.


class AdamState:
    """A parameter, the running means of its gradient and of the square, and its count of steps."""

    def __init__(
        self, weight: Tensor, mean: Any = None, square: Any = None, steps: int = 0
    ) -> None:
        self.weight, self.steps = weight, steps
        self._hold(*(np.zeros(weight.shape) if each is None else each for each in (mean, square)))

    def _hold(self, *moments: Any) -> None:
        """Copy the moments into the weight's type and place."""
        weight = self.weight
        if weight.dtype not in _REALS:
            raise TypeError(
                f"{weight.name} is of {weight.dtype}, but this optimizer takes float32 and "
                "float64; use paddle.optimizer.AdamW"
            )
        arrays = [np.array(as_array(each), _REALS[weight.dtype], order="C") for each in moments]
        for array in arrays:
            if list(array.shape) != list(weight.shape):
                raise ValueError(
                    f"{weight.name} is {list(weight.shape)}, but the optimizer's state for it is "
                    f"{list(array.shape)}"
                )
        self.mean, self.square = (paddle.to_tensor(each, place=weight.place) for each in arrays)
        self.dtype, self.real, self.size = weight.dtype, arrays[0].dtype, arrays[0].size
        self.is_on_cpu = weight.place.is_cpu_place()
        self.checked: Any = None  # The addresses of a weight and a gradient that lay on the CPU.

    def follow_weight(self) -> None:
        """`Layer.to` may have changed the weight's type or place."""
        weight, mean = self.weight, self.mean
        if (weight.dtype, weight.shape, str(weight.place)) != (
            mean.dtype,
            mean.shape,
            str(mean.place),
        ):
            self._hold(mean, self.square)

    def moments(self) -> tuple[Tensor, Tensor]:
        """Copies of the two."""
        return self.mean.clone(), self.square.clone()


def adam_step(
    updates: Iterable[tuple[AdamState, Tensor, float, float]],
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    l2: float = 0.0,
) -> None:
    """Each update is a state, a gradient, a rate and a decay.

    `l2` joins the gradient, while the decay is decoupled as in AdamW.
    """
    is_tuned, others, stepped = dispatch.is_tuned(), [], []
    tables: dict[np.dtype, tuple[list[int], list[float]]] = defaultdict(lambda: ([], []))
    for state, grad, rate, decay in updates:
        # The addresses are read at each step, since Paddle may move a tensor's values.
        weight, mean = state.weight, state.mean
        addresses = weight.data_ptr(), grad.data_ptr()
        if not _is_ready(state, grad, addresses):
            state.follow_weight()
            mean, grad = state.mean, _like_weight(grad, weight)
            addresses = weight.data_ptr(), grad.data_ptr()
        rate *= rate_factor(weight)
        stepped.append((state, grad))  # This also keeps a copied gradient alive.
        if is_tuned and state.is_on_cpu and weight.is_contiguous():
            table, rates = tables[state.real]
            table += addresses
            table += mean.data_ptr(), state.square.data_ptr(), state.size, state.steps + 1
            rates += rate, decay
        elif state.size:
            others.append((state, grad, rate, decay))
    for state, _ in stepped:
        state.steps += 1
    for dtype, (table, rates) in tables.items():
        adam.step(dtype, table, rates, beta1, beta2, epsilon, l2)
    for update in others:
        _portable_adam(*update, beta1, beta2, epsilon, l2)


def rate_factor(weight: Tensor) -> float:
    """The `learning_rate` of the weight's `ParamAttr` or group. A plain tensor has none."""
    attributes = getattr(weight, "optimize_attr", None)
    return attributes.get("learning_rate", 1) if attributes else 1


def _is_ready(state: AdamState, grad: Tensor, addresses: tuple[int, int]) -> bool:
    """Whether the weight, its gradient and its moments are alike, and on the CPU."""
    weight = state.weight
    if addresses != state.checked:  # Asking for the place is slow, and an address has only one.
        if not (state.is_on_cpu and weight.place.is_cpu_place() and grad.place.is_cpu_place()):
            return False
        state.checked = addresses
    return (
        weight.dtype is grad.dtype is state.dtype
        and grad.is_dense()
        and grad.is_contiguous()
        and weight.is_same_shape(grad)
        and weight.is_same_shape(state.mean)
    )


def _like_weight(grad: Tensor, weight: Tensor) -> Tensor:
    if not grad.is_dense():
        raise TypeError(
            f"{weight.name} has a sparse gradient; build its layer with sparse=False, or use "
            "paddle.optimizer.AdamW"
        )
    if grad.shape != weight.shape:
        raise ValueError(
            f"{weight.name} is {list(weight.shape)}, but its gradient is {list(grad.shape)}"
        )
    if (grad.dtype, str(grad.place)) != (weight.dtype, str(weight.place)):
        grad = grad.detach().to(weight.place, weight.dtype)
    return grad.detach().contiguous()


@paddle.no_grad()
def _portable_adam(
    state: AdamState, grad: Tensor, rate: float, decay: float, *constants: float
) -> None:
    (beta1, beta2, epsilon, l2), weight = constants, state.weight
    correction = math.sqrt(1 - beta2**state.steps)
    length = rate * (correction / (1 - beta1**state.steps))
    slope = grad + l2 * weight if l2 else grad
    state.mean.scale_(beta1).add_((1 - beta1) * slope)
    state.square.scale_(beta2).add_((1 - beta2) * slope * slope)
    change = length * state.mean / (state.square.sqrt() + epsilon * correction)
    weight.scale_(1 - rate * decay).subtract_(change)


def muon_step(updates: Iterable[tuple[AdamState, float]], decay: float) -> None:
    """Momentum, with its singular values set to 1. Each update is a state and a rate.

    A weight's leading axes count as rows. `decay` is decoupled, as in AdamW.
    """
    tables: dict[np.dtype, tuple[list[Any], list[Any]]] = defaultdict(lambda: ([], []))
    for state, rate in updates:
        weight, grad = state.weight, state.weight.grad
        *leading, columns = weight.shape
        rows, addresses = math.prod(leading), (weight.data_ptr(), grad.data_ptr())
        own = rate * rate_factor(weight)
        length, shrink = own * _SIZE_OF_ADAM * max(rows, columns) ** 0.5, 1 - own * decay
        if dispatch.is_tuned() and _is_ready(state, grad, addresses) and weight.is_contiguous():
            tables[state.real][0].append((*addresses, state.mean.data_ptr(), rows, columns))
            tables[state.real][1].append((length, shrink))
        else:
            _portable_muon(weight, state.mean, length, shrink)
    for dtype, (table, factors) in tables.items():
        muon.step(dtype, table, factors)


@paddle.no_grad()
def _portable_muon(weight: Tensor, momentum: Tensor, length: float, shrink: float) -> None:
    momentum.scale_(muon.MOMENTUM).add_(weight.grad)
    x, (a, b, c) = (
        (weight.grad + muon.MOMENTUM * momentum).reshape([-1, weight.shape[-1]]),
        muon.QUINTIC,
    )
    x = x / (x.square().sum().sqrt() + 1e-7)
    for _ in range(muon.ITERATIONS):
        gram = x.T @ x
        x = a * x + x @ (b * gram + c * gram @ gram)
    weight.scale_(shrink).subtract_(length * x.reshape(weight.shape))
