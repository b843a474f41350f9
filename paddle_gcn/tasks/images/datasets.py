"""Labelled images as a Paddle data set. This module imports Paddle, which `data` must not."""

from collections.abc import Callable

import numpy as np
import paddle


class ImageSet(paddle.io.Dataset):
    """Pairs of an `[H·W, C]` float32 signal in 0..1 and its label.

    The images stay bytes, and each becomes a signal when it is asked for.

    Args:
        images: `[n, H, W, C]` uint8.
        labels: `[n]` int64 classes, or `[n, K]` float32 targets.
        to_signal: from a batch of images to a batch of signals.
    """

    def __init__(
        self, images: np.ndarray, labels: np.ndarray, to_signal: Callable[[np.ndarray], np.ndarray]
    ) -> None:
        super().__init__()
        self.images = images
        self.labels = labels
        self.to_signal = to_signal

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        (signal,) = self.to_signal(self.images[index][None])
        return signal, np.array(self.labels[index])
