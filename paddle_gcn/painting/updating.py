"""Compute the maps and the held-out score from the scribbles, by the steps of `train_pixels`.

The steps are reordered to show a map sooner. Validation only chooses among the trained networks and
the smoothing strengths, so the final fit can run first, and its maps use the previous update's
choice. Validation follows, and the maps are redrawn only if its choice differs. The final fit takes
longer with more labels, so if there are many, the first maps are trained on a sample.
"""

from typing import NamedTuple, cast

import msgspec
import numpy as np

from ..notices import note
from ..runs.records import Record
from ..runs.task import TrialSpec
from ..tasks.pixels.mapping import Mapper
from ..tasks.pixels.options import PixelOptions
from ..tasks.pixels.presets import Choice, PixelSpec
from ..tasks.pixels.pyramid_cache import Cache, keeping_pyramids
from ..tasks.pixels.training import PixelTrainer
from .canvas import Painting
from .jobs import BackgroundJob, JobCallback

_QUICK_DRAWS = 12_800  # Pixels in an epoch of the first fit, as for a few thin scribbles.


class SceneMap(NamedTuple):
    """One scene's prediction. Both arrays are `[H, W]`, and 0 where the scene has no data."""

    classes: np.ndarray  # The painted values.
    uncertainty: np.ndarray  # 0 where one class is certain, and 1 where two are equally likely.


class Mapped(NamedTuple):
    """The event that new maps are ready."""

    maps: list[SceneMap]  # One for each canvas.
    choice: Choice


class Scored(NamedTuple):
    """The event that the held-out score is ready."""

    text: str
    trial: Record


class Updater:
    """Runs updates. It caches the scenes' features and validation's choice between them."""

    def __init__(self) -> None:
        self.pyramids: Cache = {}
        # Validation's latest choice, by the kind of layer and the default choice.
        self._choices: dict[tuple[str, Choice], Choice] = {}

    def update(self, painting: Painting, job: BackgroundJob) -> None:
        """Send the job one or two `Mapped` events, and then `Scored`."""
        job.reach("Training", 0)
        callback = JobCallback(job, "Training")
        options = PixelOptions(model=painting.model, progress=False)
        trainer = PixelTrainer.in_memory(painting.data(), options, [callback])
        *validation_fits, final_fit = trainer.trial_specs
        spec = cast(PixelSpec, final_fit.architecture)
        if spec.is_photo:
            note("the scribbles seem to mark one large object; if they do not, choose texture")
        with keeping_pyramids(self.pyramids):
            quick_fit = _quick(final_fit)
            mappers = _fitted(trainer, quick_fit)
            assert trainer.data.legend
            values = np.array(trainer.data.legend.values, np.uint16)
            kind = spec.layer, spec.choice
            shown = self._choices.get(kind, spec.choice)
            job.tell(_mapped(mappers, shown, values, job))

            job.reach("Validating", 0)
            callback.expect("Validating", len(validation_fits))
            trainer.validate(validation_fits)
            (trial,) = trainer.metrics.trials
            choice = msgspec.convert(trial["choice"], Choice)
            self._choices[kind] = choice
            if quick_fit is not final_fit:
                callback.expect("Training on all labels", 1)
                mappers = _fitted(trainer, final_fit)
            if quick_fit is not final_fit or choice != shown:
                job.tell(_mapped(mappers, choice, values, job))
        job.tell(Scored(_score_text(trainer, trial), trial))


def _quick(trial_spec: TrialSpec) -> TrialSpec:
    """The same fit with shorter epochs, which keep the class proportions.

    The context network needs its long epochs, so it is never shortened.
    """
    assert trial_spec.drawn is not None
    has_context = cast(PixelSpec, trial_spec.architecture).choice.context
    if len(trial_spec.drawn) <= _QUICK_DRAWS or has_context:
        return trial_spec
    kept = np.linspace(0, len(trial_spec.drawn) - 1, _QUICK_DRAWS).astype(int)
    return trial_spec._replace(drawn=trial_spec.drawn[kept])


def _fitted(trainer: PixelTrainer, trial_spec: TrialSpec) -> list[Mapper]:
    mapper_of = trainer.mappers(trainer.fit(trial_spec, is_saved=False))
    return [mapper_of(number) for number in range(len(trainer.data.scenes))]


def _mapped(
    mappers: list[Mapper], choice: Choice, values: np.ndarray, job: BackgroundJob
) -> Mapped:
    network = mappers[0].network
    network.spec = network.spec.changed(choice=choice)
    count = sum(len(mapper.tiles()) for mapper in mappers)
    done = 0
    maps = []
    for mapper in mappers:
        classes = np.zeros(mapper.scene.shape, values.dtype)
        uncertainty = np.zeros(mapper.scene.shape, np.float32)
        for tile in mapper.tiles():
            job.reach("Mapping", done / count)
            _, planes = mapper.tile(tile)
            window = np.s_[tile.top : tile.bottom, tile.left : tile.right]
            classes[window] = np.where(np.isnan(planes[0]), 0, values[planes.argmax(axis=0)])
            uncertainty[window] = np.nan_to_num(1 - _margin(planes)).clip(0, 1)
            done += 1
        maps.append(SceneMap(classes, uncertainty))
    return Mapped(maps, choice)


def _margin(planes: np.ndarray) -> np.ndarray:
    """The highest of the `[K, h, w]` probabilities minus the second highest."""
    first = np.zeros_like(planes[0])
    second = np.zeros_like(first)
    for plane in planes:
        second = np.maximum(second, np.minimum(first, plane))
        first = np.maximum(first, plane)
    return first - second


def _score_text(trainer: PixelTrainer, trial: Record) -> str:
    if trial.get("test_accuracy") is None:
        reason = trainer.task.no_test_reason(trainer.data)
        return f"No score yet: {reason.removesuffix(', or give test labels')}."
    text = (
        f"Held-out scribbles: accuracy {trial['test_accuracy']:.1%}, "
        f"mean IoU {trial['test_mean_iou']:.1%}."
    )
    if trial.get("worst_shape") is not None:
        text += (
            f" The accuracy on single scribbles ranges from {trial['worst_shape']:.0%} "
            f"to {trial['best_shape']:.0%}."
        )
    return f"{text} The whole map may be more or less accurate."
