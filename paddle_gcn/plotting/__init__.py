"""Figures. Each function draws on the `ax` or `fig` given, or on a new one, and returns it."""

from .activations import attention, feature_maps, saliency
from .graphs import coarsening, eigenvectors, graph
from .history import accuracy, compare, loss
from .layer_filters import filters, frequency_response
from .nodes import embedding, oversmoothing
from .predictions import confusion, mistakes

__all__ = [
    "accuracy",
    "attention",
    "coarsening",
    "compare",
    "confusion",
    "eigenvectors",
    "embedding",
    "feature_maps",
    "filters",
    "frequency_response",
    "graph",
    "loss",
    "mistakes",
    "oversmoothing",
    "saliency",
]
