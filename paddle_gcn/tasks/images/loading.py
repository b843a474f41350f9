"""Load an image data set, by name or from a path."""

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...checks import PathLike, require_count
from ...data.labels import Written, class_names_of, label_text, numbered
from ...data.pictures import Decoding
from ...data.reading import MAX_SIDE, PIXEL_ORDERS, Reading, column_names, one_or_more, require_fits
from ...data.sources import Unavailable, plain_name
from ...data.splits import hold_out
from ...notices import collected, note, some_of, tell
from ...objectives import DEFAULT, objective_named
from . import files, mnist
from .data import ImageData, require_enough
from .decoding import in_bytes as as_bytes
from .decoding import infer_decoding, infer_shape
from .folders import Part, folder_parts
from .handwriting.digits import look_prepared
from .idx import find_idx_files
from .lists import is_table, listed_parts
from .pixel_table import read_pixel_table
from .preparation import Preparation
from .repeats import Labelled, without_repeats

_NAMES = {plain_name(name): name for name in (*mnist.SOURCES, mnist.SAMPLE)}
_PARTS = "", "train", "validation", "test"
_TEST_SHARE = 0.2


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
    white: float | None = None,
    bands: int | None = None,
    pixel_order: str | None = None,
) -> ImageData:
    """Load labelled images, in the splits that the data gives.

    Without a test split, the validation split is the test. Without either, a fixed fifth of each
    class becomes the test.

    Args:
        dataset: "mnist", "fashion-mnist" or "mnist-5k"; your own folder, `.npz`, table or list;
            or a data set of (picture, label) pairs, such as those of `paddle.vision`. The default
            is MNIST if it can be found or downloaded, and otherwise the mnist-5k sample.
        data_dir: where a named data set lies.
        offline: download nothing.
        image_size: the longer side that your own images are scaled to.
        label_column, ignore_columns, encoding: for a table, as in `load_nodes`.
        objective: as in `ImageData`.
        white: the value of white in arrays, tables, and 16-bit or float files.
        bands: how many the network takes. With 1 or 3, one more band is transparency.
        pixel_order: of flat rows in colour, "interleaved" or, as in CIFAR, "planar".

    >>> load_images("mnist-5k").train_images.shape
    (4000, 28, 28, 1)
    """
    label = one_or_more(label_column)
    reading = Reading(data_dir, offline, encoding, None, label, column_names(ignore_columns))
    if white is not None and not 0 < white < math.inf:
        raise ValueError(f"white= must be a number above 0, got {white}")
    if pixel_order not in (None, *PIXEL_ORDERS):
        raise ValueError(f"pixel_order= must be {' or '.join(PIXEL_ORDERS)}, got {pixel_order!r}")
    bands, white = bands if bands is None else require_count("bands", bands), white and float(white)
    reading = reading._replace(white=white, bands=bands, pixel_order=pixel_order)
    if (options := reading.stored()) and (dataset is None or known_name(dataset)):
        raise ValueError(f"{next(iter(options))}= is for your own images; give them as dataset=")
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
        notice = f"NOTE: using the 5,000-digit sample {mnist.SAMPLE}, NOT full MNIST."
        for line in ("=" * 79, notice, str(reason), "=" * 79):
            tell(line)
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


def read_parts(dataset: Any, reading: Reading) -> tuple[list[Part], Reading]:
    """The parts of any layout, and the reading with the columns that it has found."""
    if isinstance(dataset, str | os.PathLike):
        path = Path(dataset).expanduser()
        if not path.exists():
            raise ValueError(f"{path} does not exist, and is none of {', '.join(_NAMES.values())}")
        if path.is_dir() and (found := find_idx_files(path) or find_idx_files(path / "raw")):
            parts = files.read_idx(found)
        elif not reading.is_old and (listed := listed_parts(path, reading)):
            return listed
        elif is_table(path):
            return read_pixel_table(path, reading)
        elif path.is_dir():
            parts = folder_parts(path, reading.is_old)
        elif path.suffix.lower() == ".npz":
            parts = files.read_npz(path, reading)
        else:
            raise ValueError(
                f"{path} is no .npz or .csv file; for pictures or IDX files give their folder"
            )
    else:
        parts = [files.read_samples(dataset, reading)]
    options = [name for name in reading.stored() if "column" in name or name == "encoding"]
    if options and not reading.classes:
        raise ValueError(f"{options[0]}= is for a table, such as a .csv file")
    return parts, reading


