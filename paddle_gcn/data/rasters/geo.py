"""Rasters that GDAL reads, and nearest-neighbour resampling onto another grid."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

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
    nodata_mask,
    require_size,
    size_text,
)

if TYPE_CHECKING:
    from rasterio import CRS, Affine

TIFF_MARKS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

# GDAL's cache holds a row of our tiles of a striped Sentinel-2 file, so no strip is decoded twice.
_CACHE_BYTES = 384 << 20
# Every 16th pixel is reprojected exactly. In between, linear interpolation is accurate enough.
_KNOT_SPACING = 16
_WINDOW_SIDE = 2048


@contextlib.contextmanager
def gdal(failure: str, **options: object) -> Iterator[ModuleType]:
    """Yield rasterio with a bounded cache. Its errors become a ValueError about `failure`."""
    require_extra("geo", "rasterio")
    import rasterio

    with rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES, **options), warnings.catch_warnings():
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        try:
            yield rasterio
        except Exception as error:
            # GDAL's exceptions have no public base class, so they are known by their module.
            if not type(error).__module__.startswith("rasterio"):
                raise
            raise ValueError(f"{failure}: {error.__cause__ or error}") from error


class GdalRaster(Raster):
    """A file that is read window by window, with the named GDAL driver and no other."""

    def __init__(self, path: Path, driver: str) -> None:
        self.name = str(path)
        _require_tiff_sidecars(path)
        with gdal(f"cannot read {path}") as rasterio:
            file = rasterio.open(path, driver=driver)
            self.file = file
            self.shape = file.shape
            self.count = file.count
            require_size(path, self.shape, self.count)
            if len(set(file.dtypes)) != 1 or "complex" in file.dtypes[0]:
                raise ValueError(f"{path} needs bands of one real type, and has {file.dtypes}")
            self.dtype = np.dtype(file.dtypes[0])
            self.files = (path,)
            self.names = band_names(file.descriptions)
            self.scaling = ScaleAndOffset(file.scales, file.offsets)
            if not file.transform.is_identity:
                self.georeference = Georeference(file.crs or None, file.transform)
            elif file.gcps[0] or file.rpcs:
                note(
                    f"{path} is georeferenced by ground control points, which a map does not keep; "
                    "warp it to a regular grid first"
                )
            self.has_alpha = self.count > 1 and file.colorinterp[-1].name == "alpha"
            if file.colorinterp[0].name == "palette":
                self.palette = {value: rgba[:3] for value, rgba in file.colormap(1).items()}
            self.has_mask = [flag.name for flag in file.mask_flag_enums[0]] == ["per_dataset"]

    def read(self, rows: slice, columns: slice, step: int = 1) -> np.ma.MaskedArray:
        if step > 1:
            # Row by row, since GDAL's subsampling takes other pixels, or an overview's averages.
            row_ranges = [(row, row + 1) for row in range(rows.start, rows.stop, step)]
        else:
            row_ranges = [(rows.start, rows.stop)]
        windows = [(row_range, (columns.start, columns.stop)) for row_range in row_ranges]

        def joined(read: Callable[..., np.ndarray]) -> np.ndarray:
            parts = [np.ascontiguousarray(read(window=each)[..., ::step]) for each in windows]
            if len(parts) == 1:
                return parts[0]
            return np.concatenate(parts, axis=1)

        with gdal(f"cannot read {self.name}"):
            values = joined(self.file.read)
            is_nodata = np.stack(list(map(nodata_mask, values, self.file.nodatavals)))
            if self.has_mask:
                is_nodata |= joined(lambda window: self.file.read_masks([1], window=window)) == 0
        return np.ma.MaskedArray(values.transpose(1, 2, 0), is_nodata.transpose(1, 2, 0))


def _require_tiff_sidecars(path: Path) -> None:
    """GDAL opens .msk and .ovr sidecars with any driver, and some drivers fetch URLs."""
    names = {f"{path.name.lower()}.{end}" for end in ("msk", "ovr")}
    for other in path.parent.iterdir():
        if other.name.lower() in names:
            with other.open("rb") as file:
                if file.read(4) not in TIFF_MARKS:
                    raise ValueError(
                        f"{other} is a sidecar file of {path.name}, but is not a TIFF; remove it"
                    )


def apply_affine(transform: Affine, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Apply an affine transform. The versions of `affine` disagree on the operator for this."""
    a, b, c, d, e, f = transform[:6]
    return a * x + b * y + c, d * x + e * y + f


