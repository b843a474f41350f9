"""The run folder: what it holds, and how it is written and read."""

import contextlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy

from ..checks import PathLike
from ..files import write_atomically
from . import migrations, ranks
from .records import FORMAT_VERSION, OLDER_FILES, Config, FileName, Metrics

CONFIG, METRICS = "config.json", "metrics.json"
MODEL, CHECKPOINT, SAMPLES = "model.safetensors", "checkpoint.safetensors", "samples.safetensors"
SPLIT = "split.safetensors"
_REPLACEMENT = ".replacement"  # The subfolder where a run trains until it can replace another.

Arrays = dict[str, np.ndarray]


class Run:
    """A run folder. `config.json` is written first and `metrics.json` last, by rank 0 alone."""

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder).expanduser()

    @property
    def replacement(self) -> "Run":
        return Run(self.folder / _REPLACEMENT)

    def whole(self) -> "Run":
        """The run to use. It is the replacement only if a kill came while that was moving in."""
        return self.replacement if self.replacement.has(METRICS) else self

    def latest(self) -> "Run":
        """The run to resume."""
        return self.replacement if self.replacement.has(CONFIG) else self

    def has(self, file: str) -> bool:
        return (self.folder / file).exists()

    def files(self) -> tuple[str, ...]:
        """All that the run may write, in order."""
        own: Sequence[str] = OLDER_FILES
        with contextlib.suppress(OSError, ValueError), self.reading(CONFIG):
            named = json.loads((self.folder / CONFIG).read_bytes())["files"]
            own = msgspec.convert(named, list[FileName])
        return CONFIG, MODEL, CHECKPOINT, SAMPLES, SPLIT, *own, METRICS

    def remove(self, *files: str) -> None:
        for file in files if ranks.rank() == 0 else ():
            (self.folder / file).unlink(missing_ok=True)

    def write(self, file: str, content: bytes) -> None:
        if ranks.rank() == 0:
            write_atomically(self.folder / file, content)

    def write_record(self, file: str, record: Any) -> None:
        text = json.dumps(msgspec.to_builtins(record), indent=1, ensure_ascii=False) + "\n"
        self.write(file, text.encode(errors="backslashreplace"))

    def write_arrays(self, file: str, arrays: Arrays) -> None:
        contiguous = {name: np.require(array, requirements="C") for name, array in arrays.items()}
        self.write(file, safetensors.numpy.save(contiguous))

    def read_config(self, kind: type[Config] = Config, task: str | None = None) -> Any:
        """With the fields of `kind`. It must be a run of `task`, if that is given."""
        if not self.has(CONFIG):
            raise ValueError(f"{self.folder} is not a run folder: it has no {CONFIG}")
        with self.reading(CONFIG):
            content = json.loads((self.folder / CONFIG).read_bytes())
            version, found = content["format_version"], content["task"]
            if version <= FORMAT_VERSION and task in (None, found):
                return msgspec.convert(migrations.migrated(content), kind)
        if version > FORMAT_VERSION:
            raise ValueError(
                f"{self.folder} has run format {version}, newer than this version's "
                f"{FORMAT_VERSION}; upgrade paddle_gcn"
            )
        raise ValueError(f"{self.folder} holds a run of {found}, not of {task}")

    def read_metrics(self) -> Metrics:
        path = self.existing(METRICS)
        with self.reading(METRICS):
            return Metrics.from_dict(json.loads(path.read_bytes()))

    def read_arrays(self, file: str) -> Arrays:
        path = self.existing(file)
        with self.reading(file):
            return safetensors.numpy.load(path.read_bytes())

    def existing(self, file: str) -> Path:
        if not self.has(file):
            cause = "finish training with resume=True" if self.has(CHECKPOINT) else "train it again"
            raise ValueError(f"{self.folder} has no {file}; {cause}")
        return self.folder / file

    @contextlib.contextmanager
    def reading(self, file: str) -> Iterator[None]:
        """Blame whatever goes wrong inside on the content of `file`."""
        mistakes = LookupError, TypeError, ValueError, RecursionError
        try:
            yield
        except (*mistakes, msgspec.ValidationError, safetensors.SafetensorError) as error:
            raise ValueError(
                f"{self.folder / file} is damaged ({type(error).__name__}: {error}); "
                "restore it or train again"
            ) from error
