"""A grid of values that is read window by window, whatever holds it."""

import mmap
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...checks import as_array
from ...notices import note

MAX_SCENE_PIXELS = 16_000**2
MAX_BANDS = 512

Colour = tuple[int, int, int]
Shape = tuple[int, int]

_STRIP_VALUES = 1 << 22
_HUGE = 1e18  # Such values only ever mark a gap, and files often declare them inexactly.


class Wanted(NamedTuple):
    """What is known of an array, to tell its axes apart and to find it among others."""

    shape: Shape | None = None
    bands: int | None = None
    is_labels: bool = False

    def band_axes(self, sizes: tuple[int, ...]) -> list[int]:
        """Those of the last and the first axis that can be the bands."""
        if len(sizes) == 2:
            sizes = (*sizes, 1)
        return [
            axis
            for axis, grid in ((2, sizes[:2]), (0, sizes[1:]))
            if self.shape in (None, grid) and self.bands in (None, sizes[axis])
        ]


class Place(NamedTuple):
    """Where a grid lies on the ground."""

    crs: Any
    transform: Any


class Raster(ABC):
    name: str
    shape: Shape
    count: int
    dtype: np.dtype
    files: tuple[Path, ...] = ()
    names: list[str] | None = None
    place: Place | None = None
    palette: dict[int, Colour] | None = None
    has_alpha = False  # Whether the last band is marked as transparency.
    is_picture = False

    @abstractmethod
    def read(self, rows: slice, columns: slice, step: int = 1) -> np.ma.MaskedArray:
        """`[h, w, C]` in the stored type. The slices have bounds, which lie within the grid."""

    def whole(self, step: int = 1) -> np.ma.MaskedArray:
        return self.read(slice(0, self.shape[0]), slice(0, self.shape[1]), step)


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
            note(f"{name} is {list(array.shape)}, and its first axis is taken as the bands")
            array = array.transpose(1, 2, 0)
        self.name, self.array, self.nodata = name, array, nodata
        self.shape, self.count, self.dtype = array.shape[:2], array.shape[2], array.dtype
        require_size(name, self.shape, self.count)

    def read(self, rows: slice, columns: slice, step: int = 1) -> np.ma.MaskedArray:
        window = self.array[rows, columns][::step, ::step]
        values = np.array(np.ma.getdata(window))
        if self.files:
            _release_pages(self.array)
        return np.ma.MaskedArray(values, gaps(values, self.nodata) | np.ma.getmaskarray(window))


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
