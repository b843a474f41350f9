"""The sample scene: three textures from scikit-image, with two scribbles on each."""

import numpy as np
from scipy import ndimage
from skimage import data, draw

from ..tasks.pixels.io.opening import open_scene
from .canvas import Canvas, Painting

_NAMES = {1: "gravel", 2: "brick", 3: "grass"}
# Straight lines: the label, then the row and the column of each end.
_SCRIBBLES = (
    (2, 40, 60, 90, 200),
    (2, 50, 330, 30, 460),
    (3, 400, 40, 470, 150),
    (3, 440, 330, 380, 470),
    (1, 220, 190, 230, 300),
    (1, 300, 210, 290, 310),
)


def sample() -> Painting:
    rows, columns = np.indices((512, 512))
    is_grass = rows > 256 + 50 * np.sin(columns / 60)
    is_gravel = np.hypot(rows - 256, columns - 256) < 120
    image = np.select([is_gravel, is_grass], [data.gravel(), data.grass()], data.brick())
    lines = np.zeros(image.shape, np.uint16)
    for value, *ends in _SCRIBBLES:
        lines[draw.line(*ends)] = value
    scene = open_scene(image)
    scene.name = "sample"
    return Painting([Canvas(scene.name, scene, ndimage.maximum_filter(lines, 5))], _NAMES)
