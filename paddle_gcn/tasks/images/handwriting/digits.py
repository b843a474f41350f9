"""MNIST's preprocessing of one digit: light on black, fitted into 20×20, and centred by mass."""

import numpy as np
from PIL import Image
from scipy import ndimage

from .ink import grey_of, scaled, stroke_width
from .marks import Mark, find_marks, gaps, joined

SIDE = 28
BOX = 20  # The digit's longer side.
SHAPE = SIDE, SIDE, 1
WORKING_SIDE = 600  # Enough for a small digit in a large photo.

_THINNEST_STROKE = 0.085  # Of the digit's size. A pen's line is far thinner than MNIST's.
_WIDEST = 2.2  # Of the digit's height.


def marks_in(picture: Image.Image, name: str) -> list[Mark]:
    try:
        return find_marks(grey_of(picture))
    except ValueError as error:
        raise ValueError(f"{name} is not an image of digits: {error}") from None


def require_marks(marks: list[Mark], name: str) -> None:
    if not marks:
        raise ValueError(f"{name} is blank: no ink stands out from the background")


def prepare_digit(picture: Image.Image, name: str) -> np.ndarray:
    """An RGBA image of one digit as `[28, 28, 1]` uint8."""
    marks = marks_in(picture, name)
    require_marks(marks, name)
    main = max(marks, key=lambda mark: mark.height * mark.ink.sum() ** 0.5)
    # The distance of each mark from the main one, relative to the main one's size.
    distances = [(mark, gaps(main.box, mark.box).max() / main.size) for mark in marks]
    digit = joined([mark for mark, distance in distances if distance < 0.3])
    # Other marks of a digit's height may be further digits.
    tall_distances = [
        distance
        for mark, distance in distances
        if mark is not main and mark.height > 0.6 * main.height
    ]
    width = digit.ink.shape[1]
    if tall_distances:
        is_single = (
            len(tall_distances) <= 2 and max(tall_distances) < 0.3 and width <= 1.15 * digit.height
        )
    else:
        is_tiny_image = max(picture.size) <= 2 * SIDE
        is_single = is_tiny_image or width <= _WIDEST * digit.height
    if not is_single:
        count = f"{len(marks):,} separate marks" if len(marks) > 1 else "one wide mark"
        raise ValueError(
            f"{name} is not a single digit: it has {count}; crop it, or predict with digits=True"
        )
    return as_in_mnist(digit)


def as_in_mnist(mark: Mark) -> np.ndarray:
    """A mark as `[28, 28, 1]` uint8, with its centre of mass in the middle."""
    digit = scaled(_thickened((mark.ink - 0.08).clip(0, 1)), BOX)
    canvas = np.zeros((SIDE, SIDE))
    top, left = (
        int(np.clip(round(SIDE / 2 - centre), 0, SIDE - size))
        for centre, size in zip(ndimage.center_of_mass(digit), digit.shape, strict=True)
    )
    canvas[top : top + digit.shape[0], left : left + digit.shape[1]] = digit
    return np.rint(255 * np.clip(1.1 * canvas / canvas.max(), 0, 1)).astype(np.uint8)[..., None]


def is_prepared(image: np.ndarray) -> bool:
    """Whether a `[28, 28, 1]` image is like one of MNIST, so that it is best left as it is."""
    ink = image[..., 0] > 30
    if not (0 < ink.mean() < 0.45 and image.max() > 200):
        return False
    extent = max(np.ptp(np.flatnonzero(ink.any(axis=axis))) + 1 for axis in (0, 1))
    offset = np.abs(np.subtract(ndimage.center_of_mass(image[..., 0]), SIDE / 2)).max()
    return bool(BOX - 6 <= extent <= BOX + 1 and offset < 1)


def look_prepared(images: np.ndarray) -> bool:
    """Whether `[n, H, W, C]` images were prepared in this way."""
    if images.shape[1:] != (SIDE, SIDE, 1):
        return False
    sample = images[:: max(1, len(images) // 500), :, :, 0].astype(float)
    fits = np.ones(len(sample), bool)
    for profile in (sample.sum(axis=1), sample.sum(axis=2)):
        centre = profile @ np.arange(SIDE) / profile.sum(axis=1).clip(1)
        fits &= ((profile > 200).sum(axis=1) <= BOX) & (np.abs(centre - SIDE / 2) < 1)
    return bool(fits.mean() > 0.95)


def _thickened(digit: np.ndarray) -> np.ndarray:
    """Dilate thin strokes until they are about as thick as MNIST's."""
    missing_width = _THINNEST_STROKE * max(digit.shape) - stroke_width(digit > 0.4 * digit.max())
    radius = round(missing_width / 2)
    if radius <= 0:
        return digit
    return ndimage.grey_dilation(np.pad(digit, radius), 2 * radius + 1)
