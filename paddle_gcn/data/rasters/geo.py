"""Rasters that GDAL reads, and their way onto another grid."""

import contextlib
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from ...extras import require_extra
from ...notices import note
from .base import (
    Georeference,
    Raster,
    ScaleAndOffset,
    Shape,
    band_names,
    gaps,
    require_size,
    size_text,
)

TIFF_MARKS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

# A row of tiles of a striped Sentinel-2 file fits, so that no strip is decoded twice.
_CACHE_BYTES = 384 << 20
_LATTICE = 16  # Between so few pixels, a change of CRS is linear.
_WINDOW_SIDE = 2048


@contextlib.contextmanager
def gdal(failure: str, **options: Any) -> Iterator[Any]:
    """rasterio, with a bounded cache, and with errors that start with `failure`."""
    require_extra("geo", "rasterio")
    import rasterio

    with rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES, **options), warnings.catch_warnings():
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        try:
            yield rasterio
        except Exception as error:
            if not type(error).__module__.startswith("rasterio"):  # GDAL's have no public base.
                raise
            raise ValueError(f"{failure}: {error.__cause__ or error}") from error


class GdalRaster(Raster):
    def __init__(self, path: Path, driver: str) -> None:
        self.name = str(path)
        _require_plain_companions(path)
        with gdal(f"cannot read {path}") as rasterio:
            self.file = file = rasterio.open(path, driver=driver)
            self.shape, self.count = file.shape, file.count
            require_size(path, self.shape, self.count)
            if len(set(file.dtypes)) != 1 or "complex" in file.dtypes[0]:
                raise ValueError(f"{path} needs bands of one real type, and has {file.dtypes}")
            self.dtype, self.files = np.dtype(file.dtypes[0]), (path,)
            self.names = band_names(file.descriptions)
            self.scaling = ScaleAndOffset(file.scales, file.offsets)
            if not file.transform.is_identity:
                self.place = Georeference(file.crs or None, file.transform)
            elif file.gcps[0] or file.rpcs:
                note(
                    f"{path} is placed by control points, which a map does not keep; warp it first"
                )
            self.has_alpha = self.count > 1 and file.colorinterp[-1].name == "alpha"
            if file.colorinterp[0].name == "palette":
                self.palette = {value: rgba[:3] for value, rgba in file.colormap(1).items()}
            self.has_mask = [flag.name for flag in file.mask_flag_enums[0]] == ["per_dataset"]

    def read(self, rows: slice, columns: slice, step: int = 1) -> np.ma.MaskedArray:
        # GDAL's own thinning would take other pixels, or the averages of an overview.
        runs = [(row, row + 1) for row in range(rows.start, rows.stop, step)] if step > 1 else []
        windows = [
            (run, (columns.start, columns.stop)) for run in runs or [(rows.start, rows.stop)]
        ]

        def joined(read: Any) -> np.ndarray:
            parts = [np.ascontiguousarray(read(window=each)[..., ::step]) for each in windows]
            return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)

        with gdal(f"cannot read {self.name}"):
            values = joined(self.file.read)
            is_gap = np.stack(list(map(gaps, values, self.file.nodatavals)))
            if self.has_mask:
                is_gap |= joined(lambda window: self.file.read_masks([1], window=window)) == 0
        return np.ma.MaskedArray(values.transpose(1, 2, 0), is_gap.transpose(1, 2, 0))


def _require_plain_companions(path: Path) -> None:
    """GDAL opens masks and overviews with any driver, and some drivers follow addresses."""
    names = {f"{path.name.lower()}.{end}" for end in ("msk", "ovr")}
    for other in path.parent.iterdir():
        if other.name.lower() in names:
            with other.open("rb") as file:
                if file.read(4) not in TIFF_MARKS:
                    raise ValueError(f"{other} belongs to {path.name}, but is no TIFF; remove it")


