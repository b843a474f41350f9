"""`train_images`: choose the architecture and the recipe for the data, then start the training.

The training loop is shared by all tasks, and begins at `training.pipeline.train`.
"""

import math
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
from .network import with_extra_pooling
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

# By default, a small data set gets extra epochs until it reaches about this many optimizer steps.
_TARGET_STEPS = 600
_TARGET_STEPS_OF_DEEP = 4800
_MAX_EPOCHS = 60

_VALUES_FOR_STATISTICS = 2**22  # The pixel mean and standard deviation come from a sample.
_MIN_STD = 1e-3


@with_keywords(ImageOptions)
def train_images(data: Any, out: PathLike, options: ImageOptions) -> dict[str, Any]:
    """Train a network on images, write the run folder `out`, and return its metrics.

    An option that is left at None takes the preset's value. The presets train with Adam and a
    one-cycle schedule. All but "classic" add weight decay and label smoothing, and "deep" also uses
    Muon.

    Args:
        data: `ImageData`, or what `load_images` takes, such as a `paddle.vision` data set.
        out: the run folder.

    >>> data = pg.load_images("mnist-5k")
    >>> train_images(data, "runs/example", epochs=1, progress=False)["dataset"]
    'mnist-5k'
    """
    trainer = _choose_trainer(out, options)
    if is_resumed(out, options) and data is not None:
        # A resumed run must read its data as it did before, by its stored schema.
        stored_task = trainer.task_type.open(Run(out).latest())
        data = stored_task.reloaded(data)
    if not isinstance(data, ImageData):
        data = load_images(data)
    return train(trainer, data, out, options)


class ImageTrainer(Trainer):
    """Turns the user's options into the config of a new run on the pixel grid."""

    task_type = Images

    @classmethod
    def default_model(cls, data: ImageData, options: ImageOptions) -> str:
        """A GCN layer only averages neighbouring pixels. That suits digits, but not photos."""
        is_on_grid = options.graph not in REGION_GRAPHS
        if data.are_digits and is_on_grid:
            return "gcn"
        return "deep"

    @classmethod
    def configure(
        cls, data: ImageData, options: ImageOptions, initialization: Initialization
    ) -> ImageConfig:
        require_enough(data.name, data.train_labels, data.objective, fewest=2)
        architecture = _choose_architecture(data, options, initialization)
        if not initialization.is_custom:
            # Build the network once, so that a bad shape fails before anything is written.
            cls.task_type.preset(architecture)
        recipe = _choose_recipe(data, options, initialization)
        averages_flips = (
            _is_deep_with_requested_flips(recipe, data, initialization)
            and not architecture.has_regions
        )
        preprocessing = "digit" if data.are_digits else "resize"
        validation = "drawn" if data.validation_images is None else "given"
        return initialization.config(
            ImageConfig,
            data,
            architecture.changed(mirrored=averages_flips),
            recipe=recipe,
            preprocessing=preprocessing,
            validation=validation,
        )


class SuperpixelTrainer(ImageTrainer):
    task_type = task_named("superpixels")


def _choose_trainer(out: PathLike, options: ImageOptions) -> type[ImageTrainer]:
    """Pixel grid or superpixels. Resuming and fine-tuning keep the earlier run's choice."""
    earlier = None
    if is_resumed(out, options):
        earlier = Run(out).latest()
    elif options.init is not None:
        earlier = Run(options.init).whole()

    if earlier is None:
        uses_superpixels = options.graph in REGION_GRAPHS
    else:
        earlier.read_config(task=Images.name)  # Raises if the run is not an image run.
        uses_superpixels = task_of(earlier) is SuperpixelTrainer.task_type
    return SuperpixelTrainer if uses_superpixels else ImageTrainer


