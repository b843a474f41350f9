"""Multi-label classification: each example has any number of labels."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from ..data.labels import Written
from ..data.tags import with_tags
from .base import Details, Hits, Objective, Prediction, Scores, Weight

if TYPE_CHECKING:
    from paddle import Tensor


class Multilabel(Objective):
    """A target is 1 where the example has that label, and else 0. The outputs are logits."""

    titles = {"f1": "F1", "auc": "AUC"}
    noun = "labels"
    output = "logits, with a column for each label; the sigmoid of one is its confidence"
    predict_options = ("top_classes", "threshold")
    _logit_threshold = 0.0  # A label is predicted if its logit is above it.

    @classmethod
    def read(cls, written: Written, known: Sequence[str] = ()) -> tuple[np.ndarray, list[str]]:
        return super().read(with_tags(written, known), known)

    def rule(self, targets: np.ndarray) -> tuple[np.ndarray, str]:
        return ~np.isin(targets, (0, 1)), "write 0 or 1, or leave it empty if it is missing"

    def loss(
        self, outputs: Tensor, targets: np.ndarray, weight: Weight, smoothing: float
    ) -> Tensor:
        from paddle.nn.functional import softplus

        outputs, wanted = self._standardized(outputs, targets)
        # Binary cross-entropy. Paddle's own has a wrong gradient where a logit is exactly 0.
        return (softplus(outputs) - wanted * outputs).sum() * (weight / len(self.names))

    def losses(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        losses = np.logaddexp(0, outputs) - targets * outputs
        return np.where(np.isnan(targets), 0, losses).mean(axis=1)

    def counts(self, outputs: np.ndarray, targets: np.ndarray) -> tuple[float, float]:
        """F1 = 2 TP / (predicted positives + actual positives)."""
        is_predicted = (outputs > 0) & ~np.isnan(targets)
        is_positive = targets == 1
        return 2 * (is_predicted & is_positive).sum(), is_predicted.sum() + is_positive.sum()

    def estimates(self, outputs: Tensor) -> Tensor:
        return outputs.sigmoid()

    def outputs_for(self, estimates: np.ndarray) -> np.ndarray:
        return special.logit(estimates.clip(1e-7, 1 - 1e-7))

    def baseline_outputs(self, targets: np.ndarray) -> np.ndarray:
        return self.outputs_for(np.nanmean(targets, axis=0))

    def scores(self, outputs: np.ndarray, targets: np.ndarray) -> Scores:
        """F1 is micro-averaged over all predictions, and ROC AUC macro-averaged over the labels."""
        areas = [
            _roc_auc(logits[true == 1], logits[true == 0])
            for logits, true in zip(outputs.T, targets.T, strict=True)
            if (true == 1).any() and (true == 0).any()
        ]
        return {
            "f1": float(self.from_counts(*self.counts(outputs, targets))),
            "auc": float(np.mean(areas)) if areas else None,
        }

    def details(
        self, outputs: np.ndarray, targets: np.ndarray, earlier: Mapping[str, Any]
    ) -> Details:
        """Also the positives of each label, and how many of them are predicted."""
        is_positive = targets == 1
        true_positives = (is_positive & (outputs > 0)).sum(axis=0)
        counts = np.column_stack([true_positives, is_positive.sum(axis=0)])
        earlier_hits = self.hits(earlier)
        if earlier_hits:
            counts += np.array(list(earlier_hits.values()))
        rows = zip(self.names, counts.tolist(), strict=True)
        details = super().details(outputs, targets, earlier)
        details["positives"] = {name: Hits(*row)._asdict() for name, row in rows}
        return details | {"rarely_found": self.rarely_found(details)}

    def examples_of_each(self, targets: np.ndarray) -> np.ndarray:
        return (targets == 1).sum(axis=0)

    def hits(self, details: Mapping[str, Any]) -> dict[str, Hits]:
        return {name: Hits(**each) for name, each in details.get("positives", {}).items()}

    def evaluation(self, results: Mapping[str, Any]) -> dict[str, Any]:
        evaluation = super().evaluation(results) | self.by_class(results)
        return evaluation | {"positives": results.get("positives", {})}

    def probabilities(self, outputs: np.ndarray) -> np.ndarray:
        return special.expit(outputs.astype(float))

    def with_threshold(self, threshold: float) -> Objective:
        changed = copy.copy(self)
        changed._logit_threshold = special.logit(float(threshold))
        return changed

    def predicted_targets(self, outputs: np.ndarray) -> np.ndarray:
        return outputs > self._logit_threshold

    def predictions(self, outputs: np.ndarray) -> Iterator[Prediction]:
        chosen = self.predicted_targets(outputs)
        for is_chosen, row in zip(chosen, self.probabilities(outputs), strict=True):
            yield {
                "labels": [self.names[index] for index in np.flatnonzero(is_chosen)],
                "confidences": dict(zip(self.names, row.tolist(), strict=True)),
            }

    def worst(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        order = super().worst(outputs, targets)
        is_wrong = (outputs[order] > 0) == 1 - targets[order]  # False for a missing target.
        return order[is_wrong.any(axis=1)]


def _roc_auc(positives: np.ndarray, negatives: np.ndarray) -> float:
    """The chance that a positive example scores above a negative one. A tie counts half."""
    ordered = np.sort(negatives)
    below = np.searchsorted(ordered, positives, "left").sum()
    below_or_tied = np.searchsorted(ordered, positives, "right").sum()
    return float((below + below_or_tied) / (2 * len(positives) * len(negatives)))
