"""From a file, a PIL image or an array to upright bytes, with the bands that a network takes."""

import contextlib
import functools
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, TypeVar

import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import replace
from PIL import Image, ImageOps

from ..notices import note
from .brightness import Range, white_of
from .rasters.base import Raster, Wanted
from .rasters.files import reading
from .rasters.formats import open_raster
from .rasters.geo import TIFF_MARKS
from .rasters.pillow import is_transparency, opened_picture

Picture = Path | Image.Image | np.ndarray
Size = tuple[int, int]  # Height and width.

_PNG_DEPTH = 24  # The byte of the header that holds the bits of a sample.


class Decoding(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How stored values become bytes. A run stores it. What is None is decided by the pictures."""

    white: Annotated[float, Meta(gt=0)] | None = None
    bands: Annotated[int, Meta(ge=1)] | None = None  # With 1 or 3, one more band is transparency.
    whites: tuple[float, ...] = ()  # If given, pictures take the first that holds their values.
    # A file's values as it declares them; as its first page stores them; or as Pillow reads them.
    values: Literal["declared", "stored", "pillow"] = "declared"


AnyDecoding = TypeVar("AnyDecoding", bound=Decoding)


class _Values(NamedTuple):
    array: np.ndarray  # Upright `[..., H, W, C]`.
    has_alpha: bool | None = None  # None says that only the values can tell.


def as_bands(pixels: np.ndarray, bands: int | None = None) -> np.ndarray:
    """`[..., H, W, C]` from that, from `[..., C, H, W]`, or from one `[H, W]`."""
    if pixels.ndim not in (2, 3, 4) or not pixels.size or pixels.dtype.kind not in "biuf":
        raise ValueError(f"a picture must be [H, W] or [H, W, C] numbers, got {list(pixels.shape)}")
    pixels = np.atleast_3d(pixels)
    first, _, last = pixels.shape[-3:]
    usual = (1, 3, bands)
    if last in usual or (first not in usual and last <= max(first, 4)):
        return pixels
    return np.ascontiguousarray(np.moveaxis(pixels, -3, -1))


def picture_size(picture: Picture, how: Decoding) -> Size:
    values = _values(picture, how)
    if values is not None:
        return values.array.shape[0], values.array.shape[1]
    if isinstance(picture, Path):
        with opened_picture(picture) as (_, size):
            return size
    assert isinstance(picture, Image.Image)
    return picture.height, picture.width


def decided(source: object, pictures: Iterable[Picture], how: AnyDecoding) -> AnyDecoding:
    """The bands and the white of a set of files, PIL images and `[..., H, W, C]` arrays."""
    data_bands: Counter[int | None] = Counter()  # None stands for grey or colour.
    with_alpha = set()
    of_colours = []
    of_all_bands = []
    for picture in pictures:
        values = None
        with contextlib.suppress(ValueError):  # It is named when the picture is prepared.
            values = _values(picture, how)
        if values is None:
            data_bands[None] += 1
            continue
        array = values.array
        count = array.shape[-1]
        has_alpha = count in (2, 4) and _is_alpha(values)
        if has_alpha:
            with_alpha.add(count)
        data_bands[None if has_alpha or count in (1, 3) else count] += 1
        if array.dtype != np.uint8 or not isinstance(picture, Path):  # A file of bytes has 255.
            of_all_bands.append(Range.of(array))
            of_colours.append(Range.of(array[..., :-1]) if count in (2, 4) else of_all_bands[-1])
    bands = how.bands or _usual_bands(source, data_bands, with_alpha)
    ranges = of_colours if bands in (None, 1, 3) else of_all_bands
    if not ranges or how.whites:
        return replace(how, bands=bands)
    found = functools.reduce(Range.joined, ranges)
    white = float(white_of(source, found, how.white, how.whites))
    are_bytes = not found.is_deep and white == 255
    return replace(how, white=None if are_bytes else white, bands=bands)


def _is_alpha(values: _Values) -> bool:
    if values.has_alpha is None:
        return is_transparency(values.array[..., -1])
    return values.has_alpha


def _usual_bands(
    source: object, data_bands: Counter[int | None], with_alpha: set[int]
) -> int | None:
    bands = max(data_bands, key=data_bands.__getitem__, default=None)
    if bands is not None:
        remedy = f"; if the last is transparency, pass bands={bands - 1}" if bands < 5 else ""
        note(f"{source}: all {bands} bands are kept{remedy}")
    elif with_alpha:
        note(
            f"{source}: the last band is transparency; if it is data, pass bands={max(with_alpha)}"
        )
    return bands


def to_bytes(values: np.ndarray, how: Decoding) -> np.ndarray:
    """`[..., C]` values, with white as 255. Transparency has a scale of its own."""
    colours = _colours(values, how)
    white = how.white or white_of("the data", Range.of(colours), None, how.whites)
    if values.dtype == np.uint8 and white >= 255:
        return values
    whites = np.full(values.shape[-1], white, float)
    if colours is not values:
        opaque = values[..., -1].max()
        whites[-1] = next((scale for scale in (1, 255) if opaque <= scale), 65535)
    scaled = values * (255 / whites).astype(np.float32)
    return np.rint(scaled, out=scaled).clip(0, 255, out=scaled).astype(np.uint8)


def _colours(values: np.ndarray, how: Decoding) -> np.ndarray:
    has_alpha = how.bands in (None, 1, 3) and values.shape[-1] in (2, 4)
    return values[..., :-1] if has_alpha else values


def read_picture(
    picture: Picture, longest: int, how: Decoding
) -> tuple[Image.Image | np.ndarray, Size]:
    """Upright RGBA of about `longest` pixels a side at most, or else the bytes of other bands.

    The full size comes with it.
    """
    if isinstance(picture, Path) and picture.is_dir():
        raise ValueError(f"{picture} holds no pictures")
    is_colour = how.bands in (None, 1, 3)
    values = _values(picture, how)
    if values is not None:
        array = _in_bytes(values.array, how)
        if array.shape[2] > 4 or not is_colour:
            return array, (array.shape[0], array.shape[1])
        picture = Image.fromarray(array[..., 0] if array.shape[2] == 1 else array)
    if isinstance(picture, Path):
        with opened_picture(picture, longest) as (stored, size):
            image = ImageOps.exif_transpose(stored)
    else:
        assert isinstance(picture, Image.Image)
        image = ImageOps.exif_transpose(picture)
        size = image.height, image.width
    if not is_colour:
        return np.atleast_3d(np.asarray(image)), size
    return image.convert("RGBA").reduce(max(1, max(image.size) // longest)), size


def _in_bytes(array: np.ndarray, how: Decoding) -> np.ndarray:
    """One picture. If it is plainly on another scale than the run's, it gets its own white."""
    if array.dtype == np.uint8:
        return array
    white = white_of("a picture", Range.of(_colours(array, how)), how.white, how.whites)
    return to_bytes(array, replace(how, white=white))


def resized(picture: Image.Image | np.ndarray, shape: tuple[int, int, int]) -> np.ndarray:
    """What `read_picture` gives, stretched to `[H, W, C]` bytes. RGBA is laid on white."""
    height, width, channels = shape
    if isinstance(picture, np.ndarray):
        layers = list(map(Image.fromarray, np.moveaxis(picture, 2, 0)))
    else:
        flat = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture)
        layers = [flat.convert("RGB" if channels == 3 else "L")]
    small = [layer.resize((width, height), Image.Resampling.BILINEAR) for layer in layers]
    return np.dstack([np.asarray(layer) for layer in small])


