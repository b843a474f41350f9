"""Start a run on a scene: from the user's options to its config."""

from typing import Any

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
from .data import SceneData
from .mapping import Known, Mapper
from .options import PixelOptions
from .presets import Choice
from .scoring import Truth
from .task import PixelConfig, Pixels, rows_and_columns


@with_keywords(PixelOptions)
def train_pixels(data: SceneData, out: PathLike, options: PixelOptions) -> dict[str, Any]:
    """Label every pixel of a scene, write the folder `out` with its map, and return the metrics.

    By default the map uses every label, and the scores are from a fit that held out whole
    shapes. They are None if a class has only one shape, and "no_test_reason" names it. With a
    split, or with the data's test labels, those reach nothing but the score.

    Args:
        data: the scene and its labels.
        out: the run folder.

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
    splits = options.train_share is not None, options.train_per_class is not None
    if sum(splits) + data.is_test.any() > 1:
        raise ValueError("give only one of test_labels=, train_share= and train_per_class=")
    if is_resumed(out, options):
        data = Pixels.open(Run(out).latest()).as_first_read(data)
    return train(PixelTrainer, data, out, options)


class PixelTrainer(Trainer):
    """Each seed has a validation fit, which settles the `Choice`, and a final fit on all labels."""

    task_type = Pixels
    task: Pixels
    data: SceneData

    @classmethod
    def configure(cls, data: SceneData, options: PixelOptions, start: Start) -> PixelConfig:
        scene = data.scene
        count = len(data.class_names)
        spec = start.shaped().changed(num_classes=count)
        if not start.earlier:
            classes = count if objective_named(data.objective).has_classes else None
            sizes = widths(scene.num_bands, classes, scene.is_photo)
            sizes |= {"num_signals": scene.num_bands} if start.is_own else {}
            spec = spec.changed(num_bands=scene.num_bands, is_photo=scene.is_photo, **sizes)
            if spec.layer == "auto" and scene.is_photo:  # Scribbles are too few to learn context.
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
        self._score(fitted, trial, scoring.batches(self._mapper(fitted), choice, self._truth(plan)))
        self.end_fit()

    def _score(self, fitted: Fit, trial: Record, test: Batches) -> None:
        if not len(fitted.plan.test):
            self.score(fitted, trial, [])
            return
        mapper = self._mapper(fitted)
        assert mapper.known
        trial |= scoring.baselines(mapper, mapper.known, self._truth(fitted.plan))
        if mapper.objective.has_classes:
            test = scoring.recording_kappa(test, len(mapper.objective.names), trial)
        self.score(fitted, trial, test)

    def _mapper(self, fitted: Fit) -> Mapper:
        train = fitted.plan.train
        known = Known(self.data.pixels[train], self.data.targets[train])
        return Mapper(fitted.feeder.network, fitted.scorer.objective, self.data.scene, known)

    def _truth(self, plan: Plan) -> Truth:
        data = self.data
        return Truth(data.name, data.scene, data.pixels, data.targets).take(plan.test)

    def _choose(self, fitted: Fit, trial: Record) -> np.ndarray:
        """Returns the outputs at the held-out pixels, each by a choice that has not seen it."""
        data = self.data
        held = fitted.plan.validation
        objective = fitted.scorer.objective
        targets = data.targets[held]
        shapes = self.task.shapes(data, held)
        places = rows_and_columns(data, held)
        candidates = choosing.candidates(fitted.plan.architecture)
        outputs = self._mapper(fitted).at(data.pixels[held], candidates)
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
