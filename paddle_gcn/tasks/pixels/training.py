"""Start a run on a scene: from the user's options to its config."""

from collections.abc import Sequence
from typing import Any, cast

import msgspec
import numpy as np

from ...checks import PathLike
from ...objectives import objective_named
from ...runs.folder import Run
from ...runs.records import Record
from ...runs.task import Batches, Plan
from ...training.options import with_keywords
from ...training.pipeline import is_resumed, train
from ...training.starting import Start
from ...training.trainer import Fit, Trainer
from . import choosing, scoring
from .bands import widths
from .data import SceneData, joined
from .examples import Truth, by_scene
from .mapping import Known, Mapper
from .options import PixelOptions
from .presets import Choice
from .task import PixelConfig, Pixels, rows_and_columns


@with_keywords(PixelOptions)
def train_pixels(
    data: SceneData | Sequence[SceneData], out: PathLike, options: PixelOptions
) -> dict[str, Any]:
    """Label every pixel of a scene, write the folder `out` with its map, and return the metrics.

    By default the map uses every label, and the scores are from a fit that held out whole
    shapes. They are None if a class has only one shape, and "no_test_reason" names it. With a
    split, or with the data's test labels, those reach nothing but the score.

    Args:
        data: a scene and its labels, or a list of them, which share one legend and their bands.
            Of three or more, whole scenes are held out.
        out: the run folder.

    >>> bands = np.repeat([0.0, 1.0], 8) + np.zeros((8, 1))
    >>> labels = np.zeros((8, 16))
    >>> labels[::4, :4], labels[::4, 12:] = 1, 2
    >>> data = pg.SceneData("halves", bands, labels)
    >>> train_pixels(data, "runs/halves", epochs=2, progress=False)["test_accuracy"]
    1.0
    """
    several = list(data) if isinstance(data, list | tuple) and data else [data]
    for each in several:
        if not isinstance(each, SceneData):
            raise TypeError(
                f"train_pixels needs the SceneData of load_scene, got {type(each).__name__}"
            )
    data = joined(cast(list[SceneData], several))
    splits = options.train_share is not None, options.train_per_class is not None
    if sum(splits) + data.is_test.any() > 1:
        raise ValueError("give only one of test_labels=, train_share= and train_per_class=")
    if is_resumed(out, options):
        data = Pixels.open(Run(out).latest()).as_first_read(data)
    data.require_two_classes()
    return train(PixelTrainer, data, out, options)


