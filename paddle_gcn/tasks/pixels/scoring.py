"""Score a map at its test pixels, a window at a time, beside its baselines."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import spatial

from ...objectives import Objective
from ...objectives.base import Batch
from ...objectives.confusion import map_scores
from ...runs.records import Metrics, Record
from .examples import Truth, by_scene
from .mapping import Mapper
from .presets import Choice

Mappers = Callable[[int], Mapper]  # From the number of a scene.

_BATCH = 8192
_BASELINES = "nearest_label_", "single_pixel_"


def batches(mapper_of: Mappers, choice: Choice, truth: Truth) -> Iterator[Batch]:
    for number, places in by_scene(truth.scene_of):
        for indices, outputs in mapper_of(number).by_window(truth.pixels[places], [choice]):
            yield outputs[choice], truth.targets[places[indices]]


def outputs_at(
    mapper_of: Mappers, choices: Sequence[Choice], truth: Truth
) -> dict[Choice, np.ndarray]:
    """For each choice, the outputs at all those pixels."""
    groups = list(by_scene(truth.scene_of))
    found = [mapper_of(number).at(truth.pixels[places], choices) for number, places in groups]
    order = np.argsort(np.concatenate([places for _, places in groups]))
    return {choice: np.concatenate([each[choice] for each in found])[order] for choice in choices}


def baselines(mapper_of: Mappers, truth: Truth) -> Record:
    """What each pixel's position gives alone and, for a preset, what its bands give alone.

    A scene without training labels has no nearest one.
    """
    mappers = {number: mapper_of(number) for number, _ in by_scene(truth.scene_of)}
    first = next(iter(mappers.values()))
    objective = first.objective

    def unlabelled(number: int) -> Mapper:
        return Mapper(first.network, objective, truth.scenes[number], None)

    tests = {}
    if all(mapper.known for mapper in mappers.values()):
        tests["nearest_label"] = _nearest_labels(mappers, truth)
    if first.network.own is None:
        tests["single_pixel"] = batches(unlabelled, Choice(False, 0.0), truth)
    score = objective.score
    return {f"{name}_{score}": objective.tested(test)[0][score] for name, test in tests.items()}


def _nearest_labels(mappers: dict[int, Mapper], truth: Truth) -> Iterator[Batch]:
    for number, places in by_scene(truth.scene_of):
        known = mappers[number].known
        objective = mappers[number].objective
        assert known
        width = truth.scenes[number].shape[1]
        tree = spatial.KDTree(np.transpose(np.divmod(known.pixels, width)))
        for start in range(0, len(places), _BATCH):
            batch = places[start : start + _BATCH]
            _, nearest = tree.query(np.transpose(np.divmod(truth.pixels[batch], width)))
            copied = np.nan_to_num(objective.estimates_for(known.targets[nearest]))
            yield objective.outputs_for(copied), truth.targets[batch]


def of_map(confusion: ArrayLike, objective: Objective) -> Record:
    """The scores that only a map has, under their keys in the metrics."""
    return {f"test_{key}": value for key, value in map_scores(confusion, objective.names).items()}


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
            record |= {"test_kappa": None, "test_mean_iou": None}
    metrics.results |= objective.tested([])[1]
    metrics.test_std = None


def errors(objective: Objective, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Of each pixel."""
    if objective.has_classes:
        return 1.0 * (objective.guess(outputs) != targets)
    return np.nanmean(np.square((objective.guess(outputs) - targets) / objective.std), axis=1)
