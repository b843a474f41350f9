"""One training at a time in a folder, and no stored run is lost before a new one is whole."""

import contextlib
import itertools
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import filelock

from ..checks import PathLike
from ..files import numbered_path
from . import ranks
from .folder import CHECKPOINT, CONFIG, METRICS, Run


@contextlib.contextmanager
def claimed(
    folder: PathLike,
    files: Sequence[str],
    resume: bool,
    overwrite: bool,
    inputs: Sequence[Path] = (),
) -> Iterator[Run]:
    """Where a run with these `files` trains. It has a config only if there is a run to resume."""
    run = Run(folder)
    with contextlib.ExitStack() as stack:
        if ranks.rank() == 0:
            stack.enter_context(_locked(run.folder))
            _settle(run)
            stack.callback(_settle, run)
            if not (resume and run.latest().has(CONFIG)):
                require_free(run, overwrite, files)
                shutil.rmtree(run.replacement.folder, ignore_errors=True)
                if any(map(run.has, (*run.files(), *files))):
                    run.replacement.folder.mkdir()
        ranks.wait()
        yield run.replacement if run.replacement.folder.exists() else run
        ranks.wait()
    ranks.wait()


def require_free(run: Run, overwrite: bool, files: Sequence[str] = ()) -> None:
    for path in (run.folder, *run.folder.parents):
        if path.exists() and not path.is_dir():
            raise ValueError(f"{path} is a file; choose another out=")
    if not overwrite and any(map(run.has, (*run.files(), *files))):
        resume = "resume=True, " if run.latest().has(CHECKPOINT) else ""
        raise ValueError(
            f"{run.folder} already holds a run; pass {resume}another out= or overwrite=True"
        )


def new_folder(parent: Path, name: str) -> Path:
    """Make the first of NAME, NAME-2 … that is free. Two programs never get the same."""
    number = 0
    for number in itertools.count(1) if ranks.rank() == 0 else ():
        parent.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileExistsError):
            numbered_path(parent, name, number).mkdir()
            break
    return numbered_path(parent, name, int(ranks.add_up([number])[0]))


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    path = folder / ".lock"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(path, blocking=False).acquire()
    except filelock.Timeout:
        raise ValueError(f"another training is using {folder}; choose another out=") from None
    except OSError as error:
        raise OSError(f"cannot write to {folder} ({error.strerror}); choose another out=") from None
    with lock:
        try:
            yield
        finally:
            with contextlib.suppress(OSError):  # Windows removes it on release instead.
                path.unlink()


def _settle(run: Run) -> None:
    """Move a finished replacement in, and drop an empty one. Other files in the folder stay."""
    new = run.replacement
    if new.has(METRICS):
        run.remove(*reversed(run.files()))
        for file in filter(new.has, new.files()):
            run.write(file, (new.folder / file).read_bytes())
        new.remove(METRICS, CONFIG)
    if not new.has(CONFIG):
        shutil.rmtree(new.folder, ignore_errors=True)