def reproject(
    x: np.ndarray, y: np.ndarray, source: CRS | None, target: CRS | None
) -> tuple[np.ndarray, np.ndarray]:
    """Reproject points from one CRS to another. If either is unknown, they stay unchanged."""
    if not (source and target) or source == target:
        return x, y
    with gdal(f"cannot convert from {crs_text(source)} to {crs_text(target)}"):
        from rasterio import warp

        new_x, new_y = warp.transform(source, target, x.ravel(), y.ravel())
    return np.reshape(new_x, x.shape), np.reshape(new_y, y.shape)


def crs_text(crs: CRS | None) -> str:
    return crs.to_string()[:60] if crs else "no CRS"


def extent_text(x: np.ndarray, y: np.ndarray, crs: CRS | None) -> str:
    return f"x {x.min():.8g} to {x.max():.8g}, y {y.min():.8g} to {y.max():.8g} ({crs_text(crs)})"


def _points_over(shape: Shape) -> tuple[np.ndarray, ...]:
    """The columns and rows of 9×9 points that cover a grid, including its edges."""
    return np.meshgrid(np.linspace(0, shape[1], 9), np.linspace(0, shape[0], 9))


def _outline(shape: Shape, georeference: Georeference) -> tuple[np.ndarray, np.ndarray]:
    return apply_affine(georeference.transform, *_points_over(shape))


def no_overlap(name: str, extent: str, shape: Shape, georeference: Georeference) -> ValueError:
    """The error for a file that covers `extent`, which lies outside the scene."""
    return ValueError(
        f"{name} does not overlap the scene: it covers {extent}, and the scene "
        f"{extent_text(*_outline(shape, georeference), georeference.crs)}; check the CRS of both"
    )


def finest(rasters: Sequence[Raster]) -> Raster:
    """The raster with the highest resolution. Among equal ones, it is the first."""
    best = rasters[0]
    if len(rasters) == 1 or not best.georeference:
        return best
    crs = best.georeference.crs
    for raster in rasters[1:]:
        # The 5% margin allows for the small change in area that another CRS causes.
        if raster.georeference and _pixel_area(raster, crs) < 0.95 * _pixel_area(best, crs):
            best = raster
    return best


def _pixel_area(raster: Raster, crs: CRS | None) -> float:
    """The area of the central pixel, in the units of `crs`."""
    assert raster.georeference
    columns = raster.shape[1] / 2 + np.array([0, 1, 0])
    rows = raster.shape[0] / 2 + np.array([0, 0, 1])
    try:
        x, y = reproject(
            *apply_affine(raster.georeference.transform, columns, rows),
            raster.georeference.crs,
            crs,
        )
    except ValueError:  # `on_grid` will report that the raster does not overlap the scene.
        return np.inf
    return float(abs((x[1] - x[0]) * (y[2] - y[0]) - (x[2] - x[0]) * (y[1] - y[0])))


def on_grid(raster: Raster, shape: Shape, georeference: Georeference | None) -> Raster:
    """Align a raster with a scene's grid, by resampling it if necessary."""
    if not (raster.georeference and georeference):
        if raster.shape != shape:
            advice = "give both the same size, or georeference both"
            if raster.shape == shape[::-1]:
                advice = "one is rotated or transposed, as a photo is by its EXIF orientation"
            raise ValueError(
                f"{raster.name} has {size_text(raster.shape)} pixels (rows × columns), and the "
                f"scene has {size_text(shape)}; {advice}"
            )
        if raster.georeference or georeference:
            note(
                f"only one of {raster.name} and the scene is georeferenced, so they are matched "
                "pixel by pixel"
            )
        return raster
    if bool(raster.georeference.crs) != bool(georeference.crs):
        note(f"only one of {raster.name} and the scene has a CRS, which is used for both")
    resampled = _Resampled(raster, shape, georeference)
    x, y = _points_over(shape)
    columns, rows = resampled.in_source(x, y)
    largest_shift = max(abs(columns - x).max(), abs(rows - y).max())  # In pixels.
    if raster.shape == shape and largest_shift < 0.01:
        return raster
    height, width = raster.shape
    columns_overlap = columns.max() > 0 and columns.min() < width
    rows_overlap = rows.max() > 0 and rows.min() < height
    if not (columns_overlap and rows_overlap):
        extent = extent_text(*_outline(raster.shape, raster.georeference), raster.georeference.crs)
        raise no_overlap(raster.name, extent, shape, georeference)
    note(f"{raster.name} has another grid or CRS, so it is resampled by nearest neighbour")
    return resampled


