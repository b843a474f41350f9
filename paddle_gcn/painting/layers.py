"""From a viewer's layers, as plain data, to scenes with their labels."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..data.rasters import Wanted
from ..data.rasters.base import Shape, size_text
from ..notices import collected, some_of
from ..tasks.pixels.io.opening import infer_bands, open_scene
from ..tasks.pixels.io.scene import Scene
from ..tasks.pixels.io.sources import Source, open_sources
from .canvas import Canvas, require_small


class ImageLayer(NamedTuple):
    name: str
    data: ArrayLike  # It may be read only when it is used.
    shape: tuple[int, ...]  # Without the axis of the colours.
    is_rgb: bool = False
    path: str | None = None  # The file that the viewer read it from.
    scene: Scene | None = None  # If it only shows a scene that is open already.


class LabelsLayer(NamedTuple):
    name: str
    data: np.ndarray
    shape: tuple[int, ...]


class Pair(NamedTuple):
    """The images are the bands of one scene."""

    images: list[ImageLayer]
    labels: LabelsLayer


def paired(layers: Sequence[ImageLayer | LabelsLayer]) -> list[Pair]:
    """`layers` are listed from the bottom up. There is a pair for each labels layer, in order.

    A labels layer takes the images between it and the labels layer below. If that leaves one
    without any, each takes the images whose name begins its own.
    """
    images = [each for each in layers if isinstance(each, ImageLayer)]
    if not images:
        raise ValueError("There is no image. Open one, and paint on it.")
    pairs = []
    below: list[ImageLayer] = []
    for layer in layers:
        if isinstance(layer, ImageLayer):
            below.append(layer)
        else:
            pairs.append(Pair(below, layer))
            below = []
    if not pairs:
        raise ValueError("There is no labels layer. Add one, and paint on it.")
    if not all(pair.images for pair in pairs):
        pairs = _by_name(images, pairs)
    pairs = [Pair(_one_scene(pair.images), pair.labels) for pair in pairs]
    for pair in pairs:
        _require_one_size(pair)
    require_small([_grid(pair.labels.shape) for pair in pairs])
    return pairs


def _by_name(images: list[ImageLayer], by_order: list[Pair]) -> list[Pair]:
    if len(by_order) == 1:
        return [Pair(images, by_order[0].labels)]
    pairs = []
    for _, labels in by_order:
        fitting = [image for image in images if labels.name.startswith(image.name)]
        fitting.sort(key=lambda image: len(image.name))
        pairs.append(Pair(fitting[-1:], labels))
    taken = {image.name for pair in pairs for image in pair.images}
    if len(taken) < len(pairs):
        alone = [pair.labels.name for pair in by_order if not pair.images]
        raise ValueError(
            f"No image lies directly below {some_of(alone)}. Each scene has one labels layer for "
            "all its classes. Drag that above the scene's images in the list, and delete others."
        )
    return pairs


def _one_scene(images: list[ImageLayer]) -> list[ImageLayer]:
    """A second colour picture or opened scene is another scene, and no further bands."""
    whole = [k for k, image in enumerate(images) if image.is_rgb or image.scene is not None]
    return images[whole[-2] + 1 :] if len(whole) > 1 else images


def _grid(shape: tuple[int, ...]) -> Shape:
    return shape[-2], shape[-1]


def _require_one_size(pair: Pair) -> None:
    labels = pair.labels
    if math.prod(labels.shape[:-2]) > 1:
        raise ValueError(
            f"{labels.name} is a stack of slices, and only flat scenes are mapped. If the slices "
            "are channels, delete that layer and press Update, which adds a flat one."
        )
    for image in pair.images:
        if _grid(image.shape) != _grid(labels.shape):
            raise ValueError(
                f"{image.name} has {size_text(_grid(image.shape))} pixels, and {labels.name} "
                f"{size_text(_grid(labels.shape))}. Put a labels layer of its size directly above "
                "each image."
            )


def canvas_of(pair: Pair) -> Canvas:
    """From the images' files if they hold the same values, since files know bands and gaps."""
    shape = _grid(pair.labels.shape)
    labels = np.asarray(pair.labels.data).reshape(shape)
    first, *others = pair.images
    if first.scene is not None and not others:
        return Canvas(first.name, first.scene, labels)
    bands = np.concatenate([_bands_of(image) for image in pair.images], axis=2)
    sources = _sources_of(pair.images, shape)
    if sources and _hold(sources, bands) and all(image.path for image in pair.images):
        scene = Scene(sources, infer_bands(sources, None))
        return Canvas(scene.name, scene, labels)
    scene = open_scene(bands, shape)
    places = [source.stored.place for source in sources if source.stored.shape == shape]
    places += [image.scene.place for image in pair.images if image.scene]
    scene.sources[0].stored.place = next(filter(None, places), None)
    scene = Scene(scene.sources, scene.schema)
    scene.name = first.name
    return Canvas(first.name, scene, labels)


def _bands_of(image: ImageLayer) -> np.ndarray:
    """`[H, W, C]`. The slices of a stack are bands, as they are in a file."""
    height, width = _grid(image.shape)
    if image.scene is not None:
        return image.scene.read(slice(0, height), slice(0, width))
    values = np.asarray(image.data)
    if image.is_rgb:
        values = np.moveaxis(values[..., :3], -1, -3)
    return values.reshape(-1, height, width).transpose(1, 2, 0)


def _sources_of(images: list[ImageLayer], shape: Shape) -> list[Source]:
    """Empty if the viewer has read a kind of file that we cannot."""
    paths = list(dict.fromkeys(image.path for image in images if image.path))
    try:
        with collected(quiet=True):
            return open_sources(paths, Wanted(shape))
    except (ValueError, OSError):
        return []


def _hold(sources: list[Source], bands: np.ndarray) -> bool:
    if any(source.stored.shape != bands.shape[:2] for source in sources):
        return False
    stored = [
        source.stored.whole().data[..., : source.stored.count - source.has_transparency]
        for source in sources
    ]
    return np.array_equal(np.concatenate(stored, axis=2), bands, equal_nan=True)
