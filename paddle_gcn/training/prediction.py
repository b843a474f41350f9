"""Classify picture files with a stored run."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..checks import PathLike
from ..data.digits import WORKING_SIDE, prepare_digit
from ..data.limits import MAX_SIDE
from ..data.pictures import picture_files, read_picture, resized
from ..files import unused_path
from .images import image_logits
from .loading import load_model
from .run import CONFIG, Run
from .scores import log_softmax


def predict(
    run: PathLike, paths: PathLike | Iterable[PathLike], *, save_inputs: PathLike | None = None
) -> list[dict[str, Any]]:
    """The "file", "label" and "confidence" of each picture, for files and folders of them.

    A model of digits prepares a picture as MNIST was prepared, and any other resizes it as in
    training. A file that is unreadable or blank has None for both, and an "error".
    `save_inputs` is a folder that receives what the network saw.

    >>> predict(run, "seven.png")[0]["label"]
    '7'
    """
    stored = Run(run)
    config, network = stored.read_config("images"), load_model(run)
    with stored.reading(CONFIG):
        is_digit = config["preprocessing"] == "digit"
    results = []
    for file in _files([paths] if isinstance(paths, str | os.PathLike) else paths):
        result: dict[str, Any] = {"file": str(file), "label": None, "confidence": None}
        results.append(result)
        try:
            image = _prepared(file, is_digit, network.shape)
        except ValueError as error:
            result["error"] = str(error)
            continue
        beliefs = np.exp(log_softmax(image_logits(network, image[None]))[0])
        result.update(label=network.class_names[beliefs.argmax()], confidence=float(beliefs.max()))
        if save_inputs is not None:
            Path(save_inputs).mkdir(parents=True, exist_ok=True)
            picture = Image.fromarray(image if image.shape[2] == 3 else image[..., 0])
            picture.save(unused_path(Path(save_inputs), file.stem, ".png"))
    return results


def _files(paths: Iterable[PathLike]) -> Iterator[Path]:
    for path in (Path(each).expanduser() for each in paths):
        yield from (path.is_dir() and picture_files(path)) or [path]


def _prepared(file: Path, is_digit: bool, shape: tuple[int, int, int]) -> np.ndarray:
    if file.is_dir():
        raise ValueError(f"{file} holds no pictures")
    if not is_digit:
        return resized(read_picture(file, MAX_SIDE), shape)
    digit = prepare_digit(read_picture(file, WORKING_SIDE))
    if digit is None:
        raise ValueError(f"{file} is blank: no ink stands out from the background")
    return digit
