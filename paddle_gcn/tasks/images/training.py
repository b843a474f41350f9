"""Start a run on images: from the user's options to its config."""

from typing import Any

import numpy as np

from ...checks import PathLike
from ...objectives import objective_named
from ...runs.folder import Run
from ...specs import Recipe
from ...training.initialization import Initialization
from ...training.options import with_keywords
from ...training.pipeline import is_resumed, train
from ...training.trainer import Trainer
from .. import task_named, task_of
from .data import ImageData, require_enough, to_signal
from .loading import load_images
from .network import with_small_head
from .options import ImageOptions
from .presets import (
    DEEP_FOR_FASHION,
    DEEP_FOR_PHOTOS,
    DEEP_PHOTO_STAGES,
    IMAGE_PRESETS,
    REGION_GRAPHS,
    ImageSpec,
)
from .task import ImageConfig, Images

# By default a small data set gets more epochs.
_FEWEST_STEPS = 600
_FEWEST_DEEP_STEPS = 4800
_MOST_EPOCHS = 60


@with_keywords(ImageOptions)
def train_images(data: Any, out: PathLike, options: ImageOptions) -> dict[str, Any]:
    """Train a network on images, write the run folder `out`, and return its metrics.

    An option that is left at None takes the preset's value. The presets train with Adam and a
    one-cycle schedule, and "deep" also uses Muon.

    Args:
        data: `ImageData`, or what `load_images` takes, such as a `paddle.vision` data set.
        out: the run folder.

    >>> data = pg.load_images("mnist-5k")
    >>> train_images(data, "runs/example", epochs=1, progress=False)["dataset"]
    'mnist-5k'
    """
    earlier = None
    if is_resumed(out, options):
        earlier = Run(out).latest()
    elif options.init is not None:
        earlier = Run(options.init).whole()
    has_regions = options.graph in REGION_GRAPHS
    if earlier is not None:  # That run has chosen the graph.
        earlier.read_config(task=Images.name)
        has_regions = task_of(earlier) is SuperpixelTrainer.task_type
    trainer = SuperpixelTrainer if has_regions else ImageTrainer
    if is_resumed(out, options) and data is not None:
        data = trainer.task_type.open(Run(out).latest()).reloaded(data)
    if not isinstance(data, ImageData):
        data = load_images(data)
    return train(trainer, data, out, options)


class ImageTrainer(Trainer):
    task_type = Images

    @classmethod
    def default_model(cls, data: ImageData, options: ImageOptions) -> str:
        """A GCN only averages neighbouring pixels, which is enough for digits alone."""
        is_on_grid = options.graph not in REGION_GRAPHS
        return "gcn" if data.are_digits and is_on_grid else "deep"

    @classmethod
    def configure(
        cls, data: ImageData, options: ImageOptions, start: Initialization
    ) -> ImageConfig:
        require_enough(data.name, data.train_labels, data.objective, fewest=2)
        architecture = _architecture(data, options, start)
        if not start.is_own:
            cls.task_type.preset(architecture)  # It refuses a shape that it cannot build.
        recipe = _recipe(data, options, start)
        averages_flips = _is_mirrored_deep(recipe, data, start) and not architecture.has_regions
        return start.config(
            ImageConfig,
            data,
            architecture.changed(mirrored=averages_flips),
            recipe=recipe,
            preprocessing="digit" if data.are_digits else "resize",
            validation="drawn" if data.validation_images is None else "given",
        )


class SuperpixelTrainer(ImageTrainer):
    task_type = task_named("superpixels")


def _architecture(data: ImageData, options: ImageOptions, start: Initialization) -> ImageSpec:
    graph = options.graph
    if start.is_own and not start.earlier and graph in REGION_GRAPHS:
        start = start._replace(architecture=start.architecture.changed(graph=graph))
    if start.is_own and graph == start.architecture.graph:
        graph = None  # It says what the network is given, and shapes no preset.
    spec = start.shaped(graph=graph).changed(num_classes=len(data.class_names))
    if start.earlier:
        return spec
    is_deep = spec.stages == IMAGE_PRESETS["deep"].architecture.stages
    if is_deep and not data.are_digits and options.stages is None:
        spec = spec.changed(stages=DEEP_PHOTO_STAGES)
    sample = to_signal(data.train_images[:: max(1, data.train_images.size >> 22)])
    spec = spec.changed(
        shape=data.train_images.shape[1:],
        mean=float(sample.mean(dtype=float)),
        std=max(float(sample.std(dtype=float)), 1e-3),
    )
    return with_small_head(spec) if options.stages is None else spec


def _recipe(data: ImageData, options: ImageOptions, start: Initialization) -> Recipe:
    recipe = _with_augmentation(data, options, start)
    count = len(data.train_labels)
    steps = _FEWEST_STEPS
    if _is_deep(start):
        batch_size = np.clip(2 ** np.log2(count / 64).round(), 32, 128)
        recipe = recipe.changed(batch_size=int(batch_size))
        steps = _FEWEST_DEEP_STEPS
    steps_per_epoch = -(-count // options.applied_to(recipe).batch_size)
    epochs = min(_MOST_EPOCHS, steps // steps_per_epoch)
    if _is_mirrored_deep(recipe, data, start):  # Flipped images overfit later.
        epochs += epochs // 4
    return options.applied_to(recipe.changed(epochs=max(recipe.epochs, epochs)))


def _with_augmentation(data: ImageData, options: ImageOptions, start: Initialization) -> Recipe:
    if options.mirror and data.are_digits:
        raise ValueError("a mirrored digit is no digit; drop mirror=True")
    recipe = start.recipe
    augment = options.augment
    if augment is None and objective_named(data.objective).is_measured:
        augment = False
    if _is_deep(start) and not data.are_digits and augment is not False:
        recipe = recipe.changed(**DEEP_FOR_FASHION if _is_fashion(data) else DEEP_FOR_PHOTOS)
    elif augment:
        recipe = recipe.changed(warp=recipe.warp or 1.0)
    elif augment is False or not data.are_digits:
        recipe = recipe.changed(warp=0.0, shift=0.0, recolour=0.0, erase=0.0, views=0)
    return recipe.changed(mirror=options.mirror)


def _is_deep(start: Initialization) -> bool:
    return start.model == "deep" and not start.is_own


def _is_fashion(data: ImageData) -> bool:
    return data.source is None and data.name == "fashion-mnist"


def _is_mirrored_deep(recipe: Recipe, data: ImageData, start: Initialization) -> bool:
    return recipe.mirror and _is_deep(start) and not _is_fashion(data)
