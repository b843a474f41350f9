"""Write a file whole or not at all, and never over another by accident."""

import itertools
import os
from pathlib import Path


def unused_path(folder: Path, stem: str, suffix: str = "") -> Path:
    """The first of STEM, STEM-2, STEM-3 … that does not exist."""
    stems = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(path for each in stems if not (path := folder / (each + suffix)).exists())


def write_atomically(path: Path, content: bytes) -> None:
    """Whatever happens, `path` holds either its old content or all of the new."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(f"cannot write {path}: {error.strerror}") from error
    finally:
        partial.unlink(missing_ok=True)
