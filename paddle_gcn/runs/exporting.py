"""Export a run to Paddle Inference or ONNX, and check it against the live network."""

import contextlib
import copy
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..checks import PathLike, require_choice
from ..extras import require_extra
from ..files import expanded, require_writable, write_together, writing
from . import engines
from .networks import in_units
from .task import Task
from .tensor_form import Exportable, TensorForm, as_arrays

_TOLERANCE, _ROUNDING = 1e-4, 2**-22
_SUFFIXES = {"paddle": (".json", ".pdiparams"), "onnx": (".onnx",)}


def export_run(
    task: Task, out: PathLike, format: str | None, overwrite: bool
) -> tuple[list[Path], Exportable]:
    format = _format_of(out, format)
    if format == "onnx":
        require_extra("onnx", "paddle2onnx", "onnxruntime", "onnx")
    targets = _targets(out, format)
    inputs = task.run.inputs()
    require_writable(targets, overwrite, inputs)
    network, live = in_units(task.network, task.objective.scaling), task.exportable()
    description = {
        "task": task.config.task,
        "objective": task.config.objective,
        "class_names": task.config.class_names,
        "inputs": {name: each._asdict() for name, each in live.inputs.items()},
        "output": task.objective.output,
    } | live.description
    with writing(targets[0]), _scratch_folder() as folder:
        prefix = str(folder / "model")
        engines.save(TensorForm(copy.deepcopy(network), list(live.inputs)), live.inputs, prefix)
        _require_room(folder, spare=1)
        if format == "onnx":
            _check(engines.onnx(prefix, description, task.config.is_own), task, live)
        else:
            _check(engines.inference(prefix, description), task, live)
        contents = {each: Path(prefix + each.suffix.lower()).read_bytes() for each in targets}
    write_together(contents, overwrite, inputs)
    return targets, live


@contextlib.contextmanager
def _scratch_folder() -> Iterator[Path]:
    # Windows cannot remove a file that an engine still has open.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        try:
            yield Path(name)
        except Exception:
            _require_room(Path(name), spare=1 << 20)
            raise


def _require_room(folder: Path, spare: int) -> None:
    """On a full disk, Paddle cuts a file short in silence, and later blames something else."""
    largest = max((file.stat().st_size for file in folder.iterdir()), default=0)
    try:
        with tempfile.TemporaryFile(dir=folder) as probe:
            probe.write(bytes(largest + spare))
    except OSError as error:
        raise OSError(f"{error.strerror}, in the temporary folder {folder.parent}") from error


def _format_of(out: PathLike, given: str | None) -> str:
    if given is not None:
        require_choice("format", given, tuple(_SUFFIXES))
    suffix = Path(out).suffix.lower()
    for format, suffixes in _SUFFIXES.items():
        if suffix in suffixes:
            if given not in (None, format):
                raise ValueError(
                    f"{out} ends in {suffix}, which contradicts format={given}; change one of them"
                )
            return format
    return given or "paddle"


def _targets(out: PathLike, format: str) -> list[Path]:
    path = expanded(out)
    if path.is_dir() or os.fspath(out).endswith(("/", os.sep)):
        path /= "model"
    suffixes = _SUFFIXES[format]
    stem = path.stem if path.suffix.lower() in suffixes else path.name
    return [
        path if path.suffix.lower() == suffix else path.with_name(stem + suffix)
        for suffix in suffixes
    ]


def _check(exported: engines.Predictor, task: Task, live: Exportable) -> None:
    """Against what `predict` computes, and on the scale that the network was trained on."""
    for data in live.samples:
        feeder, objective = task.feeder(task.network, data), task.objective
        x, graph = feeder.inputs(feeder.load(np.arange(feeder.count), None))
        found, outputs = exported(as_arrays(x, graph, live.inputs)), feeder.outputs()
        expected, error = objective.in_units(outputs), np.inf
        if found.shape == expected.shape:
            error = ((abs(found - expected) - _ROUNDING * abs(expected)) / objective.std).max()
        if not error <= _TOLERANCE * max(1, np.abs(outputs).max() / 10):
            raise ValueError(f"the export's outputs are off by {error:.2g}, so it was not written")
