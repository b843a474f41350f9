"""Load an image data set, by name or from a path."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

from ..checks import PathLike, require_count
from . import image_files, mnist
from .digits import look_prepared
from .idx import find_idx_files
from .image_data import ImageData
from .image_files import Part
from .labels import class_names_of, numbered
from .limits import MAX_SIDE, require_fits
from .pictures import resized
from .sources import Unavailable, plain_name
from .splits import hold_out

_NAMES = {plain_name(name): name for name in (*mnist.SOURCES, mnist.SAMPLE)}
_TEST_SHARE = 0.2


def load_images(
    dataset: PathLike | None = None,
    *,
    data_dir: PathLike | None = None,
    offline: bool = False,
    image_size: int | None = None,
) -> ImageData:
    """Load "mnist", "fashion-mnist", "mnist-5k", or your own folder, `.npz` or `.csv`.

    With no `dataset`, load MNIST if it can be had and the mnist-5k sample otherwise. Your own
    images are scaled to a longer side of `image_size`. If they have no test part, a fixed fifth
    of each class becomes one.

    >>> load_images("mnist-5k").train_images.shape
    (4000, 28, 28, 1)
    """
    if dataset is not None and known_name(dataset) is None:
        return _own(Path(dataset).expanduser(), image_size)
    if image_size is not None:
        raise ValueError("--image-size is for your own images; give their path as --dataset")
    name = known_name(dataset or "mnist")
    try:
        if name != mnist.SAMPLE:
            return mnist.load_named(str(name), data_dir, offline)
    except Unavailable as reason:
        if dataset is not None:
            raise
        notice = f"NOTE: using the 5,000-digit sample {mnist.SAMPLE}, NOT full MNIST.\n{reason}."
        print("=" * 79, notice, "=" * 79, sep="\n", file=sys.stderr)
    return mnist.load_sample()


def known_name(dataset: PathLike) -> str | None:
    """A name wins over a folder of that name, which `./mnist` reaches."""
    is_word = isinstance(dataset, str) and not set("/\\.") & set(dataset)
    return _NAMES.get(plain_name(str(dataset))) if is_word else None


def read_parts(
    path: Path, image_size: int | None = None, size: tuple[int, int] | None = None
) -> list[Part]:
    if path.is_dir():
        for folder in (path, path / "raw"):
            if files := find_idx_files(folder):
                return image_files.read_idx(files)
        return image_files.read_folders(path, image_size, size)
    if not path.is_file():
        raise ValueError(f"{path} does not exist, and is none of {', '.join(_NAMES.values())}")
    if path.suffix.lower() == ".npz":
        return image_files.read_npz(path)
    if path.suffix.lower() in (".csv", ".tsv", ".txt"):
        return image_files.read_pixel_table(path)
    raise ValueError(f"{path} is no .npz or .csv file; for pictures or IDX files give their folder")


def reshaped(images: np.ndarray, shape: tuple[int, int, int]) -> np.ndarray:
    if images.shape[1:] == tuple(shape):
        return images
    require_fits("the resized data", len(images) * int(np.prod(shape)))
    pictures = (Image.fromarray(each if each.shape[2] == 3 else each[..., 0]) for each in images)
    return np.array([resized(picture.convert("RGBA"), shape) for picture in pictures])


def _own(path: Path, image_size: int | None) -> ImageData:
    if image_size is not None and require_count("image_size", image_size) > MAX_SIDE:
        raise ValueError(f"--image-size may be at most {MAX_SIDE}, got {image_size}")
    parts = read_parts(path, image_size)
    class_names = class_names_of(path, (text for _, texts in parts for text in texts))
    height, width, channels = parts[0][0].shape[1:]
    size = image_files.fitted((height, width), image_size or max(height, width))
    if max(size) > MAX_SIDE:
        raise ValueError(
            f"{path} has images of {height}×{width}; pass --image-size {MAX_SIDE} or less"
        )
    pairs = [(reshaped(x, (*size, channels)), numbered(texts, class_names)) for x, texts in parts]
    images, labels = pairs[0]
    if len(set(labels)) < 2 or np.bincount(labels).max() < 3:
        raise ValueError(f"{path} is too small: give two or more classes of three images each")
    if len(pairs) == 1:
        pairs = [(images[part], labels[part]) for part in hold_out(labels, _TEST_SHARE)]
    whole = path.resolve()
    name = whole.name if path.is_dir() else whole.stem
    return ImageData(name, *pairs[0], *pairs[1], class_names, look_prepared(images), str(whole))
