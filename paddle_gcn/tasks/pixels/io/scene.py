"""A scene: one large image with any number of bands, from an array or from files."""

import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ....data.rasters.base import require_size
from ....data.rasters.geo import finest, on_grid
from ..areas import uniform_pixel_area
from .bands import BandSchema
from .sources import BandSource, names_of


class Scene:
    """The bands of one or more rasters on a common grid, read as a schema says.

    Args:
        order: the indices of the bands to read, counted across all sources. By default they are
            the bands that the schema does not leave out.
    """

    def __init__(
        self, sources: Sequence[BandSource], schema: BandSchema, order: Sequence[int] | None = None
    ) -> None:
        self.sources = sources
        self.schema = schema
        rasters = [source.raster(schema) for source in sources]
        self.files: list[Path] = [file for raster in rasters for file in raster.files]
        self.name = self.files[0].stem if self.files else "scene"

        grid = finest(rasters) if schema.grid == "finest" else rasters[0]
        self.shape = grid.shape
        self.georeference = grid.georeference
        self.is_georeferenced = bool(self.georeference)
        self._rasters = [
            raster if raster is grid else on_grid(raster, self.shape, self.georeference)
            for raster in rasters
        ]

        self._counts = [source.count(schema) for source in sources]
        if order is None:
            order = [band for band in range(sum(self._counts)) if band not in schema.left_out]
        self.order = list(order)
        self.num_bands = len(order)
        require_size(grid.name, self.shape, self.num_bands)
        names = names_of(sources, schema)
        self.band_names = names and [names[band] for band in order]

    @functools.cached_property
    def pixel_area(self) -> float | None:
        """The area of a pixel in square metres, or None unless all pixels have the same."""
        return uniform_pixel_area(self.georeference, self.shape)

    def read(self, rows: slice, columns: slice, step: int = 1) -> np.ndarray:
        """A `[h, w, C]` float32 window. A pixel with nodata in any band is NaN in all bands."""
        down = range(self.shape[0])[rows]
        across = range(self.shape[1])[columns]
        size = len(down[::step]), len(across[::step])
        values = np.empty((*size, self.num_bands), np.float32)
        if not values.size:
            return values
        is_nodata = np.zeros(size, bool)
        order = np.array(self.order)
        start = 0
        for raster, count in zip(self._rasters, self._counts, strict=True):
            indices = np.flatnonzero((start <= order) & (order < start + count))
            bands = _as_slice(order[indices] - start)
            start += count
            if not len(indices):
                continue
            window = raster.read(
                slice(down.start, down.stop), slice(across.start, across.stop), step
            )
            with np.errstate(over="ignore"):  # Only nodata values are too large for float32.
                values[..., _as_slice(indices)] = window.data[..., bands]
            is_nodata |= np.ma.getmaskarray(window)[..., bands].any(axis=2)
            if count < raster.count:  # The extra band is alpha, where 0 is transparent.
                is_nodata |= window.data[..., -1] == 0
        values[is_nodata] = np.nan
        return values


def _as_slice(indices: np.ndarray) -> slice | np.ndarray:
    """Consecutive indices as a slice, which copies several times faster than an index array."""
    if len(indices) and (np.diff(indices) == 1).all():
        return slice(indices[0], indices[-1] + 1)
    return indices
