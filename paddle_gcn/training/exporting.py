"""Export an image run to Paddle Inference or ONNX, and check it against the live network."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import paddle
import paddle.inference

from ..checks import PathLike, require_choice
from ..data.image_data import to_signal
from ..files import write_atomically
from .extras import require_extra
from .loading import load_model
from .run import SAMPLES, Run

Predictor = Callable[[np.ndarray], np.ndarray]

_TOLERANCE = 1e-4


def export(
    run: PathLike, out: PathLike, *, format: str = "paddle", overwrite: bool = False
) -> list[Path]:
    """Write OUT.json and OUT.pdiparams, or for "onnx" OUT.onnx, and return their paths.

    The export takes `[B, H·W, C]` floats in 0..1, for any B, and returns logits. Nothing is
    written unless it gives the live network's logits.

    >>> [path.name for path in export(run, "digits")]
    ['digits.json', 'digits.pdiparams']
    """
    require_choice("format", format, ("paddle", "onnx"))
    if format == "onnx":
        require_extra("onnx", "paddle2onnx", "onnxruntime")
    stored = Run(run)
    stored.read_config("images")
    targets = _targets(Path(out).expanduser(), format)
    for target in targets:
        if target.exists() and not overwrite:
            raise ValueError(f"{target} exists; pass another --out or --overwrite")
    network = load_model(run)
    with stored.reading(SAMPLES):
        samples = to_signal(stored.read_arrays(SAMPLES)["images"])
    with tempfile.TemporaryDirectory() as folder:
        prefix = str(Path(folder, "model"))
        spec = paddle.static.InputSpec([None, *samples.shape[1:]], "float32", "x")
        paddle.jit.save(load_model(run), prefix, [spec])
        _check((_onnx if format == "onnx" else _inference)(prefix), network, samples)
        targets[0].parent.mkdir(parents=True, exist_ok=True)
        for target in targets:
            write_atomically(target, Path(prefix + target.suffix.lower()).read_bytes())
    return targets


def _targets(out: Path, format: str) -> list[Path]:
    suffixes = [".onnx"] if format == "onnx" else [".json", ".pdiparams"]
    out = out / "model" if out.is_dir() else out
    stem = out.stem if out.suffix.lower() in suffixes else out.name
    return [out.with_name(stem + suffix) for suffix in suffixes]


def _inference(prefix: str) -> Predictor:
    config = paddle.inference.Config(f"{prefix}.json", f"{prefix}.pdiparams")
    config.disable_glog_info()
    predictor = paddle.inference.create_predictor(config)
    return lambda x: predictor.run([paddle.to_tensor(x)])[0].numpy()


def _onnx(prefix: str) -> Predictor:
    import onnxruntime
    import paddle2onnx

    files = f"{prefix}.json", f"{prefix}.pdiparams", f"{prefix}.onnx"
    # The default optimizer installs packages by itself.
    paddle2onnx.export(*files, opset_version=17, optimize_tool=None, verbose=False)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3  # Errors only: it warns of every unused constant.
    session = onnxruntime.InferenceSession(files[2], options, ["CPUExecutionProvider"])
    return lambda x: session.run(None, {"x": x})[0]


def _check(exported: Predictor, network: Any, samples: np.ndarray) -> None:
    noise = np.random.default_rng(0).random((2, *samples.shape[1:]), np.float32)
    for x in (samples[:1], np.concatenate([samples, noise])):
        with paddle.no_grad():
            live = network(paddle.to_tensor(x)).numpy()
        error = np.abs(exported(x) - live).max()
        if not error <= _TOLERANCE * max(1, np.abs(live).max() / 10):
            raise ValueError(f"the export's logits are off by {error:.2g}, so it was not written")
