"""A label file's values on the grid of its scene, before they are matched to classes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from ....data.rasters.base import ArrayRaster, Colour, Raster, RasterRequest, ScaleAndOffset
from ....data.rasters.formats import open_raster
from ....data.rasters.geo import GdalRaster, on_grid
from ....data.rasters.values import as_declared, with_nodata
from ..io.scene import Scene
from .scribbles import scribble_classes

_DARKEST_PAINT = 16  # If all values are lower, the bands hold class indices and not colours.
_SAMPLE_SIDE = 2048


@dataclass
class LabelGrid:
    """Labels from a raster or a vector file, which are read in strips of rows."""

    name: str
    read: Callable[[slice], np.ma.MaskedArray]  # It returns those rows as [h, W, K].
    count: int = 1  # K, the number of targets.
    names: Sequence[str] | None = None  # The names of the K targets.
    texts: dict[int, str] | None = None  # The class name of each value, if all values are classes.
    colours: dict[int, Colour] = field(default_factory=dict)
    shapes: Callable[[slice], np.ndarray] | None = None  # The index of the shape on each pixel.
    column: str = ""  # For a vector file, the column that was read.
    is_picture: bool = False
    is_grey: bool = False  # Whether it is a file with one uint8 band and no palette.
    is_resampled: bool = False
    declares_nodata: bool = False
    may_have_fill: bool = False  # Whether a target such as −9999 may be undeclared nodata.
    scaling: ScaleAndOffset | None = None  # `read` has already applied it.
    share: float = 1  # This scene's share of the limit on labelled pixels.


def raster_labels(
    source: object,
    name: str,
    scene: Scene,
    has_classes: bool,
    unlabelled: float | None,
    raw: bool = False,
) -> LabelGrid:
    """Open a label raster. With `raw`, a declared scale and offset are not applied."""
    wanted = RasterRequest(scene.shape, is_labels=True, raw=True, shallow=raw)
    stored = open_raster(source, wanted, name)
    raster = stored if has_classes else with_nodata(stored, unlabelled)
    scaling = None
    if not raw:
        raster = as_declared(raster, is_labels=True)
        scaling = stored.scaling
    is_picture = raster.is_picture
    colours = raster.palette or {}
    texts = None
    if has_classes and raster.count > 1:
        _require_painted(raster)
        on_grid(raster, scene.shape, scene.georeference)  # Report a wrong size before the colours.
        raster, colours = _painted(raster, unlabelled)
        texts = {k: "#" + bytes(colour).hex() for k, colour in colours.items()} or None
    aligned = on_grid(raster, scene.shape, scene.georeference)
    has_alpha_mask = raster.has_alpha and is_picture
    count = raster.count - 1 if has_alpha_mask else raster.count

    def read(rows: slice) -> np.ma.MaskedArray:
        values = aligned.read(rows, slice(0, scene.shape[1]))
        if has_alpha_mask:
            is_transparent = values.data[..., -1:].repeat(count, axis=2) == 0
            values = np.ma.masked_where(is_transparent, values[..., :-1])
        return values

    return LabelGrid(
        stored.name,
        read,
        count=count,
        names=raster.names,
        texts=texts,
        colours=colours,
        is_picture=is_picture,
        is_grey=bool(stored.files) and raster.dtype == np.uint8 and not colours,
        is_resampled=aligned is not raster,
        declares_nodata=_declares_nodata(stored),
        may_have_fill=unlabelled is None and not raw,
        scaling=scaling,
    )


def _declares_nodata(raster: Raster) -> bool:
    if raster.is_picture and raster.palette:  # Its transparent entries are masked.
        return bool(np.ma.is_masked(raster.whole()))
    if isinstance(raster, GdalRaster):
        return raster.file.nodata is not None
    nodata = getattr(raster, "nodata", None)
    # A plain TIFF without the nodata tag reports NaN.
    return nodata is not None and not np.isnan(nodata)


def _require_painted(raster: Raster) -> None:
    """Class labels with several bands must be RGB colours, or greyscale saved as RGB."""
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
    values, colours = scribble_classes(raster, unlabelled)
    painted = ArrayRaster(raster.name, values, RasterRequest())
    painted.georeference = raster.georeference
    return painted, colours
