"""From a raster's stored values to what they mean."""

import numpy as np

from .base import Raster, ScaleAndOffset, gaps

_LOW_FILLS = (-999, -9999, -32767, -32768, -99999, -999999, -(2**31) + 1, -(2**31))
_HIGH_FILLS = (9999, 32767, 65535, 99999, 2**31 - 1, 2**32 - 1)


def as_declared(raster: Raster, is_labels: bool = False) -> Raster:
    """With its scale and offset, its palette or WhiteIsZero applied.

    A palette and WhiteIsZero only say how labels look, so those keep their values.
    """
    scaling = raster.scaling
    if scaling and (set(scaling.scales) != {1} or any(scaling.offsets)):
        return _Scaled(raster, scaling)
    if is_labels:
        return raster
    if raster.palette and raster.dtype.kind in "bu" and raster.count - raster.has_alpha == 1:
        return _Coloured(raster)
    if raster.inverted_from is not None:
        return _Inverted(raster)
    return raster


def with_nodata(raster: Raster, nodata: float | None) -> Raster:
    """With one more value that marks a gap."""
    return raster if nodata is None else _Masked(raster, nodata)


def fill_value(values: np.ndarray) -> float | None:
    """A usual mark of gaps, such as −9999, if it lies far beyond all the other values.

    Masked values and NaN do not count. A high value can also be a saturated pixel, so it must be
    common, and the others must be more than a mask's few levels.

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
    """Another raster, with a change to each pixel."""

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
        is_gap = gaps(window.data, self.nodata)
        if self.has_alpha:  # Opaque is no gap.
            is_gap[..., -1] = False
        return np.ma.MaskedArray(window.data, is_gap | np.ma.getmaskarray(window))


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
    def __init__(self, source: Raster) -> None:
        super().__init__(source)
        assert source.palette
        # The last row is for the indices that have no colour.
        self.colours = np.zeros((max(source.palette) + 2, 3), np.uint8)
        self.colours[list(source.palette)] = list(source.palette.values())
        self.count = 3 + source.has_alpha
        self.dtype = np.dtype(np.uint8)
        self.names = None
        self.palette = None
        self.scaling = None

    def converted(self, window: np.ma.MaskedArray) -> np.ma.MaskedArray:
        values = self.colours.take(window.data[..., 0].astype(np.intp), axis=0, mode="clip")
        if self.has_alpha:
            values = np.dstack([values, window.data[..., 1].clip(max=255).astype(np.uint8)])
        is_gap = np.ma.getmaskarray(window)[..., :1]
        return np.ma.MaskedArray(values, is_gap.repeat(self.count, axis=2))


class _Inverted(_Converted):
    def __init__(self, source: Raster) -> None:
        super().__init__(source)
        self.black = np.array(source.inverted_from, source.dtype)
        self.inverted_from = None

    def converted(self, window: np.ma.MaskedArray) -> np.ma.MaskedArray:
        values = window.data.copy()
        greys = values[..., : self.count - self.has_alpha]
        np.subtract(self.black, greys, out=greys)
        return np.ma.MaskedArray(values, np.ma.getmaskarray(window))
