"""Classes, with their confusion matrix."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ..objectives.base import Prediction
from ..objectives.classification import log_softmax
from .base import Report, Rows, share_text

_MOST_PRINTED_CLASSES = 30


class ClassificationReport(Report):
    figure = "confusion"

    @property
    def headings(self) -> list[str]:
        return ["label", "confidence"]

    def text(self, value: float | None) -> str:
        return "-" if value is None else f"{value:.2%}"

    def cells(self, prediction: Prediction) -> list[str]:
        return [prediction["label"], f"{prediction['confidence']:.1%}"]

    def caption(self, target: Any) -> str:
        return self.names[target]

    def columns(self, outputs: np.ndarray, targets: np.ndarray) -> dict[str, Any]:
        names = np.array([*self.names, ""], object)
        return {
            "prediction": names[outputs.argmax(axis=1)],
            "confidence": [f"{value:.4f}" for value in np.exp(log_softmax(outputs).max(axis=1))],
            "label": names[targets],
        }

    def evaluation(self, result: Mapping[str, Any]) -> Iterator[str | Rows]:
        if result["accuracy"] is None:
            return
        matrix = np.array(result["confusion"])
        true = matrix.sum(axis=1)
        said = matrix.sum(axis=0)
        right = matrix.diagonal()
        yield f"Accuracy {result['accuracy']:.2%} on {true.sum():,} examples of {result['dataset']}"
        shares = map(share_text, right, said), map(share_text, right, true)
        header = "class", "examples", "precision", "recall"
        rows: Rows = [header, *zip(self.names, true, *shares, strict=True)]
        if "iou" in result:
            ious = ("-" if iou is None else f"{iou:.1%}" for iou in result["iou"].values())
            rows = [(*row, cell) for row, cell in zip(rows, ["IoU", *ious], strict=True)]
        yield rows
        yield f"Balanced accuracy {result['mean_class_accuracy']:.2%} (the mean recall)"
        if "iou" in result:
            yield f"Mean IoU {result['mean_iou']:.2%}"
        yield from self._rarely_found_lines(result)
        if len(self.names) > _MOST_PRINTED_CLASSES:
            yield "The confusion matrix is too wide to print; json=True has it."
        else:
            yield "Confusion matrix (rows: true class, columns: predicted)"
            yield [("", *self.names), *((name, *matrix[k]) for k, name in enumerate(self.names))]

    def draw(self, results: Mapping[str, Any], fig: Any) -> None:
        from .. import plotting

        plotting.confusion(results["confusion"], self.names, ax=fig.subplots())
