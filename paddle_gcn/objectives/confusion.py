"""Segmentation scores, from a confusion matrix with the true classes as its rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def map_scores(confusion: ArrayLike, names: Sequence[str]) -> dict[str, Any]:
    """Cohen's "kappa", each class's "iou" = TP / (TP + FP + FN), and their "mean_iou".

    A class that is neither labelled nor predicted has None, and is no part of the mean.
    """
    matrix = np.asarray(confusion, float)
    true = matrix.sum(axis=1)
    predicted = matrix.sum(axis=0)
    correct = matrix.diagonal()
    unions = true + predicted - correct
    ious = {
        name: float(correct[k] / unions[k]) if unions[k] else None for k, name in enumerate(names)
    }
    if not true.any():
        return {"mean_iou": None, "kappa": None, "iou": ious}
    accuracy = correct.sum() / true.sum()
    chance = true @ predicted / true.sum() ** 2
    return {
        "mean_iou": float(np.mean([iou for iou in ious.values() if iou is not None])),
        "kappa": float((accuracy - chance) / (1 - chance)) if chance < 1 else None,
        "iou": ious,
    }
