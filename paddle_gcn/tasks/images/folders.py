"""Pictures in a folder for each class, perhaps inside folders for training and testing."""

import os
import re
from pathlib import Path

from ...data.pictures import is_picture_name
from ...data.sources import visible
from ...notices import note, some_of

_PARTS = {
    "train": re.compile(r"(^|[^a-z])train(ing)?(set|data|$|[^a-z])|训练"),
    "test": re.compile(r"(^|[^a-z])test(ing)?(set|data|$|[^a-z])|测试"),
    "validation": re.compile(r"(^|[^a-z])(val|valid|validation|dev|eval)(set|data|$|[^a-z])|验证"),
}
_JUNK = re.compile(r"\._.*|\.ds_store|thumbs\.db|desktop\.ini", re.IGNORECASE)

Labelled = list[tuple[Path, str]]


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


def folder_parts(root: Path) -> list[Labelled]:
    """All pictures with their labels, or the training and the test ones."""
    top = _inside(root)
    found = {
        part: [path for path in _folders(top) if name.search(path.name.lower()) and _by_class(path)]
        for part, name in _PARTS.items()
    }
    tests = found["test"] or found["validation"]
    tops = [*found["train"], *tests] or [top]  # A folder "train" without class folders is a class.
    if len(found["train"]) > 1 or len(tests) > 1 or (tests and not found["train"]):
        names = ", ".join(path.name for path in tops)
        raise ValueError(
            f"{root} has the parts {names}; keep one train and one test, or give one part"
        )
    parts, classes = (
        list(map(_by_class, tops)),
        [path for each in tops for path in _folders(_inside(each))],
    )
    if not parts[0]:
        raise ValueError(f"{root} holds no data set; put each class's pictures in a folder there")
    if found["train"]:
        note(
            f"{root}: "
            + " and ".join(
                f"{p.name} is the {n} part"
                for p, n in zip(tops, ("training", "test"), strict=False)
            )
        )
    if nested := [str(path.relative_to(root)) for each in classes for path in _folders(each)]:
        note(f"{root}: these folders count as part of the class above them: {some_of(nested, 5)}")
    note_unread(root, [file for part in parts for file, _ in part], [*tops, *classes])
    return parts


def _folders(top: Path) -> list[Path]:
    return [path for path in visible(top) if path.is_dir()]


def _inside(top: Path) -> Path:
    """Unpacking often leaves a folder inside a folder of its own."""
    if len(folders := _folders(top)) != 1 or (only := folders[0]).is_symlink():
        return top
    if len(_folders(only)) < 2 or any(map(is_picture_name, visible(only))):
        return top
    return (
        top
        if _PARTS["train"].search(only.name.lower()) and only.name != top.name
        else _inside(only)
    )


def _by_class(top: Path) -> Labelled:
    return [
        (file, folder.name) for folder in _folders(_inside(top)) for file in picture_files(folder)
    ]
