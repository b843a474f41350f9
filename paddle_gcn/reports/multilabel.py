"""Several labels, with the scores of each."""

from typing import Any

import numpy as np
from scipy import special

from ..objectives.base import Prediction
from .base import Report


class MultilabelReport(Report):
    figure = "labels"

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
        said = {"prediction": ["; ".join(self._names_of(logits > 0)) for logits in outputs]}
        confidences = self.each("confidence", special.expit(outputs), ".4f")
        return said | confidences | self.each("label", targets)

    def _names_of(self, is_chosen: np.ndarray) -> list[str]:
        return [self.names[place] for place in np.flatnonzero(is_chosen)]
