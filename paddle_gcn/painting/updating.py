"""From the painted labels to their maps and their score, by the steps of `train_pixels`.

The final fit does not depend on what validation chooses. So it comes first, and its maps are made
with the last choice. Validation follows, and the maps are made again only if it chooses otherwise.
The final fit takes longer with more labels, so of many, the first maps learn from a sample.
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
from .jobs import Job, Watching

_QUICK_DRAWS = 12_800  # In an epoch, as for a few thin strokes.


class Map(NamedTuple):
    """Both are `[H, W]`, and 0 where the scene has no data."""

    classes: np.ndarray  # The painted values.
    uncertainty: np.ndarray  # 0 where one class is certain, and 1 where two are equally likely.


class Mapped(NamedTuple):
    maps: list[Map]  # One for each canvas.
    choice: Choice


class Scored(NamedTuple):
    text: str
    trial: Record


class Updater:
    """It keeps the scenes' features and validation's choice from one update to the next."""

    def __init__(self) -> None:
        self.pyramids: Cache = {}
        self._choices: dict[tuple[str, Choice], Choice] = {}  # By the network and its usual one.

    def update(self, painting: Painting, job: Job) -> None:
        """Tells the job `Mapped`, perhaps twice, and then `Scored`."""
        job.reach("Training", 0)
        watching = Watching(job, "Training")
        options = PixelOptions(model=painting.model, progress=False)
        trainer = PixelTrainer.in_memory(painting.data(), options, [watching])
        *validation_plans, final_plan = trainer.trial_specs
        spec = cast(PixelSpec, final_plan.architecture)
        if spec.is_photo:
            note("the strokes are taken as one large object; if they are not, choose texture")
        with keeping_pyramids(self.pyramids):
            quick_plan = _quick(final_plan)
            mappers = _fitted(trainer, quick_plan)
            assert trainer.data.legend
            values = np.array(trainer.data.legend.values, np.uint16)
            kind = spec.layer, spec.choice
            shown = self._choices.get(kind, spec.choice)
            job.tell(_mapped(mappers, shown, values, job))

            job.reach("Validating", 0)
            watching.expect("Validating", len(validation_plans))
            trainer.validate(validation_plans)
            (trial,) = trainer.metrics.trials
            choice = msgspec.convert(trial["choice"], Choice)
            self._choices[kind] = choice
            if quick_plan is not final_plan:
                watching.expect("Training on all labels", 1)
                mappers = _fitted(trainer, final_plan)
            if quick_plan is not final_plan or choice != shown:
                job.tell(_mapped(mappers, choice, values, job))
        job.tell(Scored(_score_text(trainer, trial), trial))


def _quick(trial_spec: TrialSpec) -> TrialSpec:
    """With the same shares of the classes. The context network needs its longer epochs."""
    assert trial_spec.drawn is not None
    if (
        len(trial_spec.drawn) <= _QUICK_DRAWS
        or cast(PixelSpec, trial_spec.architecture).choice.context
    ):
        return trial_spec
    kept = np.linspace(0, len(trial_spec.drawn) - 1, _QUICK_DRAWS).astype(int)
    return trial_spec._replace(drawn=trial_spec.drawn[kept])


def _fitted(trainer: PixelTrainer, trial_spec: TrialSpec) -> list[Mapper]:
    mapper_of = trainer.mappers(trainer.fit(trial_spec, is_saved=False))
    return [mapper_of(number) for number in range(len(trainer.data.scenes))]


def _mapped(mappers: list[Mapper], choice: Choice, values: np.ndarray, job: Job) -> Mapped:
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
        maps.append(Map(classes, uncertainty))
    return Mapped(maps, choice)


def _margin(planes: np.ndarray) -> np.ndarray:
    """The highest of `[K, h, w]` probabilities, less the second highest."""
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
        f"Held-out strokes: accuracy {trial['test_accuracy']:.1%}, "
        f"mean IoU {trial['test_mean_iou']:.1%}."
    )
    if trial.get("worst_shape") is not None:
        text += (
            f" Single strokes are {trial['worst_shape']:.0%} to {trial['best_shape']:.0%} right."
        )
    return f"{text} The map may be better or worse."
