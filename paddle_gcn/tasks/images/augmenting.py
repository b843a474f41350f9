"""Data augmentation: random affine, translation, horizontal flip, colour jitter and erasing."""

import numpy as np

from ...ops.kernels.images.warp import warp
from ...specs import Recipe

# The usual name of each augmentation, by its field in `Recipe`.
_NAMES = {
    "warp": "random affine",
    "shift": "translation",
    "mirror": "horizontal flip",
    "recolour": "colour jitter",
    "erase": "random erasing",
}


def augmentations_of(recipe: Recipe) -> list[str]:
    """The names of the augmentations that a recipe turns on."""
    return [name for field, name in _NAMES.items() if getattr(recipe, field)]


def augmented(images: np.ndarray, recipe: Recipe, random: np.random.Generator) -> np.ndarray:
    """An augmented copy of `[B, H, W, C]` floats."""
    count, height, width, _ = images.shape
    images = warp(images, random_affine_matrices(count, (height, width), recipe, random))
    means = images.mean(axis=(1, 2, 3), keepdims=True)
    if recipe.recolour:
        images = _colour_jitter(images, means, recipe.recolour, random)
    if recipe.erase:
        _erase_patches(images, means, recipe.erase, random)
    return images


def _colour_jitter(
    images: np.ndarray, means: np.ndarray, strength: float, random: np.random.Generator
) -> np.ndarray:
    """Scale the brightness, contrast and saturation. The hue stays, since a class may need it."""
    count, _, _, channels = images.shape
    factors = random.uniform(1 - strength, 1 + strength, (3, count, 1, 1, 1))
    brightness, contrast, saturation = factors.astype(images.dtype)
    grey = images @ np.full((channels, 1), 1 / channels, images.dtype)
    return brightness * (means + contrast * (grey - means + saturation * (images - grey)))


def _erase_patches(
    images: np.ndarray, means: np.ndarray, side_share: float, random: np.random.Generator
) -> None:
    """In about half of the images, overwrite one rectangle with the image's mean."""
    count, height, width, _ = images.shape
    patch_size = np.rint(side_share * np.array([height, width])).astype(int)
    corners = random.integers(0, [height, width], (count, 2)) - patch_size // 2
    for index in np.flatnonzero(random.random(count) < 0.5):
        top, left = corners[index].clip(0)
        bottom, right = corners[index] + patch_size
        images[index, top:bottom, left:right] = means[index]


def random_affine_matrices(
    count: int, size: tuple[int, ...], recipe: Recipe, random: np.random.Generator
) -> np.ndarray:
    """`[count, 2, 3]` transforms of (row, column, 1) about the centre of images of that size."""
    strength = np.full(count, recipe.warp, float)
    if recipe.unwarped:
        strength[random.random(count) < recipe.unwarped] = 0
    rotation, zoom, down, right = strength * random.uniform(-1, 1, (4, count))
    angle = np.radians(10) * rotation
    cos = np.cos(angle)
    sin = np.sin(angle)
    scale = 1 + 0.1 * zoom
    top = [scale * cos, -scale * sin, 0.05 * size[0] * down]
    bottom = [scale * sin, scale * cos, 0.05 * size[1] * right]
    matrices = np.array([top, bottom]).transpose(2, 0, 1)
    if recipe.shift:  # By whole pixels, so that no interpolation blurs the image.
        max_shift = np.rint(recipe.shift * np.array(size[:2])).astype(int)
        matrices[:, :, 2] += random.integers(-max_shift, max_shift + 1, (count, 2))
    if recipe.mirror:
        matrices[:, :, 1] *= random.choice([-1, 1], (count, 1))
    return matrices
