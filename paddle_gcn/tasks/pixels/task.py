"""The task of pixels: a few pixels of one scene are labelled, and the answer is a map."""

import copy
import os
from collections.abc import Iterator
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
from ...reports.base import Rows
from ...runs import seen
from ...runs.feeder import Feeder
from ...runs.folder import SAMPLES, SPLIT, Arrays
from ...runs.predict_options import PredictOptions
from ...runs.records import Config, Metrics
from ...runs.split import NEW, TRAIN
from ...runs.task import Figures, Plan, Task, Tested, checksum
from ...runs.tensor_form import Exportable
from ...specs import Count, Share
from . import choosing, exporting, figures, outputs, recognition, scoring, splits
from .bands import fingerprint, scene_checksum
from .data import SceneData, infer_schema, load_scene, read
from .feeders import OnGathered, OnWindows
from .io.bands import BandSchema
from .io.opening import open_like
from .io.scene import Scene
from .labels.legends import Legend
from .labels.reading import read_truth
from .mapping import Known, Mapper
from .network import PixelNetwork
from .presets import ESTIMATE, NO_ESTIMATE, PIXEL_PRESETS, PixelSpec
from .results import printed_table
from .schema import Inferred, SceneSchema
from .scoring import Truth


class PixelConfig(Config, frozen=True, kw_only=True):
    architecture: PixelSpec
    legend: Legend | None
    band_names: list[str] | None
    bands: BandSchema
    runs: Count = 1
    train_share: Share | None = None
    train_per_class: Count | None = None


