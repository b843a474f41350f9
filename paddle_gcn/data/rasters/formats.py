"""Open a local raster file with the one reader that its kind has."""

import contextlib
import glob
import importlib.util
import math
import os
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import Image, ImageOps
from scipy import io

from ...checks import PathLike
from ...notices import note, some_of
from ..pictures import is_picture_name, opened_picture, upright
from ..reading import require_fits
from .base import MAX_SCENE_PIXELS, ArrayRaster, Raster, Wanted, require_size
from .geo import TIFF_MARKS, GdalRaster

_DRIVERS = {b"\0\0\0\x0cjP  ": "JP2OpenJPEG", b"EHFA_HEADER_TAG": "HFA"}
_PICTURE_DRIVERS = {b"\x89PNG": "PNG", b"\xff\xd8\xff": "JPEG"}
_WORLD_FILES = (".tfw", ".tifw", ".tiffw", ".pgw", ".pngw", ".jgw", ".jpgw", ".jpegw", ".wld")
_ENVI_DATA = ("", ".img", ".dat", ".raw", ".bin", ".bsq", ".bil", ".bip", ".envi")
_MATLAB_NUMBERS = ("double", "single", "logical", "int", "uint")
_GEO_TAGS, _NODATA_TAG, _ORIENTATION_TAG = (33550, 33922, 34264), 42113, 274


def local_file(source: PathLike) -> tuple[Path, str | None]:
    """The absolute path, and the variable or layer of `file.mat:name` or `file.gpkg:name`."""
    text, part = os.path.expanduser(source), None
    start, _, end = text.rpartition(":")
    if start.lower().endswith((".mat", ".gpkg")) and not os.path.exists(text):
        text, part = start, end
    if os.path.isdir(text):
        raise ValueError(f"{source} is a folder; name the files in it")
    if not os.path.isfile(text):
        raise FileNotFoundError(f"{source} does not exist; only local files are read")
    return Path(os.path.abspath(text)), part


def is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def open_raster(source: Any, wanted: Wanted, name: str = "the array") -> Raster:
    """From a path, or from an array that messages call `name`."""
    if not is_path(source):
        return ArrayRaster(name, source, wanted)
    path, variable = local_file(source)
    with path.open("rb") as file:
        start = file.read(16)
    suffix, raster = path.suffix.lower(), None
    if start.startswith(TIFF_MARKS):
        raster = _tiff(path, wanted)
    elif suffix == ".npy":
        with _reading(path):
            array = np.lib.format.open_memmap(path, "r")
        raster = ArrayRaster(str(path), array, wanted)
    elif suffix == ".mat":
        raster = ArrayRaster(str(path), _matlab(path, variable, wanted), wanted)
    elif driver := _driver(start, _DRIVERS | (_PICTURE_DRIVERS if _has_world_file(path) else {})):
        raster = GdalRaster(path, driver)
    elif is_picture_name(path):
        raster = _picture(path, wanted)
    else:
        raster = _envi(path)
    raster.files = tuple(dict.fromkeys([path, *raster.files]))
    return raster


def _driver(start: bytes, drivers: dict[bytes, str]) -> str | None:
    return next((name for mark, name in drivers.items() if start.startswith(mark)), None)


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    damage = (
        OSError,
        ValueError,
        EOFError,
        IndexError,
        TypeError,
        zlib.error,
        io.matlab.MatReadError,
    )
    try:
        yield
    except damage as error:
        raise ValueError(f"cannot read {path}: {error}") from error


def companions(path: Path, endings: tuple[str, ...]) -> list[Path]:
    """The files that have one of the endings after this one's stem or name, in any case."""
    names = {(start + end).lower() for start in (path.stem, path.name) for end in endings}
    near = sorted(path.parent.glob(f"{glob.escape(path.stem)}*"))
    return [each for each in near if each.name.lower() in names and each.is_file() and each != path]


def _has_world_file(path: Path) -> bool:
    notes = companions(path, (".aux.xml",))
    return bool(companions(path, _WORLD_FILES)) or any(
        b"<GeoTransform>" in each.read_bytes() for each in notes
    )


def _envi(path: Path) -> Raster:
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
    is_envi = header.read_bytes().lstrip().startswith(b"ENVI")
    raster = GdalRaster(data, "ENVI" if is_envi else "EHdr")
    # GDAL would read the missing part as zeros.
    if data.stat().st_size < math.prod(raster.shape) * raster.count * raster.dtype.itemsize:
        raise ValueError(f"{data} is shorter than {header.name} says; copy it again")
    raster.files = data, header
    return raster


