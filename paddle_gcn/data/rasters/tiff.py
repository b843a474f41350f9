"""Read a TIFF, whose samples and pages both become bands.

tifffile can read any TIFF. GDAL is preferred for a scene or labels with one page, because it
decodes them window by window and reads their sidecar files.
"""

import importlib.util
import math
from pathlib import Path

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage, TiffPageSeries

from ...notices import note
from ..reading import require_fits
from . import tiff_tags
from .base import ArrayRaster, Raster, RasterRequest, bands_last, require_size
from .files import has_world_file, reading
from .geo import GdalRaster
from .pillow import open_picture, upright

_GEO_TAGS = (33550, 33922, 34264)
_MAX_BYTES_IN_MEMORY = 64 << 20
_OTHER_COLOURS = (PHOTOMETRIC.SEPARATED, PHOTOMETRIC.CIELAB, PHOTOMETRIC.YCBCR)


def open_tiff(path: Path, wanted: RasterRequest) -> Raster:
    with reading(path):
        file = TiffFile(path)
    with file:
        with reading(path):
            parts = _parts(path, file, wanted)
            page = parts[0].keyframe
        is_georeferenced = not wanted.is_picture and _is_georeferenced(path, page)
        is_one_page = len(parts) == 1 and parts[0].size == page.size
        if is_georeferenced and (is_one_page or wanted.shallow):
            return _by_gdal(path, file, wanted)
        if is_one_page and not wanted.is_picture and _suits_gdal(page):
            return _by_gdal(path, file, wanted)
        if is_one_page and _needs_pillow(page, wanted):
            return open_picture(path, wanted)
        raster = _by_tifffile(path, file, parts, wanted, is_georeferenced)
    if is_georeferenced:
        raster.georeference = GdalRaster(path, "GTiff").georeference
    return raster


def _parts(path: Path, file: TiffFile, wanted: RasterRequest) -> list[TiffPageSeries]:
    """The image series that hold the bands. Masks and overviews are skipped."""
    first, *others = file.series
    others = [each for each in others if not (each.keyframe.is_mask or each.keyframe.is_reduced)]
    # Pages that were written one by one are series of one shape. In OME, each is a new specimen.
    are_alike = all(each.shape == first.shape and each.dtype == first.dtype for each in others)
    if are_alike and first.kind != "ome" and not wanted.shallow:
        return [first, *others]
    if others:
        subject = "a TIFF" if wanted.is_picture else path
        note(f"{subject} holds {len(others) + 1} images, and only the first is read")
    return [first]


def _is_georeferenced(path: Path, page: TiffPage) -> bool:
    return any(tag in page.tags for tag in _GEO_TAGS) or has_world_file(path)


def _orientation(page: TiffPage) -> int:
    return page.tags.valueof("Orientation", 1)


def _suits_gdal(page: TiffPage) -> bool:
    """Whether GDAL is installed and can be used. It ignores the orientation tag."""
    return _orientation(page) == 1 and importlib.util.find_spec("rasterio") is not None


def _needs_pillow(page: TiffPage, wanted: RasterRequest) -> bool:
    """Whether Pillow must convert the samples to the greyscale or RGB that a viewer shows."""
    if page.bitspersample > 8 or page.samplesperpixel > 4:
        return False
    if page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG:
        return False
    if page.photometric in _OTHER_COLOURS or page.compression not in tifffile.TIFF.DECOMPRESSORS:
        return True
    is_premultiplied = page.samplesperpixel == 4 and page.extrasamples == (EXTRASAMPLE.ASSOCALPHA,)
    has_few_levels = page.samplesperpixel == 1 and page.bitspersample in (1, 2, 4)
    return wanted.is_picture and (is_premultiplied or has_few_levels)


def _by_gdal(path: Path, file: TiffFile, wanted: RasterRequest) -> Raster:
    raster = GdalRaster(path, "GTiff")
    with reading(path):
        page = file.series[0].keyframe
        raster.names = raster.names or tiff_tags.names(file, raster.count)
        raster.inverted_from = tiff_tags.inverted_from(page)
    # GDAL invents a palette for WhiteIsZero and 1-bit files, although they are greyscale.
    is_grey = raster.inverted_from is not None or page.bitspersample == 1
    if is_grey and page.photometric != PHOTOMETRIC.PALETTE and not wanted.is_labels:
        raster.palette = None
    return raster


