"""Decodes an image (a file, a PIL image or an array) to upright uint8 values for a network."""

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
from .rasters.base import Raster, RasterRequest
from .rasters.files import reading
from .rasters.formats import open_raster
from .rasters.geo import TIFF_MARKS
from .rasters.pillow import is_transparency, opened_picture

Picture = Path | Image.Image | np.ndarray
Size = tuple[int, int]  # Height and width.

_PNG_DEPTH = 24  # The byte of the header that holds the bits of a sample.


class Decoding(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How stored values become bytes. A run stores it. A field that is None is inferred."""

    white: Annotated[float, Meta(gt=0)] | None = None
    bands: Annotated[int, Meta(ge=1)] | None = None  # With 1 or 3, one more band is transparency.
    whites: tuple[float, ...] = ()  # If given, an image takes the first that covers its values.
    # A file's values as it declares them; as its first page stores them; or as Pillow reads them.
    values: Literal["declared", "stored", "pillow"] = "declared"


AnyDecoding = TypeVar("AnyDecoding", bound=Decoding)


class _Values(NamedTuple):
    array: np.ndarray  # Upright `[..., H, W, C]`.
    has_alpha: bool | None = None  # None means that it must be inferred from the values.


def as_bands(pixels: np.ndarray, bands: int | None = None) -> np.ndarray:
    """Channels-last `[..., H, W, C]`, from that, from `[..., C, H, W]` or from one `[H, W]`."""
    if pixels.ndim not in (2, 3, 4) or not pixels.size or pixels.dtype.kind not in "biuf":
        raise ValueError(f"an image must be [H, W] or [H, W, C] numbers, got {list(pixels.shape)}")
    pixels = np.atleast_3d(pixels)
    first, _, last = pixels.shape[-3:]
    usual = (1, 3, bands)
    could_be_last = first not in usual and last <= max(first, 4)
    if last in usual or could_be_last:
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
    """Infer the bands and the white level of files, PIL images and `[..., H, W, C]` arrays."""
    data_bands: Counter[int | None] = Counter()  # None stands for grey or colour.
    with_alpha = set()
    colour_ranges = []
    full_ranges = []
    for picture in pictures:
        values = None
        with contextlib.suppress(ValueError):  # A bad file is reported later, when it is read.
            values = _values(picture, how)
        if values is None:
            data_bands[None] += 1
            continue
        array = values.array
        count = array.shape[-1]
        has_alpha = count in (2, 4) and _is_alpha(values)
        if has_alpha:
            with_alpha.add(count)
        is_grey_or_colour = has_alpha or count in (1, 3)
        if is_grey_or_colour:
            data_bands[None] += 1
        else:
            data_bands[count] += 1
        if array.dtype == np.uint8 and isinstance(picture, Path):
            continue  # The white level of an 8-bit file is 255.
        full_range = Range.of(array)
        full_ranges.append(full_range)
        if count in (2, 4):
            colour_ranges.append(Range.of(array[..., :-1]))
        else:
            colour_ranges.append(full_range)
    bands = how.bands or _usual_bands(source, data_bands, with_alpha)
    ranges = colour_ranges if bands in (None, 1, 3) else full_ranges
    if not ranges or how.whites:
        return replace(how, bands=bands)
    found = functools.reduce(Range.joined, ranges)
    white = float(white_of(source, found, how.white, how.whites))
    are_bytes = not found.is_deep and white == 255
    if are_bytes:
        return replace(how, white=None, bands=bands)
    return replace(how, white=white, bands=bands)


def _is_alpha(values: _Values) -> bool:
    if values.has_alpha is None:
        return is_transparency(values.array[..., -1])
    return values.has_alpha


def _usual_bands(
    source: object, data_bands: Counter[int | None], with_alpha: set[int]
) -> int | None:
    bands = max(data_bands, key=data_bands.__getitem__, default=None)
    if bands is not None:
        message = f"{source}: all {bands} bands are kept"
        if bands < 5:
            message += f"; if the last is transparency, pass bands={bands - 1}"
        note(message)
    elif with_alpha:
        note(
            f"{source}: the last band is transparency; if it is data, pass bands={max(with_alpha)}"
        )
    return bands


def to_bytes(values: np.ndarray, how: Decoding) -> np.ndarray:
    """Scale `[..., C]` values to uint8, with white as 255. Alpha is scaled separately."""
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
    """The upright image, and its full size.

    A grey or colour image is RGBA, reduced to about `longest` pixels a side at most. An image with
    other bands is a uint8 array.
    """
    if isinstance(picture, Path) and picture.is_dir():
        raise ValueError(f"{picture} holds no images")
    is_colour = how.bands in (None, 1, 3)
    values = _values(picture, how)
    if values is not None:
        array = _in_bytes(values.array, how)
        if array.shape[2] > 4 or not is_colour:
            return array, (array.shape[0], array.shape[1])
        if array.shape[2] == 1:
            array = array[..., 0]
        picture = Image.fromarray(array)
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
    """One image as uint8. If its scale clearly differs from the run's, it gets its own white."""
    if array.dtype == np.uint8:
        return array
    white = white_of("an image", Range.of(_colours(array, how)), how.white, how.whites)
    return to_bytes(array, replace(how, white=white))


def resized(picture: Image.Image | np.ndarray, shape: tuple[int, int, int]) -> np.ndarray:
    """Resize the result of `read_picture` to `[H, W, C]` uint8. RGBA is composited on white."""
    height, width, channels = shape
    if isinstance(picture, np.ndarray):
        layers = list(map(Image.fromarray, np.moveaxis(picture, 2, 0)))
    else:
        flat = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture)
        mode = "RGB" if channels == 3 else "L"
        layers = [flat.convert(mode)]
    small = [layer.resize((width, height), Image.Resampling.BILINEAR) for layer in layers]
    return np.dstack([np.asarray(layer) for layer in small])


def _values(picture: Picture, how: Decoding) -> _Values | None:
    """The image's values, or None if Pillow's 8-bit modes lose nothing, which is the fast path."""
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
    return open_raster(
        path, RasterRequest(bands=how.bands, is_picture=True, raw=how.values != "declared")
    )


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
    if raster.has_alpha and raster.is_picture:
        return _Values(array, has_alpha=True)
    if raster.has_alpha:
        return _Values(array, has_alpha=None)
    if how.bands in (1, 3) and raster.count not in (1, 3):
        kept = 3 if raster.count > 2 else 1
        note(f"of a file with {raster.count} bands, {kept} are read")
        array = array[..., :kept]
    return _Values(array, has_alpha=False)
