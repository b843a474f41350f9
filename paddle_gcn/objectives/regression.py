"""Regression: each example has one or more continuous targets."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ..specs import Scaling
from .base import Objective, Prediction, Scores, Weight

if TYPE_CHECKING:
    from paddle import Tensor

_MOST_POINTS = 1000
_MOST_DRAWN_TARGETS = 4


class Regression(Objective):
    """The targets are standardized for training, and predictions are in the user's units."""

    titles = {"rmse": "RMSE", "mae": "MAE", "r2": "R²"}
    noun = "targets"
    is_continuous = True
    output = "values in your own units, with a column for each target"

    def scaling_for(self, source: object, targets: np.ndarray) -> Scaling:
        super().scaling_for(source, targets)
        mean = np.nanmean(targets, axis=0)
        std = np.nanstd(targets, axis=0)
        # A constant target gets a tiny standard deviation, so that its value is what is predicted.
        is_varying = std > 1e-12 * abs(mean)
        tiny_std = np.where(mean != 0, 1e-6 * abs(mean), 1e-6)
        std = np.where(is_varying, std, tiny_std)
        return Scaling("columns", tuple(mean.tolist()), tuple(std.tolist()))

    def fill_values(self) -> np.ndarray:
        """The training mean, or the standard deviation if that is 0: a loss may divide by it."""
        return np.where(abs(self.mean) > 1e-6 * self.std, self.mean, self.std)

    def loss(
        self, outputs: Tensor, targets: np.ndarray, weight: Weight, smoothing: float
    ) -> Tensor:
        outputs, wanted = self._standardized(outputs, targets)
        return (outputs - wanted).square().sum() * (weight / len(self.names))

    def losses(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return np.square(self._errors(outputs, targets) / self.std).mean(axis=1)

    def counts(self, outputs: np.ndarray, targets: np.ndarray) -> tuple[float, float]:
        return np.square(self._errors(outputs, targets)).sum(), (~np.isnan(targets)).sum()

    def from_counts(self, part: float, whole: float) -> float:
        return super().from_counts(part, whole) ** 0.5

    def _errors(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(targets), 0, self.in_units(outputs) - targets)

    def baseline_outputs(self, targets: np.ndarray) -> np.ndarray:
        return (np.nanmean(targets, axis=0) - self.mean) / self.std

    def scores(self, outputs: np.ndarray, targets: np.ndarray) -> Scores:
        """RMSE and MAE are over all known values. R² is the mean of each target's."""
        errors = self._errors(outputs, targets)
        is_known = ~np.isnan(targets)
        r2_scores = [
            1 - np.square(error[known]).mean() / true[known].var()
            for error, true, known in zip(errors.T, targets.T, is_known.T, strict=True)
            if known.any() and np.ptp(true[known])
        ]
        return {
            "rmse": float(self.from_counts(*self.counts(outputs, targets))),
            "mae": float(abs(errors[is_known]).mean()),
            "r2": float(np.mean(r2_scores)) if r2_scores else None,
        }

    def details(
        self, outputs: np.ndarray, targets: np.ndarray, earlier: Mapping[str, Any]
    ) -> dict[str, Any]:
        """Also some pairs of a true and a predicted value, for the figure."""
        points = {}
        values = self.in_units(outputs)
        for k, name in enumerate(self.names[:_MOST_DRAWN_TARGETS]):
            is_known = ~np.isnan(targets[:, k])
            new_pairs = np.column_stack([targets[is_known, k], values[is_known, k]])
            stored = earlier.get("points", {}).get(name, ())  # The true and the predicted values.
            pairs = np.concatenate([np.reshape(stored, (2, -1)).T, new_pairs])
            sample = np.random.default_rng(0).permutation(pairs)[:_MOST_POINTS]
            points[name] = sample.T.tolist()
        return super().details(outputs, targets, earlier) | {"points": points}

    def predictions(self, outputs: np.ndarray) -> Iterator[Prediction]:
        for values in self.in_units(outputs).tolist():
            yield {"value": values[0] if len(values) == 1 else values}
