"""Start a run on a scene: from the user's options to its config."""

import functools
from typing import Any

from ...checks import PathLike, require_count
from ...objectives import objective_named
from ...runs.folder import Run
from ...training.pipeline import Request, train
from ...training.starting import Start
from .bands import widths
from .data import SceneData
from .task import PixelConfig, Pixels

_MOST_RUNS = 1000


def train_pixels(
    data: SceneData,
    out: PathLike,
    *,
    model: Any = "auto",
    loss: Any = None,
    train_share: float | None = None,
    train_per_class: int | None = None,
    runs: int = 1,
    hidden: int | None = None,
    init: PathLike | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    seed: int = 0,
    resume: bool = False,
    overwrite: bool = False,
    progress: bool = True,
) -> dict[str, Any]:
    """Label every pixel of a scene, write the folder `out` with its map, and return the metrics.

    By default the map uses every label, and the scores are from a draft that held out whole
    shapes. They are None if a class has only one shape, and "no_test_reason" names it. With a
    split, or with the data's test labels, those reach nothing but the score.

    Args:
        data: the scene and its labels.
        out: the run folder.
        model: "auto", "context" or "pixel"; or your own network, or a function that builds one. It
            is called as `network(x, graph=grid)` with the `[N, C]` standardised bands of some
            windows, and gives a row of outputs for each pixel.
        train_share: train on this share of each class, drawn at random, and test on the rest.
        train_per_class: likewise with this many pixels, or half of a smaller class.
        runs: how many seeds. The folder keeps the map of one.
        hidden: the width of a preset's layers.
        loss, init, epochs, batch_size, learning_rate, seed, resume, overwrite, progress: as in
            `train_images`.

    >>> bands = np.repeat([0.0, 1.0], 8) + np.zeros((8, 1))
    >>> labels = np.zeros((8, 16))
    >>> labels[::4, :4], labels[::4, 12:] = 1, 2
    >>> data = pg.SceneData("halves", bands, labels)
    >>> train_pixels(data, "runs/halves", epochs=2, progress=False)["test_accuracy"]
    1.0
    """
    if not isinstance(data, SceneData):
        raise TypeError(
            f"train_pixels needs the SceneData of load_scene, got {type(data).__name__}"
        )
    if (train_share is not None) + (train_per_class is not None) + data.is_test.any() > 1:
        raise ValueError("give only one of test_labels=, train_share= and train_per_class=")
    if train_share is not None and not 0 < train_share < 1:
        raise ValueError(f"train_share= must be above 0 and below 1, got {train_share!r}")
    split = {
        "train_share": train_share and float(train_share),
        "train_per_class": None
        if train_per_class is None
        else require_count("train_per_class", train_per_class, 2),
        "runs": require_count("runs", runs, maximum=_MOST_RUNS),
    }
    recipe = {"epochs": epochs, "batch_size": batch_size, "learning_rate": learning_rate}
    request = Request(out, model, loss, init, seed, resume, overwrite, progress)
    if request.is_resumed:
        data = Pixels.open(Run(out).latest()).as_first_read(data)
    return train(Pixels, data, functools.partial(_configure, hidden, recipe, split), request)


def _configure(
    hidden: int | None, recipe: Any, split: Any, data: SceneData, start: Start, common: Any
) -> PixelConfig:
    scene, count = data.scene, len(data.class_names)
    spec = start.shaped(hidden=hidden).changed(num_classes=count)
    if not start.earlier:
        classes = count if objective_named(data.objective).has_classes else None
        sizes = widths(scene.num_bands, classes, scene.is_photo)
        sizes |= {"num_signals": scene.num_bands} if start.is_own else {}
        spec = spec.changed(num_bands=scene.num_bands, is_photo=scene.is_photo, **sizes)
        if spec.layer == "auto" and scene.is_photo:  # Strokes are too few to learn context from.
            spec = spec.changed(layer="pixel")
    return PixelConfig(
        architecture=spec,
        recipe=start.recipe.changed(**recipe),
        legend=data.legend,
        band_names=scene.band_names,
        bands=scene.schema,
        **split | common,
    )
