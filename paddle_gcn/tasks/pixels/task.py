"""The task of pixels: a few pixels of some scenes are labelled, and the answer is a map."""

import copy
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import paddle

from ...data import digests
from ...data.reading import Reading
from ...notices import collected, listed, some_of
from ...objectives import Objective
from ...objectives.base import Prediction
from ...objectives.confusion import map_scores
from ...reports.base import Rows
from ...runs import seen
from ...runs.batch_loader import BatchLoader
from ...runs.folder import SAMPLES, SPLIT, Arrays
from ...runs.predict_options import PredictOptions
from ...runs.records import Config, Metrics
from ...runs.split import NEW, TRAIN
from ...runs.task import Figures, Task, Tested, TrialSpec, checksum
from ...runs.tensor_form import Exportable
from ...specs import OWN, Count, Share
from . import choosing, exporting, figures, outputs, predicting, recognition, scoring, splits
from .bands import fingerprint, is_small, scene_checksum
from .batch_loaders import OnGathered, OnTextures, OnWindows
from .data import SceneData, infer_schema, joined, load_scene, read
from .examples import Truth, by_scene
from .io.bands import BandSchema
from .io.opening import open_like
from .io.scene import Scene
from .io.several import few_open
from .labels.legends import Legend
from .mapping import Known, Mapper
from .network import PixelNetwork
from .presets import ESTIMATE, NO_ESTIMATE, PIXEL_PRESETS, PixelSpec, Smoothing
from .schema import Inferred, SceneSchema
from .tables import printed_table
from .truth import read_truth


class PixelConfig(Config, frozen=True, kw_only=True):
    architecture: PixelSpec
    legend: Legend | None
    band_names: list[str] | None
    bands: BandSchema
    runs: Count = 1
    smoothing: Smoothing | None = None
    train_share: Share | None = None
    train_per_class: Count | None = None


