"""Read napari's layers as plain data, and show scenes and maps as layers."""

import weakref
from collections.abc import Sequence

import numpy as np
from napari import Viewer
from napari.layers import Image, Labels, Layer
from napari.utils import Colormap, CyclicLabelColormap

from ...tasks.pixels.io.scene import Scene
from ..canvas import Canvas, require_small
from ..layers import ImageLayer, LabelsLayer
from ..opening import preview_of
from ..updating import SceneMap

# The scene that an image previews, and the labels that a map layer was predicted from. They are
# kept here and not in the layers' metadata, because napari copies that when it duplicates a layer.
_scenes: weakref.WeakKeyDictionary[Image, Scene] = weakref.WeakKeyDictionary()
_outputs: weakref.WeakKeyDictionary[Layer, weakref.ref[Labels]] = weakref.WeakKeyDictionary()

_GAP = 1.05  # The spacing of the scenes, as a multiple of the largest one's size.
# Three of napari's first five colours are purple. These differ more, and avoid "unsure"'s yellow.
_COLOURS = "#1f6fe0 #e0301e #12a150 #b04fd8 #22d3e0 #ff8a1f #ff9ecb #7a4a24 #1b2a80 #a8f0b8"
_UNSURE = Colormap(
    [[1, 1, 0, 0], [1, 1, 0, 0], [1, 1, 0, 1]], controls=[0, 0.5, 1], name="paddle-gcn unsure"
)


def inputs(viewer: Viewer) -> list[Layer]:
    """The user's images and labels, from the bottom up."""
    layers = [layer for layer in viewer.layers if isinstance(layer, Image | Labels)]
    return [layer for layer in layers if layer not in _outputs]


def painted(viewer: Viewer) -> list[Labels]:
    return [layer for layer in inputs(viewer) if isinstance(layer, Labels)]


def plain(layer: Layer) -> ImageLayer | LabelsLayer:
    """A layer as plain data, which shares the layer's array."""
    data = layer.data[0] if layer.multiscale else layer.data
    if isinstance(layer, Labels):
        return LabelsLayer(layer.name, data, data.shape)
    shape = data.shape[:-1] if layer.rgb else data.shape
    return ImageLayer(layer.name, data, shape, layer.rgb, layer.source.path, _scenes.get(layer))


def add_canvases(viewer: Viewer, canvases: Sequence[Canvas]) -> None:
    """Add each scene and its labels, in a grid below the existing layers."""
    top = viewer.layers.extent.world[1][-2] * _GAP if viewer.layers else 0
    step = _GAP * np.max([canvas.scene.shape for canvas in canvases], axis=0)
    columns = int(np.ceil(np.sqrt(len(canvases))))
    added = []
    for number, canvas in enumerate(canvases):
        corner = np.round(step * divmod(number, columns) + (top, 0))
        preview = preview_of(canvas.scene)
        image = viewer.add_image(preview, name=canvas.name, rgb=preview.ndim == 3, translate=corner)
        _scenes[image] = canvas.scene
        added.append(_add_labels(viewer, image, canvas.labels))
    viewer.layers.selection.active = added[0]
    viewer.reset_view()


def add_empty_labels(viewer: Viewer) -> None:
    """Add an empty labels layer for the topmost image."""
    image = inputs(viewer)[-1]
    height, width = plain(image).shape[-2:]
    require_small([(height, width)])
    _add_labels(viewer, image, np.zeros((height, width), np.uint16))


def _add_labels(viewer: Viewer, image: Image, values: np.ndarray) -> Labels:
    name = f"{image.name} labels"
    layer = viewer.add_labels(
        values, name=name, opacity=1, scale=image.scale[-2:], translate=image.translate[-2:]
    )
    layer.colormap = CyclicLabelColormap(colors=["transparent", *_COLOURS.split()])
    layer.brush_size = max(2, min(values.shape) // 100)
    layer.mode = "paint"
    return layer


def show_map(viewer: Viewer, labels: Labels, found: SceneMap) -> None:
    """Show a map directly below its labels, which stay selected so that the user can paint on."""
    if labels not in viewer.layers:
        return
    selected = list(viewer.layers.selection)
    stem = labels.name.removesuffix(" labels")
    for kind, values in ((Labels, found.classes), (Image, found.uncertainty)):
        values = values.reshape(plain(labels).shape[:-2] + values.shape)
        layer = _output(viewer, labels, kind)
        if layer is None:
            layer = _new_output(kind, values, stem)
            _outputs[layer] = weakref.ref(labels)
            _align(layer, labels)
            viewer.layers.insert(viewer.layers.index(labels), layer)
        else:
            layer.data = values
            _align(layer, labels)
        if kind is Labels:
            layer.editable = False  # The next update would wipe out scribbles on the map.
            _match_colours(layer, labels)
    if list(viewer.layers.selection) != selected:
        viewer.layers.selection.clear()
        viewer.layers.selection.update(selected)


def _output(viewer: Viewer, labels: Labels, kind: type[Layer]) -> Layer | None:
    for layer in viewer.layers:
        if isinstance(layer, kind) and layer in _outputs and _outputs[layer]() is labels:
            return layer
    return None


def _new_output(kind: type[Layer], values: np.ndarray, stem: str) -> Layer:
    if kind is Labels:
        return Labels(values, name=f"{stem} map", opacity=0.4)
    name = f"{stem} unsure"
    return Image(
        values, name=name, colormap=_UNSURE, contrast_limits=(0, 1), opacity=0.5, rgb=False
    )


def _match_colours(layer: Labels, labels: Labels) -> None:
    values = np.arange(1, 256, dtype=np.int32)
    are_alike = np.array_equal(layer.colormap.map(values), labels.colormap.map(values))
    if not are_alike and not labels.show_selected_label:  # That would hide the other classes.
        layer.colormap = labels.colormap.model_copy()


def _align(layer: Layer, labels: Labels) -> None:
    for name in ("scale", "translate", "rotate", "shear"):
        if not np.array_equal(getattr(layer, name), getattr(labels, name)):
            setattr(layer, name, getattr(labels, name))
    if not np.array_equal(layer.affine.affine_matrix, labels.affine.affine_matrix):
        layer.affine = labels.affine.affine_matrix
