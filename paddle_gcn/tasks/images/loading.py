"""Load an image data set, by name or from a path."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import structs

from ...checks import PathLike, require_count
from ...data.cells import Decimal
from ...data.labels import class_names_of, numbered
from ...data.names import plain_name
from ...data.reading import MAX_SIDE, PIXEL_ORDERS, Reading, column_names, one_or_more, require_fits
from ...data.sources import Unavailable
from ...data.splits import hold_out
from ...notices import collected, note, some_of, tell
from ...objectives import DEFAULT, objective_named
from . import mnist
from .data import ImageData, require_enough
from .decoding import infer_shape
from .handwriting.digits import look_prepared
from .io.reader import infer_schema, read
from .io.repeats import LabelledImages
from .io.schema import OPTIONS, ImageSchema
from .io.source import Examples, Source
from .preparation import Preparation

_NAMES = {plain_name(name): name for name in (*mnist.SOURCES, mnist.SAMPLE)}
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
    decimal: Decimal | None = None,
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
            or a data set of (image, label) pairs, such as those of `paddle.vision`. The default
            is MNIST if it can be found or downloaded, and otherwise the mnist-5k sample.
        data_dir: the folder that holds a named data set.
        offline: download nothing.
        image_size: the longer side that your own images are scaled to.
        label_column, ignore_columns, encoding, decimal: for a table, as in `load_nodes`.
        objective: as in `ImageData`.
        white: the white level of arrays, tables, and 16-bit or float files.
        bands: the index of input channels. With 1 or 3, one more band is read as alpha.
        pixel_order: for flattened colour images, "interleaved" or, as in CIFAR, "planar".

    >>> load_images("mnist-5k").train_images.shape
    (4000, 28, 28, 1)
    """
    if white is not None and not 0 < white < math.inf:
        raise ValueError(f"white= must be a number above 0, got {white}")
    if pixel_order not in (None, *PIXEL_ORDERS):
        raise ValueError(f"pixel_order= must be {' or '.join(PIXEL_ORDERS)}, got {pixel_order!r}")
    if decimal not in (None, "point", "comma"):
        raise ValueError(f"decimal= must be point or comma, got {decimal!r}")
    if white is not None:
        white = float(white)
    if bands is not None:
        bands = require_count("bands", bands)
    given = Reading(
        data_dir=data_dir,
        offline=offline,
        encoding=encoding,
        decimal=decimal,
        label_column=one_or_more(label_column),
        ignore_columns=column_names(ignore_columns),
        objective=objective,
        white=white,
        bands=bands,
        pixel_order=pixel_order,
    )
    if dataset is not None and known_name(dataset) is None:
        return read_custom(
            Source(dataset, objective), ImageSchema().with_options(given), image_size
        )
    options = [name for name in OPTIONS if getattr(given, name)]
    if options:
        raise ValueError(f"{options[0]}= is for your own images; give them as dataset=")
    if image_size is not None:
        raise ValueError("image_size= is for your own images; give their path as dataset=")
    return read_named(dataset, given)


def read_named(dataset: str | None, reading: Reading) -> ImageData:
    """A named data set. With no name, it is MNIST, or the sample if MNIST is unavailable."""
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
    other = read_custom(Source(found), ImageSchema())
    text = f"the files in {found} have the names of {name}'s, but other labels"
    note(text)
    is_misnamed = known_name(other.name) or other.name == "raw"
    if is_misnamed:
        other = replace(other, name="unknown-idx")
    return replace(other, notes=[text])


def known_name(dataset: object) -> str | None:
    """The named data set that is meant, or None. For a folder named mnist, write `./mnist`."""
    is_word = isinstance(dataset, str) and not set("/\\.") & set(dataset)
    if not is_word:
        return None
    return _NAMES.get(plain_name(str(dataset)))


def read_examples(source: Source, given: ImageSchema) -> tuple[Examples, ImageSchema]:
    """The examples, and their whole schema. Nothing that `given` states is guessed."""
    if source.is_path and not source.path.exists():
        raise ValueError(
            f"{source.path} does not exist, and is none of {', '.join(_NAMES.values())}"
        )
    source = replace(source, tables={}, examples=None)  # A copy, whose caches are freed on return.
    schema = infer_schema(source, given)
    return read(source, schema), schema


def read_test(
    source: Source, given: ImageSchema, preparation: Preparation
) -> tuple[LabelledImages, list[str]]:
    """A data set's test split, or all of it if it has none, and the names of its targets."""
    given = structs.replace(given, bands=preparation.shape[2])
    ((test,), names), schema = read_examples(replace(source, is_only_tested=True), given)
    return _prepared(test, preparation._replace(decoding=schema.decoding)), names