class PixelTrainer(Trainer):
    """Each seed has a validation fit, which settles the `Choice`, and a final fit on all labels."""

    task_type = Pixels
    task: Pixels
    data: SceneData

    @classmethod
    def configure(cls, data: SceneData, options: PixelOptions, start: Start) -> PixelConfig:
        scene = data.scenes[0]
        is_photo = all(each.is_photo for each in data.scenes)
        count = len(data.class_names)
        spec = start.shaped().changed(num_classes=count)
        if not start.earlier:
            classes = count if objective_named(data.objective).has_classes else None
            sizes = widths(scene.num_bands, classes, is_photo)
            sizes |= {"num_signals": scene.num_bands} if start.is_own else {}
            spec = spec.changed(num_bands=scene.num_bands, is_photo=is_photo, **sizes)
            if spec.layer == "auto" and is_photo:  # Scribbles are too few to learn context.
                spec = spec.changed(layer="pixel")
        return start.config(
            PixelConfig,
            data,
            spec,
            recipe=options.applied_to(start.recipe),
            legend=data.legend,
            band_names=scene.band_names,
            bands=scene.schema,
            train_share=options.train_share and float(options.train_share),
            train_per_class=options.train_per_class and int(options.train_per_class),
            runs=int(options.runs),
        )

    def count_initializations(self) -> int:
        return self.task.config.runs

    def fit_all(self) -> None:
        trials = self.metrics.trials
        pairs = list(zip(self.plans[::2], self.plans[1::2], strict=True))
        for number, (validation_plan, final_plan) in enumerate(pairs):
            if number == len(trials):
                self._validate(validation_plan)
            is_needed = len(final_plan.test) or number == len(pairs) - 1
            if is_needed and "refitted" not in trials[number]:
                self._refit(final_plan, trials[number])

    def _validate(self, plan: Plan) -> None:
        fitted = self.fit(plan)
        trial = self.add_trial(fitted)
        outputs = self._choose(fitted, trial)
        if self.is_best(fitted, trial):
            self.metrics.history = fitted.history
        test = outputs[np.searchsorted(plan.validation, plan.test)]
        self._score(fitted, trial, [(test, self.data.targets[plan.test])])
        self.end_fit()

    def _refit(self, plan: Plan, trial: Record) -> None:
        recipe = self.task.config.recipe
        if recipe.patience is not None:  # No label is left to stop on.
            recipe = msgspec.structs.replace(recipe, epochs=trial["epoch"], patience=None)
        fitted = self.fit(plan, recipe)
        is_first = not any("refitted" in each for each in self.metrics.trials)
        trial["refitted"] = True
        choice = msgspec.convert(trial["choice"], Choice)
        if is_first or self.is_best(fitted, trial):
            self.store(fitted, plan.architecture.changed(choice=choice))
        self._score(
            fitted, trial, scoring.batches(self._mappers(fitted), choice, self._truth(plan.test))
        )
        self.end_fit()

    def _score(self, fitted: Fit, trial: Record, test: Batches) -> None:
        if not len(fitted.plan.test):
            self.score(fitted, trial, [])
            return
        trial |= scoring.baselines(self._mappers(fitted), self._truth(fitted.plan.test))
        earlier = self.metrics.results.get("confusion") or 0  # The trials add theirs up.
        self.score(fitted, trial, test)
        objective = fitted.scorer.objective
        if objective.has_classes:
            own = scoring.of_map(np.subtract(self.metrics.results["confusion"], earlier), objective)
            trial |= {key: own[key] for key in ("test_mean_iou", "test_kappa")}

    def _mappers(self, fitted: Fit) -> scoring.Mappers:
        train = self._truth(fitted.plan.train)
        known = {
            number: Known(train.pixels[own], train.targets[own])
            for number, own in by_scene(train.scene_of)
        }
        network = fitted.feeder.network
        objective = fitted.scorer.objective
        return lambda number: Mapper(network, objective, train.scenes[number], known.get(number))

    def _truth(self, examples: np.ndarray) -> Truth:
        data = self.data
        return Truth(data.name, data.scenes, data.scene_of, data.pixels, data.targets).take(
            examples
        )

    def _choose(self, fitted: Fit, trial: Record) -> np.ndarray:
        """Returns the outputs at the held-out pixels, each by a choice that has not seen it."""
        data = self.data
        held = fitted.plan.validation
        objective = fitted.scorer.objective
        targets = data.targets[held]
        shapes = self.task.shapes(data, held)
        places = rows_and_columns(data, held)
        candidates = choosing.candidates(fitted.plan.architecture)
        outputs = scoring.outputs_at(self._mappers(fitted), candidates, self._truth(held))
        errors = {key: scoring.errors(objective, each, targets) for key, each in outputs.items()}
        choice = choosing.choose(errors, shapes, places)
        trial["choice"] = msgspec.to_builtins(choice)
        scores = objective.scores(outputs[choice], targets)
        trial[f"validation_{objective.score}"] = scores[objective.score]
        fair = outputs[choice].copy()
        is_odd = choosing.blocks(shapes, places) % 2 == 1
        for half in (is_odd, ~is_odd) if is_odd.any() else ():
            others = {each: values[~half] for each, values in errors.items()}
            fair[half] = outputs[choosing.choose(others, shapes[~half], places[~half])][half]
        return fair
