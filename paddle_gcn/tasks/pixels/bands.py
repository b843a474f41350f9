"""Project a scene's bands to features and to a guide, and take samples and checksums of a scene.

The features are the networks' input. The guide is a second projection, whose distances set the edge
weights of the smoothing and the regions of the context network.
"""

import math
import zlib
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import linalg

from ...data.rasters.base import strips
from .examples import by_scene
from .io.scene import Scene
from .presets import PixelSpec

_MAX_COMPONENTS = 32
_MAX_GUIDES = 16
_SHRINKAGE = 0.1  # Of the within-class covariance towards the identity.
_PATCH_SIDE = 64
_PATCHES_PER_SIDE = 6
SMALL_SIDE = 8 * _PATCH_SIDE  # A scene up to this size is read whole.
_WHOLE_SCENES = 8  # The sample of any number of scenes is about as large as that of so many.
# From RGB to opponent colours: luminance, red against green, and yellow against blue.
_OPPONENTS = np.array([[0.3, 1, 0.5], [0.59, -1, 0.5], [0.11, 0, -1]])


def widths(num_bands: int, num_classes: int | None, is_photo: bool) -> dict[str, int]:
    """The numbers of channels of the features and of the guide, as fields of `PixelSpec`."""
    components = min(num_bands, _MAX_COMPONENTS)
    if is_photo or num_classes is None:
        return {"num_signals": components, "num_guides": min(components, _MAX_GUIDES)}
    discriminants = min(num_bands, num_classes - 1, _MAX_GUIDES)
    return {"num_signals": components + discriminants, "num_guides": discriminants}


def is_small(scene: Scene) -> bool:
    return max(scene.shape) <= SMALL_SIDE


