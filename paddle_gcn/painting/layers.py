"""Turn a viewer's layers, given as plain data, into scenes with their labels."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..data.rasters import RasterRequest
from ..data.rasters.base import Shape, size_text
from ..notices import collected, some_of
from ..tasks.pixels.io.opening import infer_bands, open_scene
from ..tasks.pixels.io.scene import Scene
from ..tasks.pixels.io.sources import BandSource, open_sources
from .canvas import Canvas, require_small


class ImageLayer(NamedTuple):
    name: str
    data: ArrayLike  # It may be a lazy array.
    shape: tuple[int, ...]  # Without the RGB axis.
    is_rgb: bool = False
    path: str | None = None  # The file that the viewer read it from.
    scene: Scene | None = None  # Set if the layer is only a preview of a scene that we opened.


class LabelsLayer(NamedTuple):
    name: str
    data: np.ndarray
    shape: tuple[int, ...]


class LayerPair(NamedTuple):
    """A labels layer, and the image layers that are the bands of its scene."""

    images: list[ImageLayer]
    labels: LabelsLayer


def paired(layers: Sequence[ImageLayer | LabelsLayer]) -> list[LayerPair]:
    """LayerPair each labels layer with its images. `layers` and the result go from the bottom up.

    A labels layer takes the images between it and the next labels layer below. If that leaves one
    without an image, each takes the image whose name is the longest prefix of its own.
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
            pairs.append(LayerPair(below, layer))
            below = []
    if not pairs:
        raise ValueError("There is no labels layer. Add one, and paint on it.")
    if not all(pair.images for pair in pairs):
        pairs = _by_name(images, pairs)
    pairs = [LayerPair(_one_scene(pair.images), pair.labels) for pair in pairs]
    for pair in pairs:
        _require_one_size(pair)
    require_small([_grid(pair.labels.shape) for pair in pairs])
    return pairs


def _by_name(images: list[ImageLayer], by_order: list[LayerPair]) -> list[LayerPair]:
    if len(by_order) == 1:
        return [LayerPair(images, by_order[0].labels)]
    pairs = []
    for _, labels in by_order:
        fitting = [image for image in images if labels.name.startswith(image.name)]
        fitting.sort(key=lambda image: len(image.name))
        pairs.append(LayerPair(fitting[-1:], labels))
    taken = {image.name for pair in pairs for image in pair.images}
    if len(taken) < len(pairs):
        alone = [pair.labels.name for pair in by_order if not pair.images]
        raise ValueError(
            f"No image lies directly below {some_of(alone)}. Each scene has one labels layer for "
            "all its classes. Drag that above the scene's images in the list, and delete others."
        )
    return pairs


def _one_scene(images: list[ImageLayer]) -> list[ImageLayer]:
    """The topmost scene's images. Two RGB images or opened scenes never form one scene."""
    complete = [
        index for index, image in enumerate(images) if image.is_rgb or image.scene is not None
    ]
    if len(complete) > 1:
        return images[complete[-2] + 1 :]
    return images


def _grid(shape: tuple[int, ...]) -> Shape:
    return shape[-2], shape[-1]


def _require_one_size(pair: LayerPair) -> None:
    labels = pair.labels
    if math.prod(labels.shape[:-2]) > 1:
        raise ValueError(
            f"{labels.name} is a stack of slices, and only 2-D scenes are mapped. If the slices "
            "are channels, delete that layer and press Update, which adds a 2-D one."
        )
    for image in pair.images:
        if _grid(image.shape) != _grid(labels.shape):
            raise ValueError(
                f"{image.name} has {size_text(_grid(image.shape))} pixels, and {labels.name} "
                f"{size_text(_grid(labels.shape))}. Put a labels layer of its size directly above "
                "each image."
            )


def canvas_of(pair: LayerPair) -> Canvas:
    """The scene and the labels of a pair.

    If the layers still equal their files, the files are read instead, since they also have band
    names and nodata.
    """
    shape = _grid(pair.labels.shape)
    labels = np.asarray(pair.labels.data).reshape(shape)
    first, *others = pair.images
    if first.scene is not None and not others:
        return Canvas(first.name, first.scene, labels)
    bands = np.concatenate([_bands_of(image) for image in pair.images], axis=2)
    sources = _sources_of(pair.images, shape)
    if sources and _files_equal(sources, bands) and all(image.path for image in pair.images):
        scene = Scene(sources, infer_bands(sources, None))
        return Canvas(scene.name, scene, labels)
    scene = open_scene(bands, shape)
    georeferences = [
        source.stored.georeference for source in sources if source.stored.shape == shape
    ]
    georeferences += [image.scene.georeference for image in pair.images if image.scene]
    scene.sources[0].stored.georeference = next(filter(None, georeferences), None)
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


def _sources_of(images: list[ImageLayer], shape: Shape) -> list[BandSource]:
    """Open the layers' files. The list is empty if only the viewer can read their format."""
    paths = list(dict.fromkeys(image.path for image in images if image.path))
    try:
        with collected(quiet=True):
            return open_sources(paths, RasterRequest(shape))
    except (ValueError, OSError):
        return []


def _files_equal(sources: list[BandSource], bands: np.ndarray) -> bool:
    """Whether the files hold exactly these values."""
    if any(source.stored.shape != bands.shape[:2] for source in sources):
        return False
    stored = [
        source.stored.whole().data[..., : source.stored.count - source.has_transparency]
        for source in sources
    ]
    return np.array_equal(np.concatenate(stored, axis=2), bands, equal_nan=True)
