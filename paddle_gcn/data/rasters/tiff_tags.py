"""What the tags of a TIFF declare about its bands."""

from xml.etree import ElementTree

import numpy as np
import tifffile

from .base import Colour, ScaleAndOffset, band_names

_GDAL_METADATA = 42112
_GDAL_NODATA = 42113


def nodata(page: tifffile.TiffPage) -> float:
    return float(page.tags.valueof(_GDAL_NODATA, "nan").replace(",", "."))


def palette(page: tifffile.TiffPage) -> dict[int, Colour] | None:
    colours = page.colormap
    if page.photometric != tifffile.PHOTOMETRIC.PALETTE or colours is None:
        return None
    if colours.max() > 255:  # The standard has 16 bits, but some programs write only 8.
        colours = colours // np.uint16(256)
    return dict(enumerate(map(tuple, colours.T.tolist())))


def inverted_from(page: tifffile.TiffPage) -> float | None:
    """The value of black, if 0 is white."""
    if page.tags.valueof("PhotometricInterpretation") != tifffile.PHOTOMETRIC.MINISWHITE:
        return None
    kind = np.dtype(page.dtype).kind
    if kind == "f":
        return float(np.max(page.tags.valueof("SMaxSampleValue", 1)))
    if kind == "i":
        return 2 ** (page.bitspersample - 1) - 1
    return 2**page.bitspersample - 1


def scaling(page: tifffile.TiffPage, count: int) -> ScaleAndOffset:
    scales = _gdal_items(page, "scale")
    offsets = _gdal_items(page, "offset")
    return ScaleAndOffset(
        [float(scales.get(band, 1)) for band in range(count)],
        [float(offsets.get(band, 0)) for band in range(count)],
    )


def names(file: tifffile.TiffFile, count: int) -> list[str] | None:
    """The band names from the metadata of OME, ImageJ or GDAL."""
    series = file.series[0]
    found: list[str | None]
    if series.kind == "ome":
        pixels = ElementTree.fromstring(file.ome_metadata or "").iterfind(".//{*}Pixels")
        found = [channel.get("Name") for channel in next(pixels).iterfind("{*}Channel")]
    elif series.kind == "imagej" and "C" in series.axes:
        found = list((file.imagej_metadata or {}).get("Labels", []))
    else:
        descriptions = _gdal_items(series.keyframe, "description")
        found = [descriptions.get(band) for band in range(count)]
    return band_names(found) if len(found) == count else None


def _gdal_items(page: tifffile.TiffPage, role: str) -> dict[int, str]:
    """The items of GDAL's metadata tag that have this role, by the index of their band."""
    text = page.tags.valueof(_GDAL_METADATA)
    if not text:
        return {}
    items = ElementTree.fromstring(text).iterfind(f"Item[@role='{role}'][@sample]")
    return {int(item.attrib["sample"]): item.text for item in items if item.text}
