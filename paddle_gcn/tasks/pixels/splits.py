"""Which labelled pixels train, validate and test."""

from collections import Counter

import numpy as np

from ...data.splits import shuffled_classes
from .examples import by_scene
from .presets import PixelSpec

_HELD_SHARE, _MOST_HELD = 0.25, 20_000
_FEWEST_SCENES = 3
_FOLDS = 3
_FEWEST_DRAWS, _MOST_DRAWS = 12_800, 51_200  # In an epoch.


def at_random(strata: np.ndarray, share: float | None, count: int | None, seed: int) -> np.ndarray:
    """Whether each pixel trains: that share of each class, or that count but at most a half."""
    is_chosen = np.zeros(len(strata), bool)
    for members in shuffled_classes(strata, seed):
        wanted = min(count, len(members) // 2) if count else np.ceil((share or 0) * len(members))
        is_chosen[members[: max(1, min(int(wanted), len(members) - 1))]] = True
    return is_chosen


def hold_out_shapes(
    strata: np.ndarray, shapes: np.ndarray, places: np.ndarray, seed: int
) -> np.ndarray:
    """Whether each pixel is held out.

    A quarter of each class's shapes is held out, with at most two thirds of its pixels. A class
    with one shape gives one end of it, which is fit for choosing the smoothing, but not for a
    score. `places` are `[n, 2]` rows and columns.
    """
    is_held = np.zeros(len(strata), bool)
    random = np.random.default_rng(seed)
    for members in shuffled_classes(strata, seed):
        _, owners, sizes = np.unique(shapes[members], return_inverse=True, return_counts=True)
        most, order = 2 * len(members) / 3, random.permutation(len(sizes))
        order = order[sizes[order] <= most][: max(1, round(_HELD_SHARE * len(sizes)))]
        held = members[np.isin(owners, order[np.cumsum(sizes[order]) <= most])]
        if not len(held) and len(members) > 1:
            along = places[members, np.ptp(places[members], axis=0).argmax()] * random.choice(
                [-1, 1]
            )
            held = members[np.argsort(along, kind="stable")[: max(1, len(members) // 4)]]
        is_held[held] = True
    return is_held


def hold_out(
    strata: np.ndarray, scene_of: np.ndarray, shapes: np.ndarray, places: np.ndarray, seed: int
) -> np.ndarray:
    """Whether each pixel is held out: whole scenes, and shapes of the classes that those lack."""
    is_held = hold_out_scenes(strata, scene_of, seed)
    is_lacking = ~np.isin(strata, strata[is_held])
    if is_lacking.any():
        is_held |= is_lacking & hold_out_shapes(strata, shapes, places, seed)
    return is_held


def hold_out_scenes(strata: np.ndarray, scene_of: np.ndarray, seed: int) -> np.ndarray:
    """Of three or more scenes a quarter, and more if they add a class. Every class still trains."""
    classes = {number: set(strata[own].tolist()) for number, own in by_scene(scene_of)}
    if len(classes) < _FEWEST_SCENES:
        return np.zeros(len(strata), bool)
    wanted = max(1, round(_HELD_SHARE * len(classes)))
    training = Counter(k for each in classes.values() for k in each)
    held: list[int] = []
    tested: set[int] = set()
    for number in np.random.default_rng(seed).permutation(list(classes)).tolist():
        own = classes[number]
        is_useful = len(held) < wanted or (not own <= tested and 2 * len(held) + 2 <= len(classes))
        if is_useful and all(training[k] > 1 for k in own):
            held.append(number)
            tested |= own
            training.subtract(own)
    return np.isin(scene_of, held)


def folds(strata: np.ndarray, scene_of: np.ndarray, shapes: np.ndarray, seed: int) -> np.ndarray:
    """The fold of each pixel, for cross-validation over whole scenes or else over whole shapes.

    Every class trains in every fold. So one that has a single shape gets −1, and is never held out.
    """
    random = np.random.default_rng(seed)
    has_scenes = len(np.unique(scene_of)) >= _FEWEST_SCENES
    fold_of = _dealt(scene_of, 0, random) if has_scenes else np.full(len(strata), -1)
    for stratum in np.unique(strata):
        members = np.flatnonzero(strata == stratum)
        if np.ptp(fold_of[members]) > 0:
            continue
        has_several = np.ptp(shapes[members]) > 0
        fold_of[members] = _dealt(shapes[members], stratum, random) if has_several else -1
    return fold_of


def _dealt(groups: np.ndarray, first: int, random: np.random.Generator) -> np.ndarray:
    """The groups go to the folds in turn, in a random order."""
    numbers, owners = np.unique(groups, return_inverse=True)
    return (first + random.permutation(len(numbers)))[owners] % _FOLDS


def with_one_shape(strata: np.ndarray, shapes: np.ndarray) -> list[int]:
    """The classes that cannot both train and hold out a whole shape."""
    return [int(k) for k in np.unique(strata) if np.ptp(shapes[strata == k]) == 0]


def some_held(held: np.ndarray, seed: int) -> np.ndarray:
    """More than these would cost time, and tell no more."""
    return np.sort(np.random.default_rng(seed).permutation(held)[:_MOST_HELD])


def drawn(
    train: np.ndarray, strata: np.ndarray, spec: PixelSpec, seed: int, is_fold: bool
) -> np.ndarray:
    """The pixels of an epoch. Rare classes come more often than they were labelled.

    A fold only has to rank the candidates, so it gets half as many.
    """
    # The context network learns more slowly. A stroke's length says nothing of its object's size.
    length, power = (3, 0.5) if spec.choice.context else (1, 0.0 if spec.is_photo else 0.75)
    classes = shuffled_classes(strata[train], seed)
    shares = np.array([len(members) for members in classes]) ** power
    total = np.clip(len(train), length * _FEWEST_DRAWS, _MOST_DRAWS) * (0.5 if is_fold else 1)
    counts = total * shares / shares.sum()
    return train[np.concatenate([*map(np.resize, classes, counts.astype(int).clip(1))])]


def are_scattered(shapes: np.ndarray) -> bool:
    """Whether the labels are single points, and not polygons or strokes."""
    return len(np.unique(shapes)) > 0.3 * len(shapes)
