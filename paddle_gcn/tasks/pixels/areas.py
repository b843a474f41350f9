"""The ground area of pixels, which varies over a scene in most coordinate reference systems."""

import numpy as np
from scipy import ndimage

from ...data.rasters.base import Georeference, Shape
from ...data.rasters.geo import apply_affine, gdal, reproject

_EQUATORIAL_RADIUS = 6_378_137.0  # Of WGS 84, in metres.
_ECCENTRICITY_SQUARED = 6.69437999014e-3
_MAX_KNOTS = 65  # Pixels that are measured along a side. The others are interpolated.
_STEP = 0.25  # Of the central differences, in pixels.
_MAX_LATITUDE = 95  # The pixels of a global grid may be centred on a pole, and reach past it.
_NEGLIGIBLE = 0.0025  # A little more than UTM stretches an area within its zone.


def uniform_pixel_area(georef: Georeference | None, shape: Shape) -> float | None:
    """A pixel's size in the CRS, in square metres, if that is its ground area everywhere."""
    if not (georef and georef.crs and georef.crs.is_projected):
        return None
    nominal = abs(georef.transform.determinant) * georef.crs.linear_units_factor[1] ** 2
    true = _measured(georef, _knots(range(shape[0])), _knots(range(shape[1])))
    return nominal if (abs(true - nominal) <= _NEGLIGIBLE * nominal).all() else None


def ground_areas(georef: Georeference | None, rows: range, columns: range) -> np.ndarray:
    """`[h, w]` square metres on the WGS 84 ellipsoid, or NaN where a pixel does not lie on it."""
    if not (georef and georef.crs and (georef.crs.is_projected or georef.crs.is_geographic)):
        return np.broadcast_to(np.nan, (len(rows), len(columns)))
    areas = _measured(georef, _knots(rows), _knots(columns))
    zoom = len(rows) / areas.shape[0], len(columns) / areas.shape[1]
    return ndimage.zoom(areas, zoom, order=1, mode="nearest")


def _knots(pixels: range) -> np.ndarray:
    return np.linspace(pixels[0], pixels[-1], min(len(pixels), _MAX_KNOTS)) + 0.5


def _measured(georef: Georeference, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The area that a pixel's sides span in 3-D, where poles and the date line are not special."""
    x, y = np.meshgrid(columns, rows)
    try:
        across = _geocentric(georef, x + _STEP, y) - _geocentric(georef, x - _STEP, y)
        down = _geocentric(georef, x, y + _STEP) - _geocentric(georef, x, y - _STEP)
    except ValueError:  # The CRS is not of the Earth, or the grid reaches past its edge.
        return np.full(x.shape, np.nan)
    return np.linalg.norm(np.cross(across, down), axis=-1) / (2 * _STEP) ** 2


def _geocentric(georef: Georeference, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """`[..., 3]` Cartesian coordinates in metres, with the origin at the centre of the Earth."""
    with gdal("cannot measure areas") as rasterio:
        wgs84 = rasterio.crs.CRS.from_epsg(4326)
    degrees = np.array(reproject(*apply_affine(georef.transform, x, y), georef.crs, wgs84))
    is_on_earth = np.isfinite(degrees[0]) & (abs(degrees[1]) <= _MAX_LATITUDE)
    longitude, latitude = np.radians(np.where(is_on_earth, degrees, np.nan))
    normal = _EQUATORIAL_RADIUS / np.sqrt(1 - _ECCENTRICITY_SQUARED * np.sin(latitude) ** 2)
    from_axis = normal * np.cos(latitude)
    height = normal * (1 - _ECCENTRICITY_SQUARED) * np.sin(latitude)
    return np.stack([from_axis * np.cos(longitude), from_axis * np.sin(longitude), height], axis=-1)