class Pixels(Task):
    """The examples are the labelled pixels.

    Each seed first trains without some labels, which settles the `Choice`. The map comes from a
    last training, on all labels.
    """

    config: PixelConfig
    name = "pixels"
    takes_scene = True
    predict_options = outputs.PREDICT_OPTIONS
    config_type = PixelConfig
    read_with = SceneSchema
    presets = PIXEL_PRESETS
    path_options = ("scene", "labels", "test_labels")
    files = outputs.FILES

    def load(self, dataset: Any, given: Reading) -> SceneData:
        """A dict has options of `load_scene`, which replace the run's own."""
        if isinstance(dataset, SceneData):
            return dataset
        config = self.config
        options = dict(dataset) if isinstance(dataset, dict) else {}
        if "scene" not in config.read_with | options:
            if config.dataset != "indian-pines":
                raise ValueError(f"{self.run.folder} began with arrays; in Python, pass SceneData")
            return load_scene(**options)
        flags = {"encoding": given.encoding, "label_column": given.label_column}
        options = {name: flag for name, flag in flags.items() if flag is not None} | options
        nodata = options.pop("nodata", None)
        return read(infer_schema(**config.read_with | options), nodata, self._inferred())

    def as_first_read(self, data: SceneData) -> SceneData:
        """To resume, files that were loaded without the run are read again if its rules differ."""
        can_be_read = "scene" in data.read_with and data.objective == self.config.objective
        if not can_be_read or data.scenes[0].schema == self.config.bands:
            return data
        options: dict[str, Any] = data.read_with | {"raw_labels": self._schema().raw_labels}
        with collected(quiet=True):
            return read(infer_schema(**options), data.scenes[0].schema.nodata, self._inferred())

    def _schema(self) -> SceneSchema:
        return msgspec.convert(self.config.read_with, SceneSchema)

    def _inferred(self) -> Inferred:
        return Inferred(self.config.bands, self.config.class_names, self.config.legend)

    def matched(self, data: SceneData) -> SceneData:
        data = copy.copy(data)
        data.scenes = self._reopened(data.scenes, keeps_units=False)
        return data

    def _reopened(self, scenes: list[Scene], keeps_units: bool = True) -> list[Scene]:
        """With the run's bands, and their own names."""
        found = few_open((self.open_scene(scene, keeps_units), scene) for scene in scenes)
        for new, old in zip(found, scenes, strict=True):
            new.name = old.name
        return found

    def open_scene(self, source: object, keeps_units: bool = True) -> Scene:
        config = self.config
        count = config.architecture.num_bands
        return open_like(source, config.bands, config.band_names, count, keeps_units)

    @staticmethod
    def targets(data: SceneData) -> np.ndarray:
        return data.targets

    @staticmethod
    def checksum(data: SceneData) -> int:
        scenes = _fingerprints(data, np.arange(len(data.pixels)))
        owners = data.scene_of[data.scene_of > 0]  # Which adds nothing for one scene.
        return checksum(data.targets, data.pixels, data.is_test, scenes, owners)

    @staticmethod
    def held_out_checksum(data: SceneData) -> int:
        """`checksum` only samples a large scene, and knows no shapes or class names."""
        scene = np.array(list(map(scene_checksum, data.scenes)), np.int64)
        values = np.array(data.legend.values if data.legend else [], np.int64)
        return checksum(data.shapes, scene, values, digests.of_texts(data.class_names))

    @staticmethod
    def input_paths(data: SceneData) -> list[Path]:
        scenes = [file for scene in data.scenes for file in scene.files]
        return [*scenes, *map(Path, data.label_files)]

    def split_of(self, data: SceneData, trial_spec: TrialSpec) -> Arrays:
        """The stored network has trained on its validation pixels too."""
        return recognition.split_of(
            data.scenes, data.scene_of[trial_spec.train], data.pixels[trial_spec.train]
        )

    def roles_in(self, split: Arrays, data: SceneData | Truth, is_own_data: bool) -> np.ndarray:
        records = recognition.records_in(split)
        for record in records:
            missing = {"pixels", "scene", "width", "landmarks", "digests"} - record.keys()
            if missing:
                raise ValueError(f"{self.run.folder / SPLIT} is damaged: it lacks {min(missing)}")
        is_trained = np.zeros(len(data.pixels), bool)
        for number, own in by_scene(data.scene_of):
            scene = data.scenes[number]
            for record in records:
                is_trained[own] |= recognition.was_trained_on(record, scene, data.pixels[own])
        return np.where(is_trained, TRAIN, NEW)

    def splits(self, given: Reading, data: Any = None) -> list[Arrays] | None:
        """A run without a stored split has its training pixels, but needs their scene."""
        own, inherited = seen.read_splits(self.run)
        if own is not None:
            return [own, *inherited]
        (known, stored), *_ = self._known()  # Such a run has one scene.
        scene = None if data is None else data.scenes[0]
        if scene is None or fingerprint(scene, known.pixels) != stored:
            try:
                with collected(quiet=True):
                    scene = self._own_scene(given)
            except (ValueError, OSError):
                return None
        if fingerprint(scene, known.pixels) != stored:
            return None
        return [recognition.record_of(scene, known.pixels)]

    def _own_scene(self, given: Reading) -> Scene:
        return self.open_scene(self.config.read_with.get("scene") or self.load(None, given).scene)

    @staticmethod
    def preset(architecture: PixelSpec) -> paddle.nn.Layer:
        return PixelNetwork(architecture)

    def untrained(self, architecture: PixelSpec) -> paddle.nn.Layer:
        network = super().untrained(architecture)
        return PixelNetwork(architecture, network) if self.config.is_own else network

    def batch_loader(self, network: Any, data: Any) -> BatchLoader:
        kinds = {OWN: OnWindows, "texture": OnTextures}
        kind = kinds.get(self.config.architecture.layer, OnGathered)
        return kind(network, data, self.objective, is_new=not self.config.init)

    # Training

    def trial_specs(self, data: SceneData) -> list[TrialSpec]:
        """For each seed, its validation fits and then its final fit."""
        seeds = range(self.config.seed, self.config.seed + self.config.runs)
        return [trial_spec for seed in seeds for trial_spec in self._plans(data, seed)]

    def _plans(self, data: SceneData, seed: int) -> Iterator[TrialSpec]:
        def trial_spec(
            train: np.ndarray, held: np.ndarray, test: np.ndarray, label: str
        ) -> TrialSpec:
            is_fold = self.cross_validates() and len(train) < len(given)
            drawn = splits.drawn(train, strata, spec, seed, is_fold)
            return TrialSpec(seed, spec, train, held, test, f"seed {seed}, {label}", drawn)

        config = self.config
        strata = self.objective.strata(data.targets)
        given, test = self._given(data, seed)
        traits = splits.are_scattered(self.shapes(data, given)), self.objective.is_measured
        usual = choosing.usual_choice(config.architecture, *traits, config.smoothing)
        spec = config.architecture.changed(choice=usual)
        is_estimate = not len(test) and not self._with_one_shape(data, given)
        held_sets = self._held_sets(data, given, seed)
        for number, is_held in enumerate(held_sets, 1):
            train = given[~is_held]
            held = splits.some_held(given[is_held], seed)
            if not len(held):  # Each class has one pixel, and training needs some validation.
                held = train
            label = f"fold {number} of {len(held_sets)}" if held_sets[1:] else "validation fit"
            yield trial_spec(train, held, held if is_estimate else test[:0], label)
        yield trial_spec(given, held[:1], test, "with all its labels")

    def _held_sets(self, data: SceneData, given: np.ndarray, seed: int) -> list[np.ndarray]:
        """Whether each given label is held out, in each validation fit."""
        strata = self.objective.strata(data.targets[given])
        scene_of = data.scene_of[given]
        shapes = self.shapes(data, given)
        if self.cross_validates():
            fold_of = splits.folds(strata, scene_of, shapes, seed)
            if fold_of.max() >= 0:
                return [fold_of == fold for fold in np.unique(fold_of[fold_of >= 0])]
        return [splits.hold_out(strata, scene_of, shapes, rows_and_columns(data, given), seed)]

    def cross_validates(self) -> bool:
        return self.config.architecture.layer == "texture" and self.objective.has_classes

    def _given(self, data: SceneData, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """The labels that training may use, and the test labels."""
        config, is_given = self.config, ~data.is_test
        if config.train_share or config.train_per_class:
            strata = self.objective.strata(data.targets)
            is_given = splits.at_random(strata, config.train_share, config.train_per_class, seed)
        return np.flatnonzero(is_given), np.flatnonzero(~is_given)

    def shapes(self, data: SceneData, examples: np.ndarray) -> np.ndarray:
        """Pixels that were drawn at random stand alone."""
        is_random = self.config.train_share or self.config.train_per_class
        return examples if is_random else data.shapes[examples]

    def _with_one_shape(self, data: SceneData, given: np.ndarray) -> list[int]:
        strata = self.objective.strata(data.targets[given])
        return splits.with_one_shape(strata, self.shapes(data, given))

    def no_test_reason(self, data: SceneData) -> str:
        given, test = self._given(data, self.config.seed)
        classes = self._with_one_shape(data, given)
        if len(test) or not classes:
            return super().no_test_reason(data)
        if not self.objective.has_classes:
            return "the labels are one shape; label a second one elsewhere, or give test labels"
        names = some_of([self.objective.names[k] for k in classes])
        return (
            f"these classes have only one shape: {names}; label a second one of each elsewhere, "
            "or give test labels"
        )

    def describe(self, data: SceneData, trial_specs: list[TrialSpec]) -> list[str]:
        final = trial_specs[-1]
        validations = [
            trial_spec for trial_spec in trial_specs[:-1] if trial_spec.seed == final.seed
        ]
        scene = data.scenes[0]
        size = f"{scene.shape[0]:,}×{scene.shape[1]:,} pixels"
        if len(data.scenes) > 1:
            size = f"{len(data.scenes):,} scenes"
        shapes = len(np.unique(data.shapes[~data.is_test]))
        labelled = f"{(~data.is_test).sum():,} labelled pixels in {shapes:,} shapes"
        if self.config.architecture.is_photo:
            labelled += ", taken as one large object and its background"
        sizes = f"{len(final.train):,} training pixels, "
        if len(validations) > 1:
            sizes += f"cross-validated in {len(validations)} folds"
        else:
            sizes += f"of which {len(final.train) - len(validations[0].train):,} validate first"
        if len(final.test):
            sizes += f", and {len(final.test):,} test pixels"
        return [
            f"Data: {data.name}, {size}, {labelled}",
            f"Bands: {listed(scene.band_names, scene.num_bands)}",
            f"Split: {self._split(data)}; {sizes}",
        ]

    def _split(self, data: SceneData) -> str:
        config, given = self.config, np.flatnonzero(~data.is_test)
        if config.train_share:
            return f"a random {100 * config.train_share:g}% of each class trains"
        if config.train_per_class:
            return f"{config.train_per_class:,} random pixels of each class train, or at most half"
        if data.is_test.any():
            return "the test labels are given"
        estimate = NO_ESTIMATE if self._with_one_shape(data, given) else ESTIMATE
        strata = self.objective.strata(data.targets)
        holds_scenes = splits.hold_out_scenes(strata, data.scene_of, config.seed).any()
        if estimate == ESTIMATE and holds_scenes:
            estimate += ", in whole scenes"
        return f"{estimate}; the map uses every label"

    def keep(self, data: SceneData, trial_spec: TrialSpec, batch_loader: Any) -> None:
        samples = {
            "pixels": data.pixels[trial_spec.train],
            "targets": data.targets[trial_spec.train],
            "scene_of": data.scene_of[trial_spec.train],
            "scene": _fingerprints(data, trial_spec.train),
        }
        self.run.write_arrays(SAMPLES, samples)

    def conclude(self, data: SceneData, metrics: Metrics) -> None:
        self._settle_scores(data, metrics)
        choice = msgspec.to_builtins(self.config.architecture.choice)
        metrics.results |= {"split": self._split(data), "choice": choice}
        outputs.write_run_maps(self, data, metrics)

    def _settle_scores(self, data: SceneData, metrics: Metrics) -> None:
        """Drop what is no estimate, and count the pixels that were held out."""
        *validations, final = self._plans(data, self.config.seed + self.config.runs - 1)
        validated = np.concatenate([trial_spec.validation for trial_spec in validations])
        if not metrics.test_size or self._with_one_shape(data, final.train):
            scoring.clear_validation(metrics, self.objective)
        if not metrics.test_size:
            scoring.clear_test(metrics, self.objective)
        if self.objective.has_classes:  # The trials' own means come first.
            pooled = scoring.of_map(metrics.results["confusion"], self.objective)
            metrics.results |= pooled | metrics.results
        held = self.objective.examples_of_each(data.targets[validated])
        counts = metrics.results.get("class_counts")
        if held is None or not counts:
            return
        hits = self.objective.hits(metrics.results)
        for name, count in zip(self.objective.names, held.tolist(), strict=True):
            counts[name]["validation"] = count
            if not len(final.test) and name in hits:
                counts[name]["test"] = round(hits[name].examples / len(metrics.trials))

    def figures(self, metrics: Metrics) -> Figures:
        return figures.figures(self, metrics)

    # A finished run

    def _known(self) -> list[tuple[Known, int]]:
        """For each scene that has some, the training labels and the scene's fingerprint."""
        samples = self.run.read_arrays(SAMPLES)
        with self.run.reading(SAMPLES):
            pixels = samples["pixels"]
            scene_of = samples.get("scene_of", np.zeros(len(pixels), int))
            return [
                (Known(pixels[own], samples["targets"][own]), samples["scene"][number].item())
                for number, own in by_scene(scene_of)
            ]

    def mapper(self, network: Any, scene: Scene, objective: Objective) -> Mapper:
        """With the training labels of that scene, if it is one that was labelled."""
        whole = fingerprint(scene, np.zeros(0, int)) if is_small(scene) else None
        for known, stored in self._known():
            if stored == (fingerprint(scene, known.pixels) if whole is None else whole):
                return Mapper(network, objective, scene, known)
        return Mapper(network, objective, scene, None)

    def predict(self, inputs: Any, given: Reading, options: PredictOptions) -> list[Prediction]:
        return predicting.predict(self, inputs, given, options)

    def printed(self, predictions: list[Prediction]) -> Rows:
        return printed_table(predictions)

    def tested(self, dataset: Any, given: Reading) -> Tested | None:
        if dataset is None:
            return None
        truth = self._truth(dataset, given)
        files = truth.scenes[0].files
        roles = self.roles(files[0] if files else None, truth, given)
        unseen = self.unseen(truth.name, np.arange(len(roles)), roles)

        def mapper_of(number: int) -> Mapper:
            return self.mapper(self.network, truth.scenes[number], self.objective)

        test = scoring.batches(mapper_of, self.config.architecture.choice, truth.take(unseen))
        return Tested(test, len(roles) - len(unseen))

    def evaluation(self, results: Mapping[str, Any]) -> dict[str, Any]:
        scores = super().evaluation(results)
        if self.objective.has_classes:
            scores |= map_scores(results["confusion"], self.objective.names)
        return scores

    def _truth(self, dataset: Any, given: Reading) -> Truth:
        """From `SceneData`, labels for the run's scenes, or other scenes and then their labels."""
        entries = list(dataset) if isinstance(dataset, list | tuple) else [dataset]
        if not entries:
            raise ValueError("dataset= is an empty list; give scenes and their labels")
        if all(isinstance(each, SceneData) for each in entries):
            data = joined(entries)
            chosen = np.flatnonzero(data.is_test if data.is_test.any() else ~data.is_test)
            targets = self.own_targets(data, data.targets[chosen])
            scenes = self._reopened(data.scenes)
            return Truth(data.name, scenes, data.scene_of[chosen], data.pixels[chosen], targets)
        *sources, labels = entries
        schema = self._schema()
        sources = sources or [schema.scene or self._own_scene(given)]
        source = sources[0] if len(sources) == 1 else sources
        run = self._inferred()
        return read_truth(
            source, labels, self.open_scene, schema, run, self.config.objective, given
        )

    def exportable(self) -> Exportable:
        return exporting.exportable(self)


def rows_and_columns(data: SceneData, examples: np.ndarray) -> np.ndarray:
    widths = np.array([scene.shape[1] for scene in data.scenes])
    return np.transpose(np.divmod(data.pixels[examples], widths[data.scene_of[examples]]))


def _fingerprints(data: SceneData, examples: np.ndarray) -> np.ndarray:
    """Of each scene, with those of the examples that lie in it."""
    own = dict(by_scene(data.scene_of[examples]))
    pixels = data.pixels[examples]
    none = np.zeros(0, int)
    found = [fingerprint(scene, pixels[own.get(k, none)]) for k, scene in enumerate(data.scenes)]
    return np.array(found, np.int64)
