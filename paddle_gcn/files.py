"""Atomic file writing. A file is written completely or not at all, and never over an input.

A new file is written in a hidden staging folder beside its target, and is then renamed. Its writer
holds a lock on that folder. The system frees the lock of a killed process, so the next writer in
the same directory knows what was left behind, and removes it.
"""

import contextlib
import os
import shutil
import uuid
from collections.abc import Hashable, Iterator, Mapping, Sequence
from pathlib import Path

import filelock

from .checks import PathLike

_LONGEST_STEM = 200  # Bytes. Most file systems allow 255 for a whole name.
_HIDDEN = ".paddle_gcn-"
# What GDAL, QGIS and ArcGIS keep beside a raster: metadata, overviews, masks and a value table.
_SIDECARS = (".aux.xml", ".aux", ".ovr", ".ovr.aux.xml", ".msk", ".msk.ovr", ".vat.dbf", ".vat.cpg")
_RASTERS = (".tif", ".tiff", ".png")


class ExistsError(ValueError):
    """A target exists, and may not be overwritten."""


# Paths


def resolved(path: PathLike) -> Path:
    """The absolute path, without `~`, `..` or links. It need not exist."""
    return Path(os.path.realpath(os.path.expanduser(path)))


def expanded(path: PathLike) -> Path:
    """The path as the user knows it, but usable: the system cannot follow `missing/../x`."""
    path = Path(os.path.expanduser(path))
    return resolved(path) if ".." in path.parts and not path.exists() else path


def _identity(path: Path) -> Hashable | None:
    """One value for a file, through any link and in any letter case. None if it is missing."""
    try:
        status = expanded(path).stat()
    except OSError:
        return None
    if not status.st_ino:  # Some network drives on Windows do not number their files.
        return resolved(path)
    return status.st_dev, status.st_ino


def numbered_path(folder: Path, stem: str, number: int, suffix: str = "") -> Path:
    """STEM, STEM-2, STEM-3 and so on."""
    stem = os.fsencode(stem)[:_LONGEST_STEM].decode(errors="ignore")
    if number > 1:
        stem += f"-{number}"
    return folder / (stem + suffix)


def sidecars(path: Path) -> list[Path]:
    """The files beside a raster that describe its content, and would be wrong for another."""
    if path.suffix.lower() not in _RASTERS:
        return []
    found: dict[Hashable, Path] = {}
    for ending in (*_SIDECARS, *map(str.upper, _SIDECARS)):
        sidecar = path.with_name(path.name + ending)
        if os.path.isfile(sidecar):
            found.setdefault(_identity(sidecar), sidecar)
    return list(found.values())


def is_staging(path: Path) -> bool:
    """Whether this is a staging folder or its lock."""
    return path.name.startswith(_HIDDEN)


# Checks


def require_no_input(paths: Sequence[Path], inputs: Sequence[Path]) -> None:
    """Refuse to write a path that is the same file as one of the `inputs`."""
    existing = {_identity(path): path for path in paths}
    existing.pop(None, None)
    if not existing:
        return
    for source in inputs:
        path = existing.get(_identity(source))
        if path is not None:
            raise ValueError(f"{path} is an input, so it is never replaced; choose another out=")


