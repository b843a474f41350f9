"""How an objective's results are printed and drawn. It loads without Paddle and matplotlib."""

import importlib
import importlib.util

from ..objectives import Objective
from .base import Report


def report_named(name: str) -> type[Report]:
    """The class `NameReport` in the file of the objective's name, or else the default report."""
    module = f"{__name__}.{name}"
    if importlib.util.find_spec(module) is None:
        return Report
    return getattr(importlib.import_module(module), f"{name.capitalize()}Report")


def report_of(objective: Objective) -> Report:
    return report_named(type(objective).__name__.lower())(objective)
