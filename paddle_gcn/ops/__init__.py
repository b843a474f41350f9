"""The differentiable primitives, on `[B, N, C]` signals whose shapes they check.

Each has one entry point and two forms. The tuned form runs Numba kernels on a CPU. The portable
form uses native Paddle operators, on any device and in tracing. `dispatch.run` chooses.
"""

from ..extras import warn_of_two_paddles
from .attention import attention, edge_softmax
from .convolve import convolve
from .dense import dense
from .dropout import dropout
from .edge_sums import EdgeTerm, gated_sum, rectified_sum
from .gaussians import Mixture, convolve_offsets, gaussians
from .learned import LearnedOperator
from .messages import edge_dot, gather, gather_max, sum_messages
from .normalise import Moments, normalise
from .polynomial import polynomial
from .propagate import propagate, propagate_heads, values_of

__all__ = [
    "EdgeTerm",
    "LearnedOperator",
    "Mixture",
    "Moments",
    "attention",
    "convolve",
    "convolve_offsets",
    "dense",
    "dropout",
    "edge_dot",
    "edge_softmax",
    "gated_sum",
    "gather",
    "gather_max",
    "gaussians",
    "normalise",
    "polynomial",
    "propagate",
    "propagate_heads",
    "rectified_sum",
    "sum_messages",
    "values_of",
]

warn_of_two_paddles()  # Every layer comes through here.
