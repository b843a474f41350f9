"""From a scene's bands to a few features, by what its pixels and its training labels show."""

import math
import zlib
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import linalg

from ...data.rasters.base import strips
from .examples import by_scene
from .io.scene import Scene
from .presets import PixelSpec

_MOST_COMPONENTS, _MOST_GUIDES = 32, 16
_SHRINKAGE = 0.1
_PATCH, _PATCHES = 64, 6
SMALL_SIDE = 8 * _PATCH
_WHOLE_SCENES = 8
_OPPONENTS = np.array([[0.3, 1, 0.5], [0.59, -1, 0.5], [0.11, 0, -1]])  # Light, red and yellow.


def widths(num_bands: int, num_classes: int | None, is_photo: bool) -> dict[str, int]:
    """Of the features and of the guide."""
    components = min(num_bands, _MOST_COMPONENTS)
    if is_photo or num_classes is None:
        return {"num_signals": components, "num_guides": min(components, _MOST_GUIDES)}
    discriminants = min(num_bands, num_classes - 1, _MOST_GUIDES)
    return {"num_signals": components + discriminants, "num_guides": discriminants}


def is_small(scene: Scene) -> bool:
    return max(scene.shape) <= SMALL_SIDE


def patches(scene: Scene, pixels: np.ndarray) -> Iterator[np.ndarray]:
    """A small scene whole. Of a large one, a lattice of patches and some at the given pixels."""
    if is_small(scene):
        yield scene.read(slice(0, scene.shape[0]), slice(0, scene.shape[1]))
        return
    sides = (np.linspace(0, side, _PATCHES + 2)[1:-1].astype(int) for side in scene.shape)
    lattice = np.stack(np.meshgrid(*sides, indexing="ij"), axis=-1).reshape(-1, 2)
    chosen = np.divmod(pixels[:: max(1, len(pixels) // 16)], scene.shape[1])
    for corner in (np.r_[lattice, np.transpose(chosen)] - _PATCH // 2).clip(0).tolist():
        bottom, right = np.minimum(np.add(corner, _PATCH), scene.shape).tolist()
        yield scene.read(slice(corner[0], bottom), slice(corner[1], right))


def sample_of(
    scenes: Sequence[Scene], scene_of: np.ndarray, pixels: np.ndarray
) -> list[np.ndarray]:
    """The `patches` of the scenes that hold those pixels. Of many, only a band of each's rows."""
    groups = list(by_scene(scene_of))
    share = min(1, _WHOLE_SCENES / len(groups))
    sample = []
    for place, (number, own) in enumerate(groups):
        for patch in patches(scenes[number], pixels[own]):
            height = max(2, math.ceil(share * len(patch)))
            has_data = np.flatnonzero(~np.isnan(patch[..., 0]).all(axis=1))
            middle = has_data[len(has_data) * place // len(groups)] if len(has_data) else 0
            top = max(0, min(middle, len(patch) - height))
            sample.append(patch[top : top + height].copy())
    return sample


def fingerprint(scene: Scene, pixels: np.ndarray) -> int:
    """Tells the scene whose `pixels` were labelled from others, by its `patches` alone."""
    value = zlib.crc32(repr(tuple(map(int, scene.shape))).encode())
    for patch in patches(scene, pixels[pixels < scene.shape[0] * scene.shape[1]]):
        value = zlib.crc32(np.nan_to_num(patch).tobytes(), value)
    return value


def scene_checksum(scene: Scene) -> int:
    """Of every value."""
    value = 0
    for rows in strips(scene.shape, scene.num_bands):
        value = zlib.crc32(scene.read(rows, slice(0, scene.shape[1])).data, value)
    return value


def projections(
    spec: PixelSpec, seen: list[np.ndarray], x: np.ndarray, labels: np.ndarray | None
) -> dict[str, np.ndarray]:
    """The buffers of a `PixelNetwork`, from `patches` and the bands of some training pixels.

    The features are principal components and, with class `labels`, Fisher's discriminants.
    """
    pixels = np.concatenate([patch.reshape(-1, spec.num_bands) for patch in seen])
    pixels = pixels[~np.isnan(pixels[:, 0])]
    pixels = pixels[:: max(1, pixels.size >> 22)].astype(float)
    mean, std = pixels.mean(axis=0), pixels.std(axis=0)
    scale = np.divide(1, std, out=np.zeros_like(std), where=std > 1e-7 * abs(mean))
    if spec.is_photo and spec.num_bands == len(_OPPONENTS):
        features, guide = _unit(_OPPONENTS, pixels, axis=0), _OPPONENTS * [1, 1.5, 1.5]
    else:
        z = (pixels - mean) * scale
        variances, axes = np.linalg.eigh(z.T @ z / len(z))
        variances, axes = variances[::-1][:_MOST_COMPONENTS], axes[:, ::-1][:, :_MOST_COMPONENTS]
        guide = scale[:, None] * axes[:, : spec.num_guides]
        # Half whitened: the weak components hold detail, but also the noise.
        features = _unit(scale[:, None] * axes / variances.clip(1e-6) ** 0.25, pixels)
        if labels is not None and not spec.is_photo:
            guide = scale[:, None] * _discriminants((x - mean) * scale, labels, spec.num_guides)
            features = np.c_[features, _unit(guide, pixels)]
    steps = [np.diff(patch @ guide, axis=axis) for patch in seen for axis in (0, 1)]
    squares = np.concatenate([np.square(step).sum(axis=-1).ravel() for step in steps])
    squares = squares[~np.isnan(squares)]
    guide = guide / (np.sqrt(squares.mean()) if squares.any() else 1)
    features = np.diag(scale) if spec.layer == "own" else features
    return {"mean": mean, "std": std, "to_features": features, "to_guide": guide}


def _unit(matrix: np.ndarray, pixels: np.ndarray, axis: int | None = None) -> np.ndarray:
    """Scaled so that the projected pixels have a variance of 1, in each column or on average."""
    variances = (pixels @ matrix).var(axis=0)
    variances = variances.clip(1e-4 * variances.max()) if axis == 0 else variances.mean()
    return matrix / np.where(variances > 0, variances, 1) ** 0.5


def _discriminants(z: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    classes, places = np.unique(labels, return_inverse=True)
    means = np.array([z[places == place].mean(axis=0) for place in range(len(classes))])
    within, between = z - means[places], means - means.mean(axis=0)
    scatter, identity = within.T @ within / len(z), np.eye(z.shape[1])
    scatter += (_SHRINKAGE / (1 - _SHRINKAGE) * scatter.trace() / len(scatter) + 1e-6) * identity
    return linalg.eigh(between.T @ between, scatter)[1][:, ::-1][:, :count]
