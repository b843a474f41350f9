"""The report of a classification: accuracy, precision, recall and the confusion matrix."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ..objectives.base import Prediction
from ..objectives.classification import log_softmax
from .base import Report, Rows, share_text

if TYPE_CHECKING:
    from ..plotting.canvas import Figure

_MOST_PRINTED_CLASSES = 30


class ClassificationReport(Report):
    figure = "confusion"
    baseline = "Majority baseline"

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
        names = np.array([*self.names, ""], object)  # The target −1 of no label picks "".
        return {
            "prediction": names[outputs.argmax(axis=1)],
            "confidence": [f"{value:.4f}" for value in np.exp(log_softmax(outputs).max(axis=1))],
            "label": names[targets],
        }

    def evaluation(self, result: Mapping[str, Any]) -> Iterator[str | Rows]:
        if result["accuracy"] is None:
            return
        matrix = np.array(result["confusion"])
        count = matrix.sum()
        yield f"Accuracy {result['accuracy']:.2%} on {count:,} examples of {result['dataset']}"
        yield self._class_rows(matrix, result.get("iou"))
        yield f"Balanced accuracy {result['mean_class_accuracy']:.2%} (the mean recall)"
        if "iou" in result:
            yield f"Mean IoU {result['mean_iou']:.2%}"
        yield from self._low_recall_lines(result)
        if len(self.names) > _MOST_PRINTED_CLASSES:
            yield "The confusion matrix is too wide to print; json=True has it."
        else:
            yield "Confusion matrix (rows: true class, columns: predicted)"
            yield self._confusion_rows(matrix)

    def _class_rows(self, matrix: np.ndarray, ious: Mapping[str, float | None] | None) -> Rows:
        """The size, precision and recall of each class, and for segmentation its IoU."""
        header = ["class", "examples", "precision", "recall"]
        if ious is not None:
            header.append("IoU")
        rows: Rows = [header]
        for index, name in enumerate(self.names):
            correct = matrix[index, index]
            examples = matrix[index].sum()
            predicted = matrix[:, index].sum()
            row = [name, examples, share_text(correct, predicted), share_text(correct, examples)]
            if ious is not None:
                iou = ious[name]
                row.append("-" if iou is None else f"{iou:.1%}")
            rows.append(row)
        return rows

    def _confusion_rows(self, matrix: np.ndarray) -> Rows:
        rows: Rows = [["", *self.names]]
        for name, counts in zip(self.names, matrix, strict=True):
            rows.append([name, *counts])
        return rows

    def draw(self, results: Mapping[str, Any], fig: "Figure") -> None:
        from .. import plotting

        plotting.confusion(results["confusion"], self.names, ax=fig.subplots())
