"""A labelled set of images."""

from dataclasses import dataclass

import numpy as np

from .labels import require_labels


@dataclass(frozen=True)
class ImageData:
    """Images as `[n, H, W, C]` uint8, with labels that index `class_names`."""

    name: str
    train_images: np.ndarray
    train_labels: np.ndarray
    test_images: np.ndarray
    test_labels: np.ndarray
    class_names: list[str]
    are_digits: bool = False  # If so, new pictures are prepared as MNIST's were.
    source: str | None = None  # The path that it was read from, unless it has a known name.

    def __post_init__(self) -> None:
        shape, classes = self.train_images.shape[1:], len(self.class_names)
        parts = (self.train_images, self.train_labels), (self.test_images, self.test_labels)
        for images, labels in parts:
            if images.dtype != np.uint8 or images.ndim != 4 or images.shape[1:] != shape:
                raise ValueError(
                    f"{self.name} needs [n, H, W, C] uint8 images of one size, "
                    f"got {list(images.shape)} of {images.dtype}"
                )
            require_labels(self.name, labels, len(images), classes)


def as_signal(images: np.ndarray) -> np.ndarray:
    """`[n, H, W, C]` uint8 images as the `[n, H·W, C]` floats in 0..1 that networks take.

    >>> as_signal(np.full((2, 28, 28, 1), 255, np.uint8)).shape
    (2, 784, 1)
    """
    count, height, width, channels = images.shape
    return images.reshape(count, height * width, channels) * np.float32(1 / 255)