def _tiff(path: Path, wanted: Wanted) -> Raster:
    with _reading(path), tifffile.TiffFile(path) as file:
        series, page = file.series[0], file.series[0].keyframe
        sizes, is_one_page, is_raw = series.shape, len(series) == 1, series.dataoffset is not None
        is_placed = any(tag in page.tags for tag in _GEO_TAGS) or _has_world_file(path)
        is_turned = (orientation := page.tags.valueof(_ORIENTATION_TAG, 1)) != 1
        nodata = float(page.tags.valueof(_NODATA_TAG, "nan").replace(",", "."))
        can_decode = page.compression in tifffile.TIFF.DECOMPRESSORS
        colours = page.colormap if page.photometric == tifffile.PHOTOMETRIC.PALETTE else None
        if len(file.series) > 1:
            note(f"{path} holds {len(file.series)} pictures, and only the first is read")
    if is_placed or (is_one_page and not is_turned and importlib.util.find_spec("rasterio")):
        return GdalRaster(path, "GTiff")
    if is_one_page and not can_decode and page.samplesperpixel <= 4:
        if page.samplesperpixel > 1 and page.bitspersample > 8:  # Pillow would keep 8 bits.
            raise ValueError(f"cannot read {path} at its full depth; save it with Deflate")
        return _picture(path, wanted)
    if not can_decode:
        raise ValueError(
            f"{path} has a compression that needs another package; pip install imagecodecs"
        )
    *fewest, height, width = sorted(sizes)
    require_size(path, (height, width), math.prod(fewest))
    with _reading(path):
        # What is compressed is unpacked into a temporary file.
        array = tifffile.memmap(path, mode="r") if is_raw else tifffile.imread(path, out="memmap")
    if array.ndim == 3 and series.axes in ("YXS", "SYX", "CYX"):
        array = upright(array if series.axes == "YXS" else array.transpose(1, 2, 0), orientation)
        wanted = Wanted(array.shape[:2], array.shape[2])
    elif array.ndim == 2:
        array = upright(array, orientation)
    raster = ArrayRaster(str(path), array, wanted, nodata)
    raster.has_alpha = any(page.extrasamples[-1:]) and raster.count > 1
    if colours is not None:
        raster.palette = dict(enumerate(map(tuple, (colours.T >> 8).tolist())))
    return raster


def _picture(path: Path, wanted: Wanted) -> Raster:
    with opened_picture(path, MAX_SCENE_PIXELS) as (stored, _), warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)
        is_lossy = stored.format in ("JPEG", "MPO")
        image = ImageOps.exif_transpose(stored)
    if is_lossy and wanted.is_labels:
        raise ValueError(f"{path} is a JPEG, which blurs the values of labels; save them as PNG")
    palette, is_clear = None, np.zeros((), bool)
    if image.mode == "P" and wanted.is_labels:
        alpha = np.asarray(image.convert("RGBA").getchannel("A"))
        if np.isin(alpha, (0, 255)).all():  # Else its entries are soft edges, and no classes.
            colours = np.reshape(image.getpalette() or [], (-1, 3)).tolist()
            palette, is_clear = dict(enumerate(map(tuple, colours))), alpha == 0
    if palette is None and image.mode[0] not in "IF":
        mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
        image = image.convert(mode + "A" * image.has_transparency_data)
    array = np.atleast_3d(np.ma.MaskedArray(np.asarray(image), is_clear))
    raster = ArrayRaster(str(path), array, Wanted(array.shape[:2], array.shape[2]))
    raster.nodata = image.info.get("transparency") if image.mode[0] == "I" else None
    raster.palette, raster.has_alpha, raster.is_picture = palette, image.mode[-1] == "A", True
    return raster


def _matlab(path: Path, variable: str | None, wanted: Wanted) -> np.ndarray:
    import h5py

    with _reading(path):
        if is_hdf := h5py.is_hdf5(path):  # Version 7.3, which stores the axes in reverse.
            with h5py.File(path) as file:
                own = [
                    key for key in file if isinstance(file.get(key, getlink=True), h5py.HardLink)
                ]
                sizes = {key: file[key].shape[::-1] for key in own if _is_own_array(file[key])}
        else:
            listed = io.whosmat(path)
            sizes = {key: size for key, size, kind in listed if kind.startswith(_MATLAB_NUMBERS)}
    name = _chosen_variable(path, sizes, variable, wanted)
    require_fits(path, 4 * math.prod(sizes[name]))
    with _reading(path):
        if is_hdf:
            with h5py.File(path) as file:
                return file[name][()].T
        return io.loadmat(path, variable_names=[name])[name]


def _is_own_array(item: Any) -> bool:
    """HDF5 can also point into other files."""
    is_numbers = hasattr(item, "is_virtual") and item.dtype.kind in "biuf"
    return is_numbers and not (item.is_virtual or item.external)


def _chosen_variable(
    path: Path, sizes: dict[str, tuple[int, ...]], variable: str | None, wanted: Wanted
) -> str:
    grids = [name for name, size in sizes.items() if len(size) in (2, 3) and sorted(size)[-2] > 1]
    names = [name for name in grids if wanted.band_axes(sizes[name])] or grids
    usual = 2 if wanted.is_labels else 3
    names = [name for name in names if len(sizes[name]) == usual] or names
    if variable:
        names = [name for name in grids if name == variable]
    if len(names) != 1:
        choices = some_of([f"{name} {list(sizes[name])}" for name in grids]) or "no plain array"
        raise ValueError(f"{path} holds {choices}; choose a variable, as in {path.name}:NAME")
    if len(grids) > 1 and not variable:
        note(f"{path}: {names[0]} is taken as the {'labels' if wanted.is_labels else 'scene'}")
    return names[0]
