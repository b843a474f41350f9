"""Pictures that lie in arrays: IDX files, a `.npz`, or a data set in Python."""

import math
import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ...checks import as_array
from ...data.labels import Written, label_text
from ...data.pictures import as_bands
from ...data.reading import Reading, require_fits
from ...data.sources import BAD_ARCHIVE, plain_name
from ...notices import note, some_of
from ...objectives import objective_named
from .folders import Part, part_named
from .idx import read_idx_pair

_KINDS = {"x": "x|images?|imgs?|data", "y": "y|labels?|targets?"}
_PART = "train(?:ing)?|test(?:ing)?|val(?:id|idation)?|dev"


def read_idx(paths: list[Path]) -> list[Part]:
    pairs = {"train": read_idx_pair(*paths[:2]), "test": read_idx_pair(*paths[2:])}
    return [Part(x, Written(paths[0].parent, y[:, None]), name) for name, (x, y) in pairs.items()]


def read_npz(path: Path, reading: Reading) -> list[Part]:
    try:
        with zipfile.ZipFile(path) as archive:
            require_fits(path, sum(member.file_size for member in archive.infolist()))
        with np.load(path) as stored:
            pairs = _pairs(list(stored), reading.is_old)
            used = [key for key in stored if plain_name(key) == "classnames"]
            names, parts = stored[used[0]] if used else None, []
            for name, keys in pairs.items():
                x, y = (stored[key] for key in keys)
                if len(y) != len(x):
                    raise ValueError(f"it has {len(x):,} images but {len(y):,} labels")
                written = Written(f"{keys[1]} of {path}", y.reshape(len(y), -1))
                if objective_named(reading.objective).has_classes:
                    written = written._replace(cells=_classes(written.cells, names)[:, None])
                elif names is not None:
                    written = written._replace(names=list(map(label_text, np.atleast_1d(names))))
                parts.append(Part(x, written, name))
                used += keys
            if unused := [key for key in stored if key not in used]:
                note(f"{path}: these arrays are not read: {some_of(unused)}")
        return parts
    except (*BAD_ARCHIVE, ValueError, TypeError, IndexError) as error:
        raise ValueError(f"cannot use {path}: {error}") from error


def _pairs(keys: list[str], is_old: bool) -> dict[str, list[str]]:
    """Each part's keys of pictures and of labels, such as x_val or val_images."""
    found: dict[str, dict[str, str]] = {}
    for kind, words in _KINDS.items():
        for key in sorted(keys, key=len):
            if match := re.fullmatch(f"({_PART})?(?:{words})({_PART})?", plain_name(key)):
                found.setdefault(part_named(match[1] or match[2] or ""), {}).setdefault(kind, key)
    pairs = {name: list(each.values()) for name, each in found.items() if len(each) == 2}
    if not pairs:
        raise ValueError(f"it holds {', '.join(keys)}, not x_train and y_train")
    unwanted = [""] * ("train" in pairs) + ["validation"] * is_old
    unwanted += ["test"] * (is_old and "train" not in pairs)
    return {name: each for name, each in pairs.items() if name not in unwanted}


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


def as_images(source: object, pixels: np.ndarray, reading: Reading) -> tuple[np.ndarray, Reading]:
    """`[n, H, W, C]` from that, `[n, C, H, W]`, `[n, H, W]` or the flat rows of square images."""
    if pixels.ndim not in (2, 3, 4) or not pixels.size or pixels.dtype.kind not in "biuf":
        shape = f"{list(pixels.shape)} of {pixels.dtype}"
        raise ValueError(f"{source} needs [n, H, W] or [n, H, W, C] numbers, got {shape}")
    if pixels.ndim > 2:
        return as_bands(pixels, reading.bands) if pixels.ndim == 4 else pixels[..., None], reading
    count = pixels.shape[1]
    if (side := math.isqrt(count)) ** 2 == count:
        return pixels.reshape(-1, side, side, 1), reading
    if 3 * (side := math.isqrt(count // 3)) ** 2 != count:
        raise ValueError(f"{source}: {count} pixels make no square; use a .npz of [n, H, W]")
    forms = {
        "interleaved": pixels.reshape(-1, side, side, 3),
        "planar": pixels.reshape(-1, 3, side, side).transpose(0, 2, 3, 1),
    }
    if (order := "interleaved" if reading.is_old else reading.pixel_order) is None:
        # In the wrong order, neighbours differ about twice as much.
        some = [each[:: 1 + len(each) // 200].astype(float) for each in forms.values()]
        mixed, planar = (sum(abs(np.diff(x, axis=k)).sum() for k in (1, 2)) for x in some)
        order, other = sorted(forms, reverse=bool(planar < 0.8 * mixed))
        note(
            f"{source}: the colours are taken as {order}; if they are not, pass pixel_order={other}"
        )
    return np.ascontiguousarray(forms[order]), reading._replace(pixel_order=order)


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
    pictures = [as_bands(x, reading.bands) if isinstance(x, np.ndarray) else x for x in pictures]
    if len(set(map(len, labels))) > 1:
        raise ValueError("the labels of the data set differ in length; give each as many")
    written = Written("the data set", np.array(labels, object))
    names = getattr(dataset, "classes", None)
    if names is not None and objective_named(reading.objective).has_classes:
        written = written._replace(cells=np.array([[names[k]] for k in written.classes()], object))
    elif names and len(names) == len(labels[0]):
        written = written._replace(names=names)
    return Part(pictures, written)
