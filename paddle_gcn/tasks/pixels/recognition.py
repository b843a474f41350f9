"""Find a run's training pixels again, in a scene that may have been edited, cropped or padded.

This keeps them out of test scores. A run stores landmarks: hashes (digests) of small squares in and
near its training pixels. Equal digests in another scene vote for an offset between the two scenes.
An offset is accepted if far more landmarks agree than chance explains. Only windows around labels
are read.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from ...data import digests
from ...runs.folder import Arrays
from .bands import fingerprint
from .examples import by_scene
from .io.scene import Scene
from .windows import Window, covering_windows, tile_side

Offset = tuple[int, int]  # Rows and columns, from the training scene to the given one.

# For each side of a square, the share of landmarks that must agree. Single pixels survive
# scattered edits, but are often equal at another date too. Large squares are equal only in a copy.
_MIN_AGREEMENT = {1: 0.5, 2: 0.05, 4: 0.02, 8: 0.01}
_MIN_BITS = 64  # The evidence that an offset needs beyond chance.
_STANDARD_ERRORS = 6
_MARGIN = 48
_LANDMARKS = 1 << 16  # About this many on a regular grid, and at most this many at training pixels.
_MIN_LANDMARKS = 1 << 12
_WHOLE_SCENES = 4  # With more scenes, each gets fewer landmarks.
_CANDIDATES = 8
_UNKNOWN = 0  # The digest of a square that lacks some data.


def split_of(scenes: Sequence[Scene], scene_of: np.ndarray, pixels: np.ndarray) -> Arrays:
    """A record for each scene with training pixels. The keys of all but the first have a prefix."""
    groups = list(by_scene(scene_of))
    budget = max(_MIN_LANDMARKS, _LANDMARKS * _WHOLE_SCENES // max(_WHOLE_SCENES, len(groups)))
    split: Arrays = {}
    for rank, (number, indices) in enumerate(groups):
        prefix = f"{rank}/" if rank else ""
        record = record_of(scenes[number], pixels[indices], budget)
        split |= {prefix + key: array for key, array in record.items()}
    return split


def records_in(split: Arrays) -> list[Arrays]:
    records: dict[str, Arrays] = {"": {}}
    for key, array in split.items():
        prefix, _, name = key.rpartition("/")
        records.setdefault(prefix, {})[name] = array
    return list(records.values())


def record_of(scene: Scene, pixels: np.ndarray, budget: int = _LANDMARKS) -> Arrays:
    """What a run stores of one scene's sorted training pixels."""
    width = scene.shape[1]
    windows = _windows(scene, pixels)
    area = sum(window.shape[0] * window.shape[1] for window in windows)
    step = int(np.ceil((area / budget) ** 0.5))
    sample = pixels[:: math.ceil(len(pixels) / budget)]
    positions = []
    found = []
    for window in windows:
        rows = np.arange(window.top, window.bottom, step)
        columns = np.arange(window.left, window.right, step)
        regular = (rows[:, None] * width + columns).ravel()
        chosen = np.union1d(regular, sample[window.find_inside(sample, width)])
        positions.append(chosen)
        found.append(_squares(scene, window)[:, window.to_local(chosen, width)])
    landmarks, first = np.unique(np.concatenate(positions), return_index=True)
    return {
        "pixels": pixels,
        "scene": np.array([fingerprint(scene, pixels)], np.int64),
        "width": np.array([width], np.int64),
        "landmarks": landmarks,
        "digests": np.ascontiguousarray(np.concatenate(found, axis=1)[:, first]),
    }


def was_trained_on(record: Arrays, scene: Scene, pixels: np.ndarray) -> np.ndarray:
    """For each of some pixels of a scene, whether it is a training pixel of the record."""
    if record["scene"].item() == fingerprint(scene, record["pixels"]):
        return np.isin(pixels, record["pixels"])
    width = record["width"].item()
    rows, columns = np.divmod(pixels, scene.shape[1])
    is_trained = np.zeros(len(pixels), bool)
    for down, across in _offsets(record, scene, _windows(scene, pixels)):
        is_inside = (across <= columns) & (columns < across + width)
        originals = (rows - down) * width + columns - across
        is_trained |= is_inside & np.isin(originals, record["pixels"])
    return is_trained