def _arranged(name: object, parts: list[Part], reading: Reading) -> list[Part]:
    """Of several parts, the last is the test. One that has no labels is left out."""
    first, *others = sorted(parts, key=lambda part: _PARTS.index(part.name))
    names = [part.name or "train" for part in (first, *others)]
    if others and (names[0] != "train" or len(set(names)) < len(names)):
        raise ValueError(f"{name} has the parts {', '.join(names)}; keep one train and one test")
    kept, has_classes = [first], objective_named(reading.objective).has_classes
    for part in others:
        own, known = (
            {label_text(cell).strip().casefold() for cell in set(each.written.cells.flat)}
            for each in (part, first)
        )
        if own <= {"", "nan"} or (has_classes and len(own) == 1 and not own & known):
            note(f"{name}: the {part.name} part is left out, since its pictures have no labels")
        else:
            kept.append(part)
    for part in kept[1:]:
        if part.name != "train":
            role = "is the test" if part is kept[-1] else "validates"
            note(f"{name}: the {part.name} part, of {len(part.pictures):,} images, {role}")
    return kept


def in_bytes(name: object, parts: list[Any], reading: Reading) -> tuple[list[Any], Reading]:
    """Each part's pictures, with arrays as bytes, and the reading with all that was decided."""
    parts = list(parts)
    for number, part in enumerate(parts):
        if isinstance(part, np.ndarray):
            parts[number], reading = files.as_images(name, part, reading)
    decoding = infer_decoding(name, parts, _decoding(reading))
    reading = reading._replace(white=decoding.white, bands=decoding.bands)
    return [as_bytes(part, decoding) for part in parts], reading


def _decoding(reading: Reading) -> Decoding:
    return Decoding(white=reading.white, bands=reading.bands, whites=tuple(reading.whites))


def read_test(dataset: Any, how: Preparation, reading: Reading) -> tuple[Labelled, list[str]]:
    """A data set's test split, or all of it if it has none, and the names of its targets."""
    name = _name(dataset)
    parts, _ = read_parts(dataset, reading)
    (test,), names = _labelled(name, dataset, _arranged(name, parts, reading)[-1:], reading)
    if len(test.targets):
        reading = reading._replace(bands=how.shape[2])
        (pictures,), reading = in_bytes(name, [test.pictures], reading)
        test = test._replace(pictures=pictures)
    how = how._replace(decoding=_decoding(reading))
    return _prepared(test, how), names


def _name(dataset: Any) -> str:
    return str(dataset) if isinstance(dataset, str | os.PathLike) else type(dataset).__name__


def _labelled(
    name: object, dataset: Any, parts: list[Part], reading: Reading
) -> tuple[list[Labelled], list[str]]:
    """The parts without the pictures that have no label, and the names of the targets."""
    objective = objective_named(reading.objective)
    if objective.has_classes:  # The parts share one spelling of each class.
        cells = [np.array(part.written.classes(), object)[:, None] for part in parts]
        joined, names = objective.read(Written(name, np.concatenate(cells)), reading.classes)
        targets = np.split(joined, np.cumsum(list(map(len, cells)))[:-1])
    else:
        each = [objective.read(part.written, reading.classes) for part in parts]
        names = each[0][1]
        targets = [objective(names).matched(name, *read) for read in each]
    strata = list(map(objective.strata, targets))
    if missing := sum((each < 0).sum() for each in strata):
        note(f"{name}: {missing:,} images have no label, and are left out")
    known = set(np.concatenate(strata[:-1] or strata).tolist())
    known |= {k for k, each in enumerate(names) if each in reading.classes}
    kept = [np.flatnonzero(np.isin(each, list(known - {-1}))) for each in strata]
    if extra := [names[k] for k in sorted(set(strata[-1].tolist()) - known - {-1})]:
        if not len(kept[-1]):
            raise ValueError(f"{name}: no training image has a test class ({some_of(extra)})")
        note(f"{name}: test images are left out, since no training image is {some_of(extra)}")
    splits = [
        Labelled(part.pictures, targets, _example_names(dataset, part)).take(examples)
        for part, targets, examples in zip(parts, targets, kept, strict=True)
    ]
    if not reading.keeps_repeats:
        splits = without_repeats(name, splits, joins_labels=reading.objective == "multilabel")
    first, *others = splits
    return [first, *(split for split in others if len(split.targets))], names


def _example_names(dataset: Any, part: Part) -> np.ndarray:
    """Paths without their root and suffix, which moving or converting the files would change."""
    if not isinstance(part.pictures[0], Path):
        return np.arange(len(part.pictures))
    root = Path(dataset).expanduser()
    root = root if root.is_dir() else root.parent
    paths = (
        file.relative_to(root) if file.is_relative_to(root) else file for file in part.pictures
    )
    return np.array([path.with_suffix("").as_posix() for path in paths], object)


def _prepared(split: Labelled, how: Preparation) -> Labelled:
    """The pictures as one array. One that cannot be used is left out, with a note."""
    pictures = split.pictures
    if not how.digit and isinstance(pictures, np.ndarray) and pictures.shape[1:] == how.shape:
        return split
    count = len(pictures)
    require_fits("the resized data", count * math.prod(how.shape))
    images = np.empty((count, *how.shape), np.uint8)
    kept: list[int] = []
    failures = []
    for number, picture in enumerate(pictures):
        try:
            images[len(kept)] = how(picture)
            kept.append(number)
        except ValueError as error:
            failures.append(f"[{error}]")
    if failures:
        note(f"{len(failures):,} of {count:,} pictures are left out: {some_of(failures, 5)}")
    return Labelled(images[: len(kept)], split.targets[kept], split.names[kept])


