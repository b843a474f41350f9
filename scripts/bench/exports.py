"""The exports of a run beside its live network, on one thread."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import paddle
import paddle.inference

import paddle_gcn as pg

MODELS = "gcn", "monet", "deep", "cheb", "sage", "gat"
_BATCH = 64
_STEPS_PER_TURN = 5

Predictor = Callable[[], np.ndarray]


def compare(rounds: int) -> None:
    pg.set_num_threads(1)
    digits = pg.load_images("mnist-5k")
    images = digits.test_images[:_BATCH]
    labels = np.arange(_BATCH) % 2
    data = pg.ImageData("digits", images, labels, images[:2], labels[:2], ["even", "odd"])
    x = pg.as_signal(images)
    print("| Model | Live, ms | ONNX Runtime | Paddle Inference |")
    print("|---|--:|--:|--:|")
    for model in MODELS:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
            run = Path(name, "run")
            pg.train_images(data, run, model=model, epochs=1, progress=False)
            predictors = [build(run, x) for build in (_live, _onnx_runtime, _paddle_inference)]
            for predict in predictors[1:]:
                np.testing.assert_allclose(predict(), predictors[0](), atol=1e-4)
            live, *exported = _median_seconds(predictors, rounds)
        cells = [f"{1e3 * seconds:.1f} ({seconds / live:.2f}×)" for seconds in exported]
        print(f"| `{model}` | {1e3 * live:.1f} | {' | '.join(cells)} |", flush=True)


def _live(run: Path, x: np.ndarray) -> Predictor:
    network = pg.load_model(run)
    tensor = paddle.to_tensor(x)

    def predict() -> np.ndarray:
        with paddle.no_grad():
            return network(tensor).numpy()

    return predict


def _onnx_runtime(run: Path, x: np.ndarray) -> Predictor:
    import onnxruntime

    (file,) = pg.export(run, run.parent / "model.onnx")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    return lambda: session.run(None, {"x": x})[0]


def _paddle_inference(run: Path, x: np.ndarray) -> Predictor:
    config = paddle.inference.Config(*map(str, pg.export(run, run.parent / "model")))
    config.disable_glog_info()
    config.set_cpu_math_library_num_threads(1)
    predictor = paddle.inference.create_predictor(config)
    tensor = paddle.to_tensor(x)
    return lambda: predictor.run([tensor])[0].numpy()


def _median_seconds(predictors: list[Predictor], rounds: int) -> list[float]:
    """They take turns, so that a slow moment of the machine hits all of them."""
    seconds: list[list[float]] = [[] for _ in predictors]
    for _ in range(rounds):
        for predict, times in zip(predictors, seconds, strict=True):
            for _ in range(_STEPS_PER_TURN):
                start = time.perf_counter()
                predict()
                times.append(time.perf_counter() - start)
    return [float(np.median(times)) for times in seconds]