def applied(transform: Any, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Written out, since the versions of `affine` have different operators for it."""
    a, b, c, d, e, f = transform[:6]
    return a * x + b * y + c, d * x + e * y + f


def moved(x: np.ndarray, y: np.ndarray, source: Any, target: Any) -> tuple[np.ndarray, np.ndarray]:
    """Coordinates in another CRS."""
    if not (source and target) or source == target:
        return x, y
    with gdal(f"cannot convert from {crs_text(source)} to {crs_text(target)}"):
        from rasterio import warp

        new_x, new_y = warp.transform(source, target, x.ravel(), y.ravel())
    return np.reshape(new_x, x.shape), np.reshape(new_y, y.shape)


def crs_text(crs: Any) -> str:
    return crs.to_string()[:60] if crs else "no CRS"


def extent_text(x: np.ndarray, y: np.ndarray, crs: Any) -> str:
    return f"x {x.min():.8g} to {x.max():.8g}, y {y.min():.8g} to {y.max():.8g} ({crs_text(crs)})"


def _points_over(shape: Shape) -> tuple[np.ndarray, ...]:
    return np.meshgrid(np.linspace(0, shape[1], 9), np.linspace(0, shape[0], 9))


def _outline(shape: Shape, place: Georeference) -> tuple[np.ndarray, np.ndarray]:
    return applied(place.transform, *_points_over(shape))


def no_overlap(name: str, extent: str, shape: Shape, place: Georeference) -> ValueError:
    return ValueError(
        f"{name} does not overlap the scene: it covers {extent}, and the scene "
        f"{extent_text(*_outline(shape, place), place.crs)}; check the CRS of both"
    )


def finest(rasters: Sequence[Raster]) -> Raster:
    """The one with the smallest pixels, and of equal ones the first."""
    best = rasters[0]
    if len(rasters) == 1 or not best.place:
        return best
    crs = best.place.crs
    for raster in rasters[1:]:
        # Another CRS alone changes an area by a little.
        if raster.place and _pixel_area(raster, crs) < 0.95 * _pixel_area(best, crs):
            best = raster
    return best


def _pixel_area(raster: Raster, crs: Any) -> float:
    """Of the middle pixel, in the units of `crs`."""
    assert raster.place
    columns = raster.shape[1] / 2 + np.array([0, 1, 0])
    rows = raster.shape[0] / 2 + np.array([0, 0, 1])
    try:
        x, y = moved(*applied(raster.place.transform, columns, rows), raster.place.crs, crs)
    except ValueError:  # `on_grid` says that it lies elsewhere.
        return np.inf
    return float(abs((x[1] - x[0]) * (y[2] - y[0]) - (x[2] - x[0]) * (y[1] - y[0])))


def on_grid(raster: Raster, shape: Shape, place: Georeference | None) -> Raster:
    """The raster with a value for each pixel of a scene."""
    if not (raster.place and place):
        if raster.shape != shape:
            is_turned = raster.shape == shape[::-1]
            raise ValueError(
                f"{raster.name} has {size_text(raster.shape)} pixels (rows × columns), and the "
                f"scene {size_text(shape)}; "
                + (
                    "one is turned or transposed, as a photo is by its EXIF orientation"
                    if is_turned
                    else "give both the same size, or georeference both"
                )
            )
        if raster.place or place:
            note(
                f"only one of {raster.name} and the scene is georeferenced; matched pixel by pixel"
            )
        return raster
    if bool(raster.place.crs) != bool(place.crs):
        note(f"only one of {raster.name} and the scene has a CRS, which is taken for both")
    resampled = _Resampled(raster, shape, place)
    x, y = _points_over(shape)
    columns, rows = resampled.in_source(x, y)
    if raster.shape == shape and max(abs(columns - x).max(), abs(rows - y).max()) < 0.01:
        return raster
    height, width = raster.shape
    if not (columns.max() > 0 and columns.min() < width and rows.max() > 0 and rows.min() < height):
        extent = extent_text(*_outline(raster.shape, raster.place), raster.place.crs)
        raise no_overlap(raster.name, extent, shape, place)
    note(f"{raster.name} has another grid or CRS, so each pixel takes the nearest of its values")
    return resampled


class _Resampled(Raster):
    """The nearest values.

    GDAL's warper would take a fourth band of bytes as a mask, and fill the gaps of a file without
    nodata with 0. Nor can it read the pages of a TIFF as bands.
    """

    def __init__(self, source: Raster, shape: Shape, place: Georeference) -> None:
        assert source.place
        self.describe_as(source)
        self.source = source
        self.own = source.place
        self.new = place
        self.shape = shape
        self.place = place

    def in_source(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        try:
            ground = moved(*applied(self.new.transform, x, y), self.new.crs, self.own.crs)
        except ValueError as error:
            extent = extent_text(*_outline(self.source.shape, self.own), self.own.crs)
            raise no_overlap(self.name, extent, self.shape, self.new) from error
        return applied(~self.own.transform, *ground)

    def read(self, rows: slice, columns: slice, step: int = 1) -> np.ma.MaskedArray:
        y, x = (np.arange(each.start, each.stop, step) + 0.5 for each in (rows, columns))
        is_upright = not any(each.transform.b or each.transform.d for each in (self.own, self.new))
        if self.own.crs == self.new.crs and is_upright:
            found = self.in_source(x[:1], y[:, None])[1], self.in_source(x[None], y[:1])[0]
        else:
            knots = [
                np.linspace(each[0], each[-1], min(len(each), len(each) * step // _LATTICE + 2))
                for each in (x, y)
            ]
            across, down = self.in_source(*np.meshgrid(*knots))
            zoom = len(y) / across.shape[0], len(x) / across.shape[1]
            found = tuple(ndimage.zoom(v, zoom, order=1, mode="nearest") for v in (down, across))
        # Where a centre lies on an edge, rounding must not choose the side.
        return self._at(*(np.floor(each + 1e-6).astype(np.int64) for each in found))

    def _at(self, rows: np.ndarray, columns: np.ndarray) -> np.ma.MaskedArray:
        """`rows` and `columns` of the source broadcast to the window."""
        (height, width), size = self.source.shape, np.broadcast_shapes(rows.shape, columns.shape)
        near_rows, near_columns = rows.clip(0, height - 1), columns.clip(0, width - 1)
        top, left = int(near_rows.min()), int(near_columns.min())
        bottom, right = int(near_rows.max()) + 1, int(near_columns.max()) + 1
        if (bottom - top) * (right - left) > _WINDOW_SIDE**2:
            axis = int(size[1] > size[0])
            halves = (np.array_split(np.broadcast_to(v, size), 2, axis) for v in (rows, columns))
            return np.ma.concatenate(list(map(self._at, *halves)), axis)
        window = self.source.read(slice(top, bottom), slice(left, right))
        places = near_rows - top, near_columns - left
        is_outside = (rows != near_rows) | (columns != near_columns)
        is_gap = np.ma.getmaskarray(window)[places] | is_outside[..., None]
        return np.ma.MaskedArray(window.data[places], is_gap)
