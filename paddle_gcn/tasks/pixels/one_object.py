"""Whether the labels mark one large object against its background, as strokes on a photo do.

Such an object is best found by its colours, its position and strong smoothing, which would wipe out
small or repeated things. Held-out strokes cannot tell the two apart, but their layout can.
"""

import numpy as np
from scipy import ndimage, spatial

from .io.scene import Scene
from .windows import Window

_MOST_BANDS = 3
_MOST_SHAPES = 3
_LEAST_SPAN = 0.2  # Of the object's longest stroke, as a share of the scene's longer side.
_LEAST_EXTENT = 0.6  # The same, as a share of the extent of all the object's strokes.
_WIDEST_GAP = np.radians(150)  # Between the directions in which the object has background.
_MOST_INSIDE = 0.1  # The share of the background's labels that lie among the object's.
_RING = 4, 8  # Pixels from a stroke, where a thick class still has its own colours.
_LEAST_AGREEMENT = 0.55
_PROBES = 24
_MOST_POINTS = 4000


def marks_one_object(
    scene: Scene, pixels: np.ndarray, targets: np.ndarray, shapes: np.ndarray
) -> bool:
    classes = np.unique(targets)
    if len(classes) != 2 or scene.num_bands > _MOST_BANDS:
        return False
    places = np.transpose(np.divmod(pixels, scene.shape[1]))
    is_first = targets == classes[0]
    for is_object in (is_first, ~is_first):
        inner = places[is_object]
        is_large = _is_large(inner, shapes[is_object], max(scene.shape))
        if is_large and _is_surrounded(_thinned(inner), _thinned(places[~is_object])):
            return _are_thick(scene, places, is_object)
    return False


def _is_large(places: np.ndarray, shapes: np.ndarray, side: int) -> bool:
    numbers = np.unique(shapes)
    if len(numbers) > _MOST_SHAPES:
        return False
    longest = max(_extent(places[shapes == number]) for number in numbers)
    return longest >= max(_LEAST_SPAN * side, _LEAST_EXTENT * _extent(places))


def _extent(places: np.ndarray) -> float:
    return float(np.hypot(*np.ptp(places, axis=0)))


def _thinned(places: np.ndarray) -> np.ndarray:
    return places[:: max(1, len(places) // _MOST_POINTS)]


def _is_surrounded(inner: np.ndarray, outer: np.ndarray) -> bool:
    angles = np.sort(np.arctan2(*(outer - inner.mean(axis=0)).T))
    if np.diff(angles, append=angles[0] + 2 * np.pi).max() >= _WIDEST_GAP:
        return False
    corners = np.concatenate([inner + step for step in ([0, 0], [0, 0.5], [0.5, 0])])  # Never flat.
    facets = spatial.ConvexHull(corners).equations
    is_inside = (outer @ facets[:, :2].T + facets[:, 2] <= 0).all(axis=1)
    return bool(is_inside.mean() < _MOST_INSIDE)


def _are_thick(scene: Scene, places: np.ndarray, is_object: np.ndarray) -> bool:
    """Whether the pixels near each class's strokes are most like that class in colour."""
    samples = [_colours(scene, places[is_own]) for is_own in (is_object, ~is_object)]
    count = min(len(on) for on, _ in samples)
    labelled = [on[np.linspace(0, len(on) - 1, count).astype(int)] for on, _ in samples]
    trees = [spatial.KDTree(each) for each in labelled]
    for (_, near), own, other in zip(samples, trees, trees[::-1], strict=True):
        near = _thinned(near)
        if not len(near) or np.mean(own.query(near)[0] <= other.query(near)[0]) < _LEAST_AGREEMENT:
            return False
    return True


def _colours(scene: Scene, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of some labelled pixels, and of some in the ring around the labels."""
    on = []
    near = []
    for row, column in places[:: max(1, len(places) // _PROBES)].tolist():
        window = Window(row, column, row + 1, column + 1).widened(2 * _RING[1], scene.shape)
        bands = scene.read(slice(window.top, window.bottom), slice(window.left, window.right))
        within = places - window[:2]
        within = within[((within >= 0) & (within < window.shape)).all(axis=1)]
        is_unlabelled = np.ones(window.shape, bool)
        is_unlabelled[tuple(within.T)] = False
        distances = ndimage.distance_transform_edt(is_unlabelled)
        is_near = (distances >= _RING[0]) & (distances <= _RING[1]) & ~np.isnan(bands[..., 0])
        on.append(bands[~is_unlabelled])
        near.append(bands[is_near])
    return np.concatenate(on), np.concatenate(near)
