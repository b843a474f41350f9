"""Classification: each example has exactly one class."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..checks import as_array
from ..data.labels import Written, class_names_of, numbered, tidy_labels
from ..specs import UNSCALED, Scaling
from .base import NO_DETAILS, Batch, Details, Hits, Objective, Prediction, Scores, Weight

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from paddle import Tensor


class Classification(Objective):
    """The targets are `[n]` indices into `names`, or −1 if unlabelled. The outputs are logits."""

    titles = {"accuracy": "accuracy", "mean_class_accuracy": "balanced accuracy"}
    noun = "classes"
    has_classes = True
    predict_options = ("top_classes",)
    output = "logits, with a column for each class"

    @classmethod
    def read(cls, written: Written, known: Sequence[str] = ()) -> tuple[np.ndarray, list[str]]:
        texts = tidy_labels(written.source, written.classes(known), known, written.declared_names)
        names = class_names_of(written.source, texts, known)
        return numbered(texts, names), names

    def checked(
        self, source: object, targets: ArrayLike, count: int, written: Written | None = None
    ) -> np.ndarray:
        labels = as_array(targets)
        highest = max(len(self.names), 1) - 1
        is_integer_vector = labels.shape == (count,) and labels.dtype.kind in "iu"
        is_valid = is_integer_vector and ((labels >= -1) & (labels <= highest)).all()
        if not is_valid:
            raise ValueError(
                f"{source} needs an integer label from 0 to {highest} for each of its {count:,} "
                f"examples, and got {list(labels.shape)} of {labels.dtype}; for continuous "
                "targets pass objective=regression, and for several labels objective=multilabel"
            )
        return labels

    def matched(self, source: object, targets: np.ndarray, names: Sequence[str]) -> np.ndarray:
        our_indices = numbered([*names, ""], self.names)  # The target −1 picks the extra entry.
        labels = np.where(targets < 0, -1, our_indices[targets])
        unknown = targets[(labels < 0) & (targets >= 0)]
        if len(unknown):
            name = names[unknown[0]]
            raise ValueError(f"the data has the class {name!r}, which the run was not trained on")
        return labels

    @staticmethod
    def strata(targets: np.ndarray) -> np.ndarray:
        return targets

    def scaling_for(self, source: object, targets: np.ndarray) -> Scaling:
        return UNSCALED

    def paired(self, outputs: Tensor, targets: np.ndarray) -> tuple[Tensor, Tensor]:
        import paddle

        return outputs, paddle.to_tensor(targets, "int64")

    def loss(
        self, outputs: Tensor, targets: np.ndarray, weight: Weight, smoothing: float
    ) -> Tensor:
        """The cross-entropy with label smoothing, summed over the examples, times `weight`."""
        import paddle

        distribution = np.full((len(targets), len(self.names)), smoothing / len(self.names))
        distribution[np.arange(len(targets)), targets] += 1 - smoothing
        weighted = paddle.to_tensor((weight * distribution).astype(np.float32))
        return -(weighted * paddle.nn.functional.log_softmax(outputs)).sum()

    def losses(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return -log_softmax(outputs)[np.arange(len(targets)), targets]

    def counts(self, outputs: np.ndarray, targets: np.ndarray) -> tuple[float, float]:
        return (outputs.argmax(axis=1) == targets).sum(), len(targets)

    def merit(self, record: Mapping[str, Any]) -> tuple[float, ...]:
        return (record["validation_accuracy"],)

    def estimates(self, outputs: Tensor) -> Tensor:
        import paddle

        return paddle.nn.functional.softmax(outputs)

    def estimates_for(self, targets: np.ndarray) -> np.ndarray:
        return (targets[:, None] == np.arange(len(self.names))).astype(np.float32)

    def outputs_for(self, estimates: np.ndarray) -> np.ndarray:
        return np.log(estimates.clip(1e-12))

    def predicted_targets(self, outputs: np.ndarray) -> np.ndarray:
        return outputs.argmax(axis=1)

    def baseline_outputs(self, targets: np.ndarray) -> np.ndarray:
        return np.log1p(np.bincount(targets, minlength=len(self.names)))

    def scores(self, outputs: np.ndarray, targets: np.ndarray) -> Scores:
        return self._scores_of(self._confusion([(outputs, targets)]))

    def tested(
        self, batches: Iterable[Batch], earlier: Mapping[str, Any] = NO_DETAILS
    ) -> tuple[Scores, Details]:
        matrix = self._confusion(batches)
        total = matrix + (earlier.get("confusion") or 0)  # Over this trial and the earlier ones.
        details = {"confusion": total.tolist()}
        return self._scores_of(matrix), details | {"rarely_found": self.rarely_found(details)}

    def details(
        self, outputs: np.ndarray, targets: np.ndarray, earlier: Mapping[str, Any]
    ) -> Details:
        return self.tested([(outputs, targets)], earlier)[1]

    def _confusion(self, batches: Iterable[Batch]) -> np.ndarray:
        """Counts, with a row for each true class and a column for each predicted one."""
        matrix = np.zeros((len(self.names), len(self.names)), np.int64)
        for outputs, targets in batches:
            is_labelled = targets >= 0
            true = targets[is_labelled].astype(np.int64)
            np.add.at(matrix, (true, outputs.argmax(axis=1)[is_labelled]), 1)
        return matrix

    def _scores_of(self, confusion: np.ndarray) -> Scores:
        """The balanced accuracy is the mean recall of the classes that have examples."""
        examples = confusion.sum(axis=1)
        if not examples.any():
            return dict.fromkeys(self.titles)
        recalls = confusion.diagonal()[examples > 0] / examples[examples > 0]
        return {
            "accuracy": float(confusion.trace() / examples.sum()),
            "mean_class_accuracy": float(recalls.mean()),
        }

    def examples_of_each(self, targets: np.ndarray) -> np.ndarray:
        return np.bincount(targets[targets >= 0].astype(np.int64), minlength=len(self.names))

    def hits(self, details: Mapping[str, Any]) -> dict[str, Hits]:
        rows = zip(self.names, details["confusion"], strict=True)
        return {name: Hits(row[k], sum(row)) for k, (name, row) in enumerate(rows)}

    def evaluation(self, results: Mapping[str, Any]) -> dict[str, Any]:
        matrix = np.array(results["confusion"])
        return self._scores_of(matrix) | self.by_class(results) | {"confusion": matrix.tolist()}

    def probabilities(self, outputs: np.ndarray) -> np.ndarray:
        return np.exp(log_softmax(outputs))

    def predictions(self, outputs: np.ndarray) -> Iterator[Prediction]:
        for probabilities in self.probabilities(outputs):
            yield {
                "label": self.names[probabilities.argmax()],
                "confidence": float(probabilities.max()),
            }

    def worst(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        order = super().worst(outputs, targets)
        return order[outputs[order].argmax(axis=1) != targets[order]]


def log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
