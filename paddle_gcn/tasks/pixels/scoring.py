"""Score a map and its baselines at the test pixels, one window at a time."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import spatial

from ...objectives import Objective
from ...objectives.base import Batch
from ...objectives.confusion import map_scores
from ...runs.records import Metrics, Record
from .examples import GroundTruth, by_scene
from .mapping import Mapper
from .network import PixelNetwork
from .presets import Choice
from .splits import are_scattered

Mappers = Callable[[int], Mapper]  # From a scene index to its mapper.

_BATCH = 8192
_PROBES = 8192
_PROBE_STEP = 8
_NEARBY = 48  # The largest distance of a probe from a label, in pixels.
_BASELINES = "nearest_label_", "single_pixel_"


def batches(mapper_of: Mappers, choice: Choice, truth: GroundTruth) -> Iterator[Batch]:
    for number, in_scene in by_scene(truth.scene_of):
        for indices, outputs in mapper_of(number).by_window(truth.pixels[in_scene], [choice]):
            yield outputs[choice], truth.targets[in_scene[indices]]


def outputs_at(
    mapper_of: Mappers, choices: Sequence[Choice], truth: GroundTruth
) -> dict[Choice, np.ndarray]:
    """For each choice, the outputs at all those pixels."""
    groups = list(by_scene(truth.scene_of))
    found = [mapper_of(number).at(truth.pixels[in_scene], choices) for number, in_scene in groups]
    order = np.argsort(np.concatenate([in_scene for _, in_scene in groups]))
    return {choice: np.concatenate([each[choice] for each in found])[order] for choice in choices}


def baselines(parts: Sequence[tuple[Mappers, GroundTruth]]) -> Record:
    """Score the nearest-label baseline and, for a preset, the unsmoothed pixel network.

    Each part is one fit with its test pixels. The first baseline is left out if a test scene has
    no training labels.
    """
    nearest = []
    single = []
    is_labelled = True
    for mapper_of, truth in parts:
        mappers = {number: mapper_of(number) for number, _ in by_scene(truth.scene_of)}
        first = next(iter(mappers.values()))
        is_labelled &= all(mapper.known for mapper in mappers.values())
        nearest.append(_nearest_labels(mappers, truth))
        single.append(_single_pixels(first.network, first.objective, truth))
    tests = {}
    if is_labelled:
        tests["nearest_label"] = itertools.chain(*nearest)
    if first.network.own is None:
        tests["single_pixel"] = itertools.chain(*single)
    objective = first.objective
    score = objective.score
    return {f"{name}_{score}": objective.tested(test)[0][score] for name, test in tests.items()}


def _single_pixels(
    network: PixelNetwork, objective: Objective, truth: GroundTruth
) -> Iterator[Batch]:
    def unlabelled(number: int) -> Mapper:
        return Mapper(network, objective, truth.scenes[number], known=None)

    return batches(unlabelled, Choice(context=False, spreading=0.0), truth)


def _nearest_labels(mappers: dict[int, Mapper], truth: GroundTruth) -> Iterator[Batch]:
    for number, in_scene in by_scene(truth.scene_of):
        known = mappers[number].known
        objective = mappers[number].objective
        assert known
        width = truth.scenes[number].shape[1]
        tree = spatial.KDTree(np.transpose(np.divmod(known.pixels, width)))
        for start in range(0, len(in_scene), _BATCH):
            batch = in_scene[start : start + _BATCH]
            _, nearest = tree.query(np.transpose(np.divmod(truth.pixels[batch], width)))
            copied = np.nan_to_num(objective.estimates_for(known.targets[nearest]))
            yield objective.outputs_for(copied), truth.targets[batch]


def of_map(confusion: ArrayLike, objective: Objective) -> Record:
    """The segmentation scores, IoU and kappa, under their keys in the metrics."""
    return {f"test_{key}": value for key, value in map_scores(confusion, objective.names).items()}


def boundary_share(mapper_of: Mappers, choice: Choice, truth: GroundTruth) -> float:
    """How often the map's class changes within 8 pixels, near those labels, as a mean over classes.

    It is low where the map's regions are large.
    """
    random = np.random.default_rng(0)
    pairs = []
    for number, in_scene in by_scene(truth.scene_of):
        mapper = mapper_of(number)
        shape = mapper.scene.shape
        count = math.ceil(_PROBES * len(in_scene) / len(truth.pixels))
        chosen = random.choice(truth.pixels[in_scene], count)
        # Each probe is a pair of pixels: one near a label, and one below it or to its right.
        starts = np.divmod(chosen, shape[1]) + random.integers(-_NEARBY, _NEARBY, (2, count))
        directions = random.permuted(np.resize([1, 0], (count, 2)), axis=1).T
        probes = np.stack([starts, starts + _PROBE_STEP * directions], axis=1)  # [axis, end, n]
        is_inside = ((probes.T >= 0) & (shape > probes.T)).all(axis=(1, 2))
        pixels = np.ravel_multi_index(tuple(probes[..., is_inside]), shape).ravel()
        outputs = mapper.at(pixels, [choice])[choice]
        classes = outputs.argmax(axis=1).reshape(2, -1)
        has_data = (np.ptp(outputs, axis=1) > 0).reshape(2, -1).all(axis=0)
        pairs.append(classes[:, has_data])
    first, second = np.concatenate(pairs, axis=1)
    shares = [np.mean(second[first == k] != k) for k in np.unique(first)]
    if not shares:
        return 1.0
    return float(np.mean(shares))


def range_over_shapes(errors: np.ndarray, shapes: np.ndarray) -> Record:
    """The accuracy on the worst and on the best shape. Single points have no such range."""
    if are_scattered(shapes):
        return {}
    _, shape_of, sizes = np.unique(shapes, return_inverse=True, return_counts=True)
    accuracies = 1 - np.bincount(shape_of, errors) / sizes
    return {"worst_shape": float(accuracies.min()), "best_shape": float(accuracies.max())}


def clear_validation(metrics: Metrics, objective: Objective) -> None:
    for record in (metrics.results, *metrics.trials):
        record[f"validation_{objective.score}"] = None


def clear_test(metrics: Metrics, objective: Objective) -> None:
    """Remove all test scores. An older checkpoint may have some from part of a training shape."""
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
    """Each pixel's error: 0 or 1 for classes, and otherwise the mean squared standardized error."""
    predicted = objective.predicted_targets(outputs)
    if objective.has_classes:
        return (predicted != targets).astype(float)
    return np.nanmean(np.square((predicted - targets) / objective.std), axis=1)
