"""Use a stored classifier of images."""

from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import paddle
from paddle import Tensor
from PIL import Image

from ...checks import PathLike
from ...data.images.data import ImageData, to_signal
from ...data.images.inputs import pictures_in
from ...data.images.loading import (
    Preparation,
    known_name,
    labelled,
    prepared,
    prepared_like,
    read_images,
    read_parts,
)
from ...data.images.pages import annotated, find_digits
from ...data.images.preparation import prepare_picture
from ...data.reading import Reading
from ...files import unused_path
from ...models.image import ImageClassifier
from ...notices import note
from ...specs import ImageSpec
from ..folder import SAMPLES
from ..records import ImageConfig, Metrics
from ..scores import confusion_by_name, in_batches
from .base import Answer, Exportable, Figures, Input, Stored

_AT_ONCE = 128


class StoredImages(Stored):
    config: ImageConfig

    @property
    def preparation(self) -> Preparation:
        return preparation_of(self.config)

    def preset(self, architecture: ImageSpec) -> paddle.nn.Layer:
        return ImageClassifier(architecture)

    def logits(self, images: np.ndarray) -> np.ndarray:
        return in_batches(lambda some: self.network(paddle.to_tensor(to_signal(some))), images)

    def own_data(self, dataset: Any, given: Reading) -> ImageData:
        is_as_found = known_name(dataset) or self.config.init
        size = None if is_as_found else max(self.config.architecture.shape[:2])
        return read_images(dataset, size, self.reading(dataset, given))

    def predict(
        self,
        inputs: Any,
        given: Reading,
        save_inputs: PathLike | None = None,
        digits: bool = False,
        save_answers: PathLike | None = None,
        **_: Any,
    ) -> list[Answer]:
        if digits and not self.preparation.digit:
            raise ValueError(f"digits=True needs a run of digits, and {self.run.folder} is none")
        if save_answers is not None and not digits:
            raise ValueError("save_answers= needs digits=True")
        answers, pictures = (
            list[Answer](),
            pictures_in(inputs, self.preparation.shape, self.reading(None, given)),
        )
        self.network  # noqa: B018  A damaged run is named before any picture.
        while some := list(islice(pictures, _AT_ONCE)):
            seen = []
            for origin, picture in some:
                answers.append(answer := origin | {"label": None, "confidence": None})
                try:
                    if digits:
                        answer |= self._read_page(picture, _stem(answer), save_inputs, save_answers)
                    else:
                        seen.append(
                            (answer, prepare_picture(picture, **self.preparation._asdict()))
                        )
                except ValueError as error:
                    answer["error"] = str(error)
            found = self._classify(
                [image for _, image in seen], [_stem(a) for a, _ in seen], save_inputs
            )
            for (answer, _image), each in zip(seen, found, strict=True):
                answer |= each
        return answers

    def _classify(
        self, images: list[np.ndarray], stems: list[str], save: PathLike | None
    ) -> list[Answer]:
        for image, stem in zip(images, stems, strict=True) if save is not None else ():
            _save(Image.fromarray(image if image.shape[2] == 3 else image[..., 0]), save, stem)
        return list(self.answers(self.logits(np.array(images)))) if images else []

    def _read_page(
        self, picture: Any, stem: str, save_inputs: PathLike | None, save_answers: PathLike | None
    ) -> Answer:
        digits = find_digits(picture)
        answers = self._classify(
            [digit.image for digit in digits], [stem] * len(digits), save_inputs
        )
        labels, rows = [answer["label"] for answer in answers], [""] * (digits[-1].row + 1)
        for digit, answer in zip(digits, answers, strict=True):
            answer |= {"box": digit.box, "row": digit.row}
            rows[digit.row] += answer["label"]
        if save_answers is not None:
            _save(annotated(picture, [digit.box for digit in digits], labels), save_answers, stem)
        confidence = min(answer["confidence"] for answer in answers)
        return {"label": "".join(rows), "confidence": confidence, "rows": rows, "digits": answers}

    def confusion(self, dataset: Any, given: Reading) -> np.ndarray:
        dataset, names = self.config.data if dataset is None else dataset, self.config.class_names
        if self.began_with(dataset) or known_name(dataset):
            dataset = self.own_data(dataset, given)
        if isinstance(dataset, ImageData):
            data = prepared_like(dataset, self.preparation)
            images, texts = data.test_images, [data.class_names[k] for k in data.test_labels]
        else:
            parts = read_parts(dataset, self.reading(dataset, given))
            images, texts = prepared(labelled(dataset, parts[-1:], names)[0], self.preparation)
        if not texts:
            raise ValueError(f"{dataset} has no labelled image that can be read")
        return confusion_by_name(texts, self.logits(images), names)

    def exportable(self, network: paddle.nn.Layer) -> Exportable:
        images = self.run.read_arrays(SAMPLES)
        with self.run.reading(SAMPLES):
            x = to_signal(images["images"])
        noise = np.random.default_rng(0).random((2, *x.shape[1:]), np.float32)
        meaning = "[pictures, pixels row by row, channels], from 0 to 1"
        inputs = {"x": Input([None, *x.shape[1:]], "float32", meaning)}
        samples = [{"x": x[:1]}, {"x": np.concatenate([x, noise])}]
        return Exportable(
            _OneInput(network), inputs, samples, {"preparation": self.preparation._asdict()}
        )

    def figures(self, metrics: Metrics) -> Figures:
        from .image_figures import image_figures  # It needs matplotlib.

        has_network = self.own is not None or not self.config.is_own
        network = self.load() if has_network else None
        figures = image_figures(network, self.run.read_arrays(SAMPLES), self.config.class_names)
        if "filters" not in figures:
            note("filters.png needs the network, with a graph layer on the whole pixel grid")
        return figures


class _OneInput(paddle.nn.Layer):
    def __init__(self, network: paddle.nn.Layer) -> None:
        super().__init__()
        self.network = network

    def forward(self, inputs: list[Tensor]) -> Tensor:
        return self.network(inputs[0])


def preparation_of(config: ImageConfig) -> Preparation:
    is_digit = config.preprocessing == "digit"
    return Preparation(config.architecture.shape, is_digit, config.read_with.get("white"))


def _stem(answer: Answer) -> str:
    return Path(answer["file"] or "picture").stem + (f"-{answer['row']}" if "row" in answer else "")


def _save(picture: Image.Image, folder: Any, stem: str) -> None:
    Path(folder).mkdir(parents=True, exist_ok=True)
    picture.save(unused_path(Path(folder), stem, ".png"))
