"""Find a raster's file and its sidecar files, such as a world file or a header."""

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
# What decoders raise for a damaged file. The errors of imagecodecs are RuntimeErrors.
_DECODING_ERRORS = (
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
    text = os.path.expanduser(source)
    part = None
    start, _, end = text.rpartition(":")
    if start.lower().endswith((".mat", ".gpkg")) and not os.path.exists(text):
        text = start
        part = end
    if os.path.isdir(text):
        raise ValueError(f"{source} is a folder; name the files in it")
    if not os.path.isfile(text):
        raise FileNotFoundError(f"{source} does not exist; only local files are read")
    return Path(os.path.abspath(text)), part


def is_path(source: object) -> TypeGuard[PathLike]:
    return isinstance(source, str | os.PathLike)


@contextlib.contextmanager
def reading(path: Path, *others: type[Exception]) -> Iterator[None]:
    """Turn the errors that a damaged file causes into a ValueError that names the file."""
    damage: tuple[type[Exception], ...] = (*_DECODING_ERRORS, *others)
    try:
        yield
    except damage as error:
        cause = getattr(error, "strerror", None) or error
        raise ValueError(f"cannot read {path}: {cause}") from error


def find_sidecars(path: Path, endings: tuple[str, ...]) -> list[Path]:
    """The files named as `path` or its stem plus one of the endings, ignoring case."""
    names = {(start + end).lower() for start in (path.stem, path.name) for end in endings}
    near = sorted(path.parent.glob(f"{glob.escape(path.stem)}*"))
    return [each for each in near if each.name.lower() in names and each.is_file() and each != path]


def has_world_file(path: Path) -> bool:
    """Whether a sidecar file gives the georeference: a world file, or GDAL's `.aux.xml`."""
    if find_sidecars(path, _WORLD_FILES):
        return True
    return any(
        b"<GeoTransform>" in each.read_bytes() for each in find_sidecars(path, (".aux.xml",))
    )
