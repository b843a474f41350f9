"""Labels on a scene's grid, as their file has them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ....data.rasters.base import ArrayRaster, Colour, Raster, Wanted
from ....data.rasters.formats import open_raster
from ....data.rasters.geo import on_grid
from ..io.scene import Scene
from .scribbles import stroke_classes


@dataclass
class Sheet:
    name: str
    read: Callable[[slice], np.ma.MaskedArray]  # Some whole rows, as [h, W, K].
    count: int = 1
    names: Sequence[str] | None = None  # Of the K targets.
    texts: dict[int, str] | None = None  # The class of each value, if all values are classes.
    colours: dict[int, Colour] = field(default_factory=dict)
    shapes: Callable[[slice], np.ndarray] | None = None  # Which drawn shape each pixel is in.
    is_picture: bool = False


def raster_sheet(
    source: Any, name: str, scene: Scene, has_classes: bool, unlabelled: float | None
) -> Sheet:
    raster = open_raster(source, Wanted(scene.shape, is_labels=True), name)
    name, is_picture, texts, colours = raster.name, raster.is_picture, None, raster.palette or {}
    is_painted = raster.dtype == np.uint8 and raster.count - raster.has_alpha in (1, 3)
    if has_classes and raster.count > 1:
        if not is_painted:
            raise ValueError(
                f"{name} has {raster.count} bands, but a pixel has one class; keep one band, or "
                "pass objective=multilabel or objective=regression"
            )
        on_grid(raster, scene.shape, scene.place)  # A wrong size is the first thing to say.
        raster, colours = _painted(raster, unlabelled)
        texts = {k: "#" + bytes(colour).hex() for k, colour in colours.items()} or None
    aligned = on_grid(raster, scene.shape, scene.place)
    count = raster.count - (raster.has_alpha and is_picture)

    def read(rows: slice) -> np.ma.MaskedArray:
        values = aligned.read(rows, slice(0, scene.shape[1]))
        if count < raster.count:
            values = np.ma.masked_where(values.data[..., [-1] * count] == 0, values[..., :-1])
        if unlabelled is not None and not has_classes:
            values = np.ma.masked_where(values.data == unlabelled, values)
        return values

    return Sheet(name, read, count, raster.names, texts, colours, is_picture=is_picture)


def _painted(raster: Raster, unlabelled: float | None) -> tuple[Raster, dict[int, Colour]]:
    values, colours = stroke_classes(raster, unlabelled)
    painted = ArrayRaster(raster.name, values, Wanted())
    painted.place = raster.place
    return painted, colours
