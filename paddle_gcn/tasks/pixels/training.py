"""Train a semantic segmentation run: its config, its validation fits and its final fit."""

import contextlib
import itertools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import msgspec
import numpy as np
from paddle.callbacks import Callback

from ...checks import PathLike
from ...objectives import objective_named
from ...ops.kernels.runtime.threads import single_threaded
from ...runs.folder import Run
from ...runs.records import Record
from ...runs.task import Batches, TrialSpec
from ...specs import Recipe
from ...training.initialization import Initialization, choose_initialization
from ...training.options import with_keywords
from ...training.pipeline import is_resumed, train
from ...training.trainer import Fit, Trainer
from . import choosing, scoring, splits
from .bands import is_small, widths
from .batch_loaders import TextureLoader
from .data import SceneData, joined
from .examples import GroundTruth, by_scene
from .mapping import KnownLabels, Mapper
from .one_object import marks_one_object
from .options import PixelOptions
from .presets import PIXEL_PRESETS, Choice, PixelSpec
from .pyramid_cache import keeping_pyramids
from .task import PixelConfig, Pixels
from .trials import Trials, rows_and_columns

Number = TypeVar("Number", int, float)


@with_keywords(PixelOptions)
def train_pixels(
    data: SceneData | Sequence[SceneData], out: PathLike, options: PixelOptions
) -> dict[str, Any]:
    """Train semantic segmentation from sparse labels, and return the metrics.

    The run folder gets the map of each scene. By default the map uses every label, and the scores
    come from earlier fits that held out whole shapes (polygons or scribbles). If a class has only
    one shape, the scores are None and "no_test_reason" names the class. With a random split or with
    test labels, the test pixels are used only for the scores.

    Args:
        data: a scene with its labels, or a list of them, which share their classes and bands. With
            three or more scenes, whole scenes are held out.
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
    test_sets = [data.is_test.any(), options.train_share, options.train_per_class]
    if sum(map(bool, test_sets)) > 1:
        raise ValueError("give only one of test_labels=, train_share= and train_per_class=")
    if is_resumed(out, options):
        data = Pixels.open(Run(out).latest()).as_first_read(data)
    data.require_two_classes()
    return train(PixelTrainer, data, out, options)


class PixelTrainer(Trainer):
    """Each seed has validation fits, which select the `Choice`, and a final fit on all labels."""

    task_type = Pixels
    task: Pixels
    data: SceneData

    @classmethod
    def configure(
        cls, data: SceneData, options: PixelOptions, start: Initialization
    ) -> PixelConfig:
        scene = data.scenes[0]
        spec = start.shaped().changed(num_classes=len(data.class_names))
        if not start.pretrained:
            spec = _suited_to_labels(spec, data, options)
            has_classes = objective_named(data.objective).has_classes
            num_classes = spec.num_classes if has_classes else None
            sizes = widths(scene.num_bands, num_classes, spec.is_photo)
            if start.is_custom:
                sizes["num_signals"] = scene.num_bands
            spec = spec.changed(num_bands=scene.num_bands, **sizes)
        return start.config(
            PixelConfig,
            data,
            spec,
            recipe=options.applied_to(start.recipe),
            legend=data.legend,
            band_names=scene.band_names,
            bands=scene.schema,
            train_share=_optional(float, options.train_share),
            train_per_class=_optional(int, options.train_per_class),
            runs=int(options.runs),
            smoothing=_optional(float, options.smoothing),
        )

    @classmethod
    def in_memory(
        cls, data: SceneData, options: PixelOptions, callbacks: list[Callback]
    ) -> "PixelTrainer":
        """For a caller that runs `fit` and `validate` itself. Neither then writes a file."""
        data.require_two_classes()
        initialization = choose_initialization(Pixels, options, cls.default_model(data, options))
        task = Pixels(Run(""), cls.configure(data, options, initialization), progress=False)
        trainer = cls(task, data, options, [], callbacks)
        trainer.begin(None)
        return trainer

    def count_initializations(self) -> int:
        return self.task.config.runs

    def fit_all(self) -> None:
        trials = self.metrics.trials
        by_seed = itertools.groupby(self.trial_specs, lambda trial_spec: trial_spec.seed)
        seeds = [list(trial_specs) for _, trial_specs in by_seed]
        # On small scenes, the texture network's steps are too short to gain from threads.
        is_light = self.task.cross_validates() and all(map(is_small, self.data.scenes))
        threads = single_threaded() if is_light else contextlib.nullcontext()
        with keeping_pyramids({}), threads:
            for number, (*validation_specs, final_spec) in enumerate(seeds):
                if number == len(trials):  # A resumed run has its earlier trials already.
                    self.validate(validation_specs)
                is_needed = len(final_spec.test) or number == len(seeds) - 1
                if is_needed and "refitted" not in trials[number]:
                    self._refit(final_spec, trials[number])

    def fit(
        self, trial_spec: TrialSpec, recipe: Recipe | None = None, is_saved: bool = True
    ) -> Fit:
        fitted = super().fit(trial_spec, recipe, is_saved)
        is_unweighted = self.task.config.recipe.class_weights is None and self.options.loss is None
        if self.task.cross_validates() and is_unweighted:
            cast(TextureLoader, fitted.batch_loader).adjust_priors()
        return fitted

    def validate(self, trial_specs: list[TrialSpec]) -> None:
        """Add a trial to `metrics`, with its "choice" and its held-out scores.

        The checkpoint holds one fit, so a resumed run repeats the folds before the last.
        """
        fits = [
            self.fit(trial_spec, is_saved=trial_spec is trial_specs[-1])
            for trial_spec in trial_specs
        ]
        fitted = fits[-1]
        trial = self.add_trial(fitted)
        held = np.concatenate([trial_spec.validation for trial_spec in trial_specs])
        outputs = self._choose(fits, held, trial)
        if self.is_best(fitted, trial):
            self.metrics.history = fitted.history
        is_test = np.isin(held, np.concatenate([trial_spec.test for trial_spec in trial_specs]))
        targets = self.data.targets[held]
        self._score(fits, trial, [(outputs[is_test], targets[is_test])])
        if is_test.any() and self.task.objective.has_classes:
            shapes = Trials(self.task, self.data).shapes(held[is_test])
            errors = scoring.errors(self.task.objective, outputs[is_test], targets[is_test])
            trial |= scoring.range_over_shapes(errors, shapes)
        self.end_fit()

    def _refit(self, trial_spec: TrialSpec, trial: Record) -> None:
        recipe = self.task.config.recipe
        if recipe.patience is not None:  # No validation set is left for early stopping.
            recipe = msgspec.structs.replace(recipe, epochs=trial["epoch"], patience=None)
        fitted = self.fit(trial_spec, recipe)
        is_first = not any("refitted" in each for each in self.metrics.trials)
        trial["refitted"] = True
        choice = msgspec.convert(trial["choice"], Choice)
        if is_first or self.is_best(fitted, trial):
            self.store(fitted, trial_spec.architecture.changed(choice=choice))
        test = scoring.batches(self.mappers(fitted), choice, self._truth(trial_spec.test))
        self._score([fitted], trial, test)
        self.end_fit()

    def _score(self, fits: list[Fit], trial: Record, test: Batches) -> None:
        """Score the folds as one fit, on their pooled out-of-fold predictions."""
        tested = np.concatenate([each.trial_spec.test for each in fits])
        fitted = fits[-1]._replace(trial_spec=fits[-1].trial_spec._replace(test=tested))
        self.metrics.train_seconds += sum(
            epoch["seconds"] for each in fits[:-1] for epoch in each.history
        )
        if not len(tested):
            self.score(fitted, trial, [])
            return
        parts = [(self.mappers(each), self._truth(each.trial_spec.test)) for each in fits]
        trial |= scoring.baselines(
            [(mappers, truth) for mappers, truth in parts if len(truth.pixels)]
        )
        earlier = self.metrics.results.get("confusion") or 0  # The sum over the earlier trials.
        self.score(fitted, trial, test)
        objective = fitted.scorer.objective
        if objective.has_classes:
            confusion = np.subtract(self.metrics.results["confusion"], earlier)
            scores = scoring.of_map(confusion, objective)
            trial |= {key: scores[key] for key in ("test_mean_iou", "test_kappa")}

    def mappers(self, fitted: Fit) -> scoring.Mappers:
        train = self._truth(fitted.trial_spec.train)
        known = {
            number: KnownLabels(train.pixels[indices], train.targets[indices])
            for number, indices in by_scene(train.scene_of)
        }
        network = fitted.batch_loader.network
        objective = fitted.scorer.objective
        return lambda number: Mapper(network, objective, train.scenes[number], known.get(number))

    def _truth(self, examples: np.ndarray) -> GroundTruth:
        data = self.data
        truth = GroundTruth(data.name, data.scenes, data.scene_of, data.pixels, data.targets)
        return truth.take(examples)

    def _choose(self, fits: list[Fit], held: np.ndarray, trial: Record) -> np.ndarray:
        """Select the network and λ, record them in `trial`, and return the held-out outputs.

        The selection must not inflate the score. So each half of the held-out pixels gets the
        outputs of the candidate that is best on the other half.
        """

        def best_on(part: np.ndarray) -> Choice:
            some = {choice: values[part] for choice, values in errors.items()}
            if self.task.cross_validates():
                return choosing.choose_by_folds(some, targets[part])
            return choosing.choose(some, shapes[part], positions[part])

        objective = fits[-1].scorer.objective
        targets = self.data.targets[held]
        shapes = Trials(self.task, self.data).shapes(held)
        positions = rows_and_columns(self.data, held)
        candidates = self._candidates(fits)
        found = [
            scoring.outputs_at(
                self.mappers(each), candidates, self._truth(each.trial_spec.validation)
            )
            for each in fits
        ]
        outputs = {key: np.concatenate([each[key] for each in found]) for key in candidates}
        errors = {key: scoring.errors(objective, each, targets) for key, each in outputs.items()}
        choice = best_on(np.ones(len(held), bool))
        trial["choice"] = msgspec.to_builtins(choice)
        scores = objective.scores(outputs[choice], targets)
        trial[f"validation_{objective.score}"] = scores[objective.score]
        cross_fitted = outputs[choice].copy()
        is_odd = choosing.blocks(shapes, positions) % 2 == 1
        if is_odd.any():
            for half in (is_odd, ~is_odd):
                cross_fitted[half] = outputs[best_on(~half)][half]
        return cross_fitted

    def _candidates(self, fits: list[Fit]) -> list[Choice]:
        config = self.task.config
        spec = fits[-1].trial_spec.architecture
        is_fixed = config.smoothing is not None
        if not self.task.cross_validates():
            return choosing.candidates(spec, is_fixed)
        if len(fits) == 1:  # Each class has one shape, and validating on its end misleads.
            return [spec.choice]
        strengths = [spec.choice.spreading]
        if not is_fixed:
            labels = self._truth(fits[-1].trial_spec.train)
            share = scoring.boundary_share(self.mappers(fits[-1]), spec.choice, labels)
            strengths = choosing.strengths_for(spec.choice, share)
        textures = [True, False] if config.model == "auto" else [True]
        return [
            Choice(context=False, spreading=strength, texture=texture)
            for texture in textures
            for strength in strengths
        ]


def _optional(convert: Callable[[float], Number], value: float | None) -> Number | None:
    """A config stores Python's numbers, and not NumPy's."""
    if value is None:
        return None
    return convert(value)


def _suited_to_labels(spec: PixelSpec, data: SceneData, options: PixelOptions) -> PixelSpec:
    """Classes from scribbles or polygons get the texture network, unless they mark one object."""
    is_train = ~data.is_test
    is_random = options.train_share or options.train_per_class
    shapes = data.shapes[is_train]
    has_classes = objective_named(data.objective).has_classes
    if spec.layer == "texture" or not has_classes or is_random or splits.are_scattered(shapes):
        return spec
    is_photo = len(data.scenes) == 1 and marks_one_object(
        data.scene, data.pixels[is_train], data.targets[is_train], shapes
    )
    if spec.layer != "auto":
        return spec.changed(is_photo=is_photo)
    if is_photo:
        return spec.changed(layer="pixel", is_photo=True)
    dropout = PIXEL_PRESETS["texture"].architecture.dropout
    return spec.changed(layer="texture", dropout=options.of_network().get("dropout", dropout))
