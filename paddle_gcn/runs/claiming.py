"""Claim a run folder, so that only one training uses it at a time.

A run that overwrites another trains in a hidden subfolder, `Run.replacement`, and moves in only
once it has finished. It replaces nothing but the files of the old run.
"""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..checks import PathLike
from ..files import (
    is_staging,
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
    """Lock the folder, and yield the `Run` to train in. It has a config only if it is resumed.

    `files` are the names that a new run may write, besides those of every run. `inputs` are the
    files and folders that the training reads. None of them is ever replaced.
    """
    run = Run(folder)
    with contextlib.ExitStack() as stack:
        if ranks.rank() == 0:
            stack.enter_context(_locked(run))
            _finish_replacement(run, inputs)
            if resume and run.latest().exists():
                _prepare_resume(run, inputs)
            else:
                _prepare_new_run(run, files, overwrite, inputs)
            stack.callback(_finish_replacement, run, inputs)
        ranks.wait()
        target = run.replacement if _trains_in_replacement(run) else run
        if ranks.rank() == 0:
            stack.callback(_record_files, target)
        ranks.wait()  # Every process has chosen before rank 0 writes a config.
        yield target
        ranks.wait()
    ranks.wait()


def require_free(run: Run, overwrite: bool, files: Sequence[str] = ()) -> None:
    """Refuse a folder in which a new run would replace something without permission."""
    _require_folder(run)
    run.require_own([*EVERY_RUNS_FILES, *files])
    if not overwrite and run.latest().exists():
        resume = "resume=True, " if run.latest().has(CHECKPOINT) else ""
        raise ValueError(
            f"{run.folder} already holds a run; pass {resume}another out= or overwrite=True"
        )


def new_folder(parent: Path, name: str) -> Path:
    """Create the first free folder of NAME, NAME-2 and so on. No two programs get the same."""
    number = 0
    if ranks.rank() == 0:
        number = _create_numbered_folder(parent, name)
    number = int(ranks.add_up([number])[0])  # The other processes learn it through the sum.
    return numbered_path(parent, name, number)


def _create_numbered_folder(parent: Path, name: str) -> int:
    number = 0
    while True:
        number += 1
        parent.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileExistsError):
            numbered_path(parent, name, number).mkdir()
            return number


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
            has_content = path.exists() and path.stat().st_size > 0
            if path.is_symlink() or path.is_dir() or has_content:  # Our lock is an empty file.
                run.require_own([path.name])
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


def _prepare_new_run(
    run: Run, files: Sequence[str], overwrite: bool, inputs: Sequence[Path]
) -> None:
    require_free(run, overwrite, files)
    replacement = run.replacement
    if replacement.exists():  # An earlier replacement was stopped.
        _require_no_input_in(replacement, inputs)
    if run.exists():
        _require_no_input_in(run, inputs)
    _discard(replacement)
    if run.exists():
        run.require_own([replacement.folder.name])
        replacement.folder.mkdir()


def _prepare_resume(run: Run, inputs: Sequence[Path]) -> None:
    stopped = run.latest()
    if METRICS in stopped.files():
        return
    files = [*EVERY_RUNS_FILES, *stopped.declared_files()]
    stopped.require_own(files)
    if stopped is not run:
        run.require_own(files)
        _require_no_input_in(run, inputs)
    stopped.forget_record()  # If the process were killed, the list of files would be stale.


def _record_files(run: Run) -> None:
    # A run is usable without the list, and a full disk must not hide why training stopped.
    with contextlib.suppress(OSError):
        run.record_files()


def _trains_in_replacement(run: Run) -> bool:
    """Whether a replacement has begun, or `_prepare_new_run` has made its empty folder."""
    if run.replacement.exists():
        return True
    return run.exists() and _is_empty(run.replacement.folder)


def _require_no_input_in(run: Run, inputs: Sequence[Path]) -> None:
    """Refuse to replace a run that the training reads, or one with a file that it reads."""
    require_no_input([run.folder, *run.paths()], inputs)


def _is_empty(folder: Path) -> bool:
    if folder.is_symlink() or not folder.is_dir():
        return False
    return all(map(is_staging, folder.iterdir()))


def _finish_replacement(run: Run, inputs: Sequence[Path]) -> None:
    """Move a finished replacement in, and drop an empty one. Other files in the folder stay."""
    replacement = run.replacement
    if METRICS in replacement.files():
        run.require_own(replacement.files())
        _require_no_input_in(run, inputs)
        # The sidecars of an old raster would describe the new one wrongly.
        targets = [run.folder / file for file in replacement.files()]
        orphans = [sidecar.name for target in targets for sidecar in sidecars(target)]
        require_no_input([run.folder / name for name in orphans], inputs)
        run.remove(*orphans, *reversed(run.files()))
        for file in replacement.files():
            run.copy_in(replacement.folder / file)
        _discard(replacement)
    elif run.exists() and _is_empty(replacement.folder):
        _remove_if_empty(replacement.folder)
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
