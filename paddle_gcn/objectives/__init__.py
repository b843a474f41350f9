"""The objectives: classification, regression and multi-label classification.

Each is one file, which loads without Paddle.
"""

import importlib

from ..checks import require_choice
from .base import Objective

DEFAULT = "classification"
NAMES = (DEFAULT, "regression", "multilabel")


def objective_named(name: str) -> type[Objective]:
    """The class of the same name in the file of that name."""
    require_choice("objective", name, NAMES)
    return getattr(importlib.import_module(f".{name}", __name__), name.capitalize())
