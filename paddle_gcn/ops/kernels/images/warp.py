"""Affine transforms of a batch of images, for random affine augmentation."""

import numpy as np

from ..runtime.compiling import Dense2, Dense3, Kernel
from ..runtime.simd import address, at
from ..runtime.threads import launch, parts_for, share


def warp(images: np.ndarray, maps: np.ndarray) -> np.ndarray:
    """Resample `[B, H, W, C]` with bilinear interpolation, replicating the border.

    `maps` has a `[2, 3]` matrix for each image. It maps (row, column, 1) in the output to
    (row, column) in the input, both measured from the centre.
    """
    batch, height, width, channels = images.shape
    flat = np.ascontiguousarray(images).reshape(batch, height * width, channels)
    out = np.empty_like(flat)
    maps = np.ascontiguousarray(maps.reshape(batch, 6), images.dtype)
    launch(_warp, images.dtype, parts_for(64 * images.size), flat, height, width, maps, out)
    return out.reshape(images.shape)


@Kernel
def _warp(
    part: int, parts: int, images: Dense3, height: int, width: int, maps: Dense2, out: Dense3
) -> None:
    channels = images.shape[2]
    centre_y = (height - 1) / 2
    centre_x = (width - 1) / 2
    start, stop = share(len(images), part, parts)
    for sample in range(start, stop):
        source = at(address(images), sample * height * width * channels)
        target = at(address(out), sample * height * width * channels)
        yy, yx, y_shift, xy, xx, x_shift = maps[sample]
        for row in range(height):
            y_start = yy * (row - centre_y) - yx * centre_x + y_shift + centre_y
            x_start = xy * (row - centre_y) - xx * centre_x + x_shift + centre_x
            for column in range(width):
                y = min(max(y_start + yx * column, 0.0), height - 1.0)
                x = min(max(x_start + xx * column, 0.0), width - 1.0)
                top = int(y)
                left = int(x)
                # The offsets of the pixels below and to the right, which are 0 at the border.
                down = width * channels if top < height - 1 else 0
                right = channels if left < width - 1 else 0
                for channel in range(channels):
                    p = at(source, (top * width + left) * channels + channel)
                    upper = p[0] + (x - left) * (p[right] - p[0])
                    lower = p[down] + (x - left) * (p[down + right] - p[down])
                    index = (row * width + column) * channels + channel
                    target[index] = upper + (y - top) * (lower - upper)
