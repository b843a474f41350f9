"""Load an image data set, by name or from a path."""

import math
import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...checks import PathLike, require_count
from ...data.labels import Written, class_names_of, numbered
from ...data.pictures import picture_size, white_of
from ...data.reading import MAX_SIDE, Reading, column_names, one_or_more, require_fits
from ...data.sources import Unavailable, plain_name
from ...data.splits import hold_out
from ...notices import collected, note, some_of
from ...objectives import DEFAULT, objective_named
from . import files, mnist
from .data import ImageData, require_enough
from .files import Part
from .folders import folder_parts
from .handwriting.digits import look_prepared
from .idx import find_idx_files
from .preparation import prepare_picture

TABLES = (".csv", ".tsv", ".txt")

_NAMES = {plain_name(name): name for name in (*mnist.SOURCES, mnist.SAMPLE)}
_TEST_SHARE = 0.2
_DEFAULT_SIDE = 64

Labelled = tuple[Any, np.ndarray]  # Pictures, and their targets.


class Preparation(NamedTuple):
    """The options of `prepare_picture`."""

    shape: tuple[int, int, int]
    digit: bool = False
    white: float | None = None


def load_images(
    dataset: Any = None,
    *,
    data_dir: PathLike | None = None,
    offline: bool = False,
    image_size: int | None = None,
    label_column: str | Sequence[str] | None = None,
    ignore_columns: Sequence[str] = (),
    encoding: str | None = None,
    objective: str = DEFAULT,
) -> ImageData:
    """Load labelled images. If your own have no test part, a fixed fifth of each class becomes one.

    Args:
        dataset: "mnist", "fashion-mnist" or "mnist-5k"; your own folder, `.npz` or `.csv`; or a
            data set of (picture, label) pairs, such as those of `paddle.vision`. The default is
            MNIST if it can be found or downloaded, and otherwise the mnist-5k sample.
        data_dir: where a named data set lies.
        offline: download nothing.
        image_size: the longer side that your own images are scaled to.
        label_column, ignore_columns, encoding: for a table of pixels, as in `load_nodes`.
        objective: as in `ImageData`.

    >>> load_images("mnist-5k").train_images.shape
    (4000, 28, 28, 1)
    """
    label = one_or_more(label_column)
    reading = Reading(data_dir, offline, encoding, None, label, column_names(ignore_columns))
    is_table = isinstance(dataset, str | os.PathLike) and Path(dataset).suffix.lower() in TABLES
    if (options := reading.stored()) and not is_table:
        raise ValueError(f"{next(iter(options))}= is for a table of pixels, such as a .csv file")
    return read_images(dataset, image_size, reading._replace(objective=objective))


def read_images(dataset: Any, image_size: int | None, reading: Reading) -> ImageData:
    if dataset is not None and known_name(dataset) is None:
        return _read_own(dataset, image_size, reading)
    if image_size is not None:
        raise ValueError("image_size= is for your own images; give their path as dataset=")
    name = str(known_name(dataset or "mnist"))
    if not objective_named(reading.objective).has_classes:
        raise ValueError(f"{name} has one class for each image; give your own dataset= instead")
    try:
        if name == mnist.SAMPLE:
            return mnist.load_sample()
        found = mnist.load_named(name, reading.data_dir, reading.offline)
    except Unavailable as reason:
        if dataset is not None:
            raise
        notice = f"NOTE: using the 5,000-digit sample {mnist.SAMPLE}, NOT full MNIST.\n{reason}."
        print("=" * 79, notice, "=" * 79, sep="\n", file=sys.stderr)
        return mnist.load_sample()
    if isinstance(found, ImageData):
        return found
    other = _read_own(found, None, reading)
    note(text := f"the files in {found} have the names of {name}'s, but other labels")
    is_misnamed = known_name(other.name) or other.name == "raw"
    return replace(other, name="unknown-idx" if is_misnamed else other.name, notes=[text])


def known_name(dataset: Any) -> str | None:
    """A name wins over a folder of that name, which `./mnist` reaches."""
    is_word = isinstance(dataset, str) and not set("/\\.") & set(dataset)
    return _NAMES.get(plain_name(str(dataset))) if is_word else None


def read_parts(dataset: Any, reading: Reading) -> list[Part]:
    """All pictures, or the training and the test ones, with their labels as they are written."""
    if not isinstance(dataset, str | os.PathLike):
        return [files.read_samples(dataset, reading)]
    path = Path(dataset).expanduser()
    if path.is_dir():
        for folder in (path, path / "raw"):
            if found := find_idx_files(folder):
                return files.read_idx(found)
        return [
            (
                [file for file, _ in part],
                Written(f"the folders of {path}", np.array([[text] for _, text in part], object)),
            )
            for part in folder_parts(path)
        ]
    if not path.is_file():
        raise ValueError(f"{path} does not exist, and is none of {', '.join(_NAMES.values())}")
    if path.suffix.lower() == ".npz":
        return files.read_npz(path, reading)
    if path.suffix.lower() in TABLES:
        return files.read_table(path, reading)
    raise ValueError(f"{path} is no .npz or .csv file; for pictures or IDX files give their folder")


def read_test(dataset: Any, how: Preparation, reading: Reading) -> tuple[Any, Any, list[str]]:
    """The images, targets and names of a set's test part, or of all of it if it has none."""
    (part,), names = _labelled(dataset, read_parts(dataset, reading)[-1:], reading)
    return *_prepared(part, how), names


