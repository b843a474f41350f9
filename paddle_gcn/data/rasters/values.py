"""Convert a raster's stored values by its metadata: nodata, scale, offset and palette."""

import numpy as np

from .base import Raster, ScaleAndOffset, nodata_mask

_LOW_FILLS = (-999, -9999, -32767, -32768, -99999, -999999, -(2**31) + 1, -(2**31))
_HIGH_FILLS = (9999, 32767, 65535, 99999, 2**31 - 1, 2**32 - 1)


def as_declared(raster: Raster, is_labels: bool = False) -> Raster:
    """The raster with its scale and offset, its palette or WhiteIsZero applied.

    A palette and WhiteIsZero only affect how labels are displayed, so labels ignore those two.
    """
    scaling = raster.scaling
    if scaling and (set(scaling.scales) != {1} or any(scaling.offsets)):
        return _Scaled(raster, scaling)
    if is_labels:
        return raster
    has_one_band = raster.count - raster.has_alpha == 1
    if raster.palette and raster.dtype.kind in "bu" and has_one_band:
        return _Coloured(raster)
    if raster.inverted_from is not None:
        return _Inverted(raster)
    return raster


def with_nodata(raster: Raster, nodata: float | None) -> Raster:
    """The raster with `nodata` masked, in addition to what its file declares."""
    return raster if nodata is None else _Masked(raster, nodata)


def fill_value(values: np.ndarray) -> float | None:
    """A common nodata value, such as −9999, if it lies far from all the other values.

    Masked values and NaN are ignored. A high value could also be a saturated pixel or a class of a
    mask, so it must make up over 1% of the values, and the others must have more than two levels.

    >>> fill_value(np.array([1.5, -9999, 3])), fill_value(np.array([-9000, -9999, 3]))
    (-9999.0, None)
    """
    values = np.ma.compressed(values)
    values = values[np.isfinite(values)]
    if not len(values):
        return None
    lowest = float(values.min())
    if lowest in _LOW_FILLS and not (values[values > lowest] < lowest / 2).any():
        return lowest
    highest = float(values.max())
    if highest not in _HIGH_FILLS:
        return None
    others = values[values < highest]
    is_common = len(others) < 0.99 * len(values)
    if is_common and not (others > highest / 2).any() and len(np.unique(others)) > 2:
        return highest
    return None


class _Converted(Raster):
    """A wrapper that converts each window of another raster as it is read."""

    def __init__(self, source: Raster) -> None:
        self.describe_as(source)
        self.source = source

    def read(self, rows: slice, columns: slice, step: int = 1) -> np.ma.MaskedArray:
        return self.converted(self.source.read(rows, columns, step))

    def converted(self, window: np.ma.MaskedArray) -> np.ma.MaskedArray:
        raise NotImplementedError


class _Masked(_Converted):
    def __init__(self, source: Raster, nodata: float) -> None:
        super().__init__(source)
        self.nodata = nodata

    def converted(self, window: np.ma.MaskedArray) -> np.ma.MaskedArray:
        is_nodata = nodata_mask(window.data, self.nodata)
        if self.has_alpha:  # An opaque alpha value, such as 255, may equal the nodata value.
            is_nodata[..., -1] = False
        return np.ma.MaskedArray(window.data, is_nodata | np.ma.getmaskarray(window))


class _Scaled(_Converted):
    def __init__(self, source: Raster, scaling: ScaleAndOffset) -> None:
        super().__init__(source)
        self.scales = np.array(scaling.scales, float)
        self.offsets = np.array(scaling.offsets, float)
        self.dtype = np.result_type(source.dtype, np.float32)
        self.scaling = None
        self.palette = None
        self.inverted_from = None

    def converted(self, window: np.ma.MaskedArray) -> np.ma.MaskedArray:
        values = window.filled(0) * self.scales
        values += self.offsets
        return np.ma.MaskedArray(values.astype(self.dtype), np.ma.getmaskarray(window))


class _Coloured(_Converted):
    """The indices of a palette, converted to RGB."""

    def __init__(self, source: Raster) -> None:
        super().__init__(source)
        assert source.palette
        # The last row is for the indices that have no colour.
        self.colours = np.zeros((max(source.palette) + 2, 3), np.uint8)
        self.colours[list(source.palette)] = list(source.palette.values())
        self.count = 4 if source.has_alpha else 3
        self.dtype = np.dtype(np.uint8)
        self.names = None
        self.palette = None
        self.scaling = None

    def converted(self, window: np.ma.MaskedArray) -> np.ma.MaskedArray:
        values = self.colours.take(window.data[..., 0].astype(np.intp), axis=0, mode="clip")
        if self.has_alpha:
            values = np.dstack([values, window.data[..., 1].clip(max=255).astype(np.uint8)])
        is_nodata = np.ma.getmaskarray(window)[..., :1]
        return np.ma.MaskedArray(values, is_nodata.repeat(self.count, axis=2))


class _Inverted(_Converted):
    """A WhiteIsZero TIFF, inverted so that 0 is black."""

    def __init__(self, source: Raster) -> None:
        super().__init__(source)
        self.black = np.array(source.inverted_from, source.dtype)
        self.inverted_from = None

    def converted(self, window: np.ma.MaskedArray) -> np.ma.MaskedArray:
        values = window.data.copy()
        greys = values[..., : self.count - self.has_alpha]
        np.subtract(self.black, greys, out=greys)
        return np.ma.MaskedArray(values, np.ma.getmaskarray(window))
