"""The differentiable primitives, on `[B, N, C]` signals whose shapes they check.

Each has one entry point, a tuned form and a portable form.
"""

from .attention import edge_softmax, pair_scores
from .convolve import convolve
from .dense import dense
from .dropout import dropout
from .gather_max import gather_max
from .learned import LearnedOperator
from .messages import gather, sum_messages
from .normalise import Moments, normalise
from .polynomial import polynomial
from .propagate import propagate, propagate_heads

__all__ = [
    "LearnedOperator",
    "Moments",
    "convolve",
    "dense",
    "dropout",
    "edge_softmax",
    "gather",
    "gather_max",
    "normalise",
    "pair_scores",
    "polynomial",
    "propagate",
    "propagate_heads",
    "sum_messages",
]
