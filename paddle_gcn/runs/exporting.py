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
_RELATIVE_ROUNDING = 2**-22
_SUFFIXES = {"paddle": (".json", ".pdiparams"), "onnx": (".onnx",)}


def export_run(
    task: Task, out: PathLike, format: str | None, overwrite: bool
) -> tuple[list[Path], Exportable]:
    """Export into a temporary folder, check the outputs there, and only then write `out`."""
    format = _format_of(out, format)
    if format == "onnx":
        require_extra("onnx", "paddle2onnx", "onnxruntime", "onnx")
    targets = _targets(out, format)
    inputs = task.run.inputs()
    require_writable(targets, overwrite, inputs)
    exportable = task.exportable()
    description = {
        "task": task.config.task,
        "objective": task.config.objective,
        "class_names": task.config.class_names,
        "inputs": {name: each._asdict() for name, each in exportable.inputs.items()},
        "output": exportable.output,
    } | exportable.description
    with writing(targets[0]), _scratch_folder() as folder:
        prefix = str(folder / "model")
        engines.save(copy.deepcopy(exportable.layer), exportable.inputs, prefix)
        _require_disk_space(folder, spare=1)
        if format == "onnx":
            predictor = engines.onnx(prefix, description, may_abort=task.config.is_custom)
        else:
            predictor = engines.inference(prefix, description)
        _check(predictor, exportable.samples)
        contents = {each: Path(prefix + each.suffix.lower()).read_bytes() for each in targets}
    write_together(contents, overwrite, inputs)
    return targets, exportable


def exportable_network(
    task: Task, inputs: dict[str, Input], data_sets: Iterable[object], description: dict[str, Any]
) -> Exportable:
    """An export of the task's network itself, which is checked on each of `data_sets`.

    `inputs` holds either `x` alone, or the `graph_inputs`.
    """

    def sample(data: object) -> Sample:
        batch_loader = task.batch_loader(network, data)
        rows = batch_loader.load(np.arange(batch_loader.count), None)
        x, graph = batch_loader.inputs(rows)
        outputs = batch_loader.outputs()
        # The tolerance is for standardized outputs, so convert it to the user's units.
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
            _require_disk_space(Path(name), spare=1 << 20)
            raise


def _require_disk_space(folder: Path, spare: int) -> None:
    """On a full disk, Paddle silently truncates a file, and later reports another cause."""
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
    """The files to write. `out` is one of them, their common stem, or their folder."""
    path = expanded(out)
    if path.is_dir() or os.fspath(out).endswith(("/", os.sep)):
        path /= "model"
    suffixes = _SUFFIXES[format]
    stem = path.stem if path.suffix.lower() in suffixes else path.name
    targets = []
    for suffix in suffixes:
        if path.suffix.lower() == suffix:
            targets.append(path)  # It keeps the letter case that the user typed.
        else:
            targets.append(path.with_name(stem + suffix))
    return targets


def _check(exported: engines.Predictor, samples: Iterable[Sample]) -> None:
    for inputs, expected, tolerance in samples:
        actual = exported(inputs)
        error = np.inf
        if actual.shape == expected.shape:
            errors = abs(actual - expected)
            is_close = errors <= tolerance + _RELATIVE_ROUNDING * abs(expected)
            are_both_nan = np.isnan(actual) & np.isnan(expected)
            error = errors[~is_close & ~are_both_nan].max(initial=0)
        if error != 0:
            raise ValueError(f"the export's outputs are off by {error:.2g}, so it was not written")
