"""Train an image classifier into a run folder."""

import dataclasses
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import paddle

from ..checks import PathLike, require_count, require_rate
from ..data.image_data import ImageData, to_signal
from ..data.splits import hold_out
from ..models.image import ImageClassifier
from ..ops.kernels.warp import warp
from ..presets import IMAGE_PRESETS, Recipe, choose
from . import ranks
from .batches import Batches
from .extras import require_extra
from .figures import draw_run
from .fit import fit
from .loading import build_network
from .run import CHECKPOINT, CONFIG, METRICS, MODEL, SAMPLES, Run, weights_of
from .scores import confusion_matrix, log_softmax, predict_logits, totals

_VALIDATION_SHARE = 1 / 12  # 5,000 of MNIST's 60,000.
_FEWEST_STEPS = 600  # By default a small data set gets more epochs.
_SHOWN_MISTAKES = 16


def train_images(
    data: ImageData,
    out: PathLike,
    *,
    model: str = "gcn",
    graph: str = "grid4",
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    dropout: float | None = None,
    augment: bool | None = None,
    seed: int = 0,
    resume: bool = False,
    overwrite: bool = False,
    visualdl: bool = False,
    progress: bool = True,
) -> dict[str, Any]:
    """Train a preset on `data`, write the run folder `out`, and return its metrics.

    An option left at None takes the preset's value. With `resume`, a run that `out` already
    holds goes on with its own stored options. `augment` warps the training images at random,
    and is the default for digits.

    >>> data = pg.load_images("mnist-5k")
    >>> train_images(data, "runs/example", epochs=1, progress=False)["dataset"]
    'mnist-5k'
    """
    run, seed = Run(out), require_count("seed", seed, minimum=0)
    if len(np.unique(data.train_labels)) < 2 or np.bincount(data.train_labels).max() < 2:
        raise ValueError(f"{data.name} is too small: give two or more classes of three images each")
    callbacks = [_visualdl(run.folder)] if visualdl else []
    if resume and run.has(CONFIG):
        if run.read_config("images").get("data_checksum") != _checksum(data):
            raise ValueError(f"{data.name} is not the data that {run.folder} began with")
        if run.has(METRICS):
            return run.read_json(METRICS)
    else:
        run.require_free(overwrite)
        recipe = _recipe(data, model, epochs, batch_size, learning_rate, augment)
        run.start(_config(data, model, graph, recipe, dropout, seed))
    try:
        return _train(run, data, progress, callbacks)
    except FloatingPointError:
        if not run.has(CHECKPOINT):  # Nothing to keep, so leave the folder free for another try.
            run.remove(CONFIG)
        raise


def _recipe(
    data: ImageData,
    model: str,
    epochs: int | None,
    batch_size: int | None,
    learning_rate: float | None,
    augment: bool | None,
) -> Recipe:
    recipe = choose(IMAGE_PRESETS, model).recipe
    if augment is not None or not data.are_digits:
        recipe = recipe.overridden(warp=float(bool(augment)))
    recipe = recipe.overridden(batch_size=batch_size, learning_rate=learning_rate)
    steps = -(-len(data.train_labels) // recipe.batch_size)
    recipe = recipe.overridden(epochs=max(recipe.epochs, min(60, _FEWEST_STEPS // steps)))
    return recipe.overridden(epochs=epochs)


def _config(
    data: ImageData, model: str, graph: str, recipe: Recipe, dropout: float | None, seed: int
) -> dict[str, Any]:
    some = to_signal(data.train_images[:: max(1, data.train_images.size >> 22)])
    mean, std = float(some.mean(dtype=float)), max(float(some.std(dtype=float)), 1e-3)
    shape: Any = data.train_images.shape[1:]
    network = ImageClassifier(model, shape, len(data.class_names), graph=graph, mean=mean, std=std)
    changes = {} if dropout is None else {"dropout": require_rate("dropout", dropout)}
    return {
        "task": "images",
        "model": model,
        "dataset": data.name,
        "data_source": data.source,
        "data_checksum": _checksum(data),
        "preprocessing": "digit" if data.are_digits else "resize",
        "class_names": data.class_names,
        "seed": seed,
        "architecture": network._architecture | changes,
        "recipe": dataclasses.asdict(recipe),
    }


def _checksum(data: ImageData) -> int:
    labels = zlib.crc32(data.train_labels.astype("<i8").tobytes())
    return zlib.crc32(np.ascontiguousarray(data.train_images).data, labels)


def _train(run: Run, data: ImageData, progress: bool, callbacks: list[Any]) -> dict[str, Any]:
    config = run.read_config()
    with run.reading(CONFIG):
        recipe, seed = Recipe(**config["recipe"]), int(config["seed"])
    paddle.seed(seed)
    network = build_network(run, config)
    train, validation = hold_out(data.train_labels, _VALIDATION_SHARE)
    validation = ranks.shard(validation)

    def load(chosen: np.ndarray, random: np.random.Generator) -> np.ndarray:
        images = data.train_images[chosen]
        signal = to_signal(images)
        if not recipe.warp:
            return signal
        maps = _random_maps(images.shape, recipe.warp, random)
        return warp(signal.reshape(images.shape), maps).reshape(signal.shape)

    def validate() -> np.ndarray:
        logits = image_logits(network, data.train_images[validation])
        return totals(logits, data.train_labels[validation])

    batches = Batches(train, data.train_labels, len(data.class_names), recipe, seed, load)
    history = fit(network, batches, validate, run=run, progress=progress, callbacks=callbacks)

    logits, labels = image_logits(network, data.test_images), data.test_labels
    predicted = logits.argmax(axis=1)
    metrics = {
        "dataset": data.name,
        "model": config["model"],
        "test_accuracy": float((predicted == labels).mean()),
        "test_size": len(labels),
        "validation_accuracy": history[-1]["validation_accuracy"],
        "train_seconds": sum(epoch["seconds"] for epoch in history),
        "parameters": sum(int(weight.size) for weight in network.parameters()),
        "history": history,
        "confusion": confusion_matrix(labels, predicted, len(data.class_names)).tolist(),
    }
    worst = np.argsort(log_softmax(logits)[np.arange(len(labels)), labels])
    shown = np.r_[0, worst[predicted[worst] != labels[worst]][:_SHOWN_MISTAKES]]
    samples = {"images": data.test_images[shown], "labels": labels[shown], "logits": logits[shown]}
    run.write_arrays(MODEL, weights_of(network))
    run.write_arrays(SAMPLES, samples)
    if ranks.rank() == 0:
        draw_run(run, metrics)
    run.finish(metrics)
    return metrics


def image_logits(network: paddle.nn.Layer, images: np.ndarray) -> np.ndarray:
    return predict_logits(network, images, 128, to_signal)


def _random_maps(shape: tuple[int, ...], size: float, random: np.random.Generator) -> np.ndarray:
    angle, zoom, down, right = size * random.uniform(-1, 1, (4, shape[0]))
    cos, sin = np.cos(np.radians(10) * angle), np.sin(np.radians(10) * angle)
    scale = 1 + 0.1 * zoom
    top = [scale * cos, -scale * sin, 0.05 * shape[1] * down]
    bottom = [scale * sin, scale * cos, 0.05 * shape[2] * right]
    return np.array([top, bottom]).transpose(2, 0, 1)


def _visualdl(folder: Path) -> paddle.callbacks.Callback:
    require_extra("visualdl", "visualdl")
    return paddle.callbacks.VisualDL(str(folder / "visualdl"))
