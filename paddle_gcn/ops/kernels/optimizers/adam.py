"""Adam's step for many parameters in one launch. A table of addresses says where they are."""

import numpy as np

from ..runtime.compiling import Dense1, Doubles1, Integers, Kernel
from ..runtime.simd import address, at, pointer_to
from ..runtime.threads import launch, parts_for, share


def step(dtype: np.dtype, table: list[int], rates: list[float], *shared: float) -> None:
    """Update the weights and their moments in place.

    For each parameter, `table` has six numbers: the addresses of the weight, its gradient and its
    two moments, then the size and the step's number. `rates` has two: the rate and the decay.
    `shared` is β₁, β₂, ε and the L2 factor.
    """
    arrays = np.array(table, np.int64), np.array(rates, np.float64), np.empty(0, dtype)
    launch(_adam, dtype, parts_for(32 * sum(table[4::6])), *arrays, *shared)


@Kernel
def _adam(
    part: int,
    parts: int,
    table: Integers,
    rates: Doubles1,
    like: Dense1,
    beta1: float,
    beta2: float,
    epsilon: float,
    l2: float,
) -> None:
    real, kind = like.dtype.type, address(like)
    one, zero, tiny = real(1), real(0), real(1e-30)
    keep1, keep2, pull = real(beta1), real(beta2), real(l2)
    for number in range(table.size // 6):
        row = at(address(table), 6 * number)
        start, stop = share(row[4], part, parts)
        w, g = at(pointer_to(kind, row[0]), start), at(pointer_to(kind, row[1]), start)
        m, v = at(pointer_to(kind, row[2]), start), at(pointer_to(kind, row[3]), start)
        steps, rate, decay = float(row[5]), rates[2 * number], rates[2 * number + 1]
        correction = np.sqrt(1 - beta2**steps)
        shrink, floor = real(1 - rate * decay), real(epsilon * correction)
        length = real(rate * (correction / (1 - beta1**steps)))
        for index in range(stop - start):
            slope = g[index] + pull * w[index]
            first = keep1 * m[index] + (one - keep1) * slope
            second = keep2 * v[index] + (one - keep2) * slope * slope
            m[index] = zero if abs(first) < tiny else first  # Denormal floats are slow.
            v[index] = zero if second < tiny else second
            w[index] = shrink * w[index] - length * first / (np.sqrt(second) + floor)
