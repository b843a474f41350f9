"""Find a named data set in the user's folder, or download it into the cache."""

import contextlib
import os
import sys
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pooch

from ..checks import PathLike

# A RuntimeError is a password, or a compression that Python lacks.
BAD_ARCHIVE = zipfile.BadZipFile, zlib.error, EOFError, RuntimeError
_TIMEOUT_SECONDS = (4, 8)  # To connect, and between bytes.


class Unavailable(ValueError):
    """A data set is neither on this machine nor to be downloaded."""


def candidate_folders(data_dir: PathLike | None, name: str) -> Iterator[Path]:
    """Where the data directory may hold `name`: the layouts of torchvision and PyG, then itself."""
    data_dir = data_dir or os.environ.get("PADDLE_GCN_DATA")
    if not data_dir:
        return
    root = Path(data_dir).expanduser()
    if not root.is_dir():
        raise ValueError(f"the data directory {root} does not exist; check data_dir=")
    named = [path for path in sorted(root.iterdir()) if plain_name(path.name) == plain_name(name)]
    for folder in (*named, root):
        yield from (path for path in (folder, folder / "raw") if path.is_dir())


def visible(folder: Path) -> list[Path]:
    """A folder's entries in order, without the hidden ones that operating systems leave."""
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))


def plain_name(name: str) -> str:
    """A name without its letter case and separators."""
    return "".join(filter(str.isalnum, name)).lower()


def download(name: str, file: str, mirrors: Sequence[str], md5: str | None, offline: bool) -> Path:
    """The cached path of `file`, fetched from the first mirror that gives the right bytes."""
    target = Path(pooch.os_cache("paddle_gcn")) / name / file
    if target.is_file() and (md5 is None or has_md5(target, md5)):
        return target
    remedy = "put its files in a folder and pass data_dir="
    if offline or os.environ.get("PADDLE_GCN_OFFLINE", "").lower() not in ("", "0", "false", "no"):
        raise Unavailable(f"{name} is not on this machine and downloads are off; {remedy}")
    target.unlink(missing_ok=True)
    if mirror := os.environ.get("PADDLE_GCN_MIRROR"):
        mirrors = [f"{mirror.rstrip('/')}/{name}/"]
    failures = []
    for mirror in mirrors:
        print(f"Downloading {mirror}{file}", file=sys.stderr)
        try:
            return _fetch(mirror + file, target, md5)
        except (OSError, ValueError) as error:
            cause = "wrong checksum" if "hash" in str(error) else type(error).__name__
            failures.append(f"{mirror}: {cause}")
    raise Unavailable(f"cannot download {file} of {name} ({'; '.join(failures)}); {remedy}")


@contextlib.contextmanager
def dropped_if_bad(paths: Sequence[Path]) -> Iterator[None]:
    """Downloads without a published checksum stay in the cache only if they can be read."""
    try:
        yield
    except ValueError:
        for path in paths:
            path.unlink(missing_ok=True)
        raise


def _fetch(url: str, target: Path, md5: str | None) -> Path:
    downloader: Any = pooch.HTTPDownloader(progressbar=True, timeout=_TIMEOUT_SECONDS)
    known_hash = md5 and f"md5:{md5}"
    return Path(pooch.retrieve(url, known_hash, target.name, target.parent, downloader=downloader))


def has_md5(path: Path, md5: str) -> bool:
    return path.is_file() and pooch.file_hash(str(path), alg="md5") == md5
