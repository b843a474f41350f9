"""A user's own images: class folders, IDX files, a `.npz`, or a CSV of pixels.

Each reader returns one part, or a training and a test part, as images and label texts.
"""

import math
import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ...checks import as_array
from ..labels import label_text
from ..limits import require_fits
from ..sources import BAD_ARCHIVE, plain_name, visible
from ..tables import Table
from .idx import read_idx_pair
from .pictures import (
    from_array,
    full_scale,
    picture_files,
    to_bytes,
)

Part = tuple[Any, list[str]]  # An array of images, or a list of pictures of any kind.

_TEST_FOLDERS = ("test", "testing", "val", "valid", "validation")
_LABEL_COLUMNS = ("label", "labels", "class", "target", "digit", "y")
_NPZ_KEYS = (
    ("xtrain", "ytrain", "xtest", "ytest"),
    ("trainimages", "trainlabels", "testimages", "testlabels"),
    ("xtrain", "ytrain"),
    ("images", "labels"),
    ("x", "y"),
)


def folder_parts(root: Path) -> list[Part]:
    """A folder for each class, at the top or inside train/ and test/. The pictures are paths."""
    named = {path.name.lower(): path for path in visible(root) if path.is_dir()}
    train = named.get("train") or named.get("training")
    test = [named[name] for name in _TEST_FOLDERS if name in named and _by_class(named[name])]
    tops = [train, *test[:1]] if train and _by_class(train) else [root]  # "train" may be a class.
    parts = [_by_class(top) for top in tops]
    if not parts[0]:
        raise ValueError(f"{root} holds no data set; put each class's pictures in a folder there")
    return [([file for file, _ in part], [text for _, text in part]) for part in parts]


def _by_class(top: Path) -> list[tuple[Path, str]]:
    folders = [path for path in visible(top) if path.is_dir()]
    return [(file, folder.name) for folder in folders for file in picture_files(folder)]


def read_idx(paths: list[Path]) -> list[Part]:
    pairs = read_idx_pair(*paths[:2]), read_idx_pair(*paths[2:])
    return [(images, list(map(str, labels))) for images, labels in pairs]


def read_npz(path: Path) -> list[Part]:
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
        pairs = zip(arrays[::2], arrays[1::2], strict=True)
        return [(as_images(to_bytes(x, white)), _texts(y, len(x), names)) for x, y in pairs]
    except (*BAD_ARCHIVE, ValueError, TypeError, IndexError) as error:
        raise ValueError(f"cannot use {path}: {error}") from error


def _texts(labels: np.ndarray, count: int, names: np.ndarray | None) -> list[str]:
    if len(labels) != count:
        raise ValueError(f"it has {count:,} images but {len(labels):,} labels")
    labels = labels.reshape(count, -1)
    labels = labels.argmax(axis=1) if labels.shape[1] > 1 else labels[:, 0]  # One-hot, or not.
    return list(map(label_text, labels if names is None else names[labels]))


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


def read_pixel_table(path: Path) -> list[Part]:
    """A label column and a column for each pixel. Without a header, the label comes first."""

    def is_header(cells: list[str]) -> bool:
        return sum(map(bool, cells)) > 4 and all(re.search(r"\d", cell) for cell in cells[2:4])

    table = Table.read(path, is_header, "rows of a label and pixels")
    label = table.column(_LABEL_COLUMNS)
    if label is None:
        if re.search(r"[a-df-z]", table.header[2].lower()):
            raise table.error(table.header_line, "no column is named label; add or rename it")
        label, table.header_line = 0, table.header_line - 1
        table.header = [cell and f"column {n}" for n, cell in enumerate(table.header, start=1)]
    others = {label, table.column(["id", "index", "unnamed0"])}
    columns = [place for place, name in enumerate(table.header) if name and place not in others]
    rows, texts = [], []
    for row in table.rows():
        if not row[1][label]:
            raise table.error(row[0], "the label is empty; fill it in")
        rows.append(table.numbers(row, columns))
        texts.append(label_text(row[1][label]))
    if not rows:
        raise ValueError(f"{path} has no rows below its header")
    pixels = np.array(rows)
    try:
        return [(as_images(to_bytes(pixels, full_scale("it", pixels))), texts)]
    except ValueError as error:
        raise ValueError(f"cannot use {path}: {error}") from error


def read_samples(dataset: Any) -> Part:
    """From anything that gives (picture, label) by number, such as a `paddle.vision` data set."""
    pictures, labels = [], []
    try:
        for number in range(len(dataset)):
            picture, label = dataset[number]
            pictures.append(picture if isinstance(picture, Image.Image) else as_array(picture))
            labels.append(as_array(label).item())
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"expected ImageData, a path, or a data set of (picture, label) pairs ({error})"
        ) from error
    if not pictures:
        raise ValueError("the data set is empty")
    if arrays := [picture for picture in pictures if isinstance(picture, np.ndarray)]:
        white = full_scale("the data set, perhaps through a Normalize transform,", *arrays)
        pictures = [from_array(to_bytes(np.asarray(each), white)) for each in pictures]
    names = getattr(dataset, "classes", None)
    return pictures, [label_text(label if names is None else names[label]) for label in labels]
