"""The run folder: what it holds, and how it is written and read."""

import contextlib
import json
import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy

from ..checks import PathLike
from ..files import expanded, replacing, sidecars, writing
from . import migrations, ranks
from .records import FORMAT_VERSION, Config, FileName, Metrics

CONFIG = "config.json"
METRICS = "metrics.json"
MODEL = "model.safetensors"
CHECKPOINT = "checkpoint.safetensors"
SAMPLES = "samples.safetensors"
SPLIT = "split.safetensors"
_REPLACEMENT = ".replacement"  # The subfolder where a run trains until it can replace another.
EVERY_RUNS_FILES = CONFIG, MODEL, CHECKPOINT, SAMPLES, SPLIT, METRICS
_MARKS = {"paddle_gcn_version", "format_version"}  # The config of every run has these keys.
_WRITTEN = "written"  # In the config: the files that the run had when it last ended or stopped.

Arrays = dict[str, np.ndarray]


class Run:
    """A run folder. `config.json` is written first and `metrics.json` last, by rank 0 alone."""

    def __init__(self, folder: PathLike) -> None:
        self.folder = expanded(folder)

    @property
    def replacement(self) -> "Run":
        return Run(self.folder / _REPLACEMENT)

    def whole(self) -> "Run":
        """The run to read. It is the replacement only if a kill interrupted its moving in."""
        return self.replacement if METRICS in self.replacement.files() else self

    def latest(self) -> "Run":
        """The run to resume, which is the replacement if one has begun."""
        return self.replacement if self.replacement.exists() else self

    def has(self, file: str) -> bool:
        return (self.folder / file).exists()

    # Which files are the run's

    def exists(self) -> bool:
        """Whether a run is here. Many other programs write a `config.json` too."""
        return self._json(CONFIG).keys() >= _MARKS

    def files(self) -> tuple[str, ...]:
        """The existing files that the run wrote, with their sidecars, in the order of writing."""
        if not self.exists():
            return ()
        names = self._names(_WRITTEN) or self._unrecorded_files()
        names += [each.name for name in names for each in sidecars(self.folder / name)]
        unique = dict.fromkeys([CONFIG, *names])
        ordered = sorted(unique, key=lambda name: name == METRICS)  # `metrics.json` goes last.
        return tuple(name for name in ordered if (self.folder / name).is_file())

    def paths(self) -> list[Path]:
        return [self.folder / file for file in self.files()]

    def inputs(self) -> list[Path]:
        """What a command that uses the run must not replace: its files, and those of its data."""
        config = self._json(CONFIG)
        read_with = config.get("read_with", {})
        given = [read_with.get(key) for key in ("scene", "labels", "test_labels")]
        sources = _flat([config.get("data_source"), given])
        return [*self.paths(), *map(Path, sources)]

    def declared_files(self) -> list[str]:
        """The files that the run may write, besides `EVERY_RUNS_FILES`."""
        declared = self._names("files")
        if declared is None:
            return migrations.declared_files(self._json(CONFIG).get("task"))
        return declared

    def require_own(self, files: Sequence[str]) -> None:
        """Refuse if one of these files exists and does not belong to the run."""
        own = self.files()
        for file in files:
            if file not in own and os.path.lexists(self.folder / file):
                raise ValueError(
                    f"{self.folder / file} is not known as a run's file, so it is never replaced; "
                    "move it away, or train with another out="
                )

    def record_files(self, *added: str) -> None:
        """List the run's files in its config, so that a user's later file is not taken for one."""
        if self.exists():
            files = list(dict.fromkeys([*self.files(), *added]))
            config = self._json(CONFIG)
            if files != config.get(_WRITTEN):
                self.write_record(CONFIG, config | {_WRITTEN: files})

    def forget_record(self) -> None:
        """Remove the list that `record_files` wrote."""
        config = self._json(CONFIG)
        if config.pop(_WRITTEN, None) is not None:
            self.write_record(CONFIG, config)

    def _unrecorded_files(self) -> list[str]:
        """All that a run without a list may have written: one in training, killed or older."""
        if not self.has(MODEL):  # The model comes before the task's own files.
            declared = self.declared_files() if self.has(METRICS) else []
            return [*EVERY_RUNS_FILES, *declared]
        metrics = self._json(METRICS)
        unwritten = set()
        if metrics and not metrics.get("depths"):
            unwritten.add("depth.png")
        if "map" in metrics:
            other = ".tif" if str(metrics["map"]).endswith(".png") else ".png"
            unwritten |= {f"predictions{other}", f"confidence{other}"}
        declared = [name for name in self.declared_files() if name not in unwritten]
        return [*EVERY_RUNS_FILES, *declared]

    def _names(self, key: str) -> list[str] | None:
        """The file names under a key of the config, or None if it holds no valid list."""
        try:
            return msgspec.convert(self._json(CONFIG).get(key), list[FileName])
        except msgspec.ValidationError:
            return None

    def _json(self, file: str) -> dict[str, Any]:
        """The JSON object in a file. It is empty if the file is missing or holds anything else."""
        try:
            content = json.loads((self.folder / file).read_bytes())
        except (OSError, ValueError, RecursionError):
            return {}
        return content if isinstance(content, dict) else {}

    # Writing and reading

    def remove(self, *files: str) -> None:
        if ranks.rank() != 0:
            return
        for file in files:
            (self.folder / file).unlink(missing_ok=True)

    def write(self, file: str, content: bytes) -> None:
        if ranks.rank() == 0:
            with self._replacing(file) as partial:
                partial.write_bytes(content)

    def copy_in(self, source: Path) -> None:
        with self._replacing(source.name) as partial:
            shutil.copyfile(source, partial)

    @contextlib.contextmanager
    def _replacing(self, file: str) -> Iterator[Path]:
        """Replace a link itself, since the file that it points to is not the run's."""
        path = self.folder / file
        with replacing([path], follow_links=False) as (partial,), writing(path):
            yield partial

    def write_record(self, file: str, record: object) -> None:
        text = json.dumps(msgspec.to_builtins(record), indent=1, ensure_ascii=False) + "\n"
        self.write(file, text.encode(errors="backslashreplace"))

    def write_arrays(self, file: str, arrays: Arrays) -> None:
        contiguous = {name: np.require(array, requirements="C") for name, array in arrays.items()}
        self.write(file, safetensors.numpy.save(contiguous))

    def read_config(self, kind: type[Config] = Config, task: str | None = None) -> Any:
        """Read the config as the class `kind`. If `task` is given, refuse a run of another."""
        if not self.has(CONFIG):
            raise ValueError(f"{self.folder} is not a run folder: it has no {CONFIG}")
        keys = self._json(CONFIG).keys()
        if keys and keys.isdisjoint(_MARKS):
            raise ValueError(f"{self.folder} is not a run folder: no run wrote its {CONFIG}")
        with self.reading(CONFIG):
            content = json.loads((self.folder / CONFIG).read_bytes())
            version = content["format_version"]
            stored_task = content["task"]
            if version <= FORMAT_VERSION and task in (None, stored_task):
                return msgspec.convert(migrations.migrated(content), kind)
        if version > FORMAT_VERSION:
            raise ValueError(
                f"{self.folder} has run format {version}, newer than this version's "
                f"{FORMAT_VERSION}; upgrade paddle_gcn"
            )
        raise ValueError(f"{self.folder} holds a run of {stored_task}, not of {task}")

    def read_metrics(self) -> Metrics:
        path = self.existing(METRICS)
        with self.reading(METRICS):
            return Metrics.from_dict(json.loads(path.read_bytes()))

    def read_arrays(self, file: str) -> Arrays:
        path = self.existing(file)
        with self.reading(file):
            return safetensors.numpy.load(path.read_bytes())

    def existing(self, file: str) -> Path:
        """The path of a file of the run, or an error that says how to get it."""
        if not self.has(file):
            cause = "finish training with resume=True" if self.has(CHECKPOINT) else "train it again"
            raise ValueError(f"{self.folder} has no {file}; {cause}")
        return self.folder / file

    @contextlib.contextmanager
    def reading(self, file: str) -> Iterator[None]:
        """Report an error inside the block as damage to `file`."""
        parse_errors = LookupError, TypeError, ValueError, RecursionError
        try:
            yield
        except (*parse_errors, msgspec.ValidationError, safetensors.SafetensorError) as error:
            raise ValueError(
                f"{self.folder / file} is damaged ({type(error).__name__}: {error}); "
                "restore it or train again"
            ) from error


def _flat(paths: object) -> list[str]:
    """The non-empty strings in nested lists."""
    if isinstance(paths, list):
        return [path for each in paths for path in _flat(each)]
    if isinstance(paths, str) and paths:
        return [paths]
    return []
