"""Find the image files in a folder and its subfolders."""

import contextlib
import functools
import os
import re
import unicodedata
from pathlib import Path

from ....data.labels import label_text
from ....data.names import TRAIN, split_in_name
from ....data.rasters.pillow import PICTURE_SUFFIX, is_picture_name
from ....data.sources import visible
from ....notices import note, some_of

_JUNK = re.compile(r"\._.*|\.ds_store|thumbs\.db|desktop\.ini", re.IGNORECASE)
_SUFFIX = re.compile(rf"{PICTURE_SUFFIX}$")


def has_picture_suffix(cell: str) -> bool:
    return bool(_SUFFIX.search(cell))


def subfolders(folder: Path) -> list[Path]:
    return [path for path in visible(folder) if path.is_dir()]


def picture_files(folder: Path) -> list[Path]:
    """The image files in a folder and below it. Links to folders are not followed."""
    files = []
    for path in visible(folder):
        if path.is_dir():
            if not path.is_symlink():
                files += picture_files(path)
        elif is_picture_name(path):
            files.append(path)
    return files


def unwrapped(folder: Path) -> Path:
    """Skip wrapper folders: unpacking an archive often puts the data set one level down."""
    inner = subfolders(folder)
    if len(inner) != 1 or inner[0].is_symlink():
        return folder
    only = inner[0]
    if len(subfolders(only)) < 2 or any(map(is_picture_name, visible(only))):
        return folder
    is_split = split_in_name(only.name) == TRAIN and only.name != folder.name
    if is_split:
        return folder
    return unwrapped(only)


def note_unread(root: Path, read: list[Path], tops: list[Path]) -> None:
    """Report the files below `root` and the folders in `tops` that were not read."""
    found: set[Path] = set()
    for top in {root, *tops}:
        for folder, folders, files in os.walk(top):
            folders[:] = [name for name in folders if name not in ("__MACOSX", ".git")]
            inner = (Path(folder, name) for name in folders)
            found.update(path for path in inner if path.is_symlink() and path not in tops)
            found.update(Path(folder, name) for name in files if not _JUNK.fullmatch(name))
    unread = sorted(str(path.relative_to(root)) for path in found - set(read))
    if unread:
        note(f"{root}: {len(unread):,} files or linked folders are not read: {some_of(unread, 5)}")


class PictureIndex:
    """Finds an image below a folder by the end of its path, with or without its extension."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def named(self, cell: str, split: str | None) -> list[Path]:
        """The files that match a cell of a table. Those in the folder of `split` win."""
        file = self.root / cell.replace("\\", "/")
        with contextlib.suppress(OSError):  # Such as a text that is too long for a name.
            if has_picture_suffix(cell) and file.is_file():
                return [file]
        parts = _path_parts(cell)
        files = self._by_ending.get(parts, [])
        # The list may have been written for a parent folder, so try without the leading folders.
        for start in range(1, len(parts)):
            depth = len(parts) - start - 1
            near = self._by_ending.get(parts[start:], [])
            files = files or [file for file in near if file.parents[depth] == self.root]
        return [file for file in files if self.split_of(file) == (split or TRAIN)] or files

    def split_of(self, file: Path) -> str | None:
        splits = self._split_folders
        return next((splits[folder] for folder in file.parents if folder in splits), None)

    @functools.cached_property
    def _by_ending(self) -> dict[tuple[str, ...], list[Path]]:
        found: dict[tuple[str, ...], list[Path]] = {}
        for file in picture_files(self.root):
            *folders, name = _path_parts(file.relative_to(self.root).as_posix())
            for start in range(len(folders) + 1):
                for last in (name, _SUFFIX.sub("", name)):
                    found.setdefault((*folders[start:], last), []).append(file)
        return found

    @functools.cached_property
    def _split_folders(self) -> dict[Path, str | None]:
        splits = {path: split_in_name(path.name) for path in subfolders(self.root)}
        are_classes = 2 * sum(map(bool, splits.values())) <= len(splits)  # Such as car and train.
        if are_classes:
            return {}
        return splits


def _path_parts(name: str) -> tuple[str, ...]:
    """A path's normalized parts. Spreadsheets drop the zeros of 007, and Windows ignores case."""
    name = unicodedata.normalize("NFC", label_text(name)).casefold()
    parts = [part for part in re.split(r"[/\\]", name) if part not in ("", ".")] or [""]
    return *parts[:-1], re.sub(r"^0+(?=\d+(\.|$))", "", parts[-1])
