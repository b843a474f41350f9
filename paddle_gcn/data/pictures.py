"""Decide a picture's orientation, bands and value of white, whatever its source."""

import contextlib
import math
import re
import sys
import warnings
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import tifffile
from msgspec import Meta, Struct
from msgspec.structs import replace
from PIL import ExifTags, Image, ImageOps

from ..notices import note
from .reading import MAX_PIXELS, MAX_SIDE, require_fits

PICTURE_SUFFIX = r"(?i:\.(?:png|jpe?g|jfif|bmp|gif|tiff?|webp|p[bgp]m|jpe|mpo|pnm|avif|hei[cf]))"

_FORMATS = "PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "PPM"  # EPS would run a program.
_DAMAGE = OSError, ValueError, SyntaxError, IndexError, zlib.error, Image.DecompressionBombError
_OVERSHOOT = 0.35  # Cubic resampling leaves values this far outside the range.
_DARKEST = 32  # Fractions that stay below this are not on a scale of 255.


class Decoding(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How stored values become bytes. A run stores it. What is None is decided by the pictures."""

    white: Annotated[float, Meta(gt=0)] | None = None
    bands: Annotated[int, Meta(ge=1)] | None = None  # With 1 or 3, one more band is transparency.
    whites: tuple[float, ...] = ()  # If given, pictures take the first that holds their values.


def picture_size(picture: Any, how: Decoding) -> tuple[int, int]:
    """The upright height and width."""
    values = deep_values(picture, how)
    if values is not None:
        return values.shape[0], values.shape[1]
    if isinstance(picture, Image.Image):
        return picture.height, picture.width
    with opened_picture(picture) as (_, size):
        return size


def is_picture_name(path: Path) -> bool:
    return bool(re.fullmatch(PICTURE_SUFFIX, path.suffix))


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except Image.UnidentifiedImageError as error:
        raise ValueError(f"{path} is no picture that can be read; use PNG or JPEG") from error
    except _DAMAGE as error:
        cause = getattr(error, "strerror", None) or error
        raise ValueError(f"cannot read {path}: {cause}") from error


@contextlib.contextmanager
def _opened(path: Path, longest: int = MAX_SIDE) -> Iterator[Any]:
    with _reading(path), path.open("rb") as file:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # Our limit follows.
            image = Image.open(file, formats=_FORMATS)
        with image:
            size = image.size
            image.draft(None, (longest, longest))
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(f"it has more than {MAX_PIXELS:,} pixels; shrink it")
            yield image, size


@contextlib.contextmanager
def opened_picture(
    path: Path, longest: int = MAX_SIDE
) -> Iterator[tuple[Image.Image, tuple[int, int]]]:
    """The picture, and its upright (height, width). A JPEG decodes at no more than it must."""
    with _opened(path, longest) as (image, size):
        is_turned = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        is_upright = image.format == "TIFF"  # Pillow has turned its size.
        yield image, size if is_turned and not is_upright else size[::-1]


def upright(values: np.ndarray, orientation: int) -> np.ndarray:
    """`[H, W, ...]` values as a viewer shows them, from the tag of EXIF and TIFF."""
    values = values.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else values
    values = values[::-1] if orientation in (3, 4, 7, 8) else values
    return values[:, ::-1] if orientation in (2, 3, 6, 7) else values


def is_transparency(band: np.ndarray) -> bool:
    """Programs mark any fourth band as alpha. A true one is opaque nearly wherever it shows."""
    is_opaque = band.max() in (0, 1, 255, 32767, 65535) and band == band.max()
    return bool(np.sum(is_opaque) >= 0.9 * np.count_nonzero(band))


def as_bands(pixels: np.ndarray, bands: int | None = None) -> np.ndarray:
    """`[..., H, W, C]` from that, from `[..., C, H, W]`, or from one `[H, W]`."""
    if pixels.ndim not in (2, 3, 4) or not pixels.size or pixels.dtype.kind not in "biuf":
        raise ValueError(f"a picture must be [H, W] or [H, W, C] numbers, got {list(pixels.shape)}")
    first, _, last = (pixels := np.atleast_3d(pixels)).shape[-3:]
    is_last = last in (1, 3, bands) or (first not in (1, 3, bands) and last <= max(first, 4))
    return pixels if is_last else np.ascontiguousarray(np.moveaxis(pixels, -3, -1))


def deep_values(picture: Any, how: Decoding) -> np.ndarray | None:
    """The upright `[H, W, C]` values, unless Pillow's 8-bit modes hold all of the picture."""
    if isinstance(picture, np.ndarray):
        return picture
    if isinstance(picture, Image.Image):
        if picture.mode[0] not in "IF":
            return None
        return np.nan_to_num(np.asarray(ImageOps.exif_transpose(picture), np.float32))[..., None]
    if picture.suffix.lower() in (".jpg", ".jpeg"):
        return None
    is_tiff = picture.suffix.lower() in (".tif", ".tiff")
    if is_tiff and (values := _tiff_values(picture, how.bands)) is not None:
        return values
    with _opened(picture) as (image, _):
        if not re.search(r"'RGB[AX]?;16[BLN]'", str(image.tile)):
            return deep_values(image, how)
        high = np.asarray(ImageOps.exif_transpose(image), np.uint16)
    # Pillow keeps the high byte of a colour. Told the other byte order, it keeps the low one.
    other = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
    with _opened(picture) as (image, _):
        for number, tile in enumerate(image.tile):
            mode, *rest = [tile.args] if isinstance(tile.args, str) else tile.args
            mode = mode[:-1] + other[mode[-1]]
            image.tile[number] = tile._replace(args=(mode, *rest) if rest else mode)
        return high << 8 | np.asarray(ImageOps.exif_transpose(image))


def _tiff_values(path: Path, bands: int | None) -> np.ndarray | None:
    with (
        _reading(path),
        contextlib.suppress(tifffile.TiffFileError),
        tifffile.TiffFile(path) as tif,
    ):
        page = tif.pages.first
        if len(tif.pages) > 1:
            note("of a TIFF with several pages, only the first is read")
        is_plain = page.bitspersample <= 8 and page.extrasamples in ((), (1,))
        if is_plain or page.photometric not in (1, 2) or page.axes not in ("YX", "YXS", "SYX"):
            return None
        has_data = page.extrasamples not in ((), (1,), (2,))
        is_packed = page.bitspersample % 8 or page.predictor > 2
        if is_packed or page.compression not in tifffile.TIFF.DECOMPRESSORS:
            if has_data:
                note(
                    "the extra bands of a TIFF are left out; to read them, pip install imagecodecs"
                )
            return None
        require_fits("it", 4 * page.size)
        values = np.atleast_3d(np.nan_to_num(page.asarray()))
        values = np.moveaxis(values, 0, -1) if page.axes == "SYX" else values
        if has_data and bands in (1, 3):
            values = values[..., : 3 if values.shape[2] > 2 else 1]
            note(f"of a TIFF with {page.samplesperpixel} bands, {values.shape[2]} are read")
        return upright(values, page.tags.valueof(ExifTags.Base.Orientation, 1))
    return None  # It is no TIFF, whatever its name.


def _colours(values: np.ndarray, bands: int | None) -> np.ndarray:
    return values[..., :-1] if bands in (1, 3) and values.shape[-1] in (2, 4) else values


def decided(source: object, pictures: Iterable[Any], how: Decoding) -> Decoding:
    """One decision for a set of files, PIL images and `[..., H, W, C]` arrays."""
    extents, counts, are_data = list[np.ndarray](), set[int](), []
    for picture in pictures:
        with contextlib.suppress(ValueError):  # It is named when the picture is prepared.
            if (values := deep_values(picture, how)) is None:
                continue
            counts.add(count := values.shape[-1])
            if count in (2, 4) and values[..., -1].any():
                is_png = isinstance(picture, Path) and picture.suffix.lower() == ".png"
                are_data.append(not (is_png or is_transparency(values[..., -1])))
            extents.append(np.array([_extent(_colours(values, 3)), _extent(values)]))
    bands = how.bands
    if bands is None and (max(counts, default=0) > 4 or 2 * sum(are_data) > len(are_data)):
        bands = max(counts)
        remedy = f"; if the last is transparency, pass bands={bands - 1}" * (bands < 5)
        note(f"{source}: all {bands} bands are kept{remedy}")
    elif bands is None and counts & {2, 4}:
        note(f"{source}: the last band is transparency; if it is data, pass bands={max(counts)}")
    if not extents:
        return replace(how, bands=bands)
    extent = np.max(extents, axis=0)[int(bands not in (None, 1, 3))]
    white = float(_white(source, extent, how))
    are_bytes = not extent[3] and white == 255
    return replace(how, white=None if are_bytes or how.whites else white, bands=bands)


def _extent(values: np.ndarray) -> list[float]:
    """How far they reach below and above 0, whether any is a fraction, and whether no bytes."""
    has_fractions = values.dtype.kind == "f" and any((row % 1).any() for row in values)
    return [-float(values.min()), float(values.max()), has_fractions, values.dtype != np.uint8]


def _white(source: object, extent: Any, how: Decoding) -> float:
    """1, or the next 2ⁿ − 1 from 255 up. One that is given holds for all values of its kind."""
    (below, high, has_fractions, is_deep), white = extent, how.white
    problem = f"{source} has pixels from {0 - below:g} to {high:g}; scale them to 0..1 or 0..255"
    if not np.isfinite(extent).all():
        raise ValueError(problem)
    if how.whites:
        return next((scale for scale in how.whites if high <= scale), how.whites[-1])
    if not is_deep:
        return 255 if high > 1 and white == 1 else min(white or (255 if high > 1 else 1), 255)
    peak = high / (1 + _OVERSHOOT * has_fractions)
    is_other = (white in (1, 255) and high > max(3 * white, _DARKEST)) or (
        has_fractions and peak <= 1 < _DARKEST < (white or 0)
    )
    if white is None or is_other:
        if below > _OVERSHOOT * high * has_fractions or (has_fractions and 1 < peak < _DARKEST):
            raise ValueError(f"{problem}, or pass white= with the value of white")
        bits = max(8, math.ceil(math.log2((peak if peak <= 255 else high) + 1)))
        white = 1.0 if peak <= 1 else 2.0 ** (16 if bits == 15 else bits) - 1
        if white > 255 or is_other:
            note(f"{source}: {white:g} is taken as white")
    if below > 0 or high > white:
        note(f"{source}: values below 0 or above {white:g} are clipped")
    return white


def to_bytes(values: np.ndarray, how: Decoding) -> np.ndarray:
    """`[..., C]` values, with white as 255. Transparency has a scale of its own."""
    colours = _colours(values, how.bands or 3)
    white = _white("the data", _extent(colours), how) if how.white is None else how.white
    if values.dtype == np.uint8 and white >= 255:
        return values
    whites = np.full(values.shape[-1], white, float)
    if colours is not values:
        whites[-1] = next((scale for scale in (1, 255) if values[..., -1].max() <= scale), 65535)
    return np.rint(values * (255 / whites).astype(np.float32)).clip(0, 255).astype(np.uint8)


def read_picture(picture: Any, longest: int, how: Decoding) -> tuple[Any, tuple[int, int]]:
    """Upright RGBA of about `longest` pixels a side at most, or else the bytes of other bands.

    The full (height, width) comes with it.
    """
    if isinstance(picture, Path) and picture.is_dir():
        raise ValueError(f"{picture} holds no pictures")
    if (values := deep_values(picture, how)) is not None:
        if values.dtype != np.uint8:
            white = _white("a picture", _extent(_colours(values, how.bands or 3)), how)
            values = to_bytes(values, replace(how, white=white))
        if values.shape[2] > 4 or how.bands not in (None, 1, 3):
            return values, (values.shape[0], values.shape[1])
        picture = Image.fromarray(values[..., 0] if values.shape[2] == 1 else values)
    if isinstance(picture, Path):
        with opened_picture(picture, longest) as (stored, size):
            image = ImageOps.exif_transpose(stored)
    else:
        size = (image := ImageOps.exif_transpose(picture)).size[::-1]
    if how.bands not in (None, 1, 3):
        return np.atleast_3d(np.asarray(image)), size
    return image.convert("RGBA").reduce(max(1, max(image.size) // longest)), size


def resized(picture: Any, shape: tuple[int, int, int]) -> np.ndarray:
    """What `read_picture` gives, stretched to `[H, W, C]` bytes. RGBA is laid on white."""
    height, width, channels = shape
    if isinstance(picture, np.ndarray):
        layers = list(map(Image.fromarray, np.moveaxis(picture, 2, 0)))
    else:
        flat = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture)
        layers = [flat.convert("RGB" if channels == 3 else "L")]
    size, method = (width, height), Image.Resampling.BILINEAR
    return np.dstack([np.asarray(each.resize(size, method)) for each in layers])
