"""Random changes to the training images."""

import numpy as np


def random_maps(shape: tuple[int, ...], size: float, random: np.random.Generator) -> np.ndarray:
    """`[n, 2, 3]` affine maps about the centre. Size 1 is ±10°, ±10% in scale and ±5% in place."""
    angle, zoom, down, right = size * random.uniform(-1, 1, (4, shape[0]))
    cos, sin = np.cos(np.radians(10) * angle), np.sin(np.radians(10) * angle)
    scale = 1 + 0.1 * zoom
    top = [scale * cos, -scale * sin, 0.05 * shape[1] * down]
    bottom = [scale * sin, scale * cos, 0.05 * shape[2] * right]
    return np.array([top, bottom]).transpose(2, 0, 1)
