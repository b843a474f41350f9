"""One large picture with any number of bands, from an array or from files."""

import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ....data.rasters.base import require_size
from ....data.rasters.geo import finest, on_grid
from ..areas import uniform_pixel_area
from .bands import BandSchema
from .sources import Source, names_of


class Scene:
    """The bands of some rasters on one grid, read by a schema and without any guess.

    Args:
        order: the places of the bands to take, among those of all sources. By default they are
            those that the schema does not leave out.
    """

    def __init__(
        self, sources: Sequence[Source], schema: BandSchema, order: Sequence[int] | None = None
    ) -> None:
        self.sources = sources
        self.schema = schema
        rasters = [source.raster(schema) for source in sources]
        self.files: list[Path] = [file for raster in rasters for file in raster.files]
        self.name = self.files[0].stem if self.files else "scene"

        grid = finest(rasters) if schema.grid == "finest" else rasters[0]
        self.shape = grid.shape
        self.place = grid.place
        self.is_georeferenced = bool(self.place)
        self._rasters = [
            raster if raster is grid else on_grid(raster, self.shape, self.place)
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
        """In square metres, if all pixels have the same."""
        return uniform_pixel_area(self.place, self.shape)

    def read(self, rows: slice, columns: slice, step: int = 1) -> np.ndarray:
        """`[h, w, C]` float32. A pixel that lacks any band is NaN in all."""
        down = range(self.shape[0])[rows]
        across = range(self.shape[1])[columns]
        size = len(down[::step]), len(across[::step])
        values = np.empty((*size, self.num_bands), np.float32)
        if not values.size:
            return values
        is_gap = np.zeros(size, bool)
        order = np.array(self.order)
        start = 0
        for raster, count in zip(self._rasters, self._counts, strict=True):
            places = np.flatnonzero((start <= order) & (order < start + count))
            bands = _as_slice(order[places] - start)
            start += count
            if not len(places):
                continue
            window = raster.read(
                slice(down.start, down.stop), slice(across.start, across.stop), step
            )
            with np.errstate(over="ignore"):  # Only gaps are too large for float32.
                values[..., _as_slice(places)] = window.data[..., bands]
            is_gap |= np.ma.getmaskarray(window)[..., bands].any(axis=2)
            if count < raster.count:
                is_gap |= window.data[..., -1] == 0
        values[is_gap] = np.nan
        return values


def _as_slice(places: np.ndarray) -> slice | np.ndarray:
    """A slice copies several times faster than a list of the same places."""
    is_run = len(places) and (np.diff(places) == 1).all()
    return slice(places[0], places[-1] + 1) if is_run else places
