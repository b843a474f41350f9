"""A user's own images: class folders, IDX files, a `.npz`, or a CSV of pixels.

Each reader returns one part, or a training and a test part, as images and label texts.
"""

import math
import re
import sys
import zipfile
import zlib
from pathlib import Path

import numpy as np

from .idx import read_idx_pair
from .labels import label_text
from .limits import MAX_SIDE, require_fits
from .pictures import full_scale, picture_files, picture_size, read_picture, resized, to_bytes
from .sources import plain_name, visible
from .tables import Table

Part = tuple[np.ndarray, list[str]]

_DEFAULT_SIDE = 64
_TEST_FOLDERS = ("test", "testing", "val", "valid", "validation")
_LABEL_COLUMNS = ("label", "labels", "class", "target", "digit", "y")
_NPZ_KEYS = (
    ("xtrain", "ytrain", "xtest", "ytest"),
    ("trainimages", "trainlabels", "testimages", "testlabels"),
    ("xtrain", "ytrain"),
    ("images", "labels"),
    ("x", "y"),
)


def fitted(size: tuple[int, int], longer: int) -> tuple[int, int]:
    """(height, width) scaled so that the longer side is `longer`."""
    height, width = (max(1, round(side * longer / max(size))) for side in size)
    return height, width


def read_folders(root: Path, image_size: int | None, size: tuple[int, int] | None) -> list[Part]:
    """A folder for each class, at the top or inside train/ and test/."""
    named = {path.name.lower(): path for path in visible(root) if path.is_dir()}
    train = named.get("train") or named.get("training")
    test = [named[name] for name in _TEST_FOLDERS if name in named and _by_class(named[name])]
    tops = [train, *test[:1]] if train and _by_class(train) else [root]  # "train" may be a class.
    parts = [_by_class(top) for top in tops]
    if not parts[0]:
        raise ValueError(f"{root} holds no data set; put each class's pictures in a folder there")
    if size is None:
        height, width = np.median(_sizes(parts[0]), axis=0).astype(int).tolist()
        size = fitted((height, width), image_size or min(max(height, width), _DEFAULT_SIDE))
    require_fits(root, sum(map(len, parts)) * size[0] * size[1] * 3)
    read = [_read_pictures(part, (*size, 3)) for part in parts]
    if all((images == images[..., :1]).all() for images, _ in read):
        return [(images[..., :1].copy(), texts) for images, texts in read]
    return read


def _by_class(top: Path) -> list[tuple[Path, str]]:
    folders = [path for path in visible(top) if path.is_dir()]
    return [(file, folder.name) for folder in folders for file in picture_files(folder)]


def _sizes(files: list[tuple[Path, str]]) -> list[tuple[int, int]]:
    sizes, failure = [], ValueError()
    for file, _ in files[:: max(1, len(files) // 200)]:
        try:
            sizes.append(picture_size(file))
        except ValueError as error:
            failure = error
    if not sizes:
        raise failure
    return sizes


def _read_pictures(files: list[tuple[Path, str]], shape: tuple[int, int, int]) -> Part:
    images, texts = np.empty((len(files), *shape), np.uint8), list[str]()
    for file, name in files:
        try:
            images[len(texts)] = resized(read_picture(file, MAX_SIDE), shape)
            texts.append(name)
        except ValueError as error:
            print(f"Left out: {error}", file=sys.stderr)
    return images[: len(texts)], texts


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
        return [(_as_images(to_bytes(x, white)), _texts(y, len(x), names)) for x, y in pairs]
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, TypeError, IndexError) as error:
        raise ValueError(f"cannot use {path}: {error}") from error


def _texts(labels: np.ndarray, count: int, names: np.ndarray | None) -> list[str]:
    if len(labels) != count:
        raise ValueError(f"it has {count:,} images but {len(labels):,} labels")
    labels = labels.reshape(count, -1)
    labels = labels.argmax(axis=1) if labels.shape[1] > 1 else labels[:, 0]  # One-hot, or not.
    return list(map(label_text, labels if names is None else names[labels]))


def _as_images(pixels: np.ndarray) -> np.ndarray:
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
        return [(_as_images(to_bytes(pixels, full_scale("it", pixels))), texts)]
    except ValueError as error:
        raise ValueError(f"cannot use {path}: {error}") from error
