"""Scenes with the labels that were painted on them, and the checks of both."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..data.rasters.base import Shape, size_text
from ..notices import some_of
from ..tasks.pixels.data import SceneData
from ..tasks.pixels.inputs import SceneInputs
from ..tasks.pixels.io.scene import Scene
from ..tasks.pixels.labels.several import LabelInput

MAX_TOTAL_SIDE = 4096  # Each update maps every pixel, so all scenes together may have 4096² pixels.
LARGEST_LABEL = 65_534  # A map's file has 16 bits.


class Canvas(NamedTuple):
    name: str
    scene: Scene
    labels: np.ndarray  # [H, W] integers, where 0 means unlabelled.


class SavedPainting(NamedTuple):
    """Identifies one save. The random `stamp` distinguishes saves to the same folder."""

    folder: Path
    stamp: str


@dataclass(frozen=True)
class Painting:
    """The user's scenes, scribbles and settings.

    Attributes:
        names: the class names of some label values. The others are named by their number.
        model: the `model` argument of `train_pixels`.
        saved: the save that it was opened from.
    """

    canvases: Sequence[Canvas]
    names: Mapping[int, str] = field(default_factory=dict)
    model: str = "auto"
    saved: SavedPainting | None = None

    def classes(self) -> dict[int, str]:
        """The name of each painted value, from the lowest up."""
        values = painted_values(canvas.labels for canvas in self.canvases)
        if not values:
            raise ValueError("Nothing is painted yet. Paint a few scribbles of each class.")
        for value in (values[0], values[-1]):
            if not 0 < value <= LARGEST_LABEL:
                raise ValueError(f"A label is from 1 to {LARGEST_LABEL:,}, and one is {value:,}.")
        return {value: self.names.get(value, "").strip() or str(value) for value in values}

    def data(self, label_files: Sequence[Path] = ()) -> SceneData:
        """The training data. With `label_files`, the labels are read from those files."""
        classes = self.classes()
        names = tuple(classes.values())
        if len(names) == 1:
            raise ValueError(
                f"Only the class {names[0]} is painted, and a map needs two. Choose another "
                "label, and paint the background too."
            )
        require_distinct(classes)
        parts = []
        for number, canvas in enumerate(self.canvases):
            source: object = canvas.labels
            if not canvas.labels.any():
                source = None
            elif label_files:
                source = str(label_files[number])
            labels = LabelInput(source, f"the labels of {canvas.name}", names, unlabelled=0)
            parts.append(
                SceneInputs(canvas.scene, labels, LabelInput(None, "no test labels"), canvas.name)
            )
        data = SceneData.of_parts(parts, "classification", None, None)
        if len(data.class_names) < 2:
            lost = [name for name in names if name not in data.class_names]
            raise ValueError(f"The scribbles of {some_of(lost)} lie where the scene has no data.")
        return data


def painted_values(labels: Iterable[np.ndarray]) -> list[int]:
    return sorted({int(value) for each in labels for value in np.unique(each[each != 0])})


def require_distinct(classes: Mapping[int, str]) -> None:
    value_of: dict[str, int] = {}
    for value, name in classes.items():
        if value_of.setdefault(name, value) != value:
            raise ValueError(
                f"The labels {value_of[name]} and {value} are both named {name}. Rename one."
            )


def require_small(shapes: Sequence[Shape]) -> None:
    count = sum(map(math.prod, shapes))
    if count <= MAX_TOTAL_SIDE**2:
        return
    if len(shapes) > 1:
        size = f"The scenes have {count:,}"
    else:
        size = f"The scene has {size_text(shapes[0])}"
    raise ValueError(
        f"{size} pixels, and painting allows {MAX_TOTAL_SIDE**2:,} in all, such as "
        f"{size_text((MAX_TOTAL_SIDE, MAX_TOTAL_SIDE))}. Paint on a crop, save, and map the rest "
        "with paddle-gcn predict."
    )
