"""The semantic segmentation task: learn from a few labelled pixels, and predict every pixel."""

import copy
from collections.abc import Mapping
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
from . import exporting, figures, outputs, predicting, recognition, scoring
from .bands import fingerprint, is_small, scene_checksum
from .batch_loaders import AggregateLoader, TextureLoader, WindowLoader
from .data import SceneData, joined, load_scene, read
from .examples import GroundTruth, by_scene
from .io.bands import BandSchema
from .io.opening import open_like
from .io.scene import Scene
from .io.several import limit_open_scenes
from .labels.legends import Legend
from .mapping import KnownLabels, Mapper
from .network import PixelNetwork
from .presets import PIXEL_PRESETS, PixelSpec, Smoothing
from .schema import Inferred, SceneSchema, infer_schema
from .tables import printed_table
from .trials import Trials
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

    For each seed, validation fits select the network and the smoothing, which are the `Choice`. The
    map comes from a final fit on all training labels.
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

    def load(self, dataset: object, given: Reading) -> SceneData:
        """`dataset` may be a dict with options of `load_scene`, which replace the run's own."""
        if isinstance(dataset, SceneData):
            return dataset
        config = self.config
        options = dict(dataset) if isinstance(dataset, dict) else {}
        if "scene" not in config.read_with | options:
            if config.dataset != "indian-pines":
                raise ValueError(
                    f"{self.run.folder} was trained on arrays; pass SceneData in Python"
                )
            return load_scene(**options)
        flags = {"encoding": given.encoding, "label_column": given.label_column}
        options = {name: flag for name, flag in flags.items() if flag is not None} | options
        nodata = options.pop("nodata", None)
        return read(infer_schema(**config.read_with | options), nodata, self._inferred())

    def as_first_read(self, data: SceneData) -> SceneData:
        """Before resuming, read the files again with the run's band schema, if theirs differs."""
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
        """Open the scenes with the run's bands, and keep their names."""
        found = limit_open_scenes((self.open_scene(scene, keeps_units), scene) for scene in scenes)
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
        later_scenes = data.scene_of[data.scene_of > 0]  # Empty if there is one scene.
        return checksum(data.targets, data.pixels, data.is_test, scenes, later_scenes)

    @staticmethod
    def held_out_checksum(data: SceneData) -> int:
        """Cover what `checksum` omits: all values of a large scene, the shapes and the classes."""
        scene = np.array(list(map(scene_checksum, data.scenes)), np.int64)
        class_values = data.legend.values if data.legend else []
        values = np.array(class_values, np.int64)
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

    def roles_in(
        self, split: Arrays, data: SceneData | GroundTruth, is_own_data: bool
    ) -> np.ndarray:
        records = recognition.records_in(split)
        for record in records:
            missing = {"pixels", "scene", "width", "landmarks", "digests"} - record.keys()
            if missing:
                raise ValueError(f"{self.run.folder / SPLIT} is damaged: it lacks {min(missing)}")
        is_trained = np.zeros(len(data.pixels), bool)
        for number, indices in by_scene(data.scene_of):
            scene = data.scenes[number]
            for record in records:
                is_trained[indices] |= recognition.was_trained_on(
                    record, scene, data.pixels[indices]
                )
        return np.where(is_trained, TRAIN, NEW)

    def splits(
        self, given: Reading, data: SceneData | GroundTruth | None = None
    ) -> list[Arrays] | None:
        """If the run has no stored split, build one from its training pixels and their scene."""
        own, inherited = seen.read_splits(self.run)
        if own is not None:
            return [own, *inherited]
        known, stored = self._known()[0]  # Such a run has one scene.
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
        if self.config.is_custom:
            return PixelNetwork(architecture, own=network)
        return network

    def batch_loader(self, network: PixelNetwork, data: SceneData) -> BatchLoader:
        kinds = {OWN: WindowLoader, "texture": TextureLoader}
        kind = kinds.get(self.config.architecture.layer, AggregateLoader)
        return kind(network, data, self.objective, is_new=not self.config.init)

    # Training

    def trial_specs(self, data: SceneData) -> list[TrialSpec]:
        """For each seed, its validation fits and then its final fit."""
        seeds = range(self.config.seed, self.config.seed + self.config.runs)
        trials = Trials(self, data)
        return [trial_spec for seed in seeds for trial_spec in trials.of_seed(seed)]

    def cross_validates(self) -> bool:
        """Only the texture network does, for classification. Others have one validation split."""
        return self.config.architecture.layer == "texture" and self.objective.has_classes

    def no_test_reason(self, data: SceneData) -> str:
        trials = Trials(self, data)
        available, test = trials.available_and_test(self.config.seed)
        classes = trials.with_one_shape(available)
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
        validation_fits = [each for each in trial_specs[:-1] if each.seed == final.seed]
        scene = data.scenes[0]
        size = f"{scene.shape[0]:,}×{scene.shape[1]:,} pixels"
        if len(data.scenes) > 1:
            size = f"{len(data.scenes):,} scenes"
        shapes = len(np.unique(data.shapes[~data.is_test]))
        labelled = f"{(~data.is_test).sum():,} labelled pixels in {shapes:,} shapes"
        if self.config.architecture.is_photo:
            labelled += ", taken as one large object and its background"
        sizes = f"{len(final.train):,} training pixels, "
        if len(validation_fits) > 1:
            sizes += f"cross-validated in {len(validation_fits)} folds"
        else:
            held = len(final.train) - len(validation_fits[0].train)
            sizes += f"of which the validation fit holds out {held:,}"
        if len(final.test):
            sizes += f", and {len(final.test):,} test pixels"
        return [
            f"Data: {data.name}, {size}, {labelled}",
            f"Bands: {listed(scene.band_names, scene.num_bands)}",
            f"Split: {Trials(self, data).split_text()}; {sizes}",
        ]

    def keep(self, data: SceneData, trial_spec: TrialSpec, batch_loader: BatchLoader) -> None:
        samples = {
            "pixels": data.pixels[trial_spec.train],
            "targets": data.targets[trial_spec.train],
            "scene_of": data.scene_of[trial_spec.train],
            "scene": _fingerprints(data, trial_spec.train),
        }
        self.run.write_arrays(SAMPLES, samples)

    def conclude(self, data: SceneData, metrics: Metrics) -> None:
        self._finish_scores(data, metrics)
        choice = msgspec.to_builtins(self.config.architecture.choice)
        metrics.results |= {"split": Trials(self, data).split_text(), "choice": choice}
        outputs.write_run_maps(self, data, metrics)

    def _finish_scores(self, data: SceneData, metrics: Metrics) -> None:
        """Remove scores that are not from unseen shapes, and count the held-out pixels."""
        trials = Trials(self, data)
        last_seed = self.config.seed + self.config.runs - 1
        *validation_fits, final = trials.of_seed(last_seed)
        validated = np.concatenate([each.validation for each in validation_fits])
        if not metrics.test_size or trials.with_one_shape(final.train):
            scoring.clear_validation(metrics, self.objective)
        if not metrics.test_size:
            scoring.clear_test(metrics, self.objective)
        if self.objective.has_classes:  # Pooled scores do not replace means over the trials.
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

    def _known(self) -> list[tuple[KnownLabels, int]]:
        """For each scene with training labels, those labels and the scene's fingerprint."""
        samples = self.run.read_arrays(SAMPLES)
        with self.run.reading(SAMPLES):
            pixels = samples["pixels"]
            scene_of = samples.get("scene_of", np.zeros(len(pixels), int))
            return [
                (
                    KnownLabels(pixels[indices], samples["targets"][indices]),
                    samples["scene"][number].item(),
                )
                for number, indices in by_scene(scene_of)
            ]

    def mapper(self, network: PixelNetwork, scene: Scene, objective: Objective) -> Mapper:
        """A mapper of the scene, with its training labels if the run was trained on it."""
        found = None
        for known, stored in self._known():
            if found is None or not is_small(scene):  # A small scene has only one fingerprint.
                found = fingerprint(scene, known.pixels)
            if found == stored:
                return Mapper(network, objective, scene, known)
        return Mapper(network, objective, scene, known=None)

    def predict(self, inputs: object, given: Reading, options: PredictOptions) -> list[Prediction]:
        return predicting.predict(self, inputs, given, options)

    def printed(self, predictions: list[Prediction]) -> Rows:
        return printed_table(predictions)

    def tested(self, dataset: object, given: Reading) -> Tested | None:
        if dataset is None:
            return None
        truth = self._truth(dataset, given)
        files = truth.scenes[0].files
        source = files[0] if files else None
        roles = self.roles(source, truth, given)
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

    def _truth(self, dataset: object, given: Reading) -> GroundTruth:
        """`dataset` is `SceneData`, labels for the run's scenes, or other scenes and labels."""
        entries: list[Any] = list(dataset) if isinstance(dataset, list | tuple) else [dataset]
        if not entries:
            raise ValueError("dataset= is an empty list; give scenes and their labels")
        if all(isinstance(each, SceneData) for each in entries):
            data = joined(entries)
            is_scored = data.is_test if data.is_test.any() else ~data.is_test
            chosen = np.flatnonzero(is_scored)
            targets = self.own_targets(data, data.targets[chosen])
            scenes = self._reopened(data.scenes)
            return GroundTruth(
                data.name, scenes, data.scene_of[chosen], data.pixels[chosen], targets
            )
        *sources, labels = entries
        schema = self._schema()
        sources = sources or [schema.scene or self._own_scene(given)]
        source = sources[0] if len(sources) == 1 else sources
        return read_truth(
            source, labels, self.open_scene, schema, self._inferred(), self.config.objective, given
        )

    def exportable(self) -> Exportable:
        return exporting.exportable(self)


def _fingerprints(data: SceneData, examples: np.ndarray) -> np.ndarray:
    """The fingerprint of each scene, at those of the examples that lie in it."""
    in_scene = dict(by_scene(data.scene_of[examples]))
    pixels = data.pixels[examples]
    none = np.zeros(0, int)
    found = [
        fingerprint(scene, pixels[in_scene.get(k, none)]) for k, scene in enumerate(data.scenes)
    ]
    return np.array(found, np.int64)
