"""The report of a regression, which plots the predicted values against the true ones."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ..objectives.base import Prediction
from .base import Report

if TYPE_CHECKING:
    from ..plotting.canvas import Figure


class RegressionReport(Report):
    figure = "errors"
    baseline = "Mean baseline"

    @property
    def headings(self) -> list[str]:
        return list(self.names)

    def cells(self, prediction: Prediction) -> list[str]:
        return [f"{value:.7g}" for value in np.atleast_1d(prediction["value"])]

    def draw(self, results: Mapping[str, Any], fig: "Figure") -> None:
        from ..plotting.predictions import predicted_vs_true

        predicted_vs_true(results["points"], fig)
