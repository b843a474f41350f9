"""Export a run to Paddle Inference or ONNX, and check it against what `predict` computes."""

import contextlib
import copy
import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..checks import PathLike, require_choice
from ..extras import require_extra
from ..files import expanded, require_writable, write_together, writing
from . import engines
from .networks import in_units
from .task import Task
from .tensor_form import Exportable, Input, Sample, TensorForm, as_arrays

_TOLERANCE = 1e-4
_ROUNDING = 2**-22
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
    live = task.exportable()
    description = {
        "task": task.config.task,
        "objective": task.config.objective,
        "class_names": task.config.class_names,
        "inputs": {name: each._asdict() for name, each in live.inputs.items()},
        "output": live.output,
    } | live.description
    with writing(targets[0]), _scratch_folder() as folder:
        prefix = str(folder / "model")
        engines.save(copy.deepcopy(live.layer), live.inputs, prefix)
        _require_room(folder, spare=1)
        if format == "onnx":
            _check(engines.onnx(prefix, description, task.config.is_own), live.samples)
        else:
            _check(engines.inference(prefix, description), live.samples)
        contents = {each: Path(prefix + each.suffix.lower()).read_bytes() for each in targets}
    write_together(contents, overwrite, inputs)
    return targets, live


def exportable_network(
    task: Task, inputs: dict[str, Input], data_sets: Iterable[object], description: dict[str, Any]
) -> Exportable:
    """The task's network as it is. `inputs` are x alone, or the `graph_inputs`."""

    def sample(data: object) -> Sample:
        batch_loader = task.batch_loader(network, data)
        x, graph = batch_loader.inputs(batch_loader.load(np.arange(batch_loader.count), None))
        outputs = batch_loader.outputs()
        # The error counts on the scale that the network was trained on.
        tolerance = _TOLERANCE * max(1, np.abs(outputs).max() / 10) * objective.std
        return Sample(as_arrays(x, graph, inputs), objective.in_units(outputs), tolerance)

    network = task.network
    objective = task.objective
    layer = TensorForm(in_units(network, objective.scaling), list(inputs))
    return Exportable(layer, inputs, objective.output, map(sample, data_sets), description)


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


def _check(exported: engines.Predictor, samples: Iterable[Sample]) -> None:
    for inputs, expected, tolerance in samples:
        found = exported(inputs)
        error = np.inf
        if found.shape == expected.shape:
            errors = abs(found - expected)
            is_close = errors <= tolerance + _ROUNDING * abs(expected)
            is_gap = np.isnan(found) & np.isnan(expected)
            error = errors[~is_close & ~is_gap].max(initial=0)
        if error != 0:
            raise ValueError(f"the export's outputs are off by {error:.2g}, so it was not written")
