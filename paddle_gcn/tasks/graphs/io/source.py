"""Finds and opens the files NAME_PART.txt of one data set, in a folder or a zip file."""

import contextlib
import re
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

from ....checks import PathLike
from ....data.reading import require_fits
from ....data.sources import BAD_ARCHIVE, candidate_folders, download, dropped_if_bad, visible
from ....data.text import decode

_MIRRORS = ("https://www.chrsmrrs.com/graphkerneldatasets/",)
_INDICATOR = "_graph_indicator.txt"

Files = dict[str, Callable[[], bytes]]  # Readers by file name.


class Source:
    """The one data set among `files`, or the one that is `wanted`."""

    def __init__(self, location: Path, files: Files, wanted: str | None = None) -> None:
        names = [name for name in _names(files) if not wanted or name.lower() == wanted.lower()]
        if len(names) != 1:
            raise ValueError(f"{location} must hold one NAME{_INDICATOR}, and holds {len(names)}")
        self.location = location
        self.name = names[0]
        self.given_path: str | None = None  # None for a data set that was asked for by name.
        self._readers = {file.lower(): read for file, read in files.items()}
        self._texts: dict[str, str] = {}

    def path(self, part: str) -> Path:
        return self.location / f"{self.name}_{part}.txt"

    def has(self, part: str) -> bool:
        return self.path(part).name.lower() in self._readers

    def text(self, part: str, encoding: str | None) -> str:
        file = self.path(part)
        if not self.has(part):
            raise ValueError(f"{self.location} has no {file.name}; add it")
        if part not in self._texts:
            self._texts[part] = decode(file, self._readers[file.name.lower()](), encoding)
        return self._texts[part]


@contextlib.contextmanager
def opened(dataset: PathLike, data_dir: PathLike | None, offline: bool) -> Iterator[Source]:
    path = Path(dataset).expanduser()
    with contextlib.ExitStack() as stack:
        source = _at_path(path, stack)
        if source is None:
            source = _by_name(str(dataset), data_dir, offline, stack)
        else:
            source.given_path = str(path.resolve())
        yield source


def _at_path(path: Path, stack: contextlib.ExitStack) -> Source | None:
    if path.is_file():
        if path.suffix.lower() != ".zip" and not zipfile.is_zipfile(path):
            raise ValueError(
                f"{path} is not a TU data set, which is a folder or a zip file with NAME_A.txt "
                f"and NAME{_INDICATOR}; give one of those, or build a pg.GraphData from other "
                "files, as the example molecules.py does"
            )
        return stack.enter_context(_unzipped(path))
    if path.is_dir():
        for folder in candidate_folders(path, path.resolve().name):
            files = _files_in(folder)
            if _names(files):
                return Source(folder, files)
    return None


def _by_name(
    name: str, data_dir: PathLike | None, offline: bool, stack: contextlib.ExitStack
) -> Source:
    if not re.fullmatch(r"\w[\w-]*", name):
        raise ValueError(f"{name} is not a TU data set: it has no NAME{_INDICATOR}; check the path")
    for folder in candidate_folders(data_dir, name):
        files = _files_in(folder)
        if name.lower() in map(str.lower, _names(files)):
            return Source(folder, files, name)
        if (folder / f"{name}.zip").is_file():
            return stack.enter_context(_unzipped(folder / f"{name}.zip"))
    archive = download(name, f"{name}.zip", _MIRRORS, None, offline)
    stack.enter_context(dropped_if_bad([archive]))
    return stack.enter_context(_unzipped(archive))


def _files_in(folder: Path) -> Files:
    paths = [path for path in visible(folder) if path.suffix.lower() == ".txt"]
    require_fits(folder, sum(path.stat().st_size for path in paths))
    return {path.name: path.read_bytes for path in paths}


@contextlib.contextmanager
def _unzipped(path: Path) -> Iterator[Source]:
    try:
        with zipfile.ZipFile(path) as archive:
            require_fits(path, sum(member.file_size for member in archive.infolist()))
            members = [zipfile.Path(archive, name) for name in archive.namelist()]
            files: Files = {m.name: m.read_bytes for m in members if m.name[:1] != "."}
            yield Source(path, files)
    except BAD_ARCHIVE as error:
        raise ValueError(
            f"{path} is damaged, or Python cannot unpack it ({error}); give its folder"
        ) from error


def _names(files: Files) -> list[str]:
    return [file[: -len(_INDICATOR)] for file in files if file.lower().endswith(_INDICATOR)]
