"""Adam's step for many parameters in one launch. A table of addresses says where they are."""

import numpy as np

from ..runtime.compiling import Dense1, Doubles1, Integers, Kernel
from ..runtime.simd import address, at, pointer_to
from ..runtime.threads import launch, parts_for, share


def step(dtype: np.dtype, table: list[int], rates: list[float], *shared: float) -> None:
    """Update the weights and their moments in place.

    For each parameter, `table` has six numbers: the addresses of the weight, its gradient and its
    two moments, then the size and the step's number. `rates` has two: the learning rate and the
    decoupled weight decay. `shared` is β₁, β₂, ε and the coefficient of the L2 penalty.
    """
    arrays = np.array(table, np.int64), np.array(rates, np.float64), np.empty(0, dtype)
    launch(_adam, dtype, parts_for(32 * sum(table[4::6])), *arrays, *shared)


@Kernel
def _adam(
    part: int,
    parts: int,
    table: Integers,
    rates: Doubles1,
    like: Dense1,  # Empty: it only carries the float type.
    beta1: float,
    beta2: float,
    epsilon: float,
    l2: float,
) -> None:
    real = like.dtype.type
    typed_pointer = address(like)
    one = real(1)
    zero = real(0)
    tiny = real(1e-30)
    b1 = real(beta1)
    b2 = real(beta2)
    l2_factor = real(l2)
    for number in range(table.size // 6):
        row = at(address(table), 6 * number)
        start, stop = share(row[4], part, parts)
        w = at(pointer_to(typed_pointer, row[0]), start)
        g = at(pointer_to(typed_pointer, row[1]), start)
        m = at(pointer_to(typed_pointer, row[2]), start)
        v = at(pointer_to(typed_pointer, row[3]), start)
        steps = float(row[5])
        rate = rates[2 * number]
        decay = rates[2 * number + 1]
        # The bias corrections of both moments are folded into the step size and into ε.
        correction = np.sqrt(1 - beta2**steps)
        decay_factor = real(1 - rate * decay)
        scaled_epsilon = real(epsilon * correction)
        step_size = real(rate * (correction / (1 - beta1**steps)))
        for index in range(stop - start):
            gradient = g[index] + l2_factor * w[index]
            first = b1 * m[index] + (one - b1) * gradient
            second = b2 * v[index] + (one - b2) * gradient * gradient
            m[index] = zero if abs(first) < tiny else first  # Denormal floats are slow.
            v[index] = zero if second < tiny else second
            w[index] = decay_factor * w[index] - step_size * first / (
                np.sqrt(second) + scaled_epsilon
            )
