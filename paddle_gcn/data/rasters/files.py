"""A raster's file, and the files beside it."""

import contextlib
import glob
import os
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import TypeGuard

from ...checks import PathLike

_WORLD_FILES = (".tfw", ".tifw", ".tiffw", ".pgw", ".pngw", ".jgw", ".jpgw", ".jpegw", ".wld")
# The errors of imagecodecs are RuntimeErrors.
_DAMAGE = (
    OSError,
    ValueError,
    EOFError,
    LookupError,
    TypeError,
    SyntaxError,
    RuntimeError,
    zlib.error,
    struct.error,
)


def local_file(source: PathLike) -> tuple[Path, str | None]:
    """The absolute path, and the variable or layer of `file.mat:name` or `file.gpkg:name`."""
    text, part = os.path.expanduser(source), None
    start, _, end = text.rpartition(":")
    if start.lower().endswith((".mat", ".gpkg")) and not os.path.exists(text):
        text, part = start, end
    if os.path.isdir(text):
        raise ValueError(f"{source} is a folder; name the files in it")
    if not os.path.isfile(text):
        raise FileNotFoundError(f"{source} does not exist; only local files are read")
    return Path(os.path.abspath(text)), part


def is_path(source: object) -> TypeGuard[PathLike]:
    return isinstance(source, str | os.PathLike)


@contextlib.contextmanager
def reading(path: Path, *others: type[Exception]) -> Iterator[None]:
    """Name the file in the errors that a damaged one causes."""
    damage: tuple[type[Exception], ...] = (*_DAMAGE, *others)
    try:
        yield
    except damage as error:
        cause = getattr(error, "strerror", None) or error
        raise ValueError(f"cannot read {path}: {cause}") from error


def companions(path: Path, endings: tuple[str, ...]) -> list[Path]:
    """The files that have one of the endings after this one's stem or name, in any case."""
    names = {(start + end).lower() for start in (path.stem, path.name) for end in endings}
    near = sorted(path.parent.glob(f"{glob.escape(path.stem)}*"))
    return [each for each in near if each.name.lower() in names and each.is_file() and each != path]


def has_world_file(path: Path) -> bool:
    notes = companions(path, (".aux.xml",))
    return bool(companions(path, _WORLD_FILES)) or any(
        b"<GeoTransform>" in each.read_bytes() for each in notes
    )
