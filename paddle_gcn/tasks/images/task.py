"""The task of images: each picture is a signal on the pixel grid."""

from typing import Any, Literal, NamedTuple

import numpy as np
import paddle
from paddle import Tensor

from ...checks import refuse
from ...data.pictures import Decoding
from ...data.reading import Reading
from ...data.splits import hold_out
from ...notices import note
from ...objectives.base import Answer
from ...runs.feeder import Feeder
from ...runs.folder import SAMPLES
from ...runs.records import Config, Metrics
from ...runs.task import Figures, Plan, Task, checksum
from ...runs.tensor_form import Exportable, Input
from ...specs import Recipe
from .augmenting import augmented, changes_of
from .data import ImageData, to_signal
from .loading import known_name, prepared_like, read_images, read_test
from .network import ImageClassifier
from .predicting import answers_for
from .preparation import Preparation
from .presets import IMAGE_PRESETS, ImageSpec
from .starts import kept_of

_VALIDATION_SHARE = 1 / 12  # 5,000 of MNIST's 60,000.
_SHOWN_MISTAKES = 16


class ImageConfig(Config, frozen=True, kw_only=True):
    architecture: ImageSpec
    preprocessing: Literal["digit", "resize"]


class Unlabelled(NamedTuple):
    """All that a feeder needs of `ImageData`."""

    test_images: np.ndarray
    train_images: Any = ()


