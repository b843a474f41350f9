"""One training at a time in a folder. It replaces only a run, and only once it is whole itself."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..checks import PathLike
from ..files import (
    is_writers,
    locked,
    numbered_path,
    remove_partials,
    require_no_input,
    resolved,
    sidecars,
)
from . import ranks
from .folder import CHECKPOINT, CONFIG, EVERY_RUNS_FILES, METRICS, Run


@contextlib.contextmanager
def claimed(
    folder: PathLike,
    files: Sequence[str],
    resume: bool,
    overwrite: bool,
    inputs: Sequence[Path] = (),
) -> Iterator[Run]:
    """Where a run with these `files` trains. It has a config only if there is a run to resume.

    `inputs` are the files and folders that the training reads. None of them is replaced.
    """
    run = Run(folder)
    with contextlib.ExitStack() as stack:
        if ranks.rank() == 0:
            stack.enter_context(_locked(run))
            _settle(run, inputs)
            if resume and run.latest().exists():
                _reopen(run, inputs)
            else:
                _make_room(run, files, overwrite, inputs)
            stack.callback(_settle, run, inputs)
        ranks.wait()
        place = run.replacement if _trains_aside(run) else run
        if ranks.rank() == 0:
            stack.callback(_record, place)
        ranks.wait()  # Every process has chosen before rank 0 writes a config.
        yield place
        ranks.wait()
    ranks.wait()


def require_free(run: Run, overwrite: bool, files: Sequence[str] = ()) -> None:
    _require_folder(run)
    run.require_own([*EVERY_RUNS_FILES, *files])
    if not overwrite and run.latest().exists():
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


def _require_folder(run: Run) -> None:
    for path in (run.folder, *run.folder.parents):
        if path.exists() and not path.is_dir():
            raise ValueError(f"{path} is a file; choose another out=")


@contextlib.contextmanager
def _locked(run: Run) -> Iterator[None]:
    _require_folder(run)
    path = run.folder / ".lock"
    with contextlib.ExitStack() as stack:
        try:
            resolved(run.folder).mkdir(parents=True, exist_ok=True)
            if path.is_symlink() or path.is_dir() or (path.exists() and path.stat().st_size):
                run.require_own([path.name])  # Ours is an empty file.
            stack.enter_context(locked(path, wait=False))
        except TimeoutError:
            raise ValueError(
                f"another training is using {run.folder}; choose another out="
            ) from None
        except OSError as error:
            raise OSError(
                f"cannot write to {run.folder} ({error.strerror}); choose another out="
            ) from None
        yield


def _make_room(run: Run, files: Sequence[str], overwrite: bool, inputs: Sequence[Path]) -> None:
    require_free(run, overwrite, files)
    new = run.replacement
    if new.exists():  # An earlier replacement was stopped.
        _require_unread(new, inputs)
    if run.exists():
        _require_unread(run, inputs)
    _discard(new)
    if run.exists():
        run.require_own([new.folder.name])
        new.folder.mkdir()


def _reopen(run: Run, inputs: Sequence[Path]) -> None:
    stopped = run.latest()
    if METRICS in stopped.files():
        return
    files = [*EVERY_RUNS_FILES, *stopped.declared_files()]
    stopped.require_own(files)
    if stopped is not run:
        run.require_own(files)
        _require_unread(run, inputs)
    stopped.forget_record()  # A kill would leave it out of date.


def _record(run: Run) -> None:
    # A run is whole without the record, and a full disk must not hide why training stopped.
    with contextlib.suppress(OSError):
        run.record_files()


def _trains_aside(run: Run) -> bool:
    return run.replacement.exists() or (run.exists() and _is_empty(run.replacement.folder))


def _require_unread(run: Run, inputs: Sequence[Path]) -> None:
    """The run is about to be replaced."""
    require_no_input([run.folder, *run.paths()], inputs)


def _is_empty(folder: Path) -> bool:
    return folder.is_dir() and not folder.is_symlink() and all(map(is_writers, folder.iterdir()))


def _settle(run: Run, inputs: Sequence[Path]) -> None:
    """Move a finished replacement in, and drop an empty one. Other files in the folder stay."""
    new = run.replacement
    if METRICS in new.files():
        run.require_own(new.files())
        _require_unread(run, inputs)
        orphans = [each.name for file in new.files() for each in sidecars(run.folder / file)]
        require_no_input([run.folder / name for name in orphans], inputs)
        run.remove(*orphans, *reversed(run.files()))
        for file in new.files():
            run.copy_in(new.folder / file)
        _discard(new)
    elif run.exists() and _is_empty(new.folder):
        _remove_if_empty(new.folder)
    remove_partials(run.folder)


def _discard(replacement: Run) -> None:
    if replacement.exists():
        others = [file for file in replacement.files() if file not in (CONFIG, METRICS)]
        replacement.remove(METRICS, *others, CONFIG)
        _remove_if_empty(replacement.folder)


def _remove_if_empty(folder: Path) -> None:
    remove_partials(folder)
    with contextlib.suppress(OSError):
        folder.rmdir()
