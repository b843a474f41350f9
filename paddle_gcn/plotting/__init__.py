"""Figures. Each function draws on the `ax` or `fig` given, or on a new one, and returns it."""

from .activations import feature_maps
from .history import accuracy, compare, loss
from .layer_filters import filters
from .predictions import confusion, mistakes

__all__ = ["accuracy", "compare", "confusion", "feature_maps", "filters", "loss", "mistakes"]