class _Resampled(Raster):
    """A raster on another grid, by nearest-neighbour resampling.

    GDAL's warper is not used, because it treats a fourth uint8 band as a mask, fills with 0 if the
    file declares no nodata value, and cannot read the pages of a TIFF as bands.
    """

    def __init__(self, source: Raster, shape: Shape, georeference: Georeference) -> None:
        assert source.georeference
        self.describe_as(source)
        self.source = source
        self.source_georeference = source.georeference
        self.target_georeference = georeference
        self.shape = shape
        self.georeference = georeference

    def in_source(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The source's column and row for each point `(x, y)` of the new grid."""
        try:
            ground = reproject(
                *apply_affine(self.target_georeference.transform, x, y),
                self.target_georeference.crs,
                self.source_georeference.crs,
            )
        except ValueError as error:
            extent = extent_text(
                *_outline(self.source.shape, self.source_georeference), self.source_georeference.crs
            )
            raise no_overlap(self.name, extent, self.shape, self.target_georeference) from error
        return apply_affine(~self.source_georeference.transform, *ground)

    def read(self, rows: slice, columns: slice, step: int = 1) -> np.ma.MaskedArray:
        y = np.arange(rows.start, rows.stop, step) + 0.5  # The centres of the pixels.
        x = np.arange(columns.start, columns.stop, step) + 0.5
        is_rotated = any(
            each.transform.b or each.transform.d
            for each in (self.source_georeference, self.target_georeference)
        )
        if self.source_georeference.crs == self.target_georeference.crs and not is_rotated:
            # Rows and columns are then independent, so one of each is enough.
            _, source_rows = self.in_source(x[:1], y[:, None])
            source_columns, _ = self.in_source(x[None], y[:1])
        else:
            knots = np.meshgrid(_knots(x, step), _knots(y, step))
            knot_columns, knot_rows = self.in_source(*knots)
            zoom = len(y) / knot_rows.shape[0], len(x) / knot_rows.shape[1]
            source_rows = ndimage.zoom(knot_rows, zoom, order=1, mode="nearest")
            source_columns = ndimage.zoom(knot_columns, zoom, order=1, mode="nearest")
        return self._at(_pixel_index(source_rows), _pixel_index(source_columns))

    def _at(self, rows: np.ndarray, columns: np.ndarray) -> np.ma.MaskedArray:
        """The source's values at these indices, which broadcast to the shape of the result."""
        height, width = self.source.shape
        near_rows = rows.clip(0, height - 1)
        near_columns = columns.clip(0, width - 1)
        top = int(near_rows.min())
        bottom = int(near_rows.max()) + 1
        left = int(near_columns.min())
        right = int(near_columns.max()) + 1
        if (bottom - top) * (right - left) > _WINDOW_SIDE**2:
            # The source window is too large to read at once, so halve the longer side.
            size = np.broadcast_shapes(rows.shape, columns.shape)
            axis = int(np.argmax(size))
            row_halves = np.array_split(np.broadcast_to(rows, size), 2, axis)
            column_halves = np.array_split(np.broadcast_to(columns, size), 2, axis)
            return np.ma.concatenate(list(map(self._at, row_halves, column_halves)), axis)
        window = self.source.read(slice(top, bottom), slice(left, right))
        indices = near_rows - top, near_columns - left
        is_outside = (rows != near_rows) | (columns != near_columns)
        is_nodata = np.ma.getmaskarray(window)[indices] | is_outside[..., None]
        return np.ma.MaskedArray(window.data[indices], is_nodata)


def _knots(centres: np.ndarray, step: int) -> np.ndarray:
    """The positions along one axis that are reprojected exactly."""
    count = min(len(centres), len(centres) * step // _KNOT_SPACING + 2)
    return np.linspace(centres[0], centres[-1], count)


def _pixel_index(coordinates: np.ndarray) -> np.ndarray:
    # The small shift keeps rounding errors from choosing the side for a point on a pixel's edge.
    return np.floor(coordinates + 1e-6).astype(np.int64)