def splits_of(data: ImageData) -> list[Labelled]:
    """The training split, the validation split if there is one, and the test split."""
    pairs = data.splits().values()
    ends = np.cumsum([len(labels) for _, labels in pairs])
    names = data.file_names
    if names is None or len(names) != ends[-1]:
        groups = np.split(np.arange(ends[-1]), ends[:-1])
    else:
        groups = np.split(np.array(names, object), ends[:-1])
    return [Labelled(*pair, group) for pair, group in zip(pairs, groups, strict=True)]


def _fields_of(splits: list[Labelled]) -> dict[str, Any]:
    """The inverse of `splits_of`."""
    train, *validation, test = splits
    fields: dict[str, Any] = {"validation_images": None, "validation_labels": None}
    named = [("train", train), *(("validation", each) for each in validation), ("test", test)]
    for name, split in named:
        fields[f"{name}_images"] = split.pictures
        fields[f"{name}_labels"] = split.targets
    names = [name for split in splits for name in split.names]
    return fields | {"file_names": names if train.has_files else None}


def prepared_like(data: ImageData, how: Preparation) -> ImageData:
    """The data as another run saw its own. Files are read again, so that no detail is lost."""
    white, is_old = how.decoding.white or data.read_with.get("white"), "is_old" in data.read_with
    is_same = data.read_with.get("white") == white
    if data.train_images.shape[1:] == how.shape and is_same and (data.are_digits or not how.digit):
        return replace(data, are_digits=how.digit)
    if data.source is not None and (Path.is_dir if is_old else Path.exists)(Path(data.source)):
        reading = Reading(objective=data.objective, classes=data.class_names, **data.read_with)
        with collected(quiet=True):
            again = _read_own(data.source, max(data.train_images.shape[1:3]), reading)
        arrays = "train_images", "train_labels", "test_images", "test_labels"
        if all(np.array_equal(getattr(again, name), getattr(data, name)) for name in arrays):
            return _read_own(data.source, None, reading._replace(white=white), how)
    splits = [_prepared(split, how) for split in splits_of(data)]
    return replace(data, are_digits=how.digit, **_fields_of(splits))


def _read_own(
    dataset: Any, image_size: int | None, reading: Reading, how: Preparation | None = None
) -> ImageData:
    """Without a preparation, the pictures suggest one."""
    if image_size is not None:
        require_count("image_size", image_size, maximum=MAX_SIDE)
    whole = Path(dataset).expanduser().resolve() if isinstance(dataset, str | os.PathLike) else None
    name = type(dataset).__name__ if whole is None else whole.name if whole.is_dir() else whole.stem
    with collected() as notes:
        found, reading = read_parts(dataset, reading)
        splits, names = _labelled(name, dataset, _arranged(name, found, reading), reading)
        require_enough(whole or name, splits[0].targets, reading.objective, fewest=3)
        reading = reading._replace(bands=how.shape[2]) if how else reading
        pictures, reading = in_bytes(whole or name, [each.pictures for each in splits], reading)
        decoding = _decoding(reading)
        may_be_grey = not (how or reading.bands) and isinstance(pictures[0], list)
        shape = how.shape if how else infer_shape(name, pictures[0], image_size, decoding)
        how = Preparation(shape, bool(how and how.digit), decoding)
        splits = [
            _prepared(split._replace(pictures=each), how)
            for split, each in zip(splits, pictures, strict=True)
        ]
    images = [np.asarray(split.pictures) for split in splits]
    if may_be_grey and all((each == each[..., :1]).all() for each in images):
        images = [each[..., :1].copy() for each in images]
    splits = [split._replace(pictures=each) for split, each in zip(splits, images, strict=True)]
    require_enough(whole or name, splits[0].targets, reading.objective, fewest=3)
    objective = objective_named(reading.objective)
    is_test_drawn = len(splits) == 1
    if is_test_drawn:
        halves = hold_out(objective.strata(splits[0].targets), _TEST_SHARE)
        splits = [splits[0].take(half) for half in halves]
    if objective.has_classes:
        splits, names = _without_empty_classes(splits, names, reading.classes)
    return ImageData(
        name,
        class_names=names,
        are_digits=how.digit or look_prepared(images[0]),
        source=None if whole is None else str(whole),
        read_with=reading.stored(),
        notes=notes,
        objective=reading.objective,
        is_test_drawn=is_test_drawn,
        **_fields_of(splits),
    )


def _without_empty_classes(
    splits: list[Labelled], names: list[str], known: Sequence[str]
) -> tuple[list[Labelled], list[str]]:
    used = np.unique(np.concatenate([split.targets for split in splits]))
    kept = class_names_of("the data", (names[label] for label in used), known)
    renumbered = numbered(names, kept)
    return [split._replace(targets=renumbered[split.targets]) for split in splits], kept