def _values(picture: Picture, how: Decoding) -> _Values | None:
    """None says that Pillow's 8-bit modes hold all of the picture, which is the fast way."""
    if isinstance(picture, np.ndarray):
        return _Values(picture)
    if isinstance(picture, Image.Image):
        if picture.mode[0] not in "IF":
            return None
        upright = np.asarray(ImageOps.exif_transpose(picture), np.float32)
        return _Values(np.nan_to_num(upright)[..., None])
    with reading(picture), picture.open("rb") as file:
        start = file.read(_PNG_DEPTH + 1)
    is_tiff = start.startswith(TIFF_MARKS)
    is_deep_png = start.startswith(b"\x89PNG") and start[_PNG_DEPTH:] == bytes([16])
    is_netpbm = start.startswith((b"P2", b"P3", b"P5", b"P6"))
    if not (is_tiff or is_deep_png or is_netpbm):
        return None
    if how.values == "declared" or (how.values == "stored" and not is_netpbm):
        raster = _opened_raster(picture, how)
        if how.values == "declared" or not _is_more_than_stored(picture, raster):
            return _of_raster(raster, how)
    with opened_picture(picture) as (image, _):
        return _values(image, how)


def _opened_raster(path: Path, how: Decoding) -> Raster:
    return open_raster(path, Wanted(bands=how.bands, is_picture=True, raw=how.values != "declared"))


def _is_more_than_stored(path: Path, raster: Raster) -> bool:
    """Whether a TIFF has several pages, or bytes that stand for other colours."""
    if raster.dtype == np.uint8 and (raster.palette or raster.inverted_from):
        return True
    with contextlib.suppress(ValueError), opened_picture(path) as (image, _):
        return getattr(image, "n_frames", 1) > 1
    return False


def _of_raster(raster: Raster, how: Decoding) -> _Values:
    whole = raster.whole()
    array = whole.filled(0) if how.values == "declared" else np.nan_to_num(whole.data)
    if raster.has_alpha:
        return _Values(array, True if raster.is_picture else None)
    if how.bands in (1, 3) and raster.count not in (1, 3):
        kept = 3 if raster.count > 2 else 1
        note(f"of a file with {raster.count} bands, {kept} are read")
        array = array[..., :kept]
    return _Values(array, has_alpha=False)