def _windows(scene: Scene, pixels: np.ndarray) -> list[Window]:
    found = covering_windows(pixels, scene.shape, tile_side(scene.num_bands), _MARGIN)
    return [window.widened(_MARGIN, scene.shape) for window, _ in found]


def _squares(scene: Scene, window: Window) -> np.ndarray:
    """`[sides, h · w]`: the digest of the square that has each pixel as its top left corner."""
    bands = scene.read(*window.slices)
    values = digests.of_rows(bands.reshape(-1, scene.num_bands)).reshape(window.shape)
    values |= np.uint64(1)  # So that no pixel's digest equals `_UNKNOWN`.
    values[np.isnan(bands[..., 0])] = _UNKNOWN
    squares = np.zeros((len(_MIN_AGREEMENT), *window.shape), np.uint64)
    for plane, side in zip(squares, _MIN_AGREEMENT, strict=True):
        half = side // 2
        if half:
            values = _combined(values[:-half], values[half:])
            values = _combined(values[:, :-half], values[:, half:])
        plane[: values.shape[0], : values.shape[1]] = values
    return squares.reshape(len(squares), -1)


def _combined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    is_known = (first != _UNKNOWN) & (second != _UNKNOWN)
    return digests.combined(first, second) * is_known  # `_UNKNOWN` is 0.


def _offsets(record: Arrays, scene: Scene, windows: list[Window]) -> Iterator[Offset]:
    """The offsets at which the windows hold a copy of the training scene, or of a part of it."""
    stored = record["digests"]
    landmarks = record["landmarks"]
    width = record["width"].item()
    candidates = {(0, 0), *_most_voted(record, scene, windows)}
    found = {offset: np.zeros_like(stored) for offset in candidates}
    for window in windows:
        squares = _squares(scene, window)
        for (down, across), given in found.items():
            original = Window(
                window.top - down, window.left - across, window.bottom - down, window.right - across
            )
            inside = original.find_inside(landmarks, width)
            seen = squares[:, original.to_local(landmarks[inside], width)]
            given[:, inside] = np.maximum(given[:, inside], seen)  # Windows overlap.
    for level, (side, min_share) in enumerate(_MIN_AGREEMENT.items()):
        _, inverse, counts = np.unique(stored[level], return_inverse=True, return_counts=True)
        copies = counts[inverse]
        is_informative = stored[level] != _UNKNOWN
        chances = copies / max(1, int(is_informative.sum()))
        if side > 1:  # Two dates may share a blank border, which would pass for a copied part.
            is_informative &= copies == 1
        for offset in list(found):
            given = found[offset][level]
            is_compared = is_informative & (given != _UNKNOWN)
            if _agree((stored[level] == given)[is_compared], chances[is_compared], min_share):
                del found[offset]
                yield offset


def _most_voted(record: Arrays, scene: Scene, windows: list[Window]) -> list[Offset]:
    """The candidate offsets. Only digests that are unique among the landmarks vote."""
    positions = np.transpose(np.divmod(record["landmarks"], record["width"].item()))
    voters = []
    for stored in record["digests"]:
        keys, first, counts = np.unique(stored, return_index=True, return_counts=True)
        is_distinct = (counts == 1) & (keys != _UNKNOWN)
        voters.append((keys[is_distinct], positions[first[is_distinct]]))
    votes: Counter[Offset] = Counter()
    for window in windows:
        for given, (keys, origins) in zip(_squares(scene, window), voters, strict=True):
            _, here, there = np.intersect1d(given, keys, return_indices=True)
            seen = np.transpose(np.divmod(here, window.shape[1])) + window[:2]
            offsets, counts = np.unique(seen - origins[there], axis=0, return_counts=True)
            for index in np.argsort(-counts)[:_CANDIDATES]:
                down, across = offsets[index].tolist()
                votes[down, across] += int(counts[index])
    return [offset for offset, _ in votes.most_common(_CANDIDATES)]


def _agree(is_equal: np.ndarray, chance: np.ndarray, min_share: float) -> bool:
    """Weight each landmark by its self-information, so that a common background proves nothing."""
    bits = -np.log2(chance)
    excess = bits @ (is_equal - chance)
    possible = bits @ (1 - chance)
    standard_error = np.sqrt(bits**2 @ (chance * (1 - chance)))
    return bool(excess >= max(min_share * possible, _MIN_BITS, _STANDARD_ERRORS * standard_error))
