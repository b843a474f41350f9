"""Export a run to Paddle Inference or ONNX, and check it against the live network."""

import copy
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import paddle

from ..checks import PathLike, require_choice
from ..extras import require_extra
from ..files import write_atomically
from ..notices import note
from . import engines
from .tasks.base import Exportable, Stored
from .using import open_run

_TOLERANCE = 1e-4


def export(
    run: PathLike,
    out: PathLike,
    *,
    format: str = "paddle",
    overwrite: bool = False,
    network: Any = None,
) -> list[Path]:
    """Write OUT.json and OUT.pdiparams, or for "onnx" OUT.onnx, and return their paths.

    An image export takes `x`, `[B, H·W, C]` floats in 0..1. A node or graph export takes what
    `collate` gives, for any graphs. Both return logits. Under the key "paddle_gcn", OUT.json or the
    ONNX metadata holds the class names and describes the inputs. Nothing is written unless it
    gives the live network's logits.

    Args:
        run: the run folder.
        out: the path, with or without its suffix.
        format: "paddle" or "onnx". The suffix of `out` does not choose it.
        overwrite: replace files that exist.
        network: as in `load_model`.

    >>> [path.name for path in export(run, "digits")]
    ['digits.json', 'digits.pdiparams']
    """
    return export_run(open_run(run, network), out, format, overwrite)[0]


def export_run(
    stored: Stored, out: PathLike, format: str, overwrite: bool
) -> tuple[list[Path], Exportable]:
    require_choice("format", format, ("paddle", "onnx"))
    if format == "onnx":
        require_extra("onnx", "paddle2onnx", "onnxruntime", "onnx")
    elif str(out).lower().endswith(".onnx"):
        note(f"{out} is written for Paddle Inference, whatever its name; ONNX needs format='onnx'")
    targets = _targets(Path(out).expanduser(), format)
    for target in targets:
        if target.exists() and not overwrite:
            raise ValueError(f"{target} exists; pass another out= or overwrite=True")
    live = stored.exportable(stored.network)
    description = {
        "task": stored.config.task,
        "class_names": stored.config.class_names,
        "inputs": {name: each._asdict() for name, each in live.inputs.items()},
        "output": "logits, with a column for each class",
    } | live.description
    with tempfile.TemporaryDirectory() as folder:
        prefix = str(Path(folder, "model"))
        engines.save(copy.deepcopy(live.layer), live.inputs, prefix)
        if format == "onnx":
            _check(engines.onnx(prefix, description, stored.config.is_own), live)
        else:
            _check(engines.inference(prefix, description), live)
        targets[0].parent.mkdir(parents=True, exist_ok=True)
        for target in targets:
            write_atomically(target, Path(prefix + target.suffix.lower()).read_bytes())
    return targets, live


def _targets(out: Path, format: str) -> list[Path]:
    suffixes = [".onnx"] if format == "onnx" else [".json", ".pdiparams"]
    out = out / "model" if out.is_dir() else out
    stem = out.stem if out.suffix.lower() in suffixes else out.name
    return [out.with_name(stem + suffix) for suffix in suffixes]


@paddle.no_grad()
def _check(exported: engines.Predictor, live: Exportable) -> None:
    for inputs in live.samples:
        expected = live.layer(list(map(paddle.to_tensor, inputs.values()))).numpy()
        found = exported(inputs)
        error = np.abs(found - expected).max() if found.shape == expected.shape else np.inf
        if not error <= _TOLERANCE * max(1, np.abs(expected).max() / 10):
            raise ValueError(f"the export's logits are off by {error:.2g}, so it was not written")
