"""The task of images: each picture is a signal on the pixel grid."""

import functools
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import paddle
from msgspec.structs import replace
from paddle import Tensor

from ...data import digests
from ...data.reading import Reading
from ...data.splits import hold_out
from ...notices import collected, note
from ...objectives.base import Prediction
from ...runs.batch_loader import BatchLoader
from ...runs.exporting import exportable_network
from ...runs.folder import SAMPLES
from ...runs.predict_options import PredictOptions
from ...runs.records import Config, Metrics
from ...runs.split import Identities, was_seen
from ...runs.task import Figures, Task, Tested, TrialSpec, checksum
from ...runs.tensor_form import Exportable, Input
from ...specs import Recipe
from .augmenting import augmented, changes_of
from .data import ImageData, fitted_images, to_signal
from .decoding import Pictures
from .io.repeats import LabelledImages
from .io.schema import ImageSchema
from .io.source import Source
from .loading import (
    known_name,
    prepared_like,
    read_examples,
    read_named,
    read_own,
    read_test,
    splits_of,
)
from .network import ImageClassifier
from .predicting import predictions_for
from .preparation import Preparation
from .presets import IMAGE_PRESETS, ImageSpec
from .starts import kept_of

_VALIDATION_SHARE = 1 / 12  # 5,000 of MNIST's 60,000.
_SHOWN_MISTAKES = 16


class ImageConfig(Config, frozen=True, kw_only=True):
    architecture: ImageSpec
    preprocessing: Literal["digit", "resize"]
    validation: Literal["given", "drawn"] = "drawn"  # Drawn from all images but the test.


class Unlabelled(NamedTuple):
    """All that a feeder needs of `ImageData`."""

    test_images: np.ndarray
    train_images: Any = ()
    validation_images: None = None


class _TestSet(NamedTuple):
    """Another data set's test split, where a task expects `ImageData`."""

    examples: LabelledImages
    class_names: list[str]