def require_writable(paths: Sequence[Path], overwrite: bool, inputs: Sequence[Path] = ()) -> None:
    """Refuse paths that may not be written. Each write does so too, but only after the work."""
    require_no_input(paths, inputs)
    for path in paths:
        target = resolved(path)
        if not os.path.exists(target):
            continue
        if not overwrite:
            raise ExistsError(f"{path} exists; pass another out= or overwrite=True")
        if not target.is_file():
            raise OSError(f"cannot write {path}: it is a folder or a device")


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Make an `OSError` inside the block name `path`, and not a staged file."""
    try:
        yield
    except OSError as error:
        raise OSError(f"cannot write {path}: {error.strerror or error}") from error


# Writing


def write_atomically(path: Path, content: bytes) -> None:
    """Whatever happens, `path` holds either its old content or all of the new."""
    write_together({path: content})


def write_together(
    contents: Mapping[Path, bytes], overwrite: bool = True, inputs: Sequence[Path] = ()
) -> None:
    """Write files that belong together, atomically. The first is the one that a reader opens."""
    require_writable(list(contents), overwrite, inputs)
    with replacing(list(contents), overwrite=overwrite, inputs=inputs) as staged:
        for (path, content), partial in zip(contents.items(), staged, strict=True):
            with writing(path):
                partial.write_bytes(content)


def write_new(folder: PathLike, stem: str, suffix: str, content: bytes) -> Path:
    """Write the first of STEM, STEM-2 … that is free. Two programs never get the same."""
    number = 0
    while True:
        number += 1
        path = numbered_path(expanded(folder), stem, number, suffix)
        if not os.path.lexists(path):
            with contextlib.suppress(ExistsError):
                write_together({path: content}, overwrite=False)
                return path


@contextlib.contextmanager
def replacing(
    paths: Sequence[Path],
    *,
    overwrite: bool = True,
    inputs: Sequence[Path] = (),
    stale: Sequence[Path] = (),
    follow_links: bool = True,
) -> Iterator[list[Path]]:
    """Yields a staged path for each of `paths`. Write those, and close them before the block ends.

    The first is the main file, and the others are its companions. A companion that is not staged is
    removed, and so are the `stale` files. Even after a kill, no old file is beside a new one.
    """
    require_no_input([*paths, *stale], inputs)
    require_writable(paths[:1], overwrite)
    if follow_links:
        targets = [resolved(path) for path in paths]
    else:
        targets = [resolved(path.parent) / path.name for path in paths]
    with contextlib.ExitStack() as stack:
        with writing(paths[0]):
            stages = {
                folder: stack.enter_context(_staging_folder(folder))
                for folder in dict.fromkeys(each.parent for each in (*targets, *stale))
            }
        staged = [stages[each.parent] / f"new-{number}" for number, each in enumerate(targets)]
        yield staged
        for path, partial, target in zip(paths, staged, targets, strict=True):
            with writing(path):
                _flush(partial, target)
        with writing(paths[0]):
            stack.enter_context(_folder_lock(targets[0].parent))
        # Another writer may have finished in the meantime.
        require_writable(paths[:1], overwrite)
        require_writable(paths[1:], overwrite=True)
        with writing(paths[0]):
            _move_in(staged, targets, stale, stages)


def _flush(partial: Path, target: Path) -> None:
    if partial.exists():
        with partial.open("rb+") as file:  # Windows flushes only a file that is open for writing.
            os.fsync(file.fileno())
        with contextlib.suppress(OSError):  # A private file stays private.
            shutil.copymode(target, partial)


def _move_in(
    staged: list[Path], targets: list[Path], stale: Sequence[Path], stages: dict[Path, Path]
) -> None:
    """Rename the staged files. The old companions leave first, and the new ones come last."""
    set_aside: dict[Path, Path] = {}
    try:
        for old in (*targets[1:], *stale):
            if os.path.isfile(old):
                set_aside[old] = old.replace(stages[old.parent] / f"old-{len(set_aside)}")
        staged[0].replace(targets[0])
    except BaseException:  # Windows cannot replace a file that another program has open.
        if staged[0].exists():
            for old, kept in set_aside.items():
                kept.replace(old)
        raise
    finally:
        if not staged[0].exists():
            for partial, target in zip(staged[1:], targets[1:], strict=True):
                if partial.exists():
                    partial.replace(target)


# Locks and staging folders


@contextlib.contextmanager
def locked(path: Path, wait: bool) -> Iterator[None]:
    """Hold a lock file, and remove it afterwards. Without `wait`, it may raise `TimeoutError`."""
    with filelock.FileLock(path, blocking=wait).acquire(poll_interval=0.005):
        try:
            yield
        finally:
            with contextlib.suppress(OSError):  # Windows removes it on release instead.
                path.unlink()


def remove_partials(folder: Path) -> None:
    """Remove what killed writers have left in a folder."""
    with contextlib.suppress(OSError), _folder_lock(folder):
        area = _hidden(folder, "partial")
        for name in {entry.stem for entry in area.iterdir()}:
            with contextlib.suppress(TimeoutError), locked(area / f"{name}.lock", wait=False):
                shutil.rmtree(area / name, ignore_errors=True)
        area.rmdir()


def _hidden(folder: Path, ending: str) -> Path:
    """Each account has its own, since it may not write into another's."""
    account = os.getuid() if hasattr(os, "getuid") else 0
    return folder / f"{_HIDDEN}{account}.{ending}"


def _folder_lock(folder: Path) -> contextlib.AbstractContextManager[None]:
    """Writers in one folder take turns to begin, to rename and to tidy up."""
    return locked(_hidden(folder, "lock"), wait=True)


@contextlib.contextmanager
def _staging_folder(folder: Path) -> Iterator[Path]:
    # Not `tempfile`: on Windows, a file keeps the private permissions of its first folder.
    stage = _hidden(folder, "partial") / uuid.uuid4().hex[:12]
    folder.mkdir(parents=True, exist_ok=True)
    if stage.parent.exists():
        remove_partials(folder)  # The new file may need their space.
    with contextlib.ExitStack() as stack:
        stack.callback(remove_partials, folder)
        with _folder_lock(folder):
            stage.parent.mkdir(exist_ok=True)
            stack.enter_context(locked(stage.with_suffix(".lock"), wait=False))
            stack.callback(shutil.rmtree, stage, ignore_errors=True)
            stage.mkdir()
        yield stage
