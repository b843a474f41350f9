"""What the shared pipeline needs for images: splits, batches, prediction and export."""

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
from .augmenting import augmentations_of, augmented
from .data import ImageData, to_signal, train_and_validation_images
from .decoding import Pictures
from .initial_weights import initial_weight_samples
from .io.repeats import LabelledImages
from .io.schema import ImageSchema
from .io.source import Source
from .loading import (
    known_name,
    prepared_like,
    read_custom,
    read_examples,
    read_named,
    read_test,
    splits_of,
)
from .network import ImageClassifier
from .predicting import predictions_for
from .preparation import Preparation
from .presets import IMAGE_PRESETS, ImageSpec

_VALIDATION_SHARE = 1 / 12  # 5,000 of MNIST's 60,000.
_SHOWN_MISTAKES = 16


class ImageConfig(Config, frozen=True, kw_only=True):
    architecture: ImageSpec
    preprocessing: Literal["digit", "resize"]
    validation: Literal["given", "drawn"] = "drawn"  # "drawn" is held out of the training set.


class UnlabelledImages(NamedTuple):
    """Images to predict. It has the fields of `ImageData` that a batch loader reads."""

    test_images: np.ndarray
    train_images: tuple[()] = ()
    validation_images: None = None


class _TestSet(NamedTuple):
    """The test split of another data set, for the methods that otherwise take `ImageData`."""

    examples: LabelledImages
    class_names: list[str]


