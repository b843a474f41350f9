"""Read images from one folder per class, optionally inside one folder per split."""

from pathlib import Path

import numpy as np

from ....data.labels import Written
from ....data.names import TEST, TRAIN, VALIDATION, plain_name, split_in_name
from ....notices import note, some_of
from .finding import note_unread, picture_files, subfolders, unwrapped
from .schema import ImageSchema
from .source import Source, WrittenSplit

_UNLABELLED = "unlabeled", "unlabelled"


def has_class_folders(root: Path) -> bool:
    folders = subfolders(unwrapped(root))
    training = [folder for folder in folders if split_in_name(folder.name) == TRAIN]
    if training:
        folders = subfolders(unwrapped(training[0]))
    return sum(not split_in_name(each.name) and bool(picture_files(each)) for each in folders) > 1


def read_class_folders(source: Source, schema: ImageSchema) -> list[WrittenSplit]:
    root = source.path
    split_folders = _split_folders(source, schema)
    splits = [_read_split(folder, split_in_name(folder.name)) for folder in split_folders]
    splits = splits or [_read_split(source.root, None)]
    classes = [
        folder for top in split_folders or [source.root] for folder in subfolders(unwrapped(top))
    ]
    if not split_folders:
        _check_classes(source, [folder.name for folder in classes], len(splits[0].pictures))
    nested = [str(path.relative_to(root)) for folder in classes for path in subfolders(folder)]
    if nested:
        note(f"{root}: these folders count as part of the class above them: {some_of(nested, 5)}")
    files = [file for split in splits for file in split.pictures]
    note_unread(root, files, [*split_folders, *classes])
    return splits


def _split_folders(source: Source, schema: ImageSchema) -> list[Path]:
    """The folders that are splits. A folder "train" without class folders is itself a class."""
    folders = [
        folder
        for folder in subfolders(source.root)
        if split_in_name(folder.name) and any(map(picture_files, subfolders(unwrapped(folder))))
    ]
    has_test = any(split_in_name(folder.name) == TEST for folder in folders)
    if not schema.reads_validation(has_test):
        folders = [folder for folder in folders if split_in_name(folder.name) != VALIDATION]
    names = [split_in_name(folder.name) for folder in folders]
    if len(set(names)) < len(names) or (names and TRAIN not in names):
        raise ValueError(
            f"{source.path} has the splits {', '.join(folder.name for folder in folders)}; keep "
            "one train and one test, each with a folder for each class, or give one split"
        )
    return folders


def _read_split(top: Path, name: str | None) -> WrittenSplit:
    files = []
    labels = []
    for folder in subfolders(unwrapped(top)):
        found = picture_files(folder)
        files += found
        labels += [folder.name] * len(found)
    declared = {label: label for label in labels if plain_name(label) not in _UNLABELLED}
    written = Written(top, np.array(labels, object)[:, None], declared=declared)
    return WrittenSplit(files, written, name)


def _check_classes(source: Source, names: list[str], num_pictures: int) -> None:
    """Refuse class folders that look like splits, such as train/ and test/ without labels."""
    like_splits = [name for name in names if split_in_name(name) and name not in source.classes]
    are_most = len(set(map(split_in_name, like_splits))) > 1 and 2 * len(like_splits) > len(names)
    if are_most or len(like_splits) == len(names) or not num_pictures:
        cause = f": the images in {some_of(like_splits)} have no class" if like_splits else ""
        raise ValueError(
            f"{source.path} holds no data set{cause}; put each class's images in a folder of "
            "its own, or add a labels.csv of file names and labels"
        )
    if like_splits:
        folders = some_of(like_splits)
        note(f"{source.path}: these folders are taken as classes, and not as splits: {folders}")