class Images(Task):
    """The training images are numbered first, then the validation images, then the test."""

    config: ImageConfig
    predict_options = (*Task.predict_options, "digits", "save_inputs", "save_answers")
    name, config_type, presets = "images", ImageConfig, IMAGE_PRESETS
    files, seconds_between_checkpoints = ("filters.png", "graph.png", "mistakes.png"), 0.0
    passes_graph = False
    read_with = ImageSchema

    @property
    def schema(self) -> ImageSchema:
        return ImageSchema.from_builtins(self.config.read_with)

    @property
    def preparation(self) -> Preparation:
        is_digit = self.config.preprocessing == "digit"
        return Preparation(self.config.architecture.shape, is_digit, self.schema.decoding)

    def load(self, dataset: Any, given: Reading) -> ImageData:
        if known_name(dataset):
            return read_named(dataset, given._replace(objective=self.config.objective))
        schema = self.schema
        if not self.began_with(dataset):  # The run's data has moved.
            schema = replace(schema.for_other_files(), layout=schema.layout)
        size = None if self.config.init else max(self.config.architecture.shape[:2])
        return read_own(self._source(dataset), schema.with_options(given), size)

    def reloaded(self, data: Any) -> ImageData:
        """The run's own data by the run's schema, from its path or from what `load_images` gave."""
        if not isinstance(data, ImageData):
            return self.load(data, Reading())
        schema = ImageSchema.from_builtins(data.read_with)
        if data.source is None or schema.has_rules_of(self.schema):
            return data
        as_trained = self.matched(data) if self.config.init else data
        if self.is_unchanged(as_trained) and data.class_names == self.config.class_names:
            return data
        given = Reading(
            encoding=schema.encoding,
            label_column=schema.label_column,
            ignore_columns=schema.ignore_columns,
        )
        return self.load(data.source, given)

    def _source(self, dataset: Any, needs_labels: bool = True) -> Source:
        tables = self.schema.tables
        has_header = tables and tables[0].form == "header"
        return Source(
            dataset,
            self.config.objective,
            self.config.class_names,
            label_columns=tables[0].label_columns if has_header else (),
            needs_labels=needs_labels,
        )

    def _pictures_in_table(self, path: Path, given: Reading) -> Pictures:
        schema = self.schema.for_other_files()
        if self._is_own_table(path):  # It may since have lost the columns that are not needed.
            schema = replace(self.schema, tables=())
        schema = replace(schema.with_options(given), bands=self.config.architecture.shape[2])
        examples, _ = read_examples(self._source(path, needs_labels=False), schema)
        return examples.splits[0].pictures

    def _is_own_table(self, path: Path) -> bool:
        is_listed = path.name in [table.file for table in self.schema.tables]
        return self.began_with(path) or (is_listed and self.began_with(path.parent))

    def matched(self, data: Any) -> Any:
        return prepared_like(data, self.preparation) if isinstance(data, ImageData) else data

    @staticmethod
    def targets(data: Any) -> np.ndarray:
        return np.concatenate([split.targets for split in _splits(data)])

    @staticmethod
    def checksum(data: Any) -> int:
        fitted = _splits(data)[:-1] or _splits(data)
        labels = np.concatenate([split.targets for split in fitted])
        return checksum(labels, *(np.asarray(split.pictures) for split in fitted))

    @staticmethod
    def held_out_checksum(data: Any) -> int:
        splits = _splits(data)
        sizes = np.array([len(split.targets) for split in splits], "<i8")
        return checksum(splits[-1].targets, np.asarray(splits[-1].pictures), sizes)

    @staticmethod
    def input_paths(data: ImageData) -> list[Path]:
        """A list's pictures lie beside it or below."""
        if data.source is None:
            return []
        source = Path(data.source)
        if source.is_dir() or not data.file_names:
            return [source]
        folders = {Path(name).parent for name in data.file_names} - {Path()}
        return [source, *(source.parent / folder for folder in folders)]

    def identities(self, data: Any) -> Identities:
        """An image is known by its pixels at the network's size."""
        splits = _splits(data)
        pixels = (np.asarray(image).tobytes() for split in splits for image in split.pictures)
        return Identities(
            digests.of_texts(name for split in splits for name in split.names),
            digests.of_bytes(pixels),
            self.target_digests(data),
            splits[0].has_files,
        )

    @staticmethod
    def preset(architecture: ImageSpec) -> paddle.nn.Layer:
        return ImageClassifier(architecture)

    def batch_loader(self, network: paddle.nn.Layer, data: Any) -> BatchLoader:
        return _OnPixels(network, data, self.config.recipe)

    def trial_specs(self, data: ImageData) -> list[TrialSpec]:
        targets = self.targets(data)
        fitted, test = np.split(np.arange(len(targets)), [len(targets) - len(data.test_labels)])
        if self.config.validation == "given":
            train, validation = np.split(fitted, [len(data.train_labels)])
        else:
            train, validation = hold_out(self.objective.strata(targets[fitted]), _VALIDATION_SHARE)
        return [TrialSpec(self.config.seed, self.config.architecture, train, validation, test)]

    def describe(self, data: ImageData, trial_specs: list[TrialSpec]) -> list[str]:
        (height, width, channels), spec = data.train_images.shape[1:], self.config.architecture
        kind = "digits prepared as in MNIST" if data.are_digits else "images"
        colour = {1: "grey", 3: "colour"}.get(channels, f"{channels} channels")
        size = f"{len(self.targets(data)):,} {kind}, {height}×{width}, {colour}"
        size += ", as superpixels" if spec.has_regions else ""
        augmentation = f"Augmentation: {', '.join(changes_of(self.config.recipe)) or 'none'}"
        layers = f"Stages: {','.join(map(str, spec.stages))}; width of the head: {spec.hidden}"
        lines = [f"Data: {data.name}, {size}", trial_specs[0].split(), augmentation]
        return lines if self.config.is_own else [*lines, layers]

    def keep(self, data: ImageData, trial_spec: TrialSpec, batch_loader: BatchLoader) -> None:
        """The first test image, for the figures of the layers, and the worst predictions."""
        first_test = batch_loader.count - len(data.test_labels)
        outputs = batch_loader.outputs(np.arange(first_test, batch_loader.count))
        scored = trial_spec.test - first_test
        worst = scored[self.objective.worst(outputs[scored], data.test_labels[scored])]
        shown = np.r_[0, worst[:_SHOWN_MISTAKES]]
        samples = {"images": data.test_images, "labels": data.test_labels, "logits": outputs}
        start = (
            kept_of(batch_loader.network, batch_loader.initial_weights)
            if batch_loader.initial_weights
            else {}
        )
        self.run.write_arrays(
            SAMPLES, {name: each[shown] for name, each in samples.items()} | start
        )

    def figures(self, metrics: Metrics) -> Figures:
        from .figures import mistakes  # It needs matplotlib.

        samples = self.run.read_arrays(SAMPLES)
        figures: Figures = {"mistakes": (lambda fig: mistakes(samples, self.objective, fig), 11, 4)}
        has_network = self.own is not None or not self.config.is_own
        if has_network and (of_layers := self.of_layers(self.trained(), samples)):
            return of_layers | figures
        note("filters.png needs the network, with a graph layer on the whole pixel grid")
        return figures

    def of_layers(self, network: Any, samples: dict[str, np.ndarray]) -> Figures:
        from .figures import of_layers

        return of_layers(network, samples, self.report.caption(samples["labels"][0]))

    def predict(self, inputs: Any, given: Reading, options: PredictOptions) -> list[Prediction]:
        def predict_images(images: np.ndarray) -> list[Prediction]:
            return self.predictions(self.outputs(Unlabelled(images)), options)

        if options.digits and not (self.preparation.digit and self.objective.has_classes):
            raise ValueError(f"digits=True needs a run of digits, and {self.run.folder} is none")
        self.network  # noqa: B018  A damaged run is named before any picture.
        (sample,) = self.predictions(np.zeros((1, len(self.objective.names))), options)
        blank = dict.fromkeys(sample)
        read_table = functools.partial(self._pictures_in_table, given=given)
        return predictions_for(inputs, predict_images, blank, self.preparation, read_table, options)

    def tested(self, dataset: Any, given: Reading) -> Tested:
        dataset = self.config.data if dataset is None else dataset
        if self.began_with(dataset) or known_name(dataset):
            data = self.load(dataset, given)
        elif isinstance(dataset, ImageData):
            data = self.reloaded(dataset) if self.began_with(dataset.source) else dataset
        else:
            return self._tested_files(dataset, given)
        data = self.matched(data)
        roles = self.roles(dataset, data, given)
        candidates = np.arange(len(roles))[-len(data.test_labels) :]
        if data.is_test_drawn and was_seen(roles[candidates]).any():
            candidates = np.arange(len(roles))  # The draw is not the run's, so it means nothing.
        test = self.unseen(data.name, candidates, roles)
        images = [image for split in splits_of(data) for image in split.pictures]
        outputs = self.outputs(Unlabelled(np.array([images[number] for number in test])))
        targets = self.own_targets(data, self.targets(data)[test])
        return Tested([(outputs, targets)], left_out=len(candidates) - len(test))

    def _tested_files(self, dataset: Any, given: Reading) -> Tested:
        source = self._source(dataset)
        schema = self.schema.for_other_files().with_options(given)
        data = _TestSet(*read_test(source, schema, self.preparation))
        images, targets, _ = data.examples
        if not len(targets):
            raise ValueError(f"{dataset} has no labelled image that can be read")
        targets = self.objective.matched(dataset, targets, data.class_names)
        roles = self.roles(dataset, data, given)
        if self.preparation.digit:  # Training takes digits as they are, if most look prepared.
            with collected(quiet=True):
                plain = _TestSet(*read_test(source, schema, self.preparation._replace(digit=False)))
                plain_roles = self.roles(dataset, plain, given)
            by_name = dict(zip(plain.examples.names, plain_roles, strict=True))
            roles = np.minimum(roles, [by_name[name] for name in data.examples.names])
        test = self.unseen(dataset, np.arange(len(targets)), roles)
        outputs = self.outputs(Unlabelled(np.asarray(images)[test]))
        return Tested([(outputs, targets[test])], left_out=len(targets) - len(test))

    def exportable(self) -> Exportable:
        samples, shape = self.run.read_arrays(SAMPLES), self.config.architecture.shape
        noise = np.random.default_rng(0).integers(256, size=(2, *shape), dtype=np.uint8)
        with self.run.reading(SAMPLES):
            sets = samples["images"][:1], np.concatenate([samples["images"], noise])
        _, digit, decoding = self.preparation
        about = {"preparation": {"shape": shape, "digit": digit, "white": decoding.white}}
        return exportable_network(self, self.export_inputs(), map(Unlabelled, sets), about)

    def export_inputs(self) -> dict[str, Input]:
        height, width, channels = self.config.architecture.shape
        meaning = "[pictures, pixels row by row, channels], from 0 to 1"
        return {"x": Input([None, height * width, channels], "float32", meaning)}


def _splits(data: ImageData | _TestSet) -> list[LabelledImages]:
    return [data.examples] if isinstance(data, _TestSet) else splits_of(data)


class _OnPixels(BatchLoader):
    def __init__(self, network: paddle.nn.Layer, data: Any, recipe: Recipe) -> None:
        fitted = fitted_images(data)
        super().__init__(network, len(fitted) + len(data.test_images))
        self._fitted = fitted
        self._test = data.test_images
        self._recipe = recipe

    def load(self, examples: np.ndarray, random: np.random.Generator | None) -> np.ndarray:
        count = len(self._fitted)
        is_test = examples[0] >= count
        images = self._test[examples - count] if is_test else self._fitted[examples]
        signal = to_signal(images)
        if random is None or not changes_of(self._recipe):
            return signal
        return augmented(signal.reshape(images.shape), self._recipe, random).reshape(signal.shape)

    def forward(self, rows: Tensor) -> Tensor:
        return self.network(rows)  # They are x already, so no copy is needed.
