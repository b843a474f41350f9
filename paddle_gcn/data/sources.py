"""Find a named data set in the user's folder, or download it into the cache."""

import contextlib
import os
import sys
import time
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pooch
import requests

from ..checks import PathLike
from .names import plain_name

# zipfile raises RuntimeError for an encrypted file, or for a compression that Python lacks.
BAD_ARCHIVE = zipfile.BadZipFile, zlib.error, EOFError, RuntimeError
_TIMEOUT_SECONDS = (4, 8)  # To connect, and between bytes.
_PAUSES = 0, 1, 3  # Seconds before each try.


class Unavailable(ValueError):
    """A data set is not on this machine, and cannot be downloaded."""


def candidate_folders(data_dir: PathLike | None, name: str) -> Iterator[Path]:
    """The folders that may hold `name`: as in torchvision and PyG, then the directory itself."""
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


def cache_folder() -> Path:
    return Path(os.environ.get("PADDLE_GCN_CACHE") or pooch.os_cache("paddle_gcn")).expanduser()


def download(name: str, file: str, mirrors: Sequence[str], md5: str | None, offline: bool) -> Path:
    """The cached path of `file`, fetched from the first mirror that gives the right bytes."""
    target = cache_folder() / name / file
    if target.is_file() and (md5 is None or has_md5(target, md5)):
        return target
    remedy = "put its files in a folder, and set PADDLE_GCN_DATA to it or pass data_dir="
    if offline or os.environ.get("PADDLE_GCN_OFFLINE", "").lower() not in ("", "0", "false", "no"):
        raise Unavailable(f"{name} is not on this machine and downloads are off; {remedy}")
    target.unlink(missing_ok=True)
    custom_mirror = os.environ.get("PADDLE_GCN_MIRROR")
    if custom_mirror:
        mirrors = [f"{custom_mirror.rstrip('/')}/{name}/"]
    causes = {}
    # pooch's retry_if_failed would also repeat a 404, a wrong checksum and a missing network, with
    # pauses, and would finish with one mirror before it tried the next.
    for pause in _PAUSES:
        if not mirrors:
            break
        time.sleep(pause)
        to_retry = []
        for mirror in mirrors:
            print(f"Downloading {mirror}{file}", file=sys.stderr)
            try:
                return _fetch(mirror + file, target, md5)
            except (OSError, ValueError) as error:
                causes[mirror], is_transient = _diagnosis(error)
                if is_transient:
                    to_retry.append(mirror)
        mirrors = to_retry
    failures = "; ".join(f"{mirror}: {cause}" for mirror, cause in causes.items())
    raise Unavailable(f"cannot download {file} of {name} ({failures}); {remedy}")


def _diagnosis(error: Exception) -> tuple[str, bool]:
    """The cause, and whether to try again. Without a network, a user should not wait for that."""
    if isinstance(error, requests.HTTPError) and error.response is not None:
        status = error.response.status_code
        return f"HTTP status {status}", status >= 500 or status in (408, 429)
    if isinstance(error, requests.exceptions.SSLError):
        if "CERTIFICATE" in str(error).upper():
            return "its certificate is not trusted", False
        return "TLS failed", True
    if isinstance(error, requests.exceptions.ProxyError):
        return "the proxy does not forward the request", False
    if isinstance(error, ValueError | requests.TooManyRedirects) and isinstance(error, OSError):
        return str(error), False  # A wrong address.
    if isinstance(error, requests.RequestException):
        if "Max retries exceeded" in str(error):
            return "no connection", False
        return "the transfer was interrupted", True
    if "hash" in str(error):
        return "wrong checksum", False
    return str(error), False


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
    known_hash = f"md5:{md5}" if md5 else None
    logger = pooch.get_logger()  # Its advice is for programmers who call pooch.
    was_disabled = logger.disabled
    logger.disabled = True
    try:
        pooch.retrieve(url, known_hash, target.name, target.parent, downloader=downloader)
    finally:
        logger.disabled = was_disabled
    return target


def has_md5(path: Path, md5: str) -> bool:
    return path.is_file() and pooch.file_hash(str(path), alg="md5") == md5
