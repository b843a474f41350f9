"""Export a run to Paddle Inference or ONNX, and check it against the live network."""

import copy
import tempfile
from pathlib import Path

import numpy as np

from ..checks import PathLike, require_choice
from ..extras import require_extra
from ..files import write_together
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
    targets = _targets(Path(out).expanduser(), format)
    for target in targets:
        if target.exists() and not overwrite:
            raise ValueError(f"{target} exists; pass another out= or overwrite=True")
    network, live = in_units(task.network, task.objective.scaling), task.exportable()
    description = {
        "task": task.config.task,
        "objective": task.config.objective,
        "class_names": task.config.class_names,
        "inputs": {name: each._asdict() for name, each in live.inputs.items()},
        "output": task.objective.output,
    } | live.description
    with tempfile.TemporaryDirectory() as folder:
        prefix = str(Path(folder, "model"))
        engines.save(TensorForm(copy.deepcopy(network), list(live.inputs)), live.inputs, prefix)
        if format == "onnx":
            _check(engines.onnx(prefix, description, task.config.is_own), task, live)
        else:
            _check(engines.inference(prefix, description), task, live)
        targets[0].parent.mkdir(parents=True, exist_ok=True)
        write_together({each: Path(prefix + each.suffix.lower()).read_bytes() for each in targets})
    return targets, live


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


def _targets(out: Path, format: str) -> list[Path]:
    suffixes = _SUFFIXES[format]
    out = out / "model" if out.is_dir() else out
    stem = out.stem if out.suffix.lower() in suffixes else out.name
    return [out.with_name(stem + suffix) for suffix in suffixes]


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
