"""A grid of values that is read window by window, whatever holds it."""

import mmap
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...checks import as_array
from ...notices import note

MAX_SCENE_PIXELS = 16_000**2
MAX_BANDS = 512

Colour = tuple[int, int, int]
Shape = tuple[int, int]

# Names that programs make up. The last is ImageJ's, which goes on with the name of the file.
_COUNTED = r"(?i)(band|layer|channel)[ _]?{0}|channel:\d+:{0}|c:{0}/\d+.*"
_STRIP_VALUES = 1 << 22
_HUGE = 1e18  # Such values only ever mark a gap, and files often declare them inexactly.


class Wanted(NamedTuple):
    """What a raster is opened for.

    Attributes:
        shape, bands: what is known of it. They tell apart axes that the file does not name, and
            find an array among others.
        is_labels: a palette gives its indices, and not its colours.
        is_picture: it has no place on the ground, so no file beside it is looked at.
        raw: the stored values, without the declared scale, offset, palette and WhiteIsZero.
        shallow: only 8 bits of a picture's colours, and only the first page of a placed TIFF.
    """

    shape: Shape | None = None
    bands: int | None = None
    is_labels: bool = False
    is_picture: bool = False
    raw: bool = False
    shallow: bool = False

    def band_axes(self, sizes: tuple[int, ...]) -> list[int]:
        """Those of the last and the first axis that can be the bands."""
        if len(sizes) == 2:
            sizes = (*sizes, 1)
        return [
            axis
            for axis, grid in ((2, sizes[:2]), (0, sizes[1:]))
            if self.shape in (None, grid) and self.bands in (None, sizes[axis])
        ]


class Georeference(NamedTuple):
    """Where a grid lies on the ground."""

    crs: Any
    transform: Any


class ScaleAndOffset(NamedTuple):
    """For each band, value = stored · scale + offset."""

    scales: Sequence[float]
    offsets: Sequence[float]


class Raster(ABC):
    """`count` bands on a grid of `shape`, with what their file declares."""

    name: str
    shape: Shape
    count: int
    dtype: np.dtype
    files: tuple[Path, ...] = ()
    names: list[str] | None = None
    place: Georeference | None = None
    palette: dict[int, Colour] | None = None
    has_alpha = False  # Whether the last band is marked as transparency.
    is_picture = False  # Whether its format has no other use for that band.
    scaling: ScaleAndOffset | None = None  # Not yet applied.
    inverted_from: float | None = None  # The value of black, if 0 is white. Not yet applied.
    bad_bands: tuple[int, ...] = ()
    stack_axis: str | None = None  # If the bands are slices: "Z", "T", or "page" for colour pages.

    @abstractmethod
    def read(self, rows: slice, columns: slice, step: int = 1) -> np.ma.MaskedArray:
        """`[h, w, C]` of `dtype`. The slices have bounds, which lie within the grid."""

    def whole(self, step: int = 1) -> np.ma.MaskedArray:
        return self.read(slice(0, self.shape[0]), slice(0, self.shape[1]), step)

    def describe_as(self, other: "Raster") -> None:
        """Take all that is known of a raster whose values this one passes on."""
        self.name = other.name
        self.shape = other.shape
        self.count = other.count
        self.dtype = other.dtype
        self.files = other.files
        self.names = other.names
        self.place = other.place
        self.palette = other.palette
        self.has_alpha = other.has_alpha
        self.is_picture = other.is_picture
        self.scaling = other.scaling
        self.inverted_from = other.inverted_from
        self.bad_bands = other.bad_bands
        self.stack_axis = other.stack_axis


class ArrayRaster(Raster):
    def __init__(self, name: str, array: Any, wanted: Wanted, nodata: float | None = None) -> None:
        array = array if isinstance(array, np.ndarray) else as_array(array)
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
            subject = "a picture" if wanted.is_picture else name  # One note for a whole folder.
            note(f"{subject} is {list(array.shape)}, and its first axis is taken as the bands")
            array = array.transpose(1, 2, 0)
        self.name = name
        self.array = array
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
        return np.ma.MaskedArray(values, gaps(values, self.nodata) | np.ma.getmaskarray(window))


def bands_last(name: object, array: np.ndarray, nodata: float | None = None) -> ArrayRaster:
    """From `[H, W]` or `[H, W, C]` values, whose axes are known."""
    array = np.atleast_3d(array)
    height, width, count = array.shape
    return ArrayRaster(str(name), array, Wanted((height, width), count), nodata)


def band_names(descriptions: Sequence[str | None]) -> list[str] | None:
    """None if they do not tell the bands apart, or only count them."""
    names = [text or f"Band {number}" for number, text in enumerate(descriptions, 1)]
    are_counted = any(
        all(re.fullmatch(_COUNTED.format(number), name) for number, name in enumerate(names, first))
        for first in (0, 1)
    )
    if are_counted or len(set(names)) < len(names):
        return None
    return names


def _has_bands_first(sizes: tuple[int, ...], wanted: Wanted) -> bool:
    axes = wanted.band_axes(sizes)
    if len(axes) == 1 or wanted.is_labels:
        return axes == [0]
    return sizes[0] < min(sizes[1:])


def _release_pages(array: Any) -> None:
    """Else all that was ever read of a mapped file counts as the memory of this process."""
    while isinstance(array, np.ndarray):
        array = array.base
    if isinstance(array, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        array.madvise(mmap.MADV_DONTNEED)


def gaps(values: np.ndarray, nodata: float | None) -> np.ndarray:
    if values.dtype.kind == "f" or values.itemsize == 8:
        limit = np.float32(_HUGE)
        is_gap = (
            ~((values > -limit) & (values < limit)) if values.itemsize > 2 else ~np.isfinite(values)
        )
    else:
        is_gap = np.zeros_like(values, bool)
    if nodata is not None and abs(nodata) < _HUGE:
        is_gap |= values == (int(nodata) if nodata % 1 == 0 else nodata)
    return is_gap


def require_size(name: object, shape: tuple[int, ...], bands: int) -> None:
    if shape[0] * shape[1] > MAX_SCENE_PIXELS or bands > MAX_BANDS:
        raise ValueError(
            f"{name} has {size_text(shape)} pixels of {bands:,} bands, and the limits are "
            f"{MAX_SCENE_PIXELS:,} pixels and {MAX_BANDS} bands; cut it into parts"
        )


def size_text(shape: tuple[int, ...]) -> str:
    return f"{shape[0]:,}×{shape[1]:,}"


def strips(shape: Shape, bands: int = 1) -> Iterator[slice]:
    """Runs of whole rows, each small enough to hold in memory."""
    height = max(1, _STRIP_VALUES // (shape[1] * bands))
    return (slice(top, min(top + height, shape[0])) for top in range(0, shape[0], height))
