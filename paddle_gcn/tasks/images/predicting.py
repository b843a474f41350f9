"""Find the pictures in whatever a user hands to `predict`, and predict for each."""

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

_AT_ONCE = 128

TableReader = Callable[[Path], Pictures]


def predictions_for(
    inputs: Any,
    predict_images: Callable[[np.ndarray], list[Prediction]],
    blank: Prediction,
    how: Preparation,
    read_table: TableReader,
    options: PredictOptions,
) -> list[Prediction]:
    """A picture that cannot be used gets the `blank` prediction, and an "error"."""
    save_inputs = options.save_inputs
    save_answers = options.save_answers

    def predicted(images: list[np.ndarray], stems: list[str]) -> list[Prediction]:
        for image, stem in zip(images, stems, strict=True) if save_inputs is not None else ():
            picture = Image.fromarray(image if image.shape[2] == 3 else image[..., 0])
            _save(picture, save_inputs, stem)
        return predict_images(np.array(images)) if images else []

    if save_answers is not None and not options.digits:
        raise ValueError("save_answers= needs digits=True")
    predictions: list[Prediction] = []
    pictures = _pictures_in(inputs, how, read_table)
    names: Iterator[str] = repeat("")
    if save_inputs is not None or save_answers is not None:
        listed = list(pictures)
        stems = [Path(origin["file"] or "picture").stem for origin, _ in listed]
        pictures, names = iter(listed), iter(_in_order(stems))
    while some := list(islice(zip(pictures, names, strict=False), _AT_ONCE)):
        seen, stems = [], []
        for (origin, picture), stem in some:
            predictions.append(prediction := origin | blank)
            try:
                if options.digits:
                    prediction |= _read_page(picture, stem, predicted, save_answers)
                    prediction.pop("probabilities", None)  # Each digit has its own.
                else:
                    seen.append((prediction, how(picture)))
                    stems.append(stem)
            except ValueError as error:
                prediction["error"] = str(error)
        found = predicted([image for _, image in seen], stems)
        for (prediction, _), each in zip(seen, found, strict=True):
            prediction |= each
    return predictions


def _read_page(
    picture: Any, stem: str, predicted: Any, save_answers: PathLike | None
) -> Prediction:
    digits = find_digits(picture)
    predictions = predicted([digit.image for digit in digits], _in_order([stem] * len(digits)))
    labels, rows = [prediction["label"] for prediction in predictions], [""] * (digits[-1].row + 1)
    for digit, prediction in zip(digits, predictions, strict=True):
        prediction |= {"box": digit.box, "row": digit.row}
        rows[digit.row] += prediction["label"]
    if save_answers is not None:
        _save(annotated(picture, [digit.box for digit in digits], labels), save_answers, stem)
    confidence = min(prediction["confidence"] for prediction in predictions)
    return {"label": "".join(rows), "confidence": confidence, "rows": rows, "digits": predictions}


def _in_order(stems: list[str]) -> list[str]:
    """A stem that repeats gets numbers of one length, so that its files sort as they came."""
    counts, used, names = Counter(stems), Counter[str](), []
    for stem in stems:
        used[stem] += 1
        names.append(f"{stem}-{used[stem]:0{len(str(counts[stem]))}}" if counts[stem] > 1 else stem)
    return names


def _save(picture: Image.Image, folder: Any, stem: str) -> None:
    content = io.BytesIO()
    picture.save(content, "PNG")
    write_new(folder, stem, ".png", content.getvalue())


def _pictures_in(
    inputs: Any, how: Preparation, read_table: TableReader
) -> Iterator[tuple[dict[str, Any], Any]]:
    """Each picture with where it is from: its "file", and in a table its "row" from 1."""
    if isinstance(inputs, str | os.PathLike):
        path = Path(inputs).expanduser()
        if is_table(path):
            for row, each in enumerate(read_table(path), start=1):
                is_file = isinstance(each, Path)
                yield {"file": str(each)} if is_file else {"file": str(path), "row": row}, each
            return
        if files := picture_files(path) if path.is_dir() else []:
            note_unread(path, files, [])
        yield from (({"file": str(file)}, file) for file in files or [path])
    elif isinstance(inputs, Image.Image):
        yield {"file": None}, inputs
    elif hasattr(inputs, "shape"):
        pictures = _unstacked(as_array(inputs), how.shape)
        with contextlib.suppress(ValueError, IndexError):  # Then each prediction has its own error.
            pictures = [as_bands(each, how.shape[2]) for each in pictures]
            if pictures[0].dtype != np.uint8 or how.decoding.white:  # They share one white.
                given = replace(how.decoding, bands=how.shape[2])
                pictures = in_bytes(pictures, infer_decoding("the array", [pictures], given))
        yield from (({"file": None}, each) for each in pictures)
    elif hasattr(inputs, "__iter__"):
        for each in inputs:
            yield from _pictures_in(each, how, read_table)
    else:
        raise TypeError(f"expected paths, PIL images or arrays, got {type(inputs).__name__}")


def _unstacked(array: np.ndarray, shape: tuple[int, int, int]) -> Any:
    """The pictures of an array, which may also be the signals of `as_signal`."""
    height, width, channels = shape
    if array.ndim in (2, 3) and array.shape[-2:] == (height * width, channels):
        return array.reshape(-1, *shape)
    if array.ndim == 2 and array.shape[1] == height * width * channels > 4 * len(array):
        raise ValueError(
            f"an array of {list(array.shape)} may be one picture or flat rows; give it as "
            f"[H, W, 1] or as [n, {height}, {width}, {channels}]"
        )
    is_stack = array.ndim == 3 and array.shape[2] > 4
    if is_stack and channels not in (1, 3):
        return [array]
    if is_stack and len(array) == 3:
        is_stack = channels == 1  # Three grey pictures, or else the planes of a colour one.
    return array if array.ndim == 4 or is_stack else [array]