def _choose_architecture(
    data: ImageData, options: ImageOptions, initialization: Initialization
) -> ImageSpec:
    """The preset's architecture, with the user's options and the data's shape and statistics."""
    is_fine_tuning = initialization.pretrained is not None
    graph = options.graph
    if initialization.is_custom:
        # For a custom network, graph= only selects the input: pixels or superpixels.
        if graph in REGION_GRAPHS and not is_fine_tuning:
            initialization = initialization._replace(
                architecture=initialization.architecture.changed(graph=graph)
            )
        if graph == initialization.architecture.graph:
            graph = None
    spec = initialization.shaped(graph=graph).changed(num_classes=len(data.class_names))
    if is_fine_tuning:
        return spec

    has_default_stages = options.stages is None
    has_deep_stages = spec.stages == IMAGE_PRESETS["deep"].architecture.stages
    if has_default_stages and has_deep_stages and not data.are_digits:
        spec = spec.changed(stages=DEEP_PHOTO_STAGES)
    mean, std = _pixel_statistics(data.train_images)
    spec = spec.changed(shape=data.train_images.shape[1:], mean=mean, std=std)
    if has_default_stages:
        spec = with_extra_pooling(spec)
    return spec


def _pixel_statistics(images: np.ndarray) -> tuple[float, float]:
    """The mean and the standard deviation over all channels, for pixels in 0..1."""
    stride = max(1, images.size // _VALUES_FOR_STATISTICS)
    sample = to_signal(images[::stride])
    mean = float(sample.mean(dtype=float))
    std = float(sample.std(dtype=float))
    return mean, max(std, _MIN_STD)


def _choose_recipe(
    data: ImageData, options: ImageOptions, initialization: Initialization
) -> Recipe:
    """The preset's recipe, adapted to the size of the data. The user's options win."""
    recipe = _with_augmentation(data, options, initialization)
    num_images = len(data.train_labels)
    target_steps = _TARGET_STEPS
    if _is_deep(initialization):
        # The power of two that gives about 64 steps in an epoch.
        batch_size = 2 ** np.log2(num_images / 64).round()
        recipe = recipe.changed(batch_size=int(np.clip(batch_size, 32, 128)))
        target_steps = _TARGET_STEPS_OF_DEEP

    steps_per_epoch = math.ceil(num_images / options.applied_to(recipe).batch_size)
    epochs = min(_MAX_EPOCHS, target_steps // steps_per_epoch)
    if _is_deep_with_requested_flips(recipe, data, initialization):
        epochs += epochs // 4  # Flips delay overfitting, so longer training helps.
    recipe = recipe.changed(epochs=max(recipe.epochs, epochs))
    return options.applied_to(recipe)


def _with_augmentation(
    data: ImageData, options: ImageOptions, initialization: Initialization
) -> Recipe:
    """The preset's recipe, with the augmentation that suits the data."""
    if options.mirror and data.are_digits:
        raise ValueError("a horizontal flip changes what a digit means; remove mirror=True")
    augment = options.augment
    if augment is None and objective_named(data.objective).is_continuous:
        augment = False  # A regression target, such as a size, could change with the image.

    recipe = initialization.recipe
    if _is_deep(initialization) and not data.are_digits and augment is not False:
        changes = DEEP_FOR_FASHION if _is_fashion_mnist(data) else DEEP_FOR_PHOTOS
        recipe = recipe.changed(**changes)
    elif augment:
        recipe = recipe.changed(warp=recipe.warp or 1.0)
    elif augment is False or not data.are_digits:
        recipe = recipe.changed(warp=0.0, shift=0.0, recolour=0.0, erase=0.0, views=0)
    return recipe.changed(mirror=options.mirror)


def _is_deep(initialization: Initialization) -> bool:
    return initialization.model == "deep" and not initialization.is_custom


def _is_fashion_mnist(data: ImageData) -> bool:
    return data.source is None and data.name == "fashion-mnist"


def _is_deep_with_requested_flips(
    recipe: Recipe, data: ImageData, initialization: Initialization
) -> bool:
    """Fashion-MNIST does not count, since flips are part of its default recipe."""
    return recipe.mirror and _is_deep(initialization) and not _is_fashion_mnist(data)
