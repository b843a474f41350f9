"""The `Raster` interface: a grid of values that is read window by window, in any format."""

from __future__ import annotations

import mmap
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...checks import as_array
from ...notices import note

if TYPE_CHECKING:
    from rasterio import CRS, Affine

MAX_SCENE_PIXELS = 16_000**2
MAX_BANDS = 512

Colour = tuple[int, int, int]
Shape = tuple[int, int]

# Default band names, such as "Band 1". The last form is ImageJ's, which ends with the file's name.
_DEFAULT_NAME = r"(?i)(band|layer|channel)[ _]?{0}|channel:\d+:{0}|c:{0}/\d+.*"
_STRIP_VALUES = 1 << 22
_HUGE = 1e18  # Values this large always mean nodata, and files often declare them inexactly.


class RasterRequest(NamedTuple):
    """What the caller knows about a raster, and how it should be read.

    Attributes:
        shape, bands: the expected size and number of bands, if known. They identify axes that the
            file does not name, and select an array in a file that holds several.
        is_labels: read the indices of a palette instead of its colours.
        is_picture: it is a plain image without a georeference, so sidecar files are ignored.
        raw: read the stored values, without the declared scale, offset, palette and WhiteIsZero.
        shallow: read only 8 bits of an image's colours, and only the first page of a GeoTIFF.
    """

    shape: Shape | None = None
    bands: int | None = None
    is_labels: bool = False
    is_picture: bool = False
    raw: bool = False
    shallow: bool = False

    def band_axes(self, sizes: tuple[int, ...]) -> list[int]:
        """Which of the axes 2 (channels last) and 0 (channels first) can be the bands."""
        if len(sizes) == 2:
            sizes = (*sizes, 1)
        return [
            axis
            for axis, grid in ((2, sizes[:2]), (0, sizes[1:]))
            if self.shape in (None, grid) and self.bands in (None, sizes[axis])
        ]


class Georeference(NamedTuple):
    """A coordinate reference system (CRS), and the affine transform from pixels to it."""

    crs: CRS | None
    transform: Affine


class ScaleAndOffset(NamedTuple):
    """For each band, value = stored · scale + offset."""

    scales: Sequence[float]
    offsets: Sequence[float]


class Raster(ABC):
    """`count` bands on a grid of `shape`, with the metadata that their file declares."""

    name: str
    shape: Shape
    count: int
    dtype: np.dtype
    files: tuple[Path, ...] = ()
    names: list[str] | None = None
    georeference: Georeference | None = None
    palette: dict[int, Colour] | None = None
    has_alpha = False  # Whether the last band is marked as transparency.
    is_picture = False  # Whether it is an image such as a PNG, whose alpha band is never data.
    scaling: ScaleAndOffset | None = None  # `read` does not apply it; see `values.as_declared`.
    inverted_from: float | None = None  # The value of black, if 0 is white. Not applied either.
    bad_bands: tuple[int, ...] = ()
    stack_axis: str | None = None  # If the bands are slices: "Z", "T", or "page" for colour pages.

    @abstractmethod
    def read(self, rows: slice, columns: slice, step: int = 1) -> np.ma.MaskedArray:
        """A `[h, w, C]` window of `dtype`, in which nodata is masked.

        Both slices have a start and a stop within the grid.
        """

    def whole(self, step: int = 1) -> np.ma.MaskedArray:
        return self.read(slice(0, self.shape[0]), slice(0, self.shape[1]), step)

    def describe_as(self, other: Raster) -> None:
        """Copy the metadata of `other`, the raster that this one wraps."""
        self.name = other.name
        self.shape = other.shape
        self.count = other.count
        self.dtype = other.dtype
        self.files = other.files
        self.names = other.names
        self.georeference = other.georeference
        self.palette = other.palette
        self.has_alpha = other.has_alpha
        self.is_picture = other.is_picture
        self.scaling = other.scaling
        self.inverted_from = other.inverted_from
        self.bad_bands = other.bad_bands
        self.stack_axis = other.stack_axis