def patches(scene: Scene, pixels: np.ndarray) -> Iterator[np.ndarray]:
    """Yield a small scene whole. Of a large one, yield a grid of patches and some at `pixels`."""
    if is_small(scene):
        yield scene.read(slice(0, scene.shape[0]), slice(0, scene.shape[1]))
        return
    ticks = (np.linspace(0, side, _PATCHES_PER_SIDE + 2)[1:-1].astype(int) for side in scene.shape)
    regular = np.stack(np.meshgrid(*ticks, indexing="ij"), axis=-1).reshape(-1, 2)
    stride = max(1, len(pixels) // 16)
    labelled = np.transpose(np.divmod(pixels[::stride], scene.shape[1]))
    corners = (np.r_[regular, labelled] - _PATCH_SIDE // 2).clip(0)
    for top, left in corners.tolist():
        bottom, right = np.minimum([top + _PATCH_SIDE, left + _PATCH_SIDE], scene.shape).tolist()
        yield scene.read(slice(top, bottom), slice(left, right))


def sample_patches(
    scenes: Sequence[Scene], scene_of: np.ndarray, pixels: np.ndarray
) -> list[np.ndarray]:
    """The `patches` of the scenes that hold those pixels.

    Of many scenes, only a strip of each patch is kept, at another height in each scene.
    """
    groups = list(by_scene(scene_of))
    share = min(1, _WHOLE_SCENES / len(groups))
    sample = []
    for rank, (number, indices) in enumerate(groups):
        for patch in patches(scenes[number], pixels[indices]):
            height = max(2, math.ceil(share * len(patch)))
            rows_with_data = np.flatnonzero(~np.isnan(patch[..., 0]).all(axis=1))
            top = 0
            if len(rows_with_data):
                row = rows_with_data[len(rows_with_data) * rank // len(groups)]
                top = max(0, min(row, len(patch) - height))
            sample.append(patch[top : top + height].copy())
    return sample


def fingerprint(scene: Scene, pixels: np.ndarray) -> int:
    """A quick checksum that identifies the scene whose `pixels` were labelled, by its `patches`."""
    value = zlib.crc32(repr(tuple(map(int, scene.shape))).encode())
    for patch in patches(scene, pixels[pixels < scene.shape[0] * scene.shape[1]]):
        value = zlib.crc32(np.nan_to_num(patch).tobytes(), value)
    return value


def scene_checksum(scene: Scene) -> int:
    """A checksum of every value of the scene."""
    value = 0
    for rows in strips(scene.shape, scene.num_bands):
        value = zlib.crc32(scene.read(rows, slice(0, scene.shape[1])).data, value)
    return value


def projections(
    spec: PixelSpec, sample: list[np.ndarray], x: np.ndarray, labels: np.ndarray | None
) -> dict[str, np.ndarray]:
    """Fit the buffers of a `PixelNetwork` to `sample` patches and the training pixels' bands `x`.

    The features are principal components (PCA) and, with class `labels`, linear discriminants
    (LDA). An RGB photo of one object gets opponent colours.
    """
    pixels = np.concatenate([patch.reshape(-1, spec.num_bands) for patch in sample])
    pixels = pixels[~np.isnan(pixels[:, 0])]
    stride = max(1, pixels.size >> 22)  # About 4 million values are enough.
    pixels = pixels[::stride].astype(float)
    mean = pixels.mean(axis=0)
    std = pixels.std(axis=0)
    scale = np.divide(1, std, out=np.zeros_like(std), where=std > 1e-7 * abs(mean))
    if spec.is_photo and spec.num_bands == len(_OPPONENTS):
        features = _unit_variance(_OPPONENTS, pixels, per_column=True)
        guide = _OPPONENTS * [1, 1.5, 1.5]
    else:
        variances, axes = _principal_components((pixels - mean) * scale)
        guide = scale[:, None] * axes[:, : spec.num_guides]
        # Whiten only halfway: the weak components hold detail, but also most of the noise.
        features = _unit_variance(scale[:, None] * axes / variances.clip(1e-6) ** 0.25, pixels)
        if labels is not None and not spec.is_photo:
            guide = scale[:, None] * _discriminants((x - mean) * scale, labels, spec.num_guides)
            features = np.c_[features, _unit_variance(guide, pixels)]
    if spec.layer == "own":  # A custom network gets the standardized bands.
        features = np.diag(scale)
    guide = guide / _neighbour_distance(guide, sample)
    return {"mean": mean, "std": std, "to_features": features, "to_guide": guide}


def _principal_components(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The largest variances of centred rows, in descending order, and their axes as columns."""
    variances, axes = np.linalg.eigh(z.T @ z / len(z))
    return variances[::-1][:_MAX_COMPONENTS], axes[:, ::-1][:, :_MAX_COMPONENTS]


def _neighbour_distance(projection: np.ndarray, sample: list[np.ndarray]) -> float:
    """The root mean square distance between adjacent projected pixels, or 1 if all are equal."""
    differences = [np.diff(patch @ projection, axis=axis) for patch in sample for axis in (0, 1)]
    squares = np.concatenate([np.square(each).sum(axis=-1).ravel() for each in differences])
    squares = squares[~np.isnan(squares)]
    if not squares.any():
        return 1.0
    return np.sqrt(squares.mean())


def _unit_variance(matrix: np.ndarray, pixels: np.ndarray, per_column: bool = False) -> np.ndarray:
    """Scale a projection so that its outputs have a variance of 1, on average or in each column."""
    variances = (pixels @ matrix).var(axis=0)
    variances = variances.clip(1e-4 * variances.max()) if per_column else variances.mean()
    return matrix / np.where(variances > 0, variances, 1) ** 0.5


def _discriminants(z: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """The `count` best axes of a linear discriminant analysis with shrinkage, as columns."""
    classes, class_of = np.unique(labels, return_inverse=True)
    means = np.array([z[class_of == k].mean(axis=0) for k in range(len(classes))])
    within = z - means[class_of]
    between = means - means.mean(axis=0)
    covariance = within.T @ within / len(z)
    ridge = _SHRINKAGE / (1 - _SHRINKAGE) * covariance.trace() / len(covariance) + 1e-6
    covariance += ridge * np.eye(z.shape[1])
    _, axes = linalg.eigh(between.T @ between, covariance)
    return axes[:, ::-1][:, :count]
