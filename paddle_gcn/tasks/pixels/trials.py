"""The fits of a run: which labelled pixels each one trains, validates and tests on."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ...runs.task import TrialSpec
from . import choosing, splits
from .data import SceneData
from .presets import ESTIMATE, NO_ESTIMATE

if TYPE_CHECKING:
    from .task import Pixels


class Trials:
    """Each seed has one validation fit or several folds, and then a final fit.

    The `available` examples of a seed are all but its test pixels. The final fit trains on them.
    """

    def __init__(self, task: Pixels, data: SceneData) -> None:
        self._config = task.config
        self._objective = task.objective
        self._cross_validates = task.cross_validates()
        self._data = data
        self._is_random = bool(task.config.train_share or task.config.train_per_class)

    def of_seed(self, seed: int) -> list[TrialSpec]:
        """The validation fits, and then the final fit."""
        strata = self._objective.strata(self._data.targets)
        available, test = self.available_and_test(seed)
        default = choosing.default_choice(
            self._config.architecture,
            is_scattered=splits.are_scattered(self.shapes(available)),
            is_regression=self._objective.is_continuous,
            smoothing=self._config.smoothing,
        )
        spec = self._config.architecture.changed(choice=default)

        def trial_spec(
            train: np.ndarray, validation: np.ndarray, test: np.ndarray, label: str
        ) -> TrialSpec:
            is_fold = self._cross_validates and len(train) < len(available)
            drawn = splits.epoch_examples(train, strata, spec, seed, is_fold)
            label = f"seed {seed}, {label}"
            return TrialSpec(seed, spec, train, validation, test, label=label, drawn=drawn)

        # Without test pixels, the held-out shapes also give the reported score.
        tests_on_held = not len(test) and not self.with_one_shape(available)
        masks = self._validation_masks(available, seed)
        trial_specs = []
        for number, is_held in enumerate(masks, 1):
            train = available[~is_held]
            validation = splits.subsample_validation(available[is_held], seed)
            if not len(validation):  # Each class has one pixel, but a fit needs a validation set.
                validation = train
            tested = validation if tests_on_held else test[:0]
            label = f"fold {number} of {len(masks)}" if len(masks) > 1 else "validation fit"
            trial_specs.append(trial_spec(train, validation, tested, label))
        # The final fit holds out nothing, so its one validation pixel is a placeholder.
        return [*trial_specs, trial_spec(available, validation[:1], test, "final fit")]

    def available_and_test(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        config = self._config
        if self._is_random:
            strata = self._objective.strata(self._data.targets)
            is_test = ~splits.at_random(strata, config.train_share, config.train_per_class, seed)
        else:
            is_test = self._data.is_test
        return np.flatnonzero(~is_test), np.flatnonzero(is_test)

    def shapes(self, examples: np.ndarray) -> np.ndarray:
        """The shape index of each example. In a random split, each pixel is a shape of its own."""
        if self._is_random:
            return examples
        return self._data.shapes[examples]

    def with_one_shape(self, examples: np.ndarray) -> list[int]:
        """The classes that have only one shape among those examples."""
        strata = self._objective.strata(self._data.targets[examples])
        return splits.with_one_shape(strata, self.shapes(examples))

    def split_text(self) -> str:
        """The "split" of the metrics, which says where the score comes from."""
        config = self._config
        data = self._data
        if config.train_share:
            return f"a random {100 * config.train_share:g}% of each class trains"
        if config.train_per_class:
            return f"{config.train_per_class:,} random pixels of each class train, or at most half"
        if data.is_test.any():
            return "the test labels are given"
        strata = self._objective.strata(data.targets)
        if self.with_one_shape(np.arange(len(data.pixels))):
            estimate = NO_ESTIMATE
        elif splits.hold_out_scenes(strata, data.scene_of, config.seed).any():
            estimate = f"{ESTIMATE}, in whole scenes"
        else:
            estimate = ESTIMATE
        return f"{estimate}; the map uses every label"

    def _validation_masks(self, available: np.ndarray, seed: int) -> list[np.ndarray]:
        """For each validation fit, which of the available examples it holds out."""
        strata = self._objective.strata(self._data.targets[available])
        scene_of = self._data.scene_of[available]
        shapes = self.shapes(available)
        if self._cross_validates:
            fold_of = splits.folds(strata, scene_of, shapes, seed)
            if fold_of.max() >= 0:
                return [fold_of == fold for fold in np.unique(fold_of[fold_of >= 0])]
        positions = rows_and_columns(self._data, available)
        return [splits.hold_out(strata, scene_of, shapes, positions, seed)]


def rows_and_columns(data: SceneData, examples: np.ndarray) -> np.ndarray:
    """The `[n, 2]` position of each example in its scene."""
    widths = np.array([scene.shape[1] for scene in data.scenes])
    return np.transpose(np.divmod(data.pixels[examples], widths[data.scene_of[examples]]))
