"""The report of a multi-label classification, with the scores of each label."""

from typing import Any

import numpy as np
from scipy import special

from ..objectives.base import Prediction
from .base import Report


class MultilabelReport(Report):
    figure = "labels"
    baseline = "Majority baseline"

    @property
    def headings(self) -> list[str]:
        return ["label", "confidence"]

    def text(self, value: float | None) -> str:
        return "-" if value is None else f"{value:.3f}"

    def cells(self, prediction: Prediction) -> list[str]:
        confidences = (f"{prediction['confidences'][name]:.1%}" for name in prediction["labels"])
        return [", ".join(prediction["labels"]), ", ".join(confidences)]

    def caption(self, target: Any) -> str:
        return ", ".join(self._names_of(target == 1)) or "none"

    def columns(self, outputs: np.ndarray, targets: np.ndarray) -> dict[str, Any]:
        predictions = ["; ".join(self._names_of(logits > 0)) for logits in outputs]
        confidences = self.text_columns("confidence", special.expit(outputs), ".4f")
        return {"prediction": predictions} | confidences | self.text_columns("label", targets)

    def _names_of(self, is_chosen: np.ndarray) -> list[str]:
        return [self.names[index] for index in np.flatnonzero(is_chosen)]
