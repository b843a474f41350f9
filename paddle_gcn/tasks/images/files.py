"""A user's own images: IDX files, a `.npz`, or a CSV of pixels.

Each reader returns one part, or a training and a test part, as images and their written labels.
"""

import math
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ...checks import as_array
from ...data.labels import Written, label_text
from ...data.pictures import from_array, full_scale, to_bytes
from ...data.reading import Reading, require_fits
from ...data.sources import BAD_ARCHIVE, plain_name
from ...objectives import objective_named
from .idx import read_idx_pair
from .pixel_table import read_pixel_table

Part = tuple[Any, Written]  # An array of images, or a list of pictures of any kind.

_NPZ_KEYS = (
    ("xtrain", "ytrain", "xtest", "ytest"),
    ("trainimages", "trainlabels", "testimages", "testlabels"),
    ("xtrain", "ytrain"),
    ("images", "labels"),
    ("x", "y"),
)


def read_idx(paths: list[Path]) -> list[Part]:
    pairs = read_idx_pair(*paths[:2]), read_idx_pair(*paths[2:])
    return [(images, Written(paths[0].parent, labels[:, None])) for images, labels in pairs]


def read_npz(path: Path, reading: Reading) -> list[Part]:
    try:
        with zipfile.ZipFile(path) as archive:
            require_fits(path, sum(member.file_size for member in archive.infolist()))
        with np.load(path) as stored:
            keys = {plain_name(key): key for key in stored}
            wanted = next((names for names in _NPZ_KEYS if set(names) <= set(keys)), None)
            if wanted is None:
                raise ValueError(f"it holds {', '.join(stored)}, not x_train and y_train")
            arrays = [stored[keys[name]] for name in wanted]
            names = stored[keys["classnames"]] if "classnames" in keys else None
        white = full_scale("it", *arrays[::2])
        parts = []
        for x, y, key in zip(arrays[::2], arrays[1::2], wanted[1::2], strict=True):
            if len(y) != len(x):
                raise ValueError(f"it has {len(x):,} images but {len(y):,} labels")
            written = Written(f"{keys[key]} of {path}", y.reshape(len(y), -1))
            if objective_named(reading.objective).has_classes:
                written = written._replace(cells=_classes(written.cells, names)[:, None])
            elif names is not None:
                written = written._replace(names=list(map(label_text, np.atleast_1d(names))))
            parts.append((as_images(to_bytes(x, white)), written))
        return parts
    except (*BAD_ARCHIVE, ValueError, TypeError, IndexError) as error:
        raise ValueError(f"cannot use {path}: {error}") from error


def _classes(labels: np.ndarray, names: np.ndarray | None) -> np.ndarray:
    if labels.shape[1] > 1:
        is_one_hot = ((labels == 1).sum(axis=1) == 1) & ((labels != 0).sum(axis=1) == 1)
        if not is_one_hot.all():
            row = int(is_one_hot.argmin())
            raise ValueError(
                f"its labels have {labels.shape[1]} columns, and row {row} is not one-hot "
                f"({labels[row, :12].tolist()}); each image needs exactly one class, or else pass "
                "objective=multilabel or objective=regression"
            )
    labels = labels.argmax(axis=1) if labels.shape[1] > 1 else labels[:, 0]
    if names is not None and labels.dtype.kind in "iuf" and not (labels % 1).any():
        labels = np.where(labels < 0, "unlabelled", names.astype(str)[labels.astype(int)])
    return labels


def as_images(pixels: np.ndarray) -> np.ndarray:
    """`[n, H, W, C]` from that, `[n, C, H, W]`, `[n, H, W]` or the flat rows of square images."""
    if pixels.ndim == 2:
        for channels in (1, 3):
            if channels * (side := math.isqrt(pixels.shape[1] // channels)) ** 2 == pixels.shape[1]:
                return pixels.reshape(-1, side, side, channels)
        raise ValueError(f"{pixels.shape[1]} pixels make no square; use a .npz of [n, H, W]")
    if pixels.ndim == 3:
        return pixels[..., None]
    if pixels.ndim == 4 and pixels.shape[3] in (1, 3):
        return pixels
    if pixels.ndim == 4 and pixels.shape[1] in (1, 3):
        return np.ascontiguousarray(pixels.transpose(0, 2, 3, 1))
    raise ValueError(f"images must be [n, H, W] or [n, H, W, 1 or 3], got {list(pixels.shape)}")


def read_table(path: Path, reading: Reading) -> list[Part]:
    pixels, written = read_pixel_table(path, reading)
    try:
        return [(as_images(to_bytes(pixels, full_scale("it", pixels))), written)]
    except ValueError as error:
        raise ValueError(f"cannot use {path}: {error}") from error


def read_samples(dataset: Any, reading: Reading) -> Part:
    """From anything that gives (picture, label) by number, such as a `paddle.vision` data set."""
    pictures, labels = [], []
    try:
        for number in range(len(dataset)):
            picture, label = dataset[number]
            pictures.append(picture if isinstance(picture, Image.Image) else as_array(picture))
            labels.append(as_array(label).ravel().tolist())
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"expected ImageData, a path, or a data set of (picture, label) pairs ({error})"
        ) from error
    if not pictures:
        raise ValueError("the data set is empty")
    if arrays := [picture for picture in pictures if isinstance(picture, np.ndarray)]:
        white = full_scale("the data set, perhaps through a Normalize transform,", *arrays)
        pictures = [from_array(to_bytes(np.asarray(each), white)) for each in pictures]
    if len(set(map(len, labels))) > 1:
        raise ValueError("the labels of the data set differ in length; give each as many")
    written, names = (
        Written("the data set", np.array(labels, object)),
        getattr(dataset, "classes", None),
    )
    if names is not None and objective_named(reading.objective).has_classes:
        return pictures, written._replace(
            cells=np.array([[names[k]] for k in written.classes()], object)
        )
    return pictures, written._replace(
        names=names if names and len(names) == len(labels[0]) else None
    )
