"""Start a run on images: from the user's options to its config."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...checks import PathLike
from ...objectives import objective_named
from ...runs.folder import Run
from ...specs import Recipe
from ...training.pipeline import Request, train
from ...training.starting import Start
from .. import task_named, task_of
from .data import ImageData, require_enough, to_signal
from .loading import load_images
from .network import with_small_head
from .presets import (
    DEEP_FOR_FASHION,
    DEEP_FOR_PHOTOS,
    DEEP_PHOTO_STAGES,
    IMAGE_PRESETS,
    REGION_GRAPHS,
)
from .task import ImageConfig, Images

# By default a small data set gets more epochs.
_FEWEST_STEPS, _FEWEST_DEEP_STEPS, _MOST_EPOCHS = 600, 4800, 60


def train_images(
    data: Any,
    out: PathLike,
    *,
    model: Any = "gcn",
    loss: Any = None,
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
            a row of outputs each, or a function that builds one.
        loss: your own `loss(outputs, targets)`, which gives a batch's mean. The targets are `[B]`
            class numbers, or `[B, K]` floats. For regression, both are in your own units.
        graph: a preset's edges, as in `ImageClassifier`. With "superpixels", any network gets
            batches of `superpixel_graph`, as `network(x, graph=graph)`. "superpixels-none" is
            the same without edges.
        stages: a preset's layers, as widths and "pool", such as `[16, 16, "pool", 32]`.
        hidden: the width of a preset's head. With 0 the head is linear.
        init: a run to fine-tune. The pictures are prepared as that run's were, and the head is
            new if the classes or the objective differ.
        epochs, batch_size, learning_rate: of Adam with one cycle. "deep" also uses Muon.
        dropout: in a preset's head.
        augment: warp the training images at random. It is the default for digits, and "deep"
            shifts other images by default. It is never the default for regression.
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
    request = Request(out, model, loss, init, seed, resume, overwrite, progress, visualdl)
    kind = task_named("superpixels") if graph in REGION_GRAPHS else Images
    if request.is_resumed or init is not None:  # That run has chosen the graph.
        earlier = task_of(Run(out).latest() if request.is_resumed else Run(str(init)).whole())
        kind = earlier if issubclass(earlier, Images) else kind
    if request.is_resumed and kind is earlier and data is not None:
        data = kind.open(Run(out).latest()).reloaded(data)
    data = data if isinstance(data, ImageData) else load_images(data)
    recipe_for = functools.partial(_recipe, recipe, augment, mirror)
    configure = functools.partial(_configure, kind, shape | {"dropout": dropout}, recipe_for)
    return train(kind, data, configure, request)


def _configure(
    kind: Any, given: dict[str, Any], recipe_for: Any, data: ImageData, start: Start, common: Any
) -> ImageConfig:
    require_enough(data.name, data.train_labels, data.objective, fewest=2)
    shape = dict(given)
    if start.is_own and not start.earlier and shape["graph"] in REGION_GRAPHS:
        start = start._replace(architecture=start.architecture.changed(graph=shape["graph"]))
    if start.is_own and shape["graph"] == start.architecture.graph:
        del shape["graph"]  # It says what the network is given, and shapes no preset.
    spec = start.shaped(**shape).changed(num_classes=len(data.class_names))
    if not start.earlier:
        is_deep = spec.stages == IMAGE_PRESETS["deep"].architecture.stages
        if is_deep and not data.are_digits and given["stages"] is None:
            spec = spec.changed(stages=DEEP_PHOTO_STAGES)
        some = to_signal(data.train_images[:: max(1, data.train_images.size >> 22)])
        mean, std = float(some.mean(dtype=float)), max(float(some.std(dtype=float)), 1e-3)
        spec = spec.changed(shape=data.train_images.shape[1:], mean=mean, std=std)
        spec = spec if given["stages"] is not None else with_small_head(spec)
    if not start.is_own:
        kind.preset(spec)  # It refuses a shape that it cannot build.
    preprocessing: Any = "digit" if data.are_digits else "resize"
    recipe = recipe_for(data, start)
    spec = spec.changed(mirrored=_is_mirrored_deep(recipe, data, start) and not spec.has_regions)
    return ImageConfig(
        architecture=spec,
        recipe=recipe,
        preprocessing=preprocessing,
        validation="drawn" if data.validation_images is None else "given",
        **common,
    )


def _recipe(
    given: dict[str, Any], augment: bool | None, mirror: bool | None, data: ImageData, start: Start
) -> Recipe:
    recipe, is_deep = start.recipe, start.model == "deep" and not start.is_own
    if mirror and data.are_digits:
        raise ValueError("a mirrored digit is no digit; drop mirror=True")
    if augment is None and objective_named(data.objective).is_measured:
        augment = False
    if is_deep and not data.are_digits and augment is not False:
        is_fashion = data.source is None and data.name == "fashion-mnist"
        recipe = recipe.changed(**DEEP_FOR_FASHION if is_fashion else DEEP_FOR_PHOTOS)
    elif not (data.are_digits if augment is None else augment):
        recipe = recipe.changed(warp=0.0, shift=0.0, recolour=0.0, erase=0.0, views=0)
    elif augment:
        recipe = recipe.changed(warp=recipe.warp or 1.0)
    count, steps = len(data.train_labels), _FEWEST_STEPS
    if is_deep:
        recipe = recipe.changed(batch_size=int(np.clip(2 ** np.log2(count / 64).round(), 32, 128)))
        steps = _FEWEST_DEEP_STEPS
    per_epoch = -(-count // recipe.changed(**given).batch_size)
    epochs, recipe = min(_MOST_EPOCHS, steps // per_epoch), recipe.changed(mirror=mirror)
    if _is_mirrored_deep(recipe, data, start):  # Mirrored pictures are learned by heart later.
        epochs += epochs // 4
    return recipe.changed(epochs=max(recipe.epochs, epochs)).changed(**given)


def _is_mirrored_deep(recipe: Recipe, data: ImageData, start: Start) -> bool:
    is_own_data = data.source is not None or data.name != "fashion-mnist"
    return recipe.mirror and start.model == "deep" and not start.is_own and is_own_data
