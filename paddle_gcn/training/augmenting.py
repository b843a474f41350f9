"""Random changes to the training images."""

import numpy as np

from ..specs import Recipe


def is_augmented(recipe: Recipe) -> bool:
    return bool(recipe.warp or recipe.shift or recipe.mirror)


def random_maps(
    count: int, size: tuple[int, ...], recipe: Recipe, random: np.random.Generator
) -> np.ndarray:
    """`[count, 2, 3]` affine maps of (row, column, 1) about the centre, for images of that size."""
    angle, zoom, down, right = recipe.warp * random.uniform(-1, 1, (4, count))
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
