"""A labelled set of images, and its limits."""

from dataclasses import dataclass

import numpy as np

MAX_BYTES = 2 << 30
MAX_CLASSES = 1000
MAX_SIDE = 256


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


def as_signal(images: np.ndarray) -> np.ndarray:
    """`[n, H, W, C]` uint8 images as the `[n, H·W, C]` floats in 0..1 that networks take.

    >>> as_signal(np.full((2, 28, 28, 1), 255, np.uint8)).shape
    (2, 784, 1)
    """
    count, height, width, channels = images.shape
    return images.reshape(count, height * width, channels) * np.float32(1 / 255)


def require_fits(source: object, num_bytes: int) -> None:
    if num_bytes > MAX_BYTES:
        raise ValueError(
            f"{source} needs {num_bytes / 2**30:,.1f} GiB of memory, "
            f"and the limit is {MAX_BYTES >> 30} GiB; use fewer or smaller images"
        )
