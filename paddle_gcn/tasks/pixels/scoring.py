"""Score a map at its test pixels, a window at a time, beside its baselines."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import spatial

from ...objectives import Objective
from ...objectives.base import Batch
from ...runs.records import Metrics, Record
from ...runs.task import Batches
from .io.scene import Scene
from .mapping import Known, Mapper
from .presets import Choice

_BATCH = 8192
_BASELINES = "nearest_label_", "single_pixel_"


class Truth(NamedTuple):
    """Labels to score against."""

    name: str
    scene: Scene
    pixels: np.ndarray
    targets: np.ndarray

    def take(self, examples: np.ndarray) -> "Truth":
        return self._replace(pixels=self.pixels[examples], targets=self.targets[examples])


def batches(mapper: Mapper, choice: Choice, truth: Truth) -> Iterator[Batch]:
    for indices, outputs in mapper.by_window(truth.pixels, [choice]):
        yield outputs[choice], truth.targets[indices]


def baselines(mapper: Mapper, known: Known, truth: Truth) -> Record:
    """What each pixel's position gives alone and, for a preset, what its bands give alone."""
    objective = mapper.objective
    tests = {"nearest_label": _nearest_labels(objective, known, truth)}
    if mapper.network.own is None:
        unlabelled = Mapper(mapper.network, objective, truth.scene, None)
        tests["single_pixel"] = batches(unlabelled, Choice(False, 0.0), truth)
    score = objective.score
    return {f"{name}_{score}": objective.tested(test)[0][score] for name, test in tests.items()}


def _nearest_labels(objective: Objective, known: Known, truth: Truth) -> Iterator[Batch]:
    width = truth.scene.shape[1]
    tree = spatial.KDTree(np.transpose(np.divmod(known.pixels, width)))
    for start in range(0, len(truth.pixels), _BATCH):
        batch = slice(start, start + _BATCH)
        _, nearest = tree.query(np.transpose(np.divmod(truth.pixels[batch], width)))
        copied = np.nan_to_num(objective.estimates_for(known.targets[nearest]))
        yield objective.outputs_for(copied), truth.targets[batch]


def recording_kappa(test: Batches, num_classes: int, trial: Record) -> Iterator[Batch]:
    """The same batches. After the last, the trial has their Cohen's kappa."""
    true = np.zeros(num_classes)
    predicted = np.zeros(num_classes)
    right = 0
    for outputs, targets in test:
        classes = outputs.argmax(axis=1)
        true += np.bincount(targets, minlength=num_classes)
        predicted += np.bincount(classes, minlength=num_classes)
        right += int((classes == targets).sum())
        yield outputs, targets
    accuracy = right / true.sum()
    chance = true @ predicted / true.sum() ** 2
    trial["test_kappa"] = float((accuracy - chance) / (1 - chance)) if chance < 1 else None


def clear_validation(metrics: Metrics, objective: Objective) -> None:
    for record in (metrics.results, *metrics.trials):
        record[f"validation_{objective.score}"] = None


def clear_test(metrics: Metrics, objective: Objective) -> None:
    """The checkpoint of an older run may hold scores from the end of a cut shape."""
    for record in (metrics.results, *metrics.trials):
        for key in list(record):
            if key.startswith(("test_", "constant_")):
                record[key] = None
            elif key.startswith(_BASELINES):
                del record[key]
        if objective.has_classes:
            record["test_kappa"] = None
    metrics.results |= objective.tested([])[1]
    metrics.test_std = None


def errors(objective: Objective, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Of each pixel."""
    if objective.has_classes:
        return 1.0 * (objective.guess(outputs) != targets)
    return np.nanmean(np.square((objective.guess(outputs) - targets) / objective.std), axis=1)
