"""The differentiable primitives. Each has one entry point, a tuned form and a portable form."""

from .convolve import convolve
from .dense import dense
from .dropout import dropout, require_rate
from .gather_max import gather_max
from .operator import Operator
from .propagate import propagate

__all__ = ["Operator", "convolve", "dense", "dropout", "gather_max", "propagate", "require_rate"]
