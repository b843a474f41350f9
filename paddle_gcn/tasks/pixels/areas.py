"""The area of pixels on the ground. Most projections stretch it, and degrees have no one size."""

import numpy as np
from scipy import ndimage

from ...data.rasters.base import Georeference, Shape
from ...data.rasters.geo import applied, gdal, moved

_EQUATORIAL_RADIUS = 6_378_137.0  # Of WGS 84, in metres.
_ECCENTRICITY_SQUARED = 6.69437999014e-3
_MOST_KNOTS = 65  # Along a side. Areas change smoothly, so the rest is interpolated.
_REACH = 0.25  # In pixels, from a centre to where its sides are measured.
_MOST_LATITUDE = 95  # The pixels of a global grid may be centred on a pole, and reach past it.
_NEGLIGIBLE = 0.0025  # A little more than UTM stretches an area within its zone.


def uniform_pixel_area(place: Georeference | None, shape: Shape) -> float | None:
    """A pixel's size in the CRS, in square metres, if that is its ground area everywhere."""
    if not (place and place.crs and place.crs.is_projected):
        return None
    nominal = abs(place.transform.determinant) * place.crs.linear_units_factor[1] ** 2
    true = _measured(place, _knots(range(shape[0])), _knots(range(shape[1])))
    return nominal if (abs(true - nominal) <= _NEGLIGIBLE * nominal).all() else None


def ground_areas(place: Georeference | None, rows: range, columns: range) -> np.ndarray:
    """`[h, w]` square metres on the WGS 84 ellipsoid, or NaN where a pixel has no place on it."""
    if not (place and place.crs and (place.crs.is_projected or place.crs.is_geographic)):
        return np.broadcast_to(np.nan, (len(rows), len(columns)))
    areas = _measured(place, _knots(rows), _knots(columns))
    zoom = len(rows) / areas.shape[0], len(columns) / areas.shape[1]
    return ndimage.zoom(areas, zoom, order=1, mode="nearest")


def _knots(pixels: range) -> np.ndarray:
    return np.linspace(pixels[0], pixels[-1], min(len(pixels), _MOST_KNOTS)) + 0.5


def _measured(place: Georeference, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The parallelogram that a pixel's sides span in space, which knows no pole or date line."""
    x, y = np.meshgrid(columns, rows)
    try:
        across = _in_space(place, x + _REACH, y) - _in_space(place, x - _REACH, y)
        down = _in_space(place, x, y + _REACH) - _in_space(place, x, y - _REACH)
    except ValueError:  # The CRS is not of the Earth, or the grid reaches past its edge.
        return np.full(x.shape, np.nan)
    return np.linalg.norm(np.cross(across, down), axis=-1) / (2 * _REACH) ** 2


def _in_space(place: Georeference, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """`[..., 3]` metres from the centre of the Earth."""
    with gdal("cannot measure areas") as rasterio:
        wgs84 = rasterio.crs.CRS.from_epsg(4326)
    degrees = np.array(moved(*applied(place.transform, x, y), place.crs, wgs84))
    is_on_earth = np.isfinite(degrees[0]) & (abs(degrees[1]) <= _MOST_LATITUDE)
    longitude, latitude = np.radians(np.where(is_on_earth, degrees, np.nan))
    normal = _EQUATORIAL_RADIUS / np.sqrt(1 - _ECCENTRICITY_SQUARED * np.sin(latitude) ** 2)
    from_axis = normal * np.cos(latitude)
    height = normal * (1 - _ECCENTRICITY_SQUARED) * np.sin(latitude)
    return np.stack([from_axis * np.cos(longitude), from_axis * np.sin(longitude), height], axis=-1)
