"""The maximum and the mean over each block of a pixel grid."""

import paddle
from paddle import Tensor
from paddle.nn.functional import avg_pool2d, max_pool2d

from ...graph.operator import GridBlocks
from .. import native
from .layout import remembered_maps, to_maps, to_signal


def block_means(x: Tensor, blocks: GridBlocks) -> Tensor:
    maps = to_maps(x, blocks.height, blocks.width)
    with native.full_precision():
        return to_signal(maps.replaced(avg_pool2d(maps.values, _window(blocks), ceil_mode=True)))


def block_maxima(x: Tensor, blocks: GridBlocks) -> Tensor:
    """In a tie, the first pixel gets the gradient."""
    if remembered_maps(x) is not None:
        maps = to_maps(x, blocks.height, blocks.width)
        return to_signal(maps.replaced(max_pool2d(maps.values, _window(blocks), ceil_mode=True)))
    # `max_pool2d` drops a NaN, and has no second derivative.
    channels = x.shape[2]
    rows, columns = _window(blocks)
    by_row = x.reshape([-1, blocks.width, channels])
    narrow = _run_maxima(by_row, columns)
    by_image = narrow.reshape([-1, blocks.height, narrow.shape[1] * channels])
    pooled = _run_maxima(by_image, rows)
    return pooled.reshape([-1, pooled.shape[1] * narrow.shape[1], channels])


def _window(blocks: GridBlocks) -> list[int]:
    return [min(blocks.size, blocks.height), min(blocks.size, blocks.width)]


def _run_maxima(x: Tensor, size: int) -> Tensor:
    """`[B, L, C]` to the maximum of each `size` rows. The last run may be short."""
    _, length, channels = x.shape
    if length % size:
        last = paddle.slice(x, [1], [length - 1], [length])
        x = paddle.concat([x, *[last] * (-length % size)], axis=1)
    runs = x.reshape([-1, x.shape[1] // size, size * channels])
    largest, *others = paddle.split(runs, size, axis=2)
    for other in others:
        stays = paddle.logical_or(largest >= other, paddle.isnan(largest))
        largest = paddle.where(stays, largest, other)
    return largest
