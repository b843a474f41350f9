"""Load an image data set by its name."""

import sys

from . import mnist
from .image_data import ImageData
from .sources import PathLike, Unavailable, plain_name

_NAMES = {plain_name(name): name for name in (*mnist.SOURCES, mnist.SAMPLE)}


def load_images(
    dataset: PathLike | None = None, *, data_dir: PathLike | None = None, offline: bool = False
) -> ImageData:
    """Load "mnist", "fashion-mnist" or "mnist-5k".

    With no `dataset`, load MNIST if it can be had and the mnist-5k sample otherwise.

    >>> load_images("mnist-5k").train_images.shape
    (4000, 28, 28, 1)
    """
    if dataset is None:
        try:
            return mnist.load_named("mnist", data_dir, offline)
        except Unavailable as reason:
            notice = (
                f"NOTE: using the 5,000-digit sample {mnist.SAMPLE}, NOT full MNIST.\n{reason}."
            )
            print("=" * 79, notice, "=" * 79, sep="\n", file=sys.stderr)
            return mnist.load_sample()
    name = _NAMES.get(plain_name(str(dataset)))
    if name is None:
        raise ValueError(f"unknown data set {dataset}; choose {', '.join(_NAMES.values())}")
    return (
        mnist.load_sample() if name == mnist.SAMPLE else mnist.load_named(name, data_dir, offline)
    )