def _labelled(
    name: object, parts: list[Part], reading: Reading
) -> tuple[list[Labelled], list[str]]:
    """The parts without the pictures that have no label, and the names of the targets."""
    objective = objective_named(reading.objective)
    if objective.has_classes:  # The parts share one spelling of each class.
        cells = [np.array(written.classes(), object)[:, None] for _, written in parts]
        joined, names = objective.read(Written(name, np.concatenate(cells)), reading.classes)
        targets = np.split(joined, [len(cells[0])])[: len(parts)]
    else:
        targets, each = zip(*(objective.read(w, reading.classes) for _, w in parts), strict=True)
        names = each[0]
    strata = list(map(objective.strata, targets))
    if missing := sum((each < 0).sum() for each in strata):
        note(f"{name}: {missing:,} images have no label, and are left out")
    known = {*strata[0].tolist(), *(k for k, each in enumerate(names) if each in reading.classes)}
    if extra := [names[k] for k in sorted(set(strata[-1].tolist()) - known - {-1})]:
        note(f"{name}: test images are left out, since no training image is {some_of(extra)}")
    kept = [np.flatnonzero(np.isin(each, list(known - {-1}))) for each in strata]
    return [_only(part[0], *rest) for part, *rest in zip(parts, targets, kept, strict=True)], names


def _only(pictures: Any, targets: np.ndarray, kept: np.ndarray) -> Labelled:
    if len(kept) < len(targets):
        is_array = isinstance(pictures, np.ndarray)
        pictures = pictures[kept] if is_array else [pictures[n] for n in kept]
    return pictures, targets[kept]


def _prepared(part: Labelled, how: Preparation) -> Labelled:
    """The part as one array. A picture that cannot be used is left out, with a note."""
    pictures, targets = part
    if not how.digit and isinstance(pictures, np.ndarray) and pictures.shape[1:] == how.shape:
        return part
    require_fits("the resized data", len(targets) * math.prod(how.shape))
    images, kept, failures = np.empty((len(targets), *how.shape), np.uint8), list[int](), []
    for number, picture in enumerate(pictures):
        try:
            images[len(kept)] = prepare_picture(picture, **how._asdict())
            kept.append(number)
        except ValueError as error:
            failures.append(f"[{error}]")
    if failures:
        note(f"{len(failures):,} of {len(targets):,} pictures are left out: {some_of(failures, 5)}")
    return images[: len(kept)], targets[kept]


def prepared_like(data: ImageData, how: Preparation) -> ImageData:
    """The data as another run saw its own. Files are read again, so that no detail is lost."""
    is_same = data.read_with.get("white") == (how.white or data.read_with.get("white"))
    if data.train_images.shape[1:] == how.shape and is_same and (data.are_digits or not how.digit):
        return replace(data, are_digits=how.digit)
    if data.source is not None and Path(data.source).is_dir():
        reading = Reading(objective=data.objective, classes=data.class_names, **data.read_with)
        with collected(quiet=True):
            again = _read_own(data.source, max(data.train_images.shape[1:3]), reading)
        arrays = "train_images", "train_labels", "test_images", "test_labels"
        if all(np.array_equal(getattr(again, name), getattr(data, name)) for name in arrays):
            return _read_own(
                data.source, None, reading._replace(white=how.white or reading.white), how
            )
    parts = (data.train_images, data.train_labels), (data.test_images, data.test_labels)
    (x, y), (test_x, test_y) = (_prepared(part, how) for part in parts)
    train = {"train_images": x, "train_labels": y, "are_digits": how.digit}
    return replace(data, test_images=test_x, test_labels=test_y, **train)


def _read_own(
    dataset: Any, image_size: int | None, reading: Reading, how: Preparation | None = None
) -> ImageData:
    """Without a preparation, the pictures suggest one."""
    if image_size is not None:
        require_count("image_size", image_size, maximum=MAX_SIDE)
    whole = Path(dataset).expanduser().resolve() if isinstance(dataset, str | os.PathLike) else None
    name = type(dataset).__name__ if whole is None else whole.name if whole.is_dir() else whole.stem
    with collected() as notes:
        parts, names = _labelled(name, read_parts(dataset, reading), reading)
        require_enough(whole or name, parts[0][1], reading.objective, fewest=3)
        if whole is not None and isinstance(parts[0][0], list) and not reading.classes:
            reading = reading._replace(white=white_of(file for part in parts for file in part[0]))
            if reading.white:
                note(f"{name}: in the 16-bit and float files, {reading.white:g} is taken as white")
        may_be_grey = how is None and isinstance(parts[0][0], list)
        how = how or Preparation(_usual_shape(name, parts[0][0], image_size))
        parts = [_prepared(part, how._replace(white=reading.white)) for part in parts]
    if may_be_grey and all((images == images[..., :1]).all() for images, _ in parts):
        parts = [(images[..., :1].copy(), targets) for images, targets in parts]
    require_enough(whole or name, parts[0][1], reading.objective, fewest=3)
    objective, (images, targets) = objective_named(reading.objective), parts[0]
    if len(parts) == 1:
        halves = hold_out(objective.strata(targets), _TEST_SHARE)
        parts = [(images[half], targets[half]) for half in halves]
    if objective.has_classes:
        parts, names = _without_empty_classes(parts, names, reading.classes)
    are_digits, source = how.digit or look_prepared(images), None if whole is None else str(whole)
    about: Any = are_digits, source, reading.stored(), notes, reading.objective
    return ImageData(name, *parts[0], *parts[1], names, *about)


def _without_empty_classes(
    parts: list[Labelled], names: list[str], known: Sequence[str]
) -> tuple[list[Labelled], list[str]]:
    used = np.unique(np.concatenate([labels for _, labels in parts]))
    kept = class_names_of("the data", (names[label] for label in used), known)
    return [(images, numbered(names, kept)[labels]) for images, labels in parts], kept


def _usual_shape(name: str, pictures: Any, longer: int | None) -> tuple[int, int, int]:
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
