"""The differentiable primitives. Each has one entry point, a tuned form and a portable form."""

from .aggregate import aggregate
from .attention import edge_softmax
from .convolve import convolve
from .dense import dense
from .dropout import dropout, require_rate
from .gather_max import gather_max
from .operator import Operator
from .polynomial import polynomial
from .propagate import propagate

__all__ = [
    "Operator",
    "aggregate",
    "convolve",
    "dense",
    "dropout",
    "edge_softmax",
    "gather_max",
    "polynomial",
    "propagate",
    "require_rate",
]