class Pixels(Task):
    """The examples are the labelled pixels.

    Each seed trains a draft without its validation labels, which settles the `Choice`. The map
    comes from a second training, with those labels too.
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
        if not can_be_read or data.scene.schema == self.config.bands:
            return data
        options: dict[str, Any] = data.read_with | {"raw_labels": self._schema().raw_labels}
        with collected(quiet=True):
            return read(infer_schema(**options), data.scene.schema.nodata, self._inferred())

    def _schema(self) -> SceneSchema:
        return msgspec.convert(self.config.read_with, SceneSchema)

    def _inferred(self) -> Inferred:
        return Inferred(self.config.bands, self.config.class_names, self.config.legend)

    def matched(self, data: SceneData) -> SceneData:
        data = copy.copy(data)
        data.scene = self.open_scene(data.scene, keeps_units=False)
        return data

    def open_scene(self, source: object, keeps_units: bool = True) -> Scene:
        config = self.config
        count = config.architecture.num_bands
        return open_like(source, config.bands, config.band_names, count, keeps_units)

    @staticmethod
    def targets(data: SceneData) -> np.ndarray:
        return data.targets

    @staticmethod
    def checksum(data: SceneData) -> int:
        scene = np.array([fingerprint(data.scene, data.pixels)], np.int64)
        return checksum(data.targets, data.pixels, data.is_test, scene)

    @staticmethod
    def held_out_checksum(data: SceneData) -> int:
        """`checksum` only samples a large scene, and knows no shapes or class names."""
        scene = np.array([scene_checksum(data.scene)], np.int64)
        values = np.array(data.legend.values if data.legend else [], np.int64)
        return checksum(data.shapes, scene, values, digests.of_texts(data.class_names))

    @staticmethod
    def input_paths(data: SceneData) -> list[Path]:
        labels = [data.read_with.get(name) for name in ("labels", "test_labels")]
        return [*data.scene.files, *map(Path, filter(None, labels))]

    def split_of(self, data: SceneData, plan: Plan) -> Arrays:
        """The stored network has trained on its validation pixels too."""
        return recognition.record_of(data.scene, data.pixels[plan.train])

    def roles_in(self, split: Arrays, data: SceneData | Truth, is_own_data: bool) -> np.ndarray:
        missing = {"pixels", "scene", "width", "landmarks", "digests"} - split.keys()
        if missing:
            raise ValueError(f"{self.run.folder / SPLIT} is damaged: it lacks {min(missing)}")
        return np.where(recognition.was_trained_on(split, data.scene, data.pixels), TRAIN, NEW)

    def splits(self, given: Reading, data: Any = None) -> list[Arrays] | None:
        """A run without a stored split has its training pixels, but needs their scene."""
        own, inherited = seen.read_splits(self.run)
        if own is not None:
            return [own, *inherited]
        known, stored = self._known()
        scene = None if data is None else data.scene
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

    def feeder(self, network: Any, data: Any) -> Feeder:
        kind = OnWindows if self.config.is_own else OnGathered
        return kind(network, data, self.objective, is_new=not self.config.init)

    # Training

    def plans(self, data: SceneData) -> list[Plan]:
        """For each seed, its validation fit and then its final fit."""
        return list(self._plans(data))

    def _plans(self, data: SceneData) -> Iterator[Plan]:
        config, strata = self.config, self.objective.strata(data.targets)
        seeds = range(config.seed, config.seed + config.runs)
        for seed in seeds:
            given, test = self._given(data, seed)
            shapes = self.shapes(data, given)
            is_held = splits.hold_out_shapes(
                strata[given], shapes, rows_and_columns(data, given), seed
            )
            train, held = given[~is_held], splits.some_held(given[is_held], seed)
            if not len(held):  # Each class has one pixel, and training needs some validation.
                held = train
            is_estimate = not len(test) and not self._with_one_shape(data, given)
            traits = splits.are_scattered(shapes), self.objective.is_measured
            usual = choosing.usual_choice(config.architecture, *traits)
            spec = config.architecture.changed(choice=usual)
            estimated = held if is_estimate else test[:0]
            label = f"seed {seed}, validation fit"
            yield Plan(
                seed, spec, train, held, estimated, label, splits.drawn(train, strata, spec, seed)
            )
            label = f"seed {seed}, with all its labels"
            yield Plan(
                seed, spec, given, held[:1], test, label, splits.drawn(given, strata, spec, seed)
            )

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

    def describe(self, data: SceneData, plans: list[Plan]) -> list[str]:
        (draft, *_), final, scene = plans, plans[-1], data.scene
        shapes = len(np.unique(data.shapes[~data.is_test]))
        labelled = f"{(~data.is_test).sum():,} labelled pixels in {shapes:,} shapes"
        sizes = f"{len(final.train):,} training pixels, of which a draft holds out"
        sizes += f" {len(final.train) - len(draft.train):,}"
        sizes += f", and {len(final.test):,} test pixels" if len(final.test) else ""
        return [
            f"Data: {data.name}, {scene.shape[0]:,}×{scene.shape[1]:,} pixels, {labelled}",
            f"Bands: {'a photo' if scene.is_photo else listed(scene.band_names, scene.num_bands)}",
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
        return f"{estimate}; the map uses every label"

    def keep(self, data: SceneData, plan: Plan, feeder: Any) -> None:
        pixels, targets = data.pixels[plan.train], data.targets[plan.train]
        scene = np.array([fingerprint(data.scene, pixels)], np.int64)
        self.run.write_arrays(SAMPLES, {"pixels": pixels, "targets": targets, "scene": scene})

    def conclude(self, data: SceneData, metrics: Metrics) -> None:
        self._settle_scores(data, metrics)
        choice = msgspec.to_builtins(self.config.architecture.choice)
        metrics.results |= {"split": self._split(data), "choice": choice}
        outputs.write_run_maps(self, data, metrics)

    def _settle_scores(self, data: SceneData, metrics: Metrics) -> None:
        """Drop what is no estimate, and count the pixels that a draft held out."""
        *_, draft, final = self.plans(data)
        if not metrics.test_size or self._with_one_shape(data, final.train):
            scoring.clear_validation(metrics, self.objective)
        if not metrics.test_size:
            scoring.clear_test(metrics, self.objective)
        held = self.objective.examples_of_each(data.targets[draft.validation])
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

    def _known(self) -> tuple[Known, int]:
        """The training labels, and the fingerprint of their scene."""
        samples = self.run.read_arrays(SAMPLES)
        with self.run.reading(SAMPLES):
            return Known(samples["pixels"], samples["targets"]), samples["scene"].item()

    def mapper(self, network: Any, scene: Scene, objective: Objective) -> Mapper:
        known, stored = self._known()
        is_same = stored == fingerprint(scene, known.pixels)
        return Mapper(network, objective, scene, known if is_same else None)

    def predict(self, inputs: Any, given: Reading, options: PredictOptions) -> list[Prediction]:
        return outputs.predict(self, inputs, given, options)

    def printed(self, predictions: list[Prediction]) -> Rows:
        return printed_table(predictions)

    def tested(self, dataset: Any, given: Reading) -> Tested | None:
        if dataset is None:
            return None
        truth = self._truth(dataset, given)
        files = truth.scene.files
        roles = self.roles(files[0] if files else None, truth, given)
        unseen = self.unseen(truth.name, np.arange(len(roles)), roles)
        mapper = self.mapper(self.network, truth.scene, self.objective)
        test = scoring.batches(mapper, self.config.architecture.choice, truth.take(unseen))
        return Tested(test, len(roles) - len(unseen))

    def _truth(self, dataset: Any, given: Reading) -> Truth:
        """From `SceneData`, labels for the run's scene, or a scene's files and then its labels."""
        if isinstance(dataset, SceneData):
            chosen = dataset.is_test if dataset.is_test.any() else ~dataset.is_test
            targets = self.own_targets(dataset, dataset.targets[chosen])
            return Truth(
                dataset.name, self.open_scene(dataset.scene), dataset.pixels[chosen], targets
            )
        config = self.config
        schema = self._schema()
        *files, labels = dataset if isinstance(dataset, list | tuple) else [dataset]
        source = files[0] if len(files) == 1 and not isinstance(files[0], os.PathLike) else files
        scene = self.open_scene(source) if files else self._own_scene(given)
        own_files = schema.labels, schema.test_labels
        is_own = isinstance(labels, str | os.PathLike) and os.path.abspath(labels) in own_files
        pixels, targets = read_truth(
            labels,
            scene,
            config.class_names,
            config.legend,
            config.objective,
            label_column=schema.label_column,
            unlabelled=schema.unlabelled,
            encoding=given.encoding or (schema.encoding if is_own else None),
            raw=schema.raw_labels,
        )
        return Truth(scene.name, scene, pixels, targets)

    def exportable(self) -> Exportable:
        return exporting.exportable(self)


def rows_and_columns(data: SceneData, examples: np.ndarray) -> np.ndarray:
    return np.transpose(np.divmod(data.pixels[examples], data.scene.shape[1]))
