"""Random changes to the training images."""

import numpy as np

from ...ops.kernels.images.warp import warp
from ...specs import Recipe


def changes_of(recipe: Recipe) -> list[str]:
    names = "warp", "shift", "mirror", "recolour", "erase"
    return [name for name in names if getattr(recipe, name)]


def augmented(images: np.ndarray, recipe: Recipe, random: np.random.Generator) -> np.ndarray:
    """A changed copy of `[B, H, W, C]` floats."""
    count, *size, _ = images.shape
    images = warp(images, random_maps(count, tuple(size), recipe, random))
    means = images.mean(axis=(1, 2, 3), keepdims=True)
    if recipe.recolour:  # The hue stays, since it may be what tells the classes apart.
        factors = random.uniform(1 - recipe.recolour, 1 + recipe.recolour, (3, count, 1, 1, 1))
        brightness, contrast, saturation = factors.astype(images.dtype)
        grey = images @ np.full((images.shape[3], 1), 1 / images.shape[3], images.dtype)
        images = brightness * (means + contrast * (grey - means + saturation * (images - grey)))
    if recipe.erase:
        patch = np.rint(recipe.erase * np.array(size)).astype(int)
        corners = random.integers(0, size, (count, 2)) - patch // 2
        for number in np.flatnonzero(random.random(count) < 0.5):
            (top, left), (bottom, right) = corners[number].clip(0), corners[number] + patch
            images[number, top:bottom, left:right] = means[number]
    return images


def random_maps(
    count: int, size: tuple[int, ...], recipe: Recipe, random: np.random.Generator
) -> np.ndarray:
    """`[count, 2, 3]` affine maps of (row, column, 1) about the centre, for images of that size."""
    is_warped = random.random(count) >= recipe.unwarped if recipe.unwarped else True
    angle, zoom, down, right = recipe.warp * is_warped * random.uniform(-1, 1, (4, count))
    cos, sin = np.cos(np.radians(10) * angle), np.sin(np.radians(10) * angle)
    scale = 1 + 0.1 * zoom
    top = [scale * cos, -scale * sin, 0.05 * size[0] * down]
    bottom = [scale * sin, scale * cos, 0.05 * size[1] * right]
    maps = np.array([top, bottom]).transpose(2, 0, 1)
    if recipe.shift:  # By whole pixels, which blurs nothing.
        reach = np.rint(recipe.shift * np.array(size[:2])).astype(int)
        maps[:, :, 2] += random.integers(-reach, reach + 1, (count, 2))
    if recipe.mirror:
        maps[:, :, 1] *= random.choice([-1, 1], (count, 1))
    return maps
