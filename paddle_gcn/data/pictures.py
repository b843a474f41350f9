"""Read a picture file as it looks: upright, and whatever its mode and bit depth."""

import contextlib
import math
import re
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from .reading import MAX_PIXELS, MAX_SIDE

_FORMATS = (
    "PNG",
    "JPEG",
    "BMP",
    "GIF",
    "TIFF",
    "WEBP",
    "AVIF",
    "PPM",
)  # Not EPS, which runs a program.
_SUFFIXES = re.compile(
    r"\.(png|jpe?g|jfif|bmp|gif|tiff?|webp|p[bgp]m|jpe|mpo|pnm|avif|hei[cf])", re.IGNORECASE
)


def is_picture_name(path: Path) -> bool:
    return bool(_SUFFIXES.fullmatch(path.suffix))


@contextlib.contextmanager
def opened_picture(
    path: Path, longest: int = MAX_SIDE
) -> Iterator[tuple[Image.Image, tuple[int, int]]]:
    """The picture, and its upright (height, width). A JPEG decodes at no more than it must."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # Our limit follows.
            image = Image.open(path, formats=_FORMATS)
        with image:
            size = image.size
            image.draft(None, (longest, longest))
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(f"it has more than {MAX_PIXELS:,} pixels; shrink it")
            is_turned = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
            yield image, size if is_turned else size[::-1]
    except Image.UnidentifiedImageError as error:
        raise ValueError(f"{path} is no picture that can be read; use PNG or JPEG") from error
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ValueError(f"cannot read {path}: {cause}") from error


def picture_size(path: Path) -> tuple[int, int]:
    """The upright (height, width)."""
    with opened_picture(path) as (_, size):
        return size


def white_of(paths: Iterable[Path]) -> float | None:
    """One value of white for all the 16-bit and float files: 1, or the next 2ⁿ − 1 from 255 up."""
    peaks = []
    for path in paths:
        if path.suffix.lower() not in (".jpg", ".jpeg"):
            with (
                contextlib.suppress(ValueError, OSError),
                Image.open(path, formats=_FORMATS) as image,
            ):
                if image.mode[0] in "IF" and image.width * image.height <= MAX_PIXELS:
                    peaks.append(float(np.nan_to_num(np.asarray(image)).max()))
    if not peaks or max(peaks) <= 1:
        return 1.0 if peaks else None
    return 2.0 ** max(8, math.ceil(math.log2(max(peaks) + 1))) - 1


def read_picture(path: Path, longest: int, white: float | None = None) -> Image.Image:
    """An upright RGBA picture, shrunk to about `longest` pixels a side if it is much larger."""
    if path.is_dir():
        raise ValueError(f"{path} holds no pictures")
    with opened_picture(path, longest) as (stored, _):
        return as_rgba(stored, longest, path, white)


def as_rgba(stored: Image.Image, longest: int, source: object, white: float | None) -> Image.Image:
    image = ImageOps.exif_transpose(stored)
    if image.mode[0] in "IF":  # Pillow's own conversion would clip these at 255.
        values = np.nan_to_num(np.asarray(image, np.float32))
        white = white or full_scale(source, values)
        image = Image.fromarray(to_bytes(values.clip(0, white), white))
    return image.convert("RGBA").reduce(max(1, max(image.size) // longest))


def from_array(pixels: np.ndarray) -> Image.Image:
    """From `[H, W]`, `[H, W, C]` or `[C, H, W]` pixels in 0..1, 0..255 or 0..65535."""
    if pixels.ndim == 3 and pixels.shape[2] > 4:
        pixels = pixels.transpose(1, 2, 0)
    if pixels.ndim not in (2, 3) or not pixels.size or pixels[0, 0].size > 4:
        raise ValueError(f"a picture must be [H, W] or [H, W, C], got {list(pixels.shape)}")
    if pixels.dtype != np.uint8:
        pixels = to_bytes(pixels, full_scale("the picture", pixels))
    return Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)


def full_scale(source: object, *arrays: np.ndarray) -> float:
    """The value of white: the first of 1, 255 and 65535 that holds every pixel."""
    low, high = min(a.min() for a in arrays), max(a.max() for a in arrays)
    if not 0 <= low <= high <= 65535:
        raise ValueError(f"{source} has pixels from {low} to {high}; scale them to 0..1 or 0..255")
    return next(scale for scale in (1, 255, 65535) if high <= scale)


def to_bytes(values: np.ndarray, white: float) -> np.ndarray:
    if white == 255 and values.dtype == np.uint8:
        return values
    return np.rint(values * np.float32(255 / white)).astype(np.uint8)


def resized(picture: Image.Image, shape: tuple[int, int, int]) -> np.ndarray:
    """An RGBA picture laid on white and stretched to `[H, W, C]` uint8, for C of 1 or 3."""
    height, width, channels = shape
    flat = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture)
    flat = flat.convert("RGB" if channels == 3 else "L")
    return np.asarray(flat.resize((width, height), Image.Resampling.BILINEAR)).reshape(shape)
