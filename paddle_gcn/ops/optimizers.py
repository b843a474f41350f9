"""One in-place step of Adam (Kingma and Ba 2015) or of Muon (Jordan et al. 2024)."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import paddle
from numpy.typing import ArrayLike
from paddle import Tensor

from ..checks import as_array
from . import dispatch
from .kernels.optimizers import adam, muon

_NUMPY_DTYPES: dict[Any, np.dtype] = {
    paddle.float32: np.dtype("float32"),
    paddle.float64: np.dtype("float64"),
}

_SIZE_OF_ADAM = 0.2  # The root mean square of Adam's step, so that Muon can share its rate.


class AdamState:
    """A parameter, the first and the second moment of its gradient, and its step count."""

    def __init__(
        self,
        weight: Tensor,
        mean: ArrayLike | None = None,
        square: ArrayLike | None = None,
        steps: int = 0,
    ) -> None:
        self.weight = weight
        self.steps = steps
        if mean is None:
            mean = np.zeros(weight.shape)
        if square is None:
            square = np.zeros(weight.shape)
        self._store(mean, square)

    def _store(self, *moments: ArrayLike) -> None:
        """Copy the moments into the weight's dtype and device."""
        weight = self.weight
        if weight.dtype not in _NUMPY_DTYPES:
            raise TypeError(
                f"{weight.name} is of {weight.dtype}, but this optimizer takes float32 and "
                "float64; use paddle.optimizer.AdamW"
            )
        arrays = [
            np.array(as_array(each), _NUMPY_DTYPES[weight.dtype], order="C") for each in moments
        ]
        for array in arrays:
            if list(array.shape) != list(weight.shape):
                raise ValueError(
                    f"{weight.name} is {list(weight.shape)}, but the optimizer's state for it is "
                    f"{list(array.shape)}"
                )
        self.mean, self.square = (paddle.to_tensor(each, place=weight.place) for each in arrays)
        self.dtype = weight.dtype
        self.numpy_dtype = arrays[0].dtype
        self.size = arrays[0].size
        self.is_on_cpu = weight.place.is_cpu_place()
        # The addresses of the weight and the gradient when they were last found to be on the CPU.
        self.checked: tuple[int, int] | None = None

    def follow_weight(self) -> None:
        """`Layer.to` may have changed the weight's dtype or device."""
        weight = self.weight
        mean = self.mean
        is_alike = weight.dtype == mean.dtype and weight.shape == mean.shape
        if not is_alike or str(weight.place) != str(mean.place):
            self._store(mean, self.square)

    def moments(self) -> tuple[Tensor, Tensor]:
        """Copies of the first and the second moment."""
        return self.mean.clone(), self.square.clone()


def adam_step(
    updates: Iterable[tuple[AdamState, Tensor, float, float]],
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    l2: float = 0.0,
) -> None:
    """Each update is a state, a gradient, a learning rate and a weight decay.

    `l2` times the weight is added to the gradient, while the decay is decoupled, as in AdamW.
    """
    is_tuned = dispatch.is_tuned()
    portable_updates = []
    stepped = []
    # For each dtype, the kernel's two flat tables: addresses and sizes, then rates and decays.
    tables: dict[np.dtype, tuple[list[int], list[float]]] = defaultdict(lambda: ([], []))
    for state, grad, rate, decay in updates:
        # The addresses are read at each step, since Paddle may move a tensor's values.
        weight = state.weight
        addresses = weight.data_ptr(), grad.data_ptr()
        if not _is_ready(state, grad, addresses):
            state.follow_weight()
            grad = _like_weight(grad, weight)
            addresses = weight.data_ptr(), grad.data_ptr()
        rate *= rate_factor(weight)
        stepped.append((state, grad))  # This also keeps a copied gradient alive.
        if is_tuned and state.is_on_cpu and weight.is_contiguous():
            table, rates = tables[state.numpy_dtype]
            table += addresses
            table += state.mean.data_ptr(), state.square.data_ptr(), state.size, state.steps + 1
            rates += rate, decay
        elif state.size:
            portable_updates.append((state, grad, rate, decay))
    for state, _ in stepped:
        state.steps += 1
    for dtype, (table, rates) in tables.items():
        adam.step(dtype, table, rates, beta1, beta2, epsilon, l2)
    for update in portable_updates:
        _portable_adam(*update, beta1, beta2, epsilon, l2)


def rate_factor(weight: Tensor) -> float:
    """The `learning_rate` of the weight's `ParamAttr` or group. A plain tensor has none."""
    attributes = getattr(weight, "optimize_attr", None)
    if not attributes:
        return 1
    return attributes.get("learning_rate", 1)


def _is_ready(state: AdamState, grad: Tensor, addresses: tuple[int, int]) -> bool:
    """Whether the weight, its gradient and its moments are alike, and on the CPU."""
    weight = state.weight
    if addresses != state.checked:  # Asking for the device is slow, and an address has only one.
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
    state: AdamState,
    grad: Tensor,
    rate: float,
    decay: float,
    beta1: float,
    beta2: float,
    epsilon: float,
    l2: float,
) -> None:
    weight = state.weight
    correction = math.sqrt(1 - beta2**state.steps)
    step_size = rate * (correction / (1 - beta1**state.steps))
    if l2:
        grad = grad + l2 * weight
    state.mean.scale_(beta1).add_((1 - beta1) * grad)
    state.square.scale_(beta2).add_((1 - beta2) * grad * grad)
    change = step_size * state.mean / (state.square.sqrt() + epsilon * correction)
    weight.scale_(1 - rate * decay).subtract_(change)


def muon_step(updates: Iterable[tuple[AdamState, float]], decay: float) -> None:
    """Step along the orthogonalised momentum. Each update is a state and a learning rate.

    A weight's leading axes count as rows. `decay` is decoupled, as in AdamW.
    """
    tables: dict[np.dtype, tuple[list[Any], list[Any]]] = defaultdict(lambda: ([], []))
    for state, rate in updates:
        weight = state.weight
        grad = weight.grad
        *leading, columns = weight.shape
        rows = math.prod(leading)
        addresses = weight.data_ptr(), grad.data_ptr()
        rate = rate * rate_factor(weight)
        step_size = rate * _SIZE_OF_ADAM * max(rows, columns) ** 0.5
        shrink = 1 - rate * decay
        if dispatch.is_tuned() and _is_ready(state, grad, addresses) and weight.is_contiguous():
            table, factors = tables[state.numpy_dtype]
            table.append((*addresses, state.mean.data_ptr(), rows, columns))
            factors.append((step_size, shrink))
        else:
            _portable_muon(weight, state.mean, step_size, shrink)
    for dtype, (table, factors) in tables.items():
        muon.step(dtype, table, factors)


@paddle.no_grad()
def _portable_muon(weight: Tensor, momentum: Tensor, step_size: float, shrink: float) -> None:
    momentum.scale_(muon.MOMENTUM).add_(weight.grad)
    x = (weight.grad + muon.MOMENTUM * momentum).reshape([-1, weight.shape[-1]])
    a, b, c = muon.QUINTIC  # The coefficients of the Newton-Schulz iteration.
    x = x / (x.square().sum().sqrt() + 1e-7)
    for _ in range(muon.ITERATIONS):
        gram = x.T @ x
        x = a * x + x @ (b * gram + c * gram @ gram)
    weight.scale_(shrink).subtract_(step_size * x.reshape(weight.shape))
