"""Load an image data set, by name or from a path."""

import math
import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...checks import PathLike, require_count
from ...notices import tell
from ..labels import class_names_of, numbered
from ..limits import MAX_SIDE, require_fits
from ..sources import Unavailable, plain_name
from ..splits import hold_out
from . import files, mnist
from .data import ImageData
from .digits import look_prepared
from .files import Part
from .idx import find_idx_files
from .pictures import picture_size
from .preparation import prepare_picture

_NAMES = {plain_name(name): name for name in (*mnist.SOURCES, mnist.SAMPLE)}
_TEST_SHARE = 0.2
_DEFAULT_SIDE = 64

Shape = tuple[int, int, int]


def load_images(
    dataset: Any = None,
    *,
    data_dir: PathLike | None = None,
    offline: bool = False,
    image_size: int | None = None,
) -> ImageData:
    """Load "mnist", "fashion-mnist", "mnist-5k", or your own folder, `.npz` or `.csv`.

    It also takes a data set of (picture, label) pairs, such as those of `paddle.vision`.
    With no `dataset`, load MNIST if it can be had and the mnist-5k sample otherwise. Your own
    images are scaled to a longer side of `image_size`. If they have no test part, a fixed fifth
    of each class becomes one.

    >>> load_images("mnist-5k").train_images.shape
    (4000, 28, 28, 1)
    """
    if dataset is not None and known_name(dataset) is None:
        return read_own(dataset, image_size)
    if image_size is not None:
        raise ValueError("image_size= is for your own images; give their path as dataset=")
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


def known_name(dataset: Any) -> str | None:
    """A name wins over a folder of that name, which `./mnist` reaches."""
    is_word = isinstance(dataset, str) and not set("/\\.") & set(dataset)
    return _NAMES.get(plain_name(str(dataset))) if is_word else None


def read_parts(dataset: Any) -> list[Part]:
    """All pictures, or the training and the test ones, with their labels."""
    if not isinstance(dataset, str | os.PathLike):
        return [files.read_samples(dataset)]
    path = Path(dataset).expanduser()
    if path.is_dir():
        for folder in (path, path / "raw"):
            if found := find_idx_files(folder):
                return files.read_idx(found)
        return files.folder_parts(path)
    if not path.is_file():
        raise ValueError(f"{path} does not exist, and is none of {', '.join(_NAMES.values())}")
    if path.suffix.lower() == ".npz":
        return files.read_npz(path)
    if path.suffix.lower() in (".csv", ".tsv", ".txt"):
        return files.read_pixel_table(path)
    raise ValueError(f"{path} is no .npz or .csv file; for pictures or IDX files give their folder")


def prepared(part: Part, shape: Shape, digit: bool) -> Part:
    """The part as one array. A picture that cannot be used is left out, with a note."""
    pictures, texts = part
    if not digit and isinstance(pictures, np.ndarray) and pictures.shape[1:] == shape:
        return part
    require_fits("the resized data", len(texts) * math.prod(shape))
    images, kept = np.empty((len(texts), *shape), np.uint8), list[str]()
    for picture, text in zip(pictures, texts, strict=True):
        try:
            images[len(kept)] = prepare_picture(picture, shape, digit=digit)
            kept.append(text)
        except ValueError as error:
            tell(f"Left out: {error}")
    return images[: len(kept)], kept


def prepared_like(data: ImageData, shape: Shape, digit: bool) -> ImageData:
    """The data as another run saw its own. Files are read again, so that no detail is lost."""
    if data.train_images.shape[1:] == shape and (data.are_digits or not digit):
        return replace(data, are_digits=digit)
    if data.source is not None and Path(data.source).is_dir():
        again = read_own(data.source, max(data.train_images.shape[1:3]))
        arrays = "train_images", "train_labels", "test_images", "test_labels"
        if all(np.array_equal(getattr(again, name), getattr(data, name)) for name in arrays):
            return read_own(data.source, None, shape, digit)
    parts = (data.train_images, data.train_labels), (data.test_images, data.test_labels)
    (x, y), (test_x, test_y) = (prepared((x, y.tolist()), shape, digit) for x, y in parts)
    train = {"train_images": x, "train_labels": np.array(y, np.int64), "are_digits": digit}
    return replace(data, test_images=test_x, test_labels=np.array(test_y, np.int64), **train)


def read_own(
    dataset: Any, image_size: int | None, shape: Shape | None = None, digit: bool = False
) -> ImageData:
    """Without a `shape`, the pictures suggest one."""
    if image_size is not None:
        require_count("image_size", image_size, maximum=MAX_SIDE)
    is_path = isinstance(dataset, str | os.PathLike)
    whole, parts = Path(dataset).expanduser().resolve() if is_path else None, read_parts(dataset)
    name = type(dataset).__name__ if whole is None else whole.name if whole.is_dir() else whole.stem
    may_be_grey = shape is None and isinstance(parts[0][0], list)
    shape = shape or _usual_shape(name, parts[0][0], image_size)
    parts = [prepared(part, shape, digit) for part in parts]
    if may_be_grey and all((images == images[..., :1]).all() for images, _ in parts):
        parts = [(images[..., :1].copy(), texts) for images, texts in parts]
    class_names = class_names_of(name, (text for _, texts in parts for text in texts))
    pairs = [(images, numbered(texts, class_names)) for images, texts in parts]
    images, labels = pairs[0]
    if len(set(labels)) < 2 or np.bincount(labels).max() < 3:
        raise ValueError(
            f"{whole or name} is too small: give two or more classes of three images each"
        )
    if len(pairs) == 1:
        pairs = [(images[part], labels[part]) for part in hold_out(labels, _TEST_SHARE)]
    are_digits, source = digit or look_prepared(images), None if whole is None else str(whole)
    return ImageData(name, *pairs[0], *pairs[1], class_names, are_digits, source)


def _usual_shape(name: str, pictures: Any, longer: int | None) -> Shape:
    if isinstance(pictures, np.ndarray):
        *size, channels = pictures.shape[1:]
        if longer is None and max(size) > MAX_SIDE:
            raise ValueError(
                f"{name} has images of {size[0]}×{size[1]}; pass image_size={MAX_SIDE} or less"
            )
    else:
        size, channels = np.median(_sizes(pictures), axis=0).astype(int).tolist(), 3
        longer = longer or min(max(size), _DEFAULT_SIDE)
    height, width = (max(1, round(side * (longer or max(size)) / max(size))) for side in size)
    return height, width, channels


def _sizes(pictures: list[Any]) -> list[tuple[int, int]]:
    sizes, failure = [], ValueError()
    for picture in pictures[:: max(1, len(pictures) // 200)]:
        try:
            sizes.append(picture_size(picture) if isinstance(picture, Path) else picture.size[::-1])
        except ValueError as error:
            failure = error
    if not sizes:
        raise failure
    return sizes
