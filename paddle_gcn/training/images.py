"""Train a classifier of images."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import paddle

from ..checks import PathLike
from ..data.images.data import ImageData, to_signal
from ..data.images.loading import load_images, prepared_like
from ..data.splits import hold_out
from ..models.image import ImageClassifier, with_small_head
from ..models.regions import RegionClassifier
from ..presets import (
    DEEP_FOR_FASHION,
    DEEP_FOR_PHOTOS,
    DEEP_PHOTO_STAGES,
    IMAGE_PRESETS,
    REGION_GRAPHS,
    REGION_PRESETS,
)
from ..runs.folder import SAMPLES, Run
from ..runs.records import ImageConfig
from ..runs.scores import log_softmax
from ..runs.tasks.images import preparation_of
from ..specs import Recipe
from .augmenting import changes_of
from .image_feeders import OnPixels, OnRegions
from .pipeline import Request, train
from .starting import Start
from .task import Feeder, Plan, Task, checksum

_VALIDATION_SHARE = 1 / 12  # 5,000 of MNIST's 60,000.
# By default a small data set gets more epochs.
_FEWEST_STEPS, _FEWEST_DEEP_STEPS, _MOST_EPOCHS = 600, 4800, 60
_SHOWN_MISTAKES = 16


def train_images(
    data: Any,
    out: PathLike,
    *,
    model: Any = "gcn",
    graph: str = "grid4",
    stages: Sequence[int | str] | None = None,
    hidden: int | None = None,
    init: PathLike | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    dropout: float | None = None,
    augment: bool | None = None,
    mirror: bool | None = None,
    seed: int = 0,
    resume: bool = False,
    overwrite: bool = False,
    visualdl: bool = False,
    progress: bool = True,
) -> dict[str, Any]:
    """Train a network on images, write the run folder `out`, and return its metrics.

    An option left at None takes the preset's value.

    Args:
        data: `ImageData`, or what `load_images` takes, such as a `paddle.vision` data set.
        out: the run folder.
        model: a preset's name, or your own `paddle.nn.Layer` from `[B, H·W, C]` in 0..1 to
            logits, or a function that builds one.
        graph: a preset's edges, as in `ImageClassifier`. With "superpixels", any network gets
            batches of `superpixel_graph`, as `network(x, graph=graph)`. "superpixels-none" is
            the same without edges.
        stages: a preset's layers, as widths and "pool", such as `[16, 16, "pool", 32]`.
        hidden: the width of a preset's head. With 0 the head is linear.
        init: a run to fine-tune. The pictures are prepared as that run's were, and the head is
            new if the classes differ.
        epochs, batch_size, learning_rate: of Adam with one cycle.
        dropout: in a preset's head.
        augment: warp the training images at random. It is the default for digits, and "deep"
            shifts other images by default.
        mirror: swap left and right at random. Only "deep" on Fashion-MNIST does so unasked.
        seed: decides the first weights, the order and the warps.
        resume: if `out` holds a run, continue it with its own stored options.
        overwrite: replace the run in `out`, once the new one is finished.
        visualdl: write a VisualDL log.
        progress: print what the run takes as its data, and each epoch.

    >>> data = pg.load_images("mnist-5k")
    >>> train_images(data, "runs/example", epochs=1, progress=False)["dataset"]
    'mnist-5k'
    """
    shape = {"graph": None if graph == "grid4" else graph, "stages": stages, "hidden": hidden}
    recipe = {"epochs": epochs, "batch_size": batch_size, "learning_rate": learning_rate}
    data = data if isinstance(data, ImageData) else load_images(data)
    task = _Images(data, shape | {"dropout": dropout}, recipe, augment, mirror, progress)
    request = Request(out, model, init, seed, resume, overwrite, progress, visualdl)
    return train(task, REGION_PRESETS if graph in REGION_GRAPHS else IMAGE_PRESETS, request)


@dataclass
class _Images(Task):
    """The test images are numbered after the others."""

    data: ImageData
    shape: dict[str, Any]
    recipe: dict[str, Any]
    augment: bool | None
    mirror: bool | None
    progress: bool
    name, seconds_between_checkpoints = "images", 0.0

    @property
    def labels(self) -> np.ndarray:
        return np.r_[self.data.train_labels, self.data.test_labels].astype(np.int64)

    def adapt(self, earlier: ImageConfig) -> None:
        self.data = prepared_like(self.data, preparation_of(earlier))

    def configure(self, start: Start, common: dict[str, Any]) -> ImageConfig:
        data = self.data
        if len(np.unique(data.train_labels)) < 2 or np.bincount(data.train_labels).max() < 2:
            raise ValueError(
                f"{data.name} is too small: give two or more classes of three images each"
            )
        shape = dict(self.shape)
        if start.is_own and not start.earlier and shape["graph"] in REGION_GRAPHS:
            start = start._replace(architecture=start.architecture.changed(graph=shape["graph"]))
        if start.is_own and shape["graph"] == start.architecture.graph:
            del shape["graph"]  # It says what the network is given, and shapes no preset.
        spec = start.shaped(**shape).changed(num_classes=len(data.class_names))
        if not start.earlier:
            is_deep = spec.stages == IMAGE_PRESETS["deep"].architecture.stages
            if is_deep and not data.are_digits and self.shape["stages"] is None:
                spec = spec.changed(stages=DEEP_PHOTO_STAGES)
            some = to_signal(data.train_images[:: max(1, data.train_images.size >> 22)])
            mean, std = float(some.mean(dtype=float)), max(float(some.std(dtype=float)), 1e-3)
            spec = spec.changed(shape=data.train_images.shape[1:], mean=mean, std=std)
            spec = spec if self.shape["stages"] is not None else with_small_head(spec)
        if not start.is_own:
            # It refuses a shape that it cannot build.
            (RegionClassifier if spec.has_regions else ImageClassifier)(spec)
        preprocessing: Any = "digit" if data.are_digits else "resize"
        recipe = self._recipe(start)
        return ImageConfig(architecture=spec, recipe=recipe, preprocessing=preprocessing, **common)

    def _recipe(self, start: Start) -> Recipe:
        data, recipe, is_deep = self.data, start.recipe, start.model == "deep" and not start.is_own
        if self.mirror and data.are_digits:
            raise ValueError("a mirrored digit is no digit; drop mirror=True")
        if is_deep and not data.are_digits and self.augment is not False:
            is_fashion = data.source is None and data.name == "fashion-mnist"
            recipe = recipe.changed(**DEEP_FOR_FASHION if is_fashion else DEEP_FOR_PHOTOS)
        elif not (data.are_digits if self.augment is None else self.augment):
            recipe = recipe.changed(warp=0.0, shift=0.0, recolour=0.0, erase=0.0, views=0)
        elif self.augment:
            recipe = recipe.changed(warp=recipe.warp or 1.0)
        count, steps = len(data.train_labels), _FEWEST_STEPS
        if is_deep:
            recipe = recipe.changed(
                batch_size=int(np.clip(2 ** np.log2(count / 64).round(), 32, 128))
            )
            steps = _FEWEST_DEEP_STEPS
        per_epoch = -(-count // recipe.changed(**self.recipe).batch_size)
        epochs = max(recipe.epochs, min(_MOST_EPOCHS, steps // per_epoch))
        return recipe.changed(epochs=epochs, mirror=self.mirror).changed(**self.recipe)

    def checksum(self) -> int:
        return checksum(self.data.train_labels.astype("<i8"), self.data.train_images)

    def describe(self, config: ImageConfig, plans: list[Plan]) -> list[str]:
        height, width, channels = self.data.train_images.shape[1:]
        kind = "digits prepared as in MNIST" if self.data.are_digits else "images"
        colour = {1: "grey", 3: "colour"}.get(channels, f"{channels} channels")
        size = f"{len(self.labels):,} {kind}, {height}×{width}, {colour}"
        size += ", as superpixels" if config.architecture.has_regions else ""
        augmentation = f"Augmentation: {', '.join(changes_of(config.recipe)) or 'none'}"
        spec = config.architecture
        layers = f"Stages: {','.join(map(str, spec.stages))}; width of the head: {spec.hidden}"
        lines = [f"Data: {self.data.name}, {size}", plans[0].split(), augmentation]
        return lines if config.is_own else [*lines, layers]

    def plans(self, config: ImageConfig) -> list[Plan]:
        parts = hold_out(self.data.train_labels, _VALIDATION_SHARE)
        test = np.arange(len(self.data.train_labels), len(self.labels))
        return [Plan(config.seed, config.architecture, *parts, test)]

    def feeder(self, network: paddle.nn.Layer, config: ImageConfig) -> Feeder:
        if config.architecture.has_regions:
            return OnRegions(network, self.data, config, self.progress)
        return OnPixels(network, self.data, config)

    def keep(self, run: Run, feeder: Feeder, test_logits: np.ndarray) -> None:
        labels, predicted = self.data.test_labels, test_logits.argmax(axis=1)
        worst = np.argsort(log_softmax(test_logits)[np.arange(len(labels)), labels])
        shown = np.r_[0, worst[predicted[worst] != labels[worst]][:_SHOWN_MISTAKES]]
        samples = {"images": self.data.test_images, "labels": labels, "logits": test_logits}
        run.write_arrays(SAMPLES, {name: array[shown] for name, array in samples.items()})