def _by_tifffile(
    path: Path,
    file: TiffFile,
    parts: list[TiffPageSeries],
    wanted: RasterRequest,
    is_georeferenced: bool,
) -> Raster:
    page = parts[0].keyframe
    sizes = [len(parts), *parts[0].shape]
    axes = "I" + parts[0].axes
    # Drop the axes of length 1, except for the rows and the columns.
    kept = [index for index, axis in enumerate(axes) if sizes[index] > 1 or axis in "YX"]
    sizes = [sizes[index] for index in kept]
    axes = "".join(axes[index] for index in kept)
    # tifffile writes an array without named axes as it is, so its channels may be first or last.
    is_unnamed = axes == "QYX" or (wanted.shallow and axes in ("IYX", "ZYX", "TYX"))
    _require_size(path, sizes, axes, is_unnamed, wanted)
    with reading(path):
        array = _values(path, parts).reshape(sizes)
        nodata = tiff_tags.nodata(page)
    if is_unnamed:
        array = ArrayRaster(str(path), array, wanted).array
    else:
        array = np.moveaxis(array, (axes.index("Y"), axes.index("X")), (0, 1))
        array = array.reshape(*array.shape[:2], -1)
    with reading(path):
        array = _masked(array, file)
    if not is_georeferenced:
        array = upright(array, _orientation(page))
    raster = bands_last(path, array, nodata)
    bands_are_samples = raster.count > 1 and raster.count == page.samplesperpixel
    raster.has_alpha = bands_are_samples and any(page.extrasamples[-1:])
    raster.stack_axis = _stack_axis(axes)
    with reading(path):
        raster.names = tiff_tags.names(file, raster.count)
        raster.palette = tiff_tags.palette(page)
        raster.scaling = tiff_tags.scaling(page, raster.count)
        raster.inverted_from = tiff_tags.inverted_from(page)
    return raster


def _require_size(
    path: Path, sizes: list[int], axes: str, is_unnamed: bool, wanted: RasterRequest
) -> None:
    """Check the size that the header gives, before anything is decoded."""
    if "Y" not in axes or "X" not in axes:
        raise ValueError(f"{path} has the axes {axes}, and a raster needs Y and X")
    if is_unnamed:
        _, height, width = sorted(sizes)
    else:
        height = sizes[axes.index("Y")]
        width = sizes[axes.index("X")]
    require_size(path, (height, width), math.prod(sizes) // max(1, height * width))
    if wanted.is_picture:
        require_fits(path, 4 * math.prod(sizes))


def _values(path: Path, parts: list[TiffPageSeries]) -> np.ndarray:
    first = parts[0]
    if first.kind == "ome" and any(page is None for page in first):  # They would be read as 0.
        raise ValueError("some of its pages are missing, or are stored in missing files")
    if len(parts) > 1:
        require_fits("it", len(parts) * first.nbytes)
        array = np.stack([each.asarray() for each in parts])
    elif first.nbytes <= _MAX_BYTES_IN_MEMORY:
        array = first.asarray()
    elif first.dataoffset is not None:
        array = tifffile.memmap(path, mode="r")
    else:
        array = first.asarray(out="memmap")  # It is unpacked into a temporary file.
    if array.dtype == bool:
        return array.astype(np.uint8)
    return array


def _masked(array: np.ndarray, file: TiffFile) -> np.ndarray:
    """Apply the file's mask page, if it has one. In it, 0 means nodata."""
    for series in file.series[1:]:
        if series.keyframe.is_mask and series.shape == array.shape[:2]:
            is_nodata = series.asarray()[..., None] == 0
            return np.ma.MaskedArray(array, np.broadcast_to(is_nodata, array.shape))
    return array


def _stack_axis(axes: str) -> str | None:
    for axis in "ZT":
        if axis in axes:
            return axis
    if "S" in axes and len(axes) > 3:
        return "page"
    return None
