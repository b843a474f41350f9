"""The input and the result of the two fused kernels, `wide` and `lanes`.

Both gather Z = [S₁x ‖ … ‖ Sₖx] tile by tile. The mode says what x is, and what Z is used for.
"""

from typing import NamedTuple

import numpy as np

from ..runtime.compiling import Dense1, Dense3, Strided3

# x is the layer's input. It computes out = act(Z weight + bias).
FORWARD = 0
# x is the output's gradient, and `other` the layer's input. With the transposed operator and
# weight, out = Z weight is the input's gradient, and otherᵀ Z the weight's.
BACKWARD = 1
# x is the layer's input, and `other` the output's gradient. It computes only otherᵀ Z, which is the
# transpose of the weight's gradient.
WEIGHT_ONLY = 2


class ConvJob(NamedTuple):
    """The operands of a fused kernel. An array that the mode ignores has an empty last axis."""

    mode: int
    x: Dense3  # [B, sources, C]
    weight: Strided3  # [K, C, F]
    bias: Dense1
    relu: bool
    other: Dense3  # [B, targets, its channels]


class ConvResult(NamedTuple):
    out: np.ndarray
    relu_mask: np.ndarray | None = None  # Forward: where the ReLU was active, in the kernel's form.
    product: np.ndarray | None = None  # Backward: otherᵀ Sₖ x, for each k.
    bias_gradient: np.ndarray | None = None
