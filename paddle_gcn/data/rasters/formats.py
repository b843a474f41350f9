"""Open a local raster file with the reader for its format."""

from pathlib import Path

import numpy as np

from .base import ArrayRaster, Raster, RasterRequest
from .envi import open_envi
from .files import find_sidecars, has_world_file, is_path, local_file, reading
from .geo import TIFF_MARKS, GdalRaster
from .pillow import is_picture_name, open_picture
from .tiff import open_tiff
from .values import as_declared

__all__ = ["find_sidecars", "is_path", "is_raster_name", "local_file", "open_raster"]

_TIFF_SUFFIXES = ".tif", ".tiff", ".gtif", ".gtiff", ".geotif", ".geotiff", ".btf", ".tf8"
_SUFFIXES = *_TIFF_SUFFIXES, ".jp2", ".img", ".npy", ".mat", ".bsq", ".bil", ".bip"

# GDAL's drivers, by the signature that a file starts with.
_DRIVERS = {b"\0\0\0\x0cjP  ": "JP2OpenJPEG", b"EHFA_HEADER_TAG": "HFA"}
_PICTURE_DRIVERS = {b"\x89PNG": "PNG", b"\xff\xd8\xff": "JPEG"}


def is_raster_name(path: Path) -> bool:
    """Whether a file that is found in a folder counts as a scene, by its suffix."""
    return is_picture_name(path) or path.suffix.lower() in _SUFFIXES


def open_raster(source: object, wanted: RasterRequest, name: str = "the array") -> Raster:
    """Open a path, or wrap an array. Messages refer to an array as `name`.

    The values are those that a GIS or an image viewer shows, with all bands at full bit depth.
    """
    if not is_path(source):
        return ArrayRaster(name, source, wanted)
    path, variable = local_file(source)
    raster = _stored(path, variable, wanted)
    raster.files = tuple(dict.fromkeys([path, *raster.files]))
    if wanted.raw:
        return raster
    return as_declared(raster, wanted.is_labels)


def _stored(path: Path, variable: str | None, wanted: RasterRequest) -> Raster:
    """The raster with its stored values. The file's first bytes or its suffix give the format."""
    with reading(path), path.open("rb") as file:
        start = file.read(16)
    if start.startswith(TIFF_MARKS):
        return open_tiff(path, wanted)
    if path.suffix.lower() == ".npy":
        with reading(path):
            array = np.lib.format.open_memmap(path, "r")
        return ArrayRaster(str(path), array, wanted)
    if path.suffix.lower() == ".mat":
        from .matlab import read_matlab  # SciPy's readers are slow to import.

        return ArrayRaster(str(path), read_matlab(path, variable, wanted), wanted)
    for mark, driver in _DRIVERS.items():
        if start.startswith(mark):
            return GdalRaster(path, driver)
    for mark, driver in _PICTURE_DRIVERS.items():
        if start.startswith(mark) and not wanted.is_picture and has_world_file(path):
            return GdalRaster(path, driver)
    if wanted.is_picture or is_picture_name(path):
        return open_picture(path, wanted)
    return open_envi(path)