def _prepared(split: LabelledImages, preparation: Preparation) -> LabelledImages:
    """Preprocess the images into one array. An unusable image is left out, with a note."""
    pictures = split.pictures
    if (
        not preparation.digit
        and isinstance(pictures, np.ndarray)
        and pictures.shape[1:] == preparation.shape
    ):
        return split
    count = len(pictures)
    require_fits("the resized data", count * math.prod(preparation.shape))
    images = np.empty((count, *preparation.shape), np.uint8)
    kept: list[int] = []
    failures = []
    for index, picture in enumerate(pictures):
        try:
            images[len(kept)] = preparation(picture)
            kept.append(index)
        except ValueError as error:
            failures.append(f"[{error}]")
    if failures:
        note(f"{len(failures):,} of {count:,} images are left out: {some_of(failures, 5)}")
    return LabelledImages(images[: len(kept)], split.targets[kept], split.names[kept])


def splits_of(data: ImageData) -> list[LabelledImages]:
    """The training split, the validation split if there is one, and the test split."""
    pairs = data.splits().values()
    ends = np.cumsum([len(labels) for _, labels in pairs])
    names = data.file_names
    if names is None or len(names) != ends[-1]:
        groups = np.split(np.arange(ends[-1]), ends[:-1])
    else:
        groups = np.split(np.array(names, object), ends[:-1])
    return [LabelledImages(*pair, group) for pair, group in zip(pairs, groups, strict=True)]


def _image_data_fields(splits: list[LabelledImages]) -> dict[str, Any]:
    """The inverse of `splits_of`."""
    train, *validation, test = splits
    fields: dict[str, Any] = {"validation_images": None, "validation_labels": None}
    named = [("train", train), *(("validation", each) for each in validation), ("test", test)]
    for name, split in named:
        fields[f"{name}_images"] = split.pictures
        fields[f"{name}_labels"] = split.targets
    names = [name for split in splits for name in split.names]
    return fields | {"file_names": names if train.has_files else None}


def prepared_like(data: ImageData, preparation: Preparation) -> ImageData:
    """The data with another run's preprocessing. Files are read again, so no detail is lost."""
    schema = ImageSchema.from_builtins(data.read_with)
    white = preparation.decoding.white or schema.white
    is_same = data.train_images.shape[1:] == preparation.shape and schema.white == white
    if is_same and (data.are_digits or not preparation.digit):
        return replace(data, are_digits=preparation.digit)
    if data.source is not None and Path(data.source).exists():
        source = Source(data.source, data.objective, data.class_names)
        with collected(quiet=True):
            again = read_custom(source, schema, max(data.train_images.shape[1:3]))
        # The files are used only if they still give exactly the arrays in `data`.
        arrays = "train_images", "train_labels", "test_images", "test_labels"
        if all(np.array_equal(getattr(again, name), getattr(data, name)) for name in arrays):
            return read_custom(
                source, structs.replace(schema, white=white), preparation=preparation
            )
    splits = [_prepared(split, preparation) for split in splits_of(data)]
    return replace(data, are_digits=preparation.digit, **_image_data_fields(splits))


def read_custom(
    source: Source,
    given: ImageSchema,
    image_size: int | None = None,
    preparation: Preparation | None = None,
) -> ImageData:
    """A user's data set, resized to `image_size`, or preprocessed by `preparation`."""
    if image_size is not None:
        require_count("image_size", image_size, maximum=MAX_SIDE)
    if preparation:
        given = structs.replace(given, bands=preparation.shape[2])
    with collected() as notes:
        (splits, names), schema = read_examples(source, given)
        require_enough(source.origin, splits[0].targets, source.objective, fewest=3)
        pictures = splits[0].pictures
        may_be_grey = not schema.bands and isinstance(pictures, list)
        if preparation is None:
            shape = infer_shape(source.name, pictures, image_size, schema.decoding)
            preparation = Preparation(shape, digit=False, decoding=schema.decoding)
        splits = [
            _prepared(split, preparation._replace(decoding=schema.decoding)) for split in splits
        ]
    images = [np.asarray(split.pictures) for split in splits]
    if may_be_grey and all((each == each[..., :1]).all() for each in images):
        images = [each[..., :1].copy() for each in images]
    splits = [split._replace(pictures=each) for split, each in zip(splits, images, strict=True)]
    require_enough(source.origin, splits[0].targets, source.objective, fewest=3)
    is_test_drawn = len(splits) == 1
    if is_test_drawn:
        strata = objective_named(source.objective).strata(splits[0].targets)
        splits = [splits[0].take(indices) for indices in hold_out(strata, _TEST_SHARE)]
    if source.has_classes:
        splits, names = _without_empty_classes(splits, names, source.classes)
    return ImageData(
        source.name,
        class_names=names,
        are_digits=preparation.digit or look_prepared(images[0]),
        source=source.origin if source.is_path else None,
        read_with=schema.as_builtins(),
        notes=notes,
        objective=source.objective,
        is_test_drawn=is_test_drawn,
        **_image_data_fields(splits),
    )


def _without_empty_classes(
    splits: list[LabelledImages], names: list[str], known: Sequence[str]
) -> tuple[list[LabelledImages], list[str]]:
    used = np.unique(np.concatenate([split.targets for split in splits]))
    kept = class_names_of("the data", (names[label] for label in used), known)
    renumbered = numbered(names, kept)
    return [split._replace(targets=renumbered[split.targets]) for split in splits], kept
