"""The ENVI and ESRI formats: a file of raw values, and a `.hdr` file that describes them."""

import math
import re
from pathlib import Path

from ...notices import some_of
from .base import Raster
from .files import find_sidecars
from .geo import GdalRaster

_ENVI_DATA = ("", ".img", ".dat", ".raw", ".bin", ".bsq", ".bil", ".bip", ".envi")
_OFFSET = re.compile(rb"(?im)^\s*(?:header offset\s*=|skipbytes)\s*(\d+)")


def open_envi(path: Path) -> Raster:
    if path.suffix.lower() == ".hdr":
        header = path
        data = _data_file(header)
    else:
        data = path
        header = _header_file(data)
    text = header.read_bytes()
    driver = "ENVI" if text.lstrip().startswith(b"ENVI") else "EHdr"
    raster = GdalRaster(data, driver)
    size = math.prod(raster.shape) * raster.count * raster.dtype.itemsize
    offset = _OFFSET.search(text)
    if offset:
        size += int(offset[1])
    if data.stat().st_size < size:  # GDAL would read the missing part as zeros.
        raise ValueError(f"{data} is shorter than {header.name} says; copy it again")
    raster.files = data, header
    raster.bad_bands = _bad_bands(raster)
    return raster


def _data_file(header: Path) -> Path:
    files = find_sidecars(header, _ENVI_DATA)
    if len(files) != 1:
        found = some_of([each.name for each in files]) or "none"
        raise ValueError(f"{header} needs one data file beside it, and has {found}; name that file")
    return files[0]


def _header_file(data: Path) -> Path:
    """ENVI is the last format that is tried, so a file without a header is of no known format."""
    headers = find_sidecars(data, (".hdr",))
    if not headers:
        raise ValueError(
            f"{data} is not in a supported raster format; use TIFF, JPEG 2000, ENVI with its .hdr, "
            "Erdas .img, PNG, JPEG, .npy or .mat"
        )
    return headers[0]


def _bad_bands(raster: GdalRaster) -> tuple[int, ...]:
    """The indices of the bands that have 0 in the header's bad band list, `bbl`."""
    marks = re.findall(r"\d[\d.]*(?:[eE][-+]?\d+)?", raster.file.tags(ns="ENVI").get("bbl", ""))
    if len(marks) != raster.count:
        return ()
    return tuple(band for band, mark in enumerate(marks) if float(mark) == 0)
