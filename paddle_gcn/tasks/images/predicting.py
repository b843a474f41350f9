"""Find the images in the inputs of `predict`, and make a prediction for each."""

import contextlib
import io
import os
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice, repeat
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace
from PIL import Image

from ...checks import PathLike, as_array
from ...data.pictures import as_bands
from ...files import write_new
from ...objectives.base import Prediction
from ...runs.predict_options import PredictOptions
from .decoding import Pictures, in_bytes, infer_decoding
from .handwriting.pages import annotated, find_digits
from .io.finding import note_unread, picture_files
from .io.source import is_table
from .preparation import Preparation

_BATCH_SIZE = 128

TableReader = Callable[[Path], Pictures]
_Predictor = Callable[[list[np.ndarray], list[str]], list[Prediction]]  # Of images and file stems.


def predictions_for(
    inputs: Any,
    predict_images: Callable[[np.ndarray], list[Prediction]],
    blank: Prediction,
    preparation: Preparation,
    read_table: TableReader,
    options: PredictOptions,
) -> list[Prediction]:
    """An image that cannot be used gets the `blank` prediction, with an "error"."""
    save_inputs = options.save_inputs
    save_answers = options.save_answers
    if save_answers is not None and not options.digits:
        raise ValueError("save_answers= needs digits=True")

    def save_and_predict(images: list[np.ndarray], stems: list[str]) -> list[Prediction]:
        if not images:
            return []
        if save_inputs is not None:
            for image, stem in zip(images, stems, strict=True):
                pixels = image if image.shape[2] == 3 else image[..., 0]
                _save(Image.fromarray(pixels), save_inputs, stem)
        return predict_images(np.array(images))

    pictures = _pictures_in(inputs, preparation, read_table)
    file_stems: Iterator[str] = repeat("")
    if save_inputs is not None or save_answers is not None:
        listed = list(pictures)
        stems = [Path(origin["file"] or "picture").stem for origin, _ in listed]
        pictures = iter(listed)
        file_stems = iter(_numbered(stems))

    predictions: list[Prediction] = []
    while batch := list(islice(zip(pictures, file_stems, strict=False), _BATCH_SIZE)):
        pending = []  # The predictions that wait for the network's outputs.
        images = []
        stems = []
        for (origin, picture), stem in batch:
            prediction = origin | blank
            predictions.append(prediction)
            try:
                if options.digits:
                    prediction |= _read_page(picture, stem, save_and_predict, save_answers)
                    prediction.pop("probabilities", None)  # Each digit has its own.
                else:
                    images.append(preparation(picture))
                    stems.append(stem)
                    pending.append(prediction)
            except ValueError as error:
                prediction["error"] = str(error)
        for prediction, result in zip(pending, save_and_predict(images, stems), strict=True):
            prediction |= result
    return predictions


def _read_page(
    picture: Any, stem: str, predict: _Predictor, save_answers: PathLike | None
) -> Prediction:
    """Classify every digit on a page. The page's confidence is that of its least sure digit."""
    digits = find_digits(picture)
    predictions = predict([digit.image for digit in digits], _numbered([stem] * len(digits)))
    rows = [""] * (digits[-1].row + 1)
    for digit, prediction in zip(digits, predictions, strict=True):
        prediction |= {"box": digit.box, "row": digit.row}
        rows[digit.row] += prediction["label"]
    if save_answers is not None:
        labels = [prediction["label"] for prediction in predictions]
        _save(annotated(picture, [digit.box for digit in digits], labels), save_answers, stem)
    confidence = min(prediction["confidence"] for prediction in predictions)
    return {"label": "".join(rows), "confidence": confidence, "rows": rows, "digits": predictions}


def _numbered(stems: list[str]) -> list[str]:
    """Add zero-padded numbers to repeated stems, so that the files sort in input order."""
    totals = Counter(stems)
    used: Counter[str] = Counter()
    names = []
    for stem in stems:
        used[stem] += 1
        if totals[stem] == 1:
            names.append(stem)
        else:
            width = len(str(totals[stem]))
            names.append(f"{stem}-{used[stem]:0{width}}")
    return names


def _save(picture: Image.Image, folder: PathLike, stem: str) -> None:
    content = io.BytesIO()
    picture.save(content, "PNG")
    write_new(folder, stem, ".png", content.getvalue())


def _pictures_in(
    inputs: Any, preparation: Preparation, read_table: TableReader
) -> Iterator[tuple[dict[str, Any], Any]]:
    """Each image with its origin: its "file" and, in a pixel table, its "row" from 1."""
    if isinstance(inputs, str | os.PathLike):
        path = Path(inputs).expanduser()
        if is_table(path):
            for row, each in enumerate(read_table(path), start=1):
                if isinstance(each, Path):
                    yield {"file": str(each)}, each
                else:
                    yield {"file": str(path), "row": row}, each
            return
        files = picture_files(path) if path.is_dir() else []
        if files:
            note_unread(path, files, [])
        for file in files or [path]:
            yield {"file": str(file)}, file
    elif isinstance(inputs, Image.Image):
        yield {"file": None}, inputs
    elif hasattr(inputs, "shape"):
        pictures = _unstacked(as_array(inputs), preparation.shape)
        # If this fails, each prediction reports its own error later.
        with contextlib.suppress(ValueError, IndexError):
            pictures = [as_bands(each, preparation.shape[2]) for each in pictures]
            if pictures[0].dtype != np.uint8 or preparation.decoding.white:
                # The images of one array share one white level.
                given = replace(preparation.decoding, bands=preparation.shape[2])
                pictures = in_bytes(pictures, infer_decoding("the array", [pictures], given))
        yield from (({"file": None}, each) for each in pictures)
    elif hasattr(inputs, "__iter__"):
        for each in inputs:
            yield from _pictures_in(each, preparation, read_table)
    else:
        raise TypeError(f"expected paths, PIL images or arrays, got {type(inputs).__name__}")


def _unstacked(array: np.ndarray, shape: tuple[int, int, int]) -> Any:
    """Split an array into its images. It may also hold the signals of `as_signal`."""
    height, width, channels = shape
    if array.ndim in (2, 3) and array.shape[-2:] == (height * width, channels):
        return array.reshape(-1, *shape)
    if array.ndim == 2 and array.shape[1] == height * width * channels > 4 * len(array):
        raise ValueError(
            f"an array of {list(array.shape)} may be one image or flat rows; give it as "
            f"[H, W, 1] or as [n, {height}, {width}, {channels}]"
        )
    is_stack = array.ndim == 3 and array.shape[2] > 4
    if is_stack and channels not in (1, 3):
        return [array]
    if is_stack and len(array) == 3:
        is_stack = channels == 1  # Three grey images, or else the planes of one colour image.
    if array.ndim == 4 or is_stack:
        return array
    return [array]
