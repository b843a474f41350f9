"""What the two fused kernels are asked to do. Both gather Z = [S₁x ‖ … ‖ Sₖx] tile by tile."""

from typing import NamedTuple

import numpy as np

from ..runtime.compiling import Dense1, Dense3, Strided3

# out = act(Z weight + bias).
FORWARD = 0
# x is the output's gradient, and the layer's input is the `other`: out = Z weight, and otherᵀ Z.
BACKWARD = 1
# x is the layer's input, and the output's gradient is the `other`: only otherᵀ Z.
WEIGHT_ONLY = 2


class Job(NamedTuple):
    """Arrays that a mode does not read have the length 0 in their last axis."""

    mode: int
    x: Dense3
    weight: Strided3
    bias: Dense1
    relu: bool
    other: Dense3


class Result(NamedTuple):
    out: np.ndarray
    gates: np.ndarray | None = None  # Forward: where the ReLU was open.
    product: np.ndarray | None = None  # Backward: otherᵀ Sₖ x, for each k.
    bias_gradient: np.ndarray | None = None
