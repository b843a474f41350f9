"""The run folder: what it holds, and how it is claimed, written and read."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import paddle
import safetensors.numpy

from .. import __version__
from ..checks import PathLike
from ..files import write_atomically
from . import ranks

FORMAT_VERSION = 1
CONFIG, METRICS = "config.json", "metrics.json"
MODEL, CHECKPOINT, SAMPLES = "model.safetensors", "checkpoint.safetensors", "samples.safetensors"
PREDICTIONS = "predictions.csv"
_FIGURES = ("accuracy", "filters", "confusion", "mistakes", "embedding", "depth")
_FILES = (METRICS, MODEL, CHECKPOINT, SAMPLES, PREDICTIONS, *(f"{n}.png" for n in _FIGURES), CONFIG)


class Run:
    """A run folder. `config.json` is written first and `metrics.json` last, by rank 0 alone."""

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder).expanduser()

    def has(self, file: str) -> bool:
        return (self.folder / file).exists()

    def require_free(self, overwrite: bool) -> None:
        if self.folder.exists() and not self.folder.is_dir():
            raise ValueError(f"{self.folder} is a file; choose another --out")
        if not overwrite and any(map(self.has, _FILES)):
            resume = "--resume, " if self.has(CHECKPOINT) else ""
            raise ValueError(
                f"{self.folder} already holds a run; pass {resume}another --out or --overwrite"
            )

    def start(self, config: dict[str, Any]) -> None:
        """Replace the run that was here, if any. Other files in the folder stay."""
        ranks.add_up([0])  # Every process has looked at the folder before rank 0 changes it.
        if ranks.rank() == 0:
            self.folder.mkdir(parents=True, exist_ok=True)
            for file in _FILES:
                (self.folder / file).unlink(missing_ok=True)
        versions = {"format_version": FORMAT_VERSION, "paddle_gcn_version": __version__}
        self.write_json(CONFIG, versions | config)
        ranks.add_up([0])

    def finish(self, metrics: dict[str, Any]) -> None:
        self.write_json(METRICS, metrics)
        self.remove(CHECKPOINT)

    def remove(self, file: str) -> None:
        if ranks.rank() == 0:
            (self.folder / file).unlink(missing_ok=True)

    def write(self, file: str, content: bytes) -> None:
        if ranks.rank() == 0:
            write_atomically(self.folder / file, content)

    def write_json(self, file: str, content: dict[str, Any]) -> None:
        text = json.dumps(content, indent=1, ensure_ascii=False) + "\n"
        self.write(file, text.encode(errors="backslashreplace"))

    def write_arrays(self, file: str, arrays: dict[str, np.ndarray]) -> None:
        contiguous = {name: np.require(array, requirements="C") for name, array in arrays.items()}
        self.write(file, safetensors.numpy.save(contiguous))

    def write_checkpoint(self, arrays: dict[str, np.ndarray], history: list[Any]) -> None:
        """One file, so that the weights and the history can never be of different epochs."""
        text = np.frombuffer(json.dumps(history).encode(), np.uint8)
        self.write_arrays(CHECKPOINT, arrays | {"history/json": text})

    def read_checkpoint(self) -> tuple[dict[str, np.ndarray], list[Any]] | None:
        if not self.has(CHECKPOINT):
            return None
        arrays = self.read_arrays(CHECKPOINT)
        with self.reading(CHECKPOINT):
            return arrays, json.loads(arrays.pop("history/json").tobytes())

    def read_config(self, task: str | None = None) -> dict[str, Any]:
        if not self.has(CONFIG):
            raise ValueError(f"{self.folder} is not a run folder: it has no {CONFIG}")
        config = self.read_json(CONFIG)
        with self.reading(CONFIG):
            is_newer = config["format_version"] > FORMAT_VERSION
            found = None if is_newer else config["task"]
        if is_newer:
            raise ValueError(
                f"{self.folder} has run format {config['format_version']}, newer than this "
                f"version's {FORMAT_VERSION}; upgrade paddle_gcn"
            )
        if task not in (None, found):
            raise ValueError(f"{self.folder} holds a classifier of {found}, not of {task}")
        return config

    def read_json(self, file: str) -> dict[str, Any]:
        path = self._existing(file)
        with self.reading(file):
            return dict(json.loads(path.read_bytes()))

    def read_arrays(self, file: str) -> dict[str, np.ndarray]:
        path = self._existing(file)
        with self.reading(file):
            return safetensors.numpy.load(path.read_bytes())

    def _existing(self, file: str) -> Path:
        if not self.has(file):
            cause = "finish training with --resume" if self.has(CHECKPOINT) else "train it again"
            raise ValueError(f"{self.folder} has no {file}; {cause}")
        return self.folder / file

    @contextlib.contextmanager
    def reading(self, file: str) -> Iterator[None]:
        """Blame whatever goes wrong inside on the content of `file`."""
        try:
            yield
        except (LookupError, TypeError, ValueError, safetensors.SafetensorError) as error:
            raise ValueError(
                f"{self.folder / file} is damaged ({type(error).__name__}: {error}); "
                "restore it or train again"
            ) from error


def weights_of(network: paddle.nn.Layer) -> dict[str, np.ndarray]:
    return {name: tensor.numpy() for name, tensor in network.state_dict().items()}


def load_weights(network: paddle.nn.Layer, arrays: dict[str, np.ndarray], source: object) -> None:
    """Unlike `set_state_dict`, which warns and goes on, refuse weights that do not fit."""
    for name, tensor in network.state_dict().items():
        if name not in arrays or list(arrays[name].shape) != list(tensor.shape):
            raise ValueError(
                f"{source} is damaged: its weights lack {name} of {list(tensor.shape)}"
            )
        tensor.set_value(paddle.to_tensor(arrays[name], dtype=tensor.dtype))