class Images(Task):
    """The task in which each example is an image, as a signal on the pixel grid.

    Examples have one running index: first the training images, then validation, then test.
    """

    config: ImageConfig
    predict_options = (*Task.predict_options, "digits", "save_inputs", "save_answers")
    name = "images"
    config_type = ImageConfig
    presets = IMAGE_PRESETS
    files = ("filters.png", "graph.png", "mistakes.png")
    seconds_between_checkpoints = 0.0  # Write a checkpoint after every epoch.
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
        size = None  # For a fine-tuned run, `matched` resizes the images later.
        if not self.config.init:
            size = max(self.config.architecture.shape[:2])
        return read_custom(self._source(dataset), schema.with_options(given), size)

    def reloaded(self, data: Any) -> ImageData:
        """Read the run's data by the run's stored schema, from a path or from `ImageData`."""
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
        label_columns: tuple[str, ...] = ()
        if tables and tables[0].form == "header":
            label_columns = tables[0].label_columns
        return Source(
            dataset,
            objective=self.config.objective,
            classes=self.config.class_names,
            label_columns=label_columns,
            needs_labels=needs_labels,
        )

    def _pictures_in_table(self, path: Path, given: Reading) -> Pictures:
        schema = self.schema.for_other_files()
        if self._is_training_table(path):  # Unneeded columns may have been removed since.
            schema = replace(self.schema, tables=())
        schema = replace(schema.with_options(given), bands=self.config.architecture.shape[2])
        examples, _ = read_examples(self._source(path, needs_labels=False), schema)
        return examples.splits[0].pictures

    def _is_training_table(self, path: Path) -> bool:
        is_listed = path.name in [table.file for table in self.schema.tables]
        return self.began_with(path) or (is_listed and self.began_with(path.parent))

    def matched(self, data: Any) -> Any:
        """The data with the size and the preprocessing of this run."""
        if isinstance(data, ImageData):
            return prepared_like(data, self.preparation)
        return data

    @staticmethod
    def targets(data: Any) -> np.ndarray:
        return np.concatenate([split.targets for split in _splits(data)])

    @staticmethod
    def checksum(data: Any) -> int:
        splits = _splits(data)
        if len(splits) > 1:
            splits = splits[:-1]  # The test split is covered by `held_out_checksum`.
        labels = np.concatenate([split.targets for split in splits])
        return checksum(labels, *(np.asarray(split.pictures) for split in splits))

    @staticmethod
    def held_out_checksum(data: Any) -> int:
        splits = _splits(data)
        sizes = np.array([len(split.targets) for split in splits], "<i8")
        return checksum(splits[-1].targets, np.asarray(splits[-1].pictures), sizes)

    @staticmethod
    def input_paths(data: ImageData) -> list[Path]:
        """The data set's path and, for a list of files, the folders that hold its images."""
        if data.source is None:
            return []
        source = Path(data.source)
        if source.is_dir() or not data.file_names:
            return [source]
        folders = {Path(name).parent for name in data.file_names} - {Path()}
        return [source, *(source.parent / folder for folder in folders)]

    def identities(self, data: Any) -> Identities:
        """An image is identified by its pixels at the network's input size."""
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
        return _PixelBatchLoader(network, data, self.config.recipe)

    def trial_specs(self, data: ImageData) -> list[TrialSpec]:
        """One trial, with the indices of its training, validation and test images."""
        targets = self.targets(data)
        first_test = len(targets) - len(data.test_labels)
        not_test, test = np.split(np.arange(len(targets)), [first_test])
        if self.config.validation == "given":
            train, validation = np.split(not_test, [len(data.train_labels)])
        else:
            strata = self.objective.strata(targets[not_test])
            train, validation = hold_out(strata, _VALIDATION_SHARE)
        return [TrialSpec(self.config.seed, self.config.architecture, train, validation, test)]

    def describe(self, data: ImageData, trial_specs: list[TrialSpec]) -> list[str]:
        """The lines that are printed before training."""
        height, width, channels = data.train_images.shape[1:]
        spec = self.config.architecture
        kind = "digits prepared as in MNIST" if data.are_digits else "images"
        colour = {1: "grey", 3: "colour"}.get(channels, f"{channels} channels")
        size = f"{len(self.targets(data)):,} {kind}, {height}×{width}, {colour}"
        if spec.has_regions:
            size += ", as superpixels"
        augmentations = ", ".join(self.applied_augmentations()) or "none"
        lines = [
            f"Data: {data.name}, {size}",
            trial_specs[0].split(),
            f"Augmentation: {augmentations}",
        ]
        if not self.config.is_custom:
            stages = ",".join(map(str, spec.stages))
            lines.append(f"Stages: {stages}; width of the head: {spec.hidden}")
        return lines

    def applied_augmentations(self) -> list[str]:
        return augmentations_of(self.config.recipe)

    def keep(self, data: ImageData, trial_spec: TrialSpec, batch_loader: BatchLoader) -> None:
        """Store what the figures show: the first test image, and the worst predictions."""
        first_test = batch_loader.count - len(data.test_labels)
        outputs = batch_loader.outputs(np.arange(first_test, batch_loader.count))
        scored = trial_spec.test - first_test
        worst = scored[self.objective.worst(outputs[scored], data.test_labels[scored])]
        shown = np.r_[0, worst[:_SHOWN_MISTAKES]]
        samples = {
            "images": data.test_images[shown],
            "labels": data.test_labels[shown],
            "logits": outputs[shown],
        }
        if batch_loader.initial_weights:
            samples |= initial_weight_samples(batch_loader.network, batch_loader.initial_weights)
        self.run.write_arrays(SAMPLES, samples)

    def figures(self, metrics: Metrics) -> Figures:
        from .figures import mistakes  # It needs matplotlib.

        samples = self.run.read_arrays(SAMPLES)
        figures: Figures = {"mistakes": (lambda fig: mistakes(samples, self.objective, fig), 11, 4)}
        has_network = self.custom_network is not None or not self.config.is_custom
        if has_network:
            layer_figures = self.layer_figures(self.trained(), samples)
            if layer_figures:
                return layer_figures | figures
        note("filters.png needs the network, with a graph layer on the whole pixel grid")
        return figures

    def layer_figures(self, network: paddle.nn.Layer, samples: dict[str, np.ndarray]) -> Figures:
        from .figures import layer_figures

        return layer_figures(network, samples, self.report.caption(samples["labels"][0]))

    def predict(self, inputs: Any, given: Reading, options: PredictOptions) -> list[Prediction]:
        def predict_images(images: np.ndarray) -> list[Prediction]:
            return self.predictions(self.outputs(UnlabelledImages(images)), options)

        if options.digits and not (self.preparation.digit and self.objective.has_classes):
            raise ValueError(
                f"digits=True needs a digit classifier, and {self.run.folder} is not one"
            )
        self.network  # noqa: B018  Load it now, so that a damaged run is reported first.
        (sample,) = self.predictions(np.zeros((1, len(self.objective.names))), options)
        blank = dict.fromkeys(sample)  # The keys of a prediction, for images that fail.
        read_table = functools.partial(self._pictures_in_table, given=given)
        return predictions_for(inputs, predict_images, blank, self.preparation, read_table, options)

    def tested(self, dataset: Any, given: Reading) -> Tested:
        """The outputs and targets for `evaluate`, without images that the run has seen."""
        dataset = self.config.data if dataset is None else dataset
        if self.began_with(dataset) or known_name(dataset):
            data = self.load(dataset, given)
        elif isinstance(dataset, ImageData):
            data = dataset
            if self.began_with(dataset.source):
                data = self.reloaded(dataset)
        else:
            return self._test_on_files(dataset, given)
        data = self.matched(data)
        roles = self.roles(dataset, data, given)
        candidates = np.arange(len(roles))[-len(data.test_labels) :]
        if data.is_test_drawn and was_seen(roles[candidates]).any():
            # The loader drew another test split than the run did, so consider every image.
            candidates = np.arange(len(roles))
        test = self.unseen(data.name, candidates, roles)
        images = [image for split in splits_of(data) for image in split.pictures]
        outputs = self.outputs(UnlabelledImages(np.array([images[index] for index in test])))
        targets = self.own_targets(data, self.targets(data)[test])
        return Tested([(outputs, targets)], left_out=len(candidates) - len(test))

    def _test_on_files(self, dataset: Any, given: Reading) -> Tested:
        source = self._source(dataset)
        schema = self.schema.for_other_files().with_options(given)
        data = _TestSet(*read_test(source, schema, self.preparation))
        images, targets, _ = data.examples
        if not len(targets):
            raise ValueError(f"{dataset} has no labelled image that can be read")
        targets = self.objective.matched(dataset, targets, data.class_names)
        roles = self.roles(dataset, data, given)
        if self.preparation.digit:
            # Training does not preprocess digits that already look like MNIST's. So an image also
            # counts as seen if the run saw it without that preprocessing.
            with collected(quiet=True):
                plain = _TestSet(*read_test(source, schema, self.preparation._replace(digit=False)))
                plain_roles = self.roles(dataset, plain, given)
            by_name = dict(zip(plain.examples.names, plain_roles, strict=True))
            roles = np.minimum(roles, [by_name[name] for name in data.examples.names])
        test = self.unseen(dataset, np.arange(len(targets)), roles)
        outputs = self.outputs(UnlabelledImages(np.asarray(images)[test]))
        return Tested([(outputs, targets[test])], left_out=len(targets) - len(test))

    def exportable(self) -> Exportable:
        samples = self.run.read_arrays(SAMPLES)
        shape = self.config.architecture.shape
        noise = np.random.default_rng(0).integers(256, size=(2, *shape), dtype=np.uint8)
        with self.run.reading(SAMPLES):
            check_batches = samples["images"][:1], np.concatenate([samples["images"], noise])
        _, digit, decoding = self.preparation
        description = {"preparation": {"shape": shape, "digit": digit, "white": decoding.white}}
        return exportable_network(
            self, self.export_inputs(), map(UnlabelledImages, check_batches), description
        )

    def export_inputs(self) -> dict[str, Input]:
        height, width, channels = self.config.architecture.shape
        meaning = "[images, pixels row by row, channels], from 0 to 1"
        return {"x": Input([None, height * width, channels], "float32", meaning)}


def _splits(data: ImageData | _TestSet) -> list[LabelledImages]:
    if isinstance(data, _TestSet):
        return [data.examples]
    return splits_of(data)


class _PixelBatchLoader(BatchLoader):
    """Turns the indices of examples into a `[B, H·W, C]` batch, augmented during training."""

    def __init__(self, network: paddle.nn.Layer, data: Any, recipe: Recipe) -> None:
        train_and_validation = train_and_validation_images(data)
        super().__init__(network, len(train_and_validation) + len(data.test_images))
        self._train_and_validation = train_and_validation
        self._test = data.test_images
        self._recipe = recipe

    def load(self, examples: np.ndarray, random: np.random.Generator | None) -> np.ndarray:
        first_test = len(self._train_and_validation)
        if examples[0] >= first_test:  # A batch never mixes test images with others.
            images = self._test[examples - first_test]
        else:
            images = self._train_and_validation[examples]
        signal = to_signal(images)
        if random is None or not augmentations_of(self._recipe):
            return signal
        return augmented(signal.reshape(images.shape), self._recipe, random).reshape(signal.shape)

    def forward(self, rows: Tensor) -> Tensor:
        return self.network(rows)  # `load` already gives the network's input.