class Images(Task):
    """The test images are numbered after the others."""

    config: ImageConfig
    name, config_type, presets = "images", ImageConfig, IMAGE_PRESETS
    files, seconds_between_checkpoints = ("filters.png", "graph.png", "mistakes.png"), 0.0
    passes_graph = False

    @property
    def preparation(self) -> Preparation:
        config, is_digit = self.config, self.config.preprocessing == "digit"
        decoding = Decoding(config.read_with.get("white"), is_old=config.format_version < 3)
        return Preparation(config.architecture.shape, is_digit, decoding)

    def load(self, dataset: Any, given: Reading) -> ImageData:
        is_as_found = known_name(dataset) or self.config.init
        size = None if is_as_found else max(self.config.architecture.shape[:2])
        given = given._replace(is_old=self.preparation.decoding.is_old)
        return read_images(dataset, size, self.reading(dataset, given))

    def as_begun(self, data: Any) -> Any:
        """The run's own data as the run read it, from its path or from what loads now."""
        if not isinstance(data, ImageData):
            return self.load(data, Reading())
        is_other = self.checksum(data) != self.config.data_checksum
        is_old = self.preparation.decoding.is_old and not self.config.init
        return self.load(data.source, Reading()) if is_old and is_other and data.source else data

    def matched(self, data: Any) -> Any:
        return prepared_like(data, self.preparation) if isinstance(data, ImageData) else data

    @staticmethod
    def targets(data: ImageData) -> np.ndarray:
        return np.concatenate([data.train_labels, data.test_labels])

    @staticmethod
    def checksum(data: ImageData) -> int:
        return checksum(data.train_labels, data.train_images)

    @staticmethod
    def preset(architecture: ImageSpec) -> paddle.nn.Layer:
        return ImageClassifier(architecture)

    def feeder(self, network: paddle.nn.Layer, data: Any) -> Feeder:
        return _OnPixels(network, data, self.config.recipe)

    def plans(self, data: ImageData) -> list[Plan]:
        parts = hold_out(self.objective.strata(data.train_labels), _VALIDATION_SHARE)
        test = len(data.train_labels) + np.arange(len(data.test_labels))
        return [Plan(self.config.seed, self.config.architecture, *parts, test)]

    def describe(self, data: ImageData, plans: list[Plan]) -> list[str]:
        (height, width, channels), spec = data.train_images.shape[1:], self.config.architecture
        kind = "digits prepared as in MNIST" if data.are_digits else "images"
        colour = {1: "grey", 3: "colour"}.get(channels, f"{channels} channels")
        size = f"{len(self.targets(data)):,} {kind}, {height}×{width}, {colour}"
        size += ", as superpixels" if spec.has_regions else ""
        augmentation = f"Augmentation: {', '.join(changes_of(self.config.recipe)) or 'none'}"
        layers = f"Stages: {','.join(map(str, spec.stages))}; width of the head: {spec.hidden}"
        lines = [f"Data: {data.name}, {size}", plans[0].split(), augmentation]
        return lines if self.config.is_own else [*lines, layers, *self._advice(data)]

    def _advice(self, data: ImageData) -> list[str]:
        """Programs rely on the default, so it stays, but a user should hear of its weak sides."""
        if self.config.model != "gcn" or self.config.init:
            return []
        if self.config.architecture.graph == "superpixels":
            return ["Advice: on superpixels, gcn does worse than with no edges; pass model=deep"]
        advice = (
            "Advice: gcn is made for digits; for far better results on pictures, pass model=deep"
        )
        return [] if data.are_digits or self.config.architecture.has_regions else [advice]

    def keep(self, data: ImageData, feeder: Feeder, test_outputs: np.ndarray) -> None:
        shown = np.r_[0, self.objective.worst(test_outputs, data.test_labels)[:_SHOWN_MISTAKES]]
        samples = {"images": data.test_images, "labels": data.test_labels, "logits": test_outputs}
        start = kept_of(feeder.network, feeder.start) if feeder.start else {}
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

        return of_layers(network, samples, self.objective.caption(samples["labels"][0]))

    def predict(self, inputs: Any, given: Reading, **options: Any) -> list[Answer]:
        def answer(images: np.ndarray) -> list[Answer]:
            return list(self.objective.answers(self.outputs(Unlabelled(images))))

        refuse({name: options.pop(name) for name in ("out", "overwrite")}, "is for a run of pixels")
        if options.get("digits") and not (self.preparation.digit and self.objective.has_classes):
            raise ValueError(f"digits=True needs a run of digits, and {self.run.folder} is none")
        self.network  # noqa: B018  A damaged run is named before any picture.
        blank = dict.fromkeys(
            next(self.objective.answers(np.zeros((1, len(self.objective.names)))))
        )
        is_one = isinstance(inputs, list) and len(inputs) == 1
        reading = self.reading(inputs[0] if is_one else inputs, given)
        return answers_for(inputs, answer, blank, self.preparation, reading, **options)

    def tested(self, dataset: Any, given: Reading) -> tuple[np.ndarray, np.ndarray]:
        dataset = self.config.data if dataset is None else dataset
        if self.began_with(dataset) or known_name(dataset):
            dataset = self.load(dataset, given)
        elif isinstance(dataset, ImageData) and self.began_with(dataset.source):
            dataset = self.as_begun(dataset)
        if isinstance(dataset, ImageData):
            data = self.matched(dataset)
            images, targets = data.test_images, self.own_targets(data, data.test_labels)
        else:
            reading = self.reading(dataset, given)
            images, targets, names = read_test(dataset, self.preparation, reading)
            targets = self.objective.matched(dataset, targets, names)
        if not len(targets):
            raise ValueError(f"{dataset} has no labelled image that can be read")
        return self.outputs(Unlabelled(images)), targets

    def exportable(self) -> Exportable:
        samples, shape = self.run.read_arrays(SAMPLES), self.config.architecture.shape
        noise = np.random.default_rng(0).integers(256, size=(2, *shape), dtype=np.uint8)
        with self.run.reading(SAMPLES):
            sets = samples["images"][:1], np.concatenate([samples["images"], noise])
        meaning = "[pictures, pixels row by row, channels], from 0 to 1"
        inputs = {"x": Input([None, shape[0] * shape[1], shape[2]], "float32", meaning)}
        _, digit, decoding = self.preparation
        about = {"preparation": {"shape": shape, "digit": digit, "white": decoding.white}}
        return Exportable(inputs, list(map(Unlabelled, sets)), about)


class _OnPixels(Feeder):
    def __init__(self, network: paddle.nn.Layer, data: Any, recipe: Recipe) -> None:
        super().__init__(network, len(data.train_images) + len(data.test_images))
        self._data, self._recipe = data, recipe

    def load(self, examples: np.ndarray, random: np.random.Generator | None) -> np.ndarray:
        data, count = self._data, len(self._data.train_images)
        is_test = examples[0] >= count
        images = data.test_images[examples - count] if is_test else data.train_images[examples]
        signal = to_signal(images)
        if random is None or not changes_of(self._recipe):
            return signal
        return augmented(signal.reshape(images.shape), self._recipe, random).reshape(signal.shape)

    def forward(self, rows: Tensor) -> Tensor:
        return self.network(rows)  # They are x already, so no copy is needed.
