"""PNG, JPEG and the other image formats that Pillow reads."""

import contextlib
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from ..reading import MAX_PIXELS, MAX_SIDE
from .base import MAX_SCENE_PIXELS, Raster, RasterRequest, bands_last
from .files import reading

PICTURE_SUFFIX = r"(?i:\.(?:png|jpe?g|jfif|bmp|gif|tiff?|webp|p[bgp]m|jpe|mpo|pnm|avif|hei[cf]))"

_FORMATS = "PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "PPM"  # EPS would run a program.


def is_picture_name(path: Path) -> bool:
    return bool(re.fullmatch(PICTURE_SUFFIX, path.suffix))


@contextlib.contextmanager
def opened_picture(
    path: Path, longest: int = MAX_SIDE
) -> Iterator[tuple[Image.Image, tuple[int, int]]]:
    """Yield the image, and its (height, width) after the EXIF orientation is applied.

    A JPEG is decoded at a reduced size, if its sides then still have `longest` pixels.
    """
    try:
        with reading(path, Image.DecompressionBombError), path.open("rb") as file:
            with warnings.catch_warnings():
                # Our own limit on the size is checked below.
                warnings.simplefilter("ignore", Image.DecompressionBombWarning)
                image = Image.open(file, formats=_FORMATS)
            with image:
                width, height = image.size
                image.draft(None, (longest, longest))
                if image.width * image.height > MAX_PIXELS:
                    raise ValueError(f"it has more than {MAX_PIXELS:,} pixels; shrink it")
                # Pillow has already swapped the sides of a rotated TIFF.
                if image.format != "TIFF" and _orientation(image) in (5, 6, 7, 8):
                    yield image, (width, height)
                else:
                    yield image, (height, width)
    except ValueError as error:
        if isinstance(error.__cause__, Image.UnidentifiedImageError):
            raise ValueError(f"{path} is not a readable image; use PNG or JPEG") from error
        raise


def _orientation(image: Image.Image) -> int:
    return image.getexif().get(ExifTags.Base.Orientation, 1)


def upright(values: np.ndarray, orientation: int) -> np.ndarray:
    """Rotate and flip `[H, W, ...]` values as the orientation tag of EXIF and TIFF says."""
    if orientation in (5, 6, 7, 8):
        values = values.swapaxes(0, 1)
    if orientation in (3, 4, 7, 8):
        values = values[::-1]
    if orientation in (2, 3, 6, 7):
        values = values[:, ::-1]
    return values


def is_transparency(band: np.ndarray) -> bool:
    """Whether a band is real alpha: 90% of its nonzero pixels are fully opaque.

    Many programs mark any fourth band as alpha, even near infrared.
    """
    highest = band.max()
    num_opaque = 0
    if highest in (0, 1, 255, 32767, 65535):
        num_opaque = int(np.sum(band == highest))
    return bool(num_opaque >= 0.9 * np.count_nonzero(band))


def open_picture(path: Path, wanted: RasterRequest) -> Raster:
    with opened_picture(path, MAX_SCENE_PIXELS) as (stored, _), warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)
        is_lossy = stored.format in ("JPEG", "MPO")
        deep = None if wanted.shallow else _deep_colours(path, stored)
        if deep is None:
            image = ImageOps.exif_transpose(stored)
        else:
            deep = upright(deep, _orientation(stored))
    if is_lossy and wanted.is_labels:
        raise ValueError(f"{path} is a JPEG, which blurs the values of labels; save them as PNG")
    if deep is not None:
        raster: Raster = bands_last(path, deep)
    elif wanted.is_labels and _has_classes(image):
        raster = _indices(path, image)
    else:
        raster = _colours(path, image)
    raster.has_alpha = raster.count in (2, 4)
    raster.is_picture = True
    return raster


def _opacity(image: Image.Image) -> np.ndarray:
    return np.asarray(image.convert("RGBA").getchannel("A"))


def _has_classes(image: Image.Image) -> bool:
    """Whether a palette's indices can be classes. Translucent entries are anti-aliased edges."""
    return image.mode == "P" and bool(np.isin(_opacity(image), (0, 255)).all())


def _indices(path: Path, image: Image.Image) -> Raster:
    raster = bands_last(path, np.ma.MaskedArray(np.asarray(image), _opacity(image) == 0))
    if isinstance(image.info.get("transparency"), int):
        raster.nodata = image.info["transparency"]
    colours = np.reshape(image.getpalette() or [], (-1, 3)).tolist()
    raster.palette = dict(enumerate(map(tuple, colours)))
    return raster


def _colours(path: Path, image: Image.Image) -> Raster:
    if image.mode[0] in "IF":
        return bands_last(path, np.asarray(image), image.info.get("transparency"))
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        mode += "A"
    return bands_last(path, np.asarray(image.convert(mode)))


def _deep_colours(path: Path, image: Image.Image) -> np.ndarray | None:
    """The values of a 16-bit colour image, which Pillow would cut to 8 bits. Otherwise None."""
    if image.format == "PNG" and image.mode in ("RGB", "RGBA"):
        with path.open("rb") as file:
            bits = file.read(25)[24]  # The bit depth in the IHDR chunk.
        if bits == 16:
            import imagecodecs

            return imagecodecs.png_decode(path.read_bytes())
    if image.format == "PPM" and image.mode == "RGB":
        return _deep_ppm(path, image)
    return None


def _deep_ppm(path: Path, image: Image.Image) -> np.ndarray | None:
    """A PPM of over 8 bits. Its maximum value is scaled to 65,535, as Pillow does for greyscale."""
    decoder, _, offset, arguments = image.tile[0]  # type: ignore[attr-defined]
    if decoder == "raw" or arguments[-1] <= 255:
        return None
    count = image.height * image.width * 3
    if decoder == "ppm_plain":
        text = re.sub(rb"#.*", b"", path.read_bytes()[offset:])
        values = np.array(text.split()[:count], np.uint16)
    else:
        values = np.fromfile(path, ">u2", count, offset=offset)
    if len(values) < count:
        raise ValueError("it is shorter than its header says")
    values = np.rint(values * np.float32(65535 / arguments[-1])).clip(max=65535)
    return values.astype(np.uint16).reshape(image.height, image.width, 3)
