"""Raw values with a header file beside them, as ENVI and ESRI write them."""

import math
import re
from pathlib import Path

from ...notices import some_of
from .base import Raster
from .files import companions
from .geo import GdalRaster

_ENVI_DATA = ("", ".img", ".dat", ".raw", ".bin", ".bsq", ".bil", ".bip", ".envi")
_OFFSET = re.compile(rb"(?im)^\s*(?:header offset\s*=|skipbytes)\s*(\d+)")


def open_envi(path: Path) -> Raster:
    is_header = path.suffix.lower() == ".hdr"
    others = companions(path, _ENVI_DATA if is_header else (".hdr",))
    if is_header and len(others) != 1:
        found = some_of([each.name for each in others]) or "none"
        raise ValueError(f"{path} needs one data file beside it, and has {found}; name that file")
    if not others:
        raise ValueError(
            f"{path} is no raster that can be read; use TIFF, JPEG 2000, ENVI with its .hdr, "
            "Erdas .img, PNG, JPEG, .npy or .mat"
        )
    data, header = (others[0], path) if is_header else (path, others[0])
    text = header.read_bytes()
    raster = GdalRaster(data, "ENVI" if text.lstrip().startswith(b"ENVI") else "EHdr")
    size = math.prod(raster.shape) * raster.count * raster.dtype.itemsize
    offset = _OFFSET.search(text)
    if offset:
        size += int(offset[1])
    if data.stat().st_size < size:  # GDAL would read the missing part as zeros.
        raise ValueError(f"{data} is shorter than {header.name} says; copy it again")
    raster.files = data, header
    raster.bad_bands = _bad_bands(raster)
    return raster


def _bad_bands(raster: GdalRaster) -> tuple[int, ...]:
    """The header's bad band list has 0 for each."""
    marks = re.findall(r"\d[\d.]*(?:[eE][-+]?\d+)?", raster.file.tags(ns="ENVI").get("bbl", ""))
    if len(marks) != raster.count:
        return ()
    return tuple(band for band, mark in enumerate(marks) if float(mark) == 0)
