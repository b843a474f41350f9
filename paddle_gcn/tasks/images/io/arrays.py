"""Read images that are stored as arrays: IDX files, a `.npz`, or a data set in Python."""

import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ....checks import as_array
from ....data.labels import Written, label_text
from ....data.names import TEST, TRAIN, VALIDATION, plain_name, split_word
from ....data.pictures import as_bands
from ....data.reading import require_fits
from ....data.sources import BAD_ARCHIVE
from ....notices import note, some_of
from .idx import read_idx_pair
from .schema import ImageSchema
from .source import Source, WrittenSplit

_PICTURE_KEYS = "images?|imgs?|data|x"
_LABEL_KEYS = "labels?|targets?|y"


def read_idx(paths: list[Path]) -> list[WrittenSplit]:
    pairs = {TRAIN: read_idx_pair(*paths[:2]), TEST: read_idx_pair(*paths[2:])}
    return [
        WrittenSplit(images, Written(paths[0].parent, labels[:, None]), name)
        for name, (images, labels) in pairs.items()
    ]


def read_npz(source: Source, schema: ImageSchema) -> list[WrittenSplit]:
    path = source.path
    try:
        with zipfile.ZipFile(path) as archive:
            require_fits(path, sum(member.file_size for member in archive.infolist()))
        with np.load(path) as stored:
            used = [key for key in stored if plain_name(key) == "classnames"][:1]
            names = None
            if used:
                names = np.atleast_1d(stored[used[0]])
            splits = []
            for name, (picture_key, label_key) in _key_pairs(list(stored), schema).items():
                images = stored[picture_key]
                labels = stored[label_key]
                if len(labels) != len(images):
                    raise ValueError(f"it has {len(images):,} images but {len(labels):,} labels")
                written = Written(f"{label_key} of {path}", labels.reshape(len(labels), -1))
                splits.append(WrittenSplit(images, _with_class_names(written, names, source), name))
                used += [picture_key, label_key]
            unused = [key for key in stored if key not in used]
    except (*BAD_ARCHIVE, ValueError, TypeError, IndexError) as error:
        raise ValueError(f"cannot use {path}: {error}") from error
    if unused:
        note(f"{path}: these arrays are not read: {some_of(unused)}")
    return splits


def _key_pairs(keys: list[str], schema: ImageSchema) -> dict[str | None, tuple[str, str]]:
    """The key of the images and the key of the labels, for each split."""
    pictures = _keys_by_split(keys, _PICTURE_KEYS)
    labels = _keys_by_split(keys, _LABEL_KEYS)
    pairs = {split: (key, labels[split]) for split, key in pictures.items() if split in labels}
    if TRAIN in pairs:
        pairs.pop(None, None)
    elif None in pairs and schema.unnamed_split == "everything":
        return {None: pairs[None]}
    if not schema.reads_validation(has_test=TEST in pairs):
        pairs.pop(VALIDATION, None)
    if not pairs:
        raise ValueError(f"it holds {', '.join(keys)}, not x_train and y_train")
    return pairs


def _keys_by_split(keys: list[str], words: str) -> dict[str | None, str]:
    """Match keys such as x, x_val or val_images. If several fit a split, the shortest wins."""
    found: dict[str | None, str] = {}
    for key in sorted(keys, key=len):
        rest, count = re.subn(f"^({words})|({words})$", "", plain_name(key), count=1)
        if count and (not rest or split_word(rest)):
            found.setdefault(split_word(rest), key)
    return found


def _with_class_names(written: Written, names: np.ndarray | None, source: Source) -> Written:
    """Apply the array `class_names`. It names the classes, or else the target columns."""
    if not source.has_classes:
        if names is None:
            return written
        return written._replace(names=list(map(label_text, names)))
    labels = _one_class_each(written.cells)
    if names is None:
        return written._replace(cells=labels[:, None])
    texts = names.astype(str)
    if labels.dtype.kind in "iuf" and not (labels % 1).any():
        labels = np.where(labels < 0, "unlabelled", texts[labels.astype(int)])
    return written._replace(cells=labels[:, None], declared={name: name for name in texts.tolist()})


def _one_class_each(labels: np.ndarray) -> np.ndarray:
    """`[n]` classes, from one column of classes or from one-hot rows."""
    if labels.shape[1] == 1:
        return labels[:, 0]
    is_one_hot = ((labels == 1).sum(axis=1) == 1) & ((labels != 0).sum(axis=1) == 1)
    if not is_one_hot.all():
        row = int(is_one_hot.argmin())
        raise ValueError(
            f"its labels have {labels.shape[1]} columns, and row {row} is not one-hot "
            f"({labels[row, :12].tolist()}); each image needs exactly one class, or else pass "
            "objective=multilabel or objective=regression"
        )
    return labels.argmax(axis=1)


def read_samples(source: Source, schema: ImageSchema) -> list[WrittenSplit]:
    """Read anything that gives (image, label) by index, such as a `paddle.vision` data set."""
    dataset: Any = source.dataset
    pictures = []
    labels = []
    try:
        for index in range(len(dataset)):
            picture, label = dataset[index]
            if not isinstance(picture, Image.Image):
                picture = as_array(picture)
            pictures.append(picture)
            labels.append(as_array(label).ravel().tolist())
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"expected ImageData, a path, or a data set of (image, label) pairs ({error})"
        ) from error
    if not pictures:
        raise ValueError("the data set is empty")
    pictures = [as_bands(x, schema.bands) if isinstance(x, np.ndarray) else x for x in pictures]
    if len(set(map(len, labels))) > 1:
        raise ValueError("the labels of the data set differ in length; give all the same length")
    written = Written("the data set", np.array(labels, object))
    names = getattr(dataset, "classes", None)
    if names is not None and source.has_classes:
        declared = {str(index): label_text(name) for index, name in enumerate(names)}
        written = written._replace(declared=declared)
    elif names and len(names) == len(labels[0]):
        written = written._replace(names=names)
    return [WrittenSplit(pictures, written)]
