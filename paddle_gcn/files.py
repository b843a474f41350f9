"""Write a file whole or not at all, and never over another by accident."""

import itertools
import os
from pathlib import Path

_LONGEST_STEM = 200  # Bytes. Most file systems allow 255 for a whole name.


def numbered_path(folder: Path, stem: str, number: int, suffix: str = "") -> Path:
    """STEM, STEM-2, STEM-3 and so on."""
    stem = os.fsencode(stem)[:_LONGEST_STEM].decode(errors="ignore")
    return folder / (stem + (f"-{number}" if number > 1 else "") + suffix)


def unused_path(folder: Path, stem: str, suffix: str = "") -> Path:
    paths = (numbered_path(folder, stem, number, suffix) for number in itertools.count(1))
    return next(path for path in paths if not path.exists())


def write_atomically(path: Path, content: bytes) -> None:
    """Whatever happens, `path` holds either its old content or all of the new."""
    write_together({path: content})


def write_together(contents: dict[Path, bytes]) -> None:
    """The same for files that belong together: none is replaced until all are on the disk."""
    partials = {
        path: path.with_name(f".{path.stem[:50]}{path.suffix[:10]}.partial") for path in contents
    }
    try:
        for path, partial in partials.items():
            if path.is_dir():
                raise IsADirectoryError(0, "it is a folder")
            with partial.open("wb") as file:
                file.write(contents[path])
                file.flush()
                os.fsync(file.fileno())
        for path, partial in partials.items():
            partial.replace(path)
    except OSError as error:
        raise OSError(f"cannot write {path}: {error.strerror}") from error
    finally:
        for partial in partials.values():
            partial.unlink(missing_ok=True)
