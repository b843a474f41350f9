"""Pictures in a folder for each class, perhaps inside folders for training and testing."""

import os
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...data.labels import Written
from ...data.pictures import is_picture_name
from ...data.sources import visible
from ...notices import note, some_of

_PARTS = {
    "train": re.compile(r"(^|[^a-z])train(ing)?(set|data|$|[^a-z])|训练"),
    "test": re.compile(r"(^|[^a-z])test(ing)?(set|data|$|[^a-z])|测试"),
    "validation": re.compile(r"(^|[^a-z])(val|valid|validation|dev|eval)(set|data|$|[^a-z])|验证"),
}
_JUNK = re.compile(r"\._.*|\.ds_store|thumbs\.db|desktop\.ini", re.IGNORECASE)


class Part(NamedTuple):
    """What every layout becomes: a list of these."""

    pictures: Any  # An array of images, or a list of pictures of any kind.
    written: Written  # Their labels.
    name: str = ""  # "train", "validation" or "test", if the data says it.


def part_named(name: str) -> str:
    return next((part for part, words in _PARTS.items() if words.search(name.lower())), "")


def picture_files(folder: Path) -> list[Path]:
    """The pictures in a folder and below it. Links to folders are not followed."""
    files = []
    for path in visible(folder):
        if path.is_dir():
            files += [] if path.is_symlink() else picture_files(path)
        elif is_picture_name(path):
            files.append(path)
    return files


def note_unread(root: Path, read: list[Path], tops: list[Path]) -> None:
    """Count all that lies below `root` and the folders in `tops`, and was not read."""
    known, others = set(read), set[Path]()
    for top in {root, *tops}:
        for folder, folders, files in os.walk(top):
            folders[:] = [name for name in folders if name not in ("__MACOSX", ".git")]
            links = [path for name in folders if (path := Path(folder, name)).is_symlink()]
            others.update(path for path in links if path not in tops)
            others.update(Path(folder, name) for name in files if not _JUNK.fullmatch(name))
    if unread := sorted(str(path.relative_to(root)) for path in others - known):
        note(f"{root}: {len(unread):,} files or linked folders are not read: {some_of(unread, 5)}")


def folder_parts(root: Path, is_old: bool) -> list[Part]:
    top = inside(root)
    # A folder "train" without class folders is a class.
    tops = [path for path in _folders(top) if part_named(path.name) and _by_class(path)]
    if is_old and any(part_named(path.name) == "test" for path in tops):
        tops = [path for path in tops if part_named(path.name) != "validation"]
    names = [part_named(path.name) for path in tops]
    if len(set(names)) < len(names) or (names and "train" not in names):
        raise ValueError(
            f"{root} has the parts {', '.join(path.name for path in tops)}; keep one train and "
            "one test, each with a folder for each class, or give one part"
        )
    parts = []
    for folder, name in zip(tops or [top], names or [""], strict=True):
        files, labels = zip(*_by_class(folder) or [(root, "")], strict=True)
        parts.append(Part(list(files), Written(folder, np.array(labels, object)[:, None]), name))
    classes = [path for each in tops or [top] for path in _folders(inside(each))]
    like_parts = [] if tops or is_old else [path.name for path in classes if part_named(path.name)]
    are_parts = len(set(map(part_named, like_parts))) > 1 and 2 * len(like_parts) > len(classes)
    if are_parts or parts[0].pictures == [root] or 0 < len(like_parts) == len(classes):
        cause = f"the pictures in {some_of(like_parts)} have no class" if like_parts else ""
        raise ValueError(
            f"{root} holds no data set{cause and ': '}{cause}; put each class's pictures in a "
            "folder of its own, or add a labels.csv of file names and labels"
        )
    if like_parts:
        note(f"{root}: these folders are taken as classes, and not as parts: {some_of(like_parts)}")
    if nested := [str(path.relative_to(root)) for each in classes for path in _folders(each)]:
        note(f"{root}: these folders count as part of the class above them: {some_of(nested, 5)}")
    note_unread(root, [file for part in parts for file in part.pictures], [*tops, *classes])
    return parts


def has_class_folders(root: Path) -> bool:
    folders = _folders(inside(root))
    folders = next((_folders(inside(f)) for f in folders if part_named(f.name) == "train"), folders)
    return sum(not part_named(each.name) and bool(picture_files(each)) for each in folders) > 1


def _folders(top: Path) -> list[Path]:
    return [path for path in visible(top) if path.is_dir()]


def inside(top: Path) -> Path:
    """Unpacking often leaves a folder inside a folder of its own."""
    if len(folders := _folders(top)) != 1 or (only := folders[0]).is_symlink():
        return top
    if len(_folders(only)) < 2 or any(map(is_picture_name, visible(only))):
        return top
    is_part = part_named(only.name) == "train" and only.name != top.name
    return top if is_part else inside(only)


def _by_class(top: Path) -> list[tuple[Path, str]]:
    return [
        (file, folder.name) for folder in _folders(inside(top)) for file in picture_files(folder)
    ]
