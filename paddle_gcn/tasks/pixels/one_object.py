"""Detect scribbles that mark one large foreground object against its background, as on a photo.

Such an object is best segmented by colour, position and strong smoothing, which would erase small
or repeated objects. Validation cannot tell the two cases apart, but the scribbles' layout can.
"""

import numpy as np
from scipy import ndimage, spatial

from .io.scene import Scene
from .windows import Window

_MAX_BANDS = 3
_MAX_SHAPES = 3
# The object's longest scribble must span these shares of the scene's longer side, and of the extent
# of all the object's scribbles.
_MIN_SPAN = 0.2
_MIN_EXTENT = 0.6
_WIDEST_GAP = np.radians(150)  # The largest angle around the object without background labels.
_MAX_INSIDE = 0.1  # The share of background labels that may lie in the object's convex hull.
_RING = 4, 8  # At these distances from its scribbles, a thick class still has its own colours.
_MIN_AGREEMENT = 0.55  # The share of the ring's pixels whose nearest colour must be of that class.
_PROBES = 24
_MAX_POINTS = 4000


def marks_one_object(
    scene: Scene, pixels: np.ndarray, targets: np.ndarray, shapes: np.ndarray
) -> bool:
    classes = np.unique(targets)
    if len(classes) != 2 or scene.num_bands > _MAX_BANDS:
        return False
    positions = np.transpose(np.divmod(pixels, scene.shape[1]))
    is_first = targets == classes[0]
    for is_object in (is_first, ~is_first):
        inner = positions[is_object]
        outer = positions[~is_object]
        is_large = _is_large(inner, shapes[is_object], max(scene.shape))
        if is_large and _is_surrounded(_subsampled(inner), _subsampled(outer)):
            return _are_thick(scene, positions, is_object)
    return False


def _is_large(positions: np.ndarray, shapes: np.ndarray, side: int) -> bool:
    numbers = np.unique(shapes)
    if len(numbers) > _MAX_SHAPES:
        return False
    longest = max(_extent(positions[shapes == number]) for number in numbers)
    return longest >= max(_MIN_SPAN * side, _MIN_EXTENT * _extent(positions))


def _extent(positions: np.ndarray) -> float:
    return float(np.hypot(*np.ptp(positions, axis=0)))


def _subsampled(positions: np.ndarray) -> np.ndarray:
    return positions[:: max(1, len(positions) // _MAX_POINTS)]


def _is_surrounded(inner: np.ndarray, outer: np.ndarray) -> bool:
    angles = np.sort(np.arctan2(*(outer - inner.mean(axis=0)).T))
    if np.diff(angles, append=angles[0] + 2 * np.pi).max() >= _WIDEST_GAP:
        return False
    # Shifted copies give a straight scribble some area, which a convex hull needs.
    corners = np.concatenate([inner + step for step in ([0, 0], [0, 0.5], [0.5, 0])])
    facets = spatial.ConvexHull(corners).equations
    is_inside = (outer @ facets[:, :2].T + facets[:, 2] <= 0).all(axis=1)
    return bool(is_inside.mean() < _MAX_INSIDE)


def _are_thick(scene: Scene, positions: np.ndarray, is_object: np.ndarray) -> bool:
    """Whether the pixels near each class's scribbles are most like that class in colour."""
    samples = [_colours(scene, positions[is_own]) for is_own in (is_object, ~is_object)]
    count = min(len(on) for on, _ in samples)
    labelled = [on[np.linspace(0, len(on) - 1, count).astype(int)] for on, _ in samples]
    trees = [spatial.KDTree(each) for each in labelled]
    for (_, near), own, other in zip(samples, trees, trees[::-1], strict=True):
        near = _subsampled(near)
        if not len(near):
            return False
        own_distances, _ = own.query(near)
        other_distances, _ = other.query(near)
        if np.mean(own_distances <= other_distances) < _MIN_AGREEMENT:
            return False
    return True


def _colours(scene: Scene, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The colours of some labelled pixels, and those of some in the ring around the labels."""
    on = []
    near = []
    for row, column in positions[:: max(1, len(positions) // _PROBES)].tolist():
        window = Window(row, column, row + 1, column + 1).widened(2 * _RING[1], scene.shape)
        bands = scene.read(*window.slices)
        within = positions - window[:2]
        within = within[((within >= 0) & (within < window.shape)).all(axis=1)]
        is_unlabelled = np.ones(window.shape, bool)
        is_unlabelled[tuple(within.T)] = False
        distances = ndimage.distance_transform_edt(is_unlabelled)
        is_near = (distances >= _RING[0]) & (distances <= _RING[1]) & ~np.isnan(bands[..., 0])
        on.append(bands[~is_unlabelled])
        near.append(bands[is_near])
    return np.concatenate(on), np.concatenate(near)