class ArrayRaster(Raster):
    """An array in memory or a memory-mapped file, with its channels first or last."""

    def __init__(
        self, name: str, array: object, wanted: RasterRequest, nodata: float | None = None
    ) -> None:
        if not isinstance(array, np.ndarray):
            array = as_array(array)
        if array.ndim > 3:
            array = array.squeeze()
        if array.ndim not in (2, 3) or not array.size or array.dtype.kind not in "biuf":
            raise ValueError(
                f"{name} must be [H, W] or [H, W, C] numbers, got {list(array.shape)} "
                f"of {array.dtype}"
            )
        if array.ndim == 2:
            array = array[..., None]
        elif _has_bands_first(array.shape, wanted):
            subject = "an image" if wanted.is_picture else name  # One note covers a whole folder.
            note(f"{subject} is {list(array.shape)}, and its first axis is taken as the bands")
            array = array.transpose(1, 2, 0)
        self.name = name
        self.array: np.ndarray = array
        self.nodata = nodata
        self.shape = array.shape[:2]
        self.count = array.shape[2]
        self.dtype = array.dtype.newbyteorder("=")
        require_size(name, self.shape, self.count)

    def read(self, rows: slice, columns: slice, step: int = 1) -> np.ma.MaskedArray:
        window = self.array[rows, columns][::step, ::step]
        values = np.array(np.ma.getdata(window), self.dtype)
        if self.files:
            _release_pages(self.array)
        is_nodata = nodata_mask(values, self.nodata) | np.ma.getmaskarray(window)
        return np.ma.MaskedArray(values, is_nodata)


def bands_last(name: object, array: np.ndarray, nodata: float | None = None) -> ArrayRaster:
    """A raster of values that are known to be `[H, W]` or `[H, W, C]`."""
    array = np.atleast_3d(array)
    height, width, count = array.shape
    return ArrayRaster(str(name), array, RasterRequest((height, width), count), nodata)


def band_names(descriptions: Sequence[str | None]) -> list[str] | None:
    """The names of the bands, or None if they repeat or are only default names."""
    names = [text or f"Band {number}" for number, text in enumerate(descriptions, 1)]
    are_defaults = any(
        all(
            re.fullmatch(_DEFAULT_NAME.format(number), name)
            for number, name in enumerate(names, first)
        )
        for first in (0, 1)
    )
    if are_defaults or len(set(names)) < len(names):
        return None
    return names


def _has_bands_first(sizes: tuple[int, ...], wanted: RasterRequest) -> bool:
    axes = wanted.band_axes(sizes)
    if len(axes) == 1 or wanted.is_labels:
        return axes == [0]
    return sizes[0] < min(sizes[1:])


def _release_pages(array: object) -> None:
    """Drop the pages of a memory-mapped file, or they count as this process's memory."""
    while isinstance(array, np.ndarray):
        array = array.base
    if isinstance(array, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        array.madvise(mmap.MADV_DONTNEED)


def nodata_mask(values: np.ndarray, nodata: float | None) -> np.ndarray:
    """True where a value equals `nodata`, is NaN, or is too large to be data."""
    if values.dtype.kind != "f" and values.itemsize < 8:
        is_nodata = np.zeros_like(values, bool)
    elif values.itemsize > 2:
        limit = np.float32(_HUGE)
        is_nodata = ~((values > -limit) & (values < limit))
    else:  # float16 cannot hold the limit.
        is_nodata = ~np.isfinite(values)
    if nodata is not None and abs(nodata) < _HUGE:
        if nodata % 1 == 0:
            nodata = int(nodata)  # Integer bands are then compared without a cast to float.
        is_nodata |= values == nodata
    return is_nodata


def require_size(name: object, shape: tuple[int, ...], bands: int) -> None:
    if shape[0] * shape[1] > MAX_SCENE_PIXELS or bands > MAX_BANDS:
        raise ValueError(
            f"{name} has {size_text(shape)} pixels of {bands:,} bands, and the limits are "
            f"{MAX_SCENE_PIXELS:,} pixels and {MAX_BANDS} bands; cut it into tiles"
        )


def size_text(shape: tuple[int, ...]) -> str:
    return f"{shape[0]:,}×{shape[1]:,}"


def strips(shape: Shape, bands: int = 1) -> Iterator[slice]:
    """Slices of whole rows that cover the grid, each small enough to hold in memory."""
    height = max(1, _STRIP_VALUES // (shape[1] * bands))
    return (slice(top, min(top + height, shape[0])) for top in range(0, shape[0], height))
