"""Split the labelled pixels for training, validation and testing.

A shape is one polygon, scribble or point. Its pixels are strongly correlated, so the splits are
grouped by shape or by scene. `strata` has the class of each pixel.
"""

from collections import Counter

import numpy as np

from ...data.splits import shuffled_classes
from .examples import by_scene
from .presets import PixelSpec

_HELD_SHARE = 0.25
_MAX_VALIDATION_PIXELS = 20_000
_MIN_SCENES = 3  # With fewer, shapes are held out in place of whole scenes.
_FOLDS = 3
_MIN_EPOCH_SIZE = 12_800
_MAX_EPOCH_SIZE = 51_200


def at_random(strata: np.ndarray, share: float | None, count: int | None, seed: int) -> np.ndarray:
    """A stratified training mask: that share of each class, or that count but at most a half."""
    is_train = np.zeros(len(strata), bool)
    for members in shuffled_classes(strata, seed):
        if count:
            wanted = min(count, len(members) // 2)
        else:
            wanted = int(np.ceil((share or 0) * len(members)))
        size = max(1, min(wanted, len(members) - 1))
        is_train[members[:size]] = True
    return is_train


def hold_out_shapes(
    strata: np.ndarray, shapes: np.ndarray, positions: np.ndarray, seed: int
) -> np.ndarray:
    """A validation mask with a quarter of each class's shapes, and at most 2/3 of its pixels.

    Of a class with one shape, one end of the shape is held out. That is good enough to choose the
    smoothing, but not for a score. `positions` are `[n, 2]` rows and columns.
    """
    is_held = np.zeros(len(strata), bool)
    random = np.random.default_rng(seed)
    for members in shuffled_classes(strata, seed):
        _, shape_of, sizes = np.unique(shapes[members], return_inverse=True, return_counts=True)
        max_pixels = 2 * len(members) / 3
        max_shapes = max(1, round(_HELD_SHARE * len(sizes)))
        order = random.permutation(len(sizes))
        order = order[sizes[order] <= max_pixels][:max_shapes]
        held_shapes = order[np.cumsum(sizes[order]) <= max_pixels]
        held = members[np.isin(shape_of, held_shapes)]
        if not len(held) and len(members) > 1:
            held = members[_one_end(positions[members], random)]
        is_held[held] = True
    return is_held


def _one_end(positions: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The indices of the quarter of a shape's pixels at a random end of its longer axis."""
    axis = np.ptp(positions, axis=0).argmax()
    direction = random.choice([-1, 1])
    order = np.argsort(direction * positions[:, axis], kind="stable")
    return order[: max(1, len(positions) // 4)]


def hold_out(
    strata: np.ndarray, scene_of: np.ndarray, shapes: np.ndarray, positions: np.ndarray, seed: int
) -> np.ndarray:
    """A validation mask of whole scenes, and of shapes of the classes that those scenes lack."""
    is_held = hold_out_scenes(strata, scene_of, seed)
    is_lacking = ~np.isin(strata, strata[is_held])
    if is_lacking.any():
        is_held |= is_lacking & hold_out_shapes(strata, shapes, positions, seed)
    return is_held


def hold_out_scenes(strata: np.ndarray, scene_of: np.ndarray, seed: int) -> np.ndarray:
    """A validation mask with a quarter of the scenes, or up to half if that covers more classes.

    Every class stays in training. Of fewer than three scenes, none is held out.
    """
    classes = {number: set(strata[indices].tolist()) for number, indices in by_scene(scene_of)}
    if len(classes) < _MIN_SCENES:
        return np.zeros(len(strata), bool)
    wanted = max(1, round(_HELD_SHARE * len(classes)))
    training_scenes = Counter(k for each in classes.values() for k in each)
    held: list[int] = []
    held_classes: set[int] = set()
    for number in np.random.default_rng(seed).permutation(list(classes)).tolist():
        present = classes[number]
        adds_class = not present <= held_classes
        has_room = len(held) < len(classes) // 2
        is_useful = len(held) < wanted or (adds_class and has_room)
        if is_useful and all(training_scenes[k] > 1 for k in present):
            held.append(number)
            held_classes |= present
            training_scenes.subtract(present)
    return np.isin(scene_of, held)


def folds(strata: np.ndarray, scene_of: np.ndarray, shapes: np.ndarray, seed: int) -> np.ndarray:
    """The fold of each pixel, for cross-validation that is grouped by scene or else by shape.

    Every class trains in every fold. So one that has a single shape gets −1, and is never held out.
    """
    random = np.random.default_rng(seed)
    if len(np.unique(scene_of)) >= _MIN_SCENES:
        fold_of = _assign_folds(scene_of, 0, random)
    else:
        fold_of = np.full(len(strata), -1)
    for stratum in np.unique(strata):
        members = np.flatnonzero(strata == stratum)
        if np.ptp(fold_of[members]) > 0:  # Its scenes already lie in several folds.
            continue
        if np.ptp(shapes[members]) > 0:
            fold_of[members] = _assign_folds(shapes[members], stratum, random)
        else:
            fold_of[members] = -1
    return fold_of


def _assign_folds(groups: np.ndarray, first_fold: int, random: np.random.Generator) -> np.ndarray:
    """Shuffle the groups, and assign them to the folds in turn."""
    distinct, group_of = np.unique(groups, return_inverse=True)
    ranks = random.permutation(len(distinct))
    return (first_fold + ranks[group_of]) % _FOLDS


def with_one_shape(strata: np.ndarray, shapes: np.ndarray) -> list[int]:
    """The classes with only one shape, which cannot be both trained on and held out."""
    return [int(k) for k in np.unique(strata) if np.ptp(shapes[strata == k]) == 0]


def subsample_validation(held: np.ndarray, seed: int) -> np.ndarray:
    """More validation pixels would cost time, and hardly improve the estimate."""
    return np.sort(np.random.default_rng(seed).permutation(held)[:_MAX_VALIDATION_PIXELS])


def epoch_examples(
    train: np.ndarray, strata: np.ndarray, spec: PixelSpec, seed: int, is_fold: bool
) -> np.ndarray:
    """The pixels of one epoch, with rare classes oversampled.

    A class's share is proportional to a power of its size. A cross-validation fold only has to rank
    the candidates, so its epoch is half as long.
    """
    min_size = _MIN_EPOCH_SIZE
    if spec.choice.context:
        min_size *= 3  # The context network learns more slowly.
        power = 0.5
    elif spec.is_photo:
        power = 0.0  # The length of a scribble says nothing about the size of its object.
    else:
        power = 0.75
    total = np.clip(len(train), min_size, _MAX_EPOCH_SIZE)
    if is_fold:
        total = total / 2
    classes = shuffled_classes(strata[train], seed)
    weights = np.array([len(members) for members in classes]) ** power
    counts = (total * weights / weights.sum()).astype(int).clip(1)
    repeated = [np.resize(members, count) for members, count in zip(classes, counts, strict=True)]
    return train[np.concatenate(repeated)]


def are_scattered(shapes: np.ndarray) -> bool:
    """Whether the labels are mostly single points, and not polygons or scribbles."""
    return len(np.unique(shapes)) > 0.3 * len(shapes)
