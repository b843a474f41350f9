"""Labels on a scene's grid, as their file has them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ....data.rasters.base import ArrayRaster, Colour, Raster, ScaleAndOffset, Wanted
from ....data.rasters.formats import open_raster
from ....data.rasters.geo import GdalRaster, on_grid
from ....data.rasters.values import as_declared, with_nodata
from ..io.scene import Scene
from .scribbles import stroke_classes

_DARKEST_PAINT = 16  # Bands of lower values hold class numbers, and no colours.
_SAMPLE_SIDE = 2048


@dataclass
class Sheet:
    name: str
    read: Callable[[slice], np.ma.MaskedArray]  # Some whole rows, as [h, W, K].
    count: int = 1
    names: Sequence[str] | None = None  # Of the K targets.
    texts: dict[int, str] | None = None  # The class of each value, if all values are classes.
    colours: dict[int, Colour] = field(default_factory=dict)
    shapes: Callable[[slice], np.ndarray] | None = None  # Which drawn shape each pixel is in.
    column: str = ""  # Of a file of shapes, the one that was read.
    is_picture: bool = False
    is_grey: bool = False  # Whether a file has one band of bytes, and no palette.
    is_resampled: bool = False
    declares_nodata: bool = False
    may_have_fill: bool = False  # Whether a target such as −9999 is a gap that nothing declares.
    scaling: ScaleAndOffset | None = None  # Already applied.
    share: float = 1  # Of the most labelled pixels that a run keeps.


def raster_sheet(
    source: Any,
    name: str,
    scene: Scene,
    has_classes: bool,
    unlabelled: float | None,
    raw: bool = False,
) -> Sheet:
    """With `raw`, every stored value counts as it is, without a declared scale."""
    wanted = Wanted(scene.shape, is_labels=True, raw=True, shallow=raw)
    stored = open_raster(source, wanted, name)
    raster = stored if has_classes else with_nodata(stored, unlabelled)
    if not raw:
        raster = as_declared(raster, is_labels=True)
    is_picture = raster.is_picture
    colours = raster.palette or {}
    texts = None
    if has_classes and raster.count > 1:
        _require_painted(raster)
        on_grid(raster, scene.shape, scene.place)  # A wrong size is the first thing to say.
        raster, colours = _painted(raster, unlabelled)
        texts = {k: "#" + bytes(colour).hex() for k, colour in colours.items()} or None
    aligned = on_grid(raster, scene.shape, scene.place)
    count = raster.count - (raster.has_alpha and is_picture)

    def read(rows: slice) -> np.ma.MaskedArray:
        values = aligned.read(rows, slice(0, scene.shape[1]))
        if count < raster.count:
            values = np.ma.masked_where(values.data[..., [-1] * count] == 0, values[..., :-1])
        return values

    return Sheet(
        stored.name,
        read,
        count,
        raster.names,
        texts,
        colours,
        is_picture=is_picture,
        is_grey=bool(stored.files) and raster.dtype == np.uint8 and not colours,
        is_resampled=aligned is not raster,
        declares_nodata=_declares_nodata(stored),
        may_have_fill=unlabelled is None and not raw,
        scaling=None if raw else stored.scaling,
    )


def _declares_nodata(raster: Raster) -> bool:
    if raster.is_picture and raster.palette:  # Its clear entries are masked.
        return bool(np.ma.is_masked(raster.whole()))
    nodata = (
        raster.file.nodata if isinstance(raster, GdalRaster) else getattr(raster, "nodata", None)
    )
    # A plain TIFF without the tag has NaN too.
    return nodata is not None and (isinstance(raster, GdalRaster) or not np.isnan(nodata))


def _require_painted(raster: Raster) -> None:
    """Several bands give one class only as colours, or as grey that was saved in colour."""
    is_painted = raster.dtype == np.uint8 and raster.count - raster.has_alpha in (1, 3)
    if is_painted and not raster.is_picture and raster.count > 2:
        bands = raster.whole(max(1, max(raster.shape) // _SAMPLE_SIDE)).filled(0)[..., :3]
        is_painted = bands.max() >= _DARKEST_PAINT or bool((bands == bands[..., :1]).all())
    if raster.stack_axis or not is_painted:
        raise ValueError(
            f"{raster.name} has {raster.count} bands or slices, but a pixel has one class; a stack "
            "of slices is not read, so save the one slice that the scene shows, or for several "
            "targets pass objective=multilabel or objective=regression"
        )


def _painted(raster: Raster, unlabelled: float | None) -> tuple[Raster, dict[int, Colour]]:
    values, colours = stroke_classes(raster, unlabelled)
    painted = ArrayRaster(raster.name, values, Wanted())
    painted.place = raster.place
    return painted, colours
