"""Prepare a picture of a digit as MNIST was: light on black, in 20×20, centred by its mass."""

import numpy as np
from PIL import Image
from scipy import ndimage

SIDE, BOX = 28, 20
SHAPE = SIDE, SIDE, 1
WORKING_SIDE = 800  # Enough for a small digit in a large photo.

_FAINTEST_INK = 0.06
_THINNEST_STROKE = 0.085  # Of the digit's size. A pen's line is far thinner than MNIST's.


def prepare_digit(picture: Image.Image, name: str) -> np.ndarray:
    """An RGBA picture as `[28, 28, 1]` uint8."""
    ink = _ink(_grey(picture))
    noise = 1.5 * np.median(np.abs(ink))
    if ink.max() < max(_FAINTEST_INK, 8 * noise):
        raise ValueError(f"{name} is blank: no ink stands out from the background")
    digit = _thickened(_cropped(ink / ink.max(), 3 * noise / ink.max()))
    digit = _scaled(digit, BOX)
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
    some = images[:: max(1, len(images) // 500), :, :, 0].astype(float)
    fits = np.ones(len(some), bool)
    for profile in (some.sum(axis=1), some.sum(axis=2)):
        centre = profile @ np.arange(SIDE) / profile.sum(axis=1).clip(1)
        fits &= ((profile > 200).sum(axis=1) <= BOX) & (np.abs(centre - SIDE / 2) < 1)
    return bool(fits.mean() > 0.95)


def _grey(picture: Image.Image) -> np.ndarray:
    grey, alpha = np.moveaxis(np.asarray(picture.convert("LA"), np.float32) / 255, 2, 0)
    if alpha.min() == alpha.max():
        return grey * (alpha.max() > 0)
    solid = grey[alpha >= 0.95 * alpha.max()]
    if np.ptp(solid) < 0.25 or solid.size < 0.15 * grey.size:  # What is opaque is the ink.
        return alpha
    return alpha * grey + (1 - alpha) * np.median(solid)


def _ink(grey: np.ndarray) -> np.ndarray:
    """How far each pixel is from the paper around it, so that uneven light drops out."""
    longer = max(grey.shape)
    grey = ndimage.gaussian_filter(grey, min(longer / 300, 1))
    small = _scaled(grey, min(longer, 40))
    is_dark = ((small - ndimage.median_filter(small, 25, mode="reflect")) ** 3).sum() < 0
    window = longer // 4 * 2 + 1  # Wider than any stroke.
    if is_dark:
        paper = ndimage.grey_closing(grey, window, mode="nearest")
        ink = (paper - grey) / paper.clip(0.1)
    else:
        ink = grey - ndimage.grey_opening(grey, window, mode="nearest")
    return ink - np.percentile(ink, 40)


def _cropped(ink: np.ndarray, noise: float) -> np.ndarray:
    """The heaviest stroke and those near it, without specks."""
    floor = min(max(0.15, noise), 0.5)
    strokes, _ = ndimage.label(ink > floor, np.ones((3, 3)))
    masses = np.bincount(strokes.ravel(), (ink**2).ravel())[1:]
    boxes = np.array([[y.start, x.start, y.stop, x.stop] for y, x in ndimage.find_objects(strokes)])
    main = boxes[masses.argmax()]
    gaps = np.maximum(boxes[:, :2] - main[2:], main[:2] - boxes[:, 2:]).max(axis=1)
    kept = (masses > 0.03 * masses.max()) & (gaps < 0.6 * (main[2:] - main[:2]).max())
    (top, left), (bottom, right) = boxes[kept, :2].min(axis=0), boxes[kept, 2:].max(axis=0)
    return (np.r_[False, kept][strokes] * (ink - floor / 2))[top:bottom, left:right]


def _thickened(digit: np.ndarray) -> np.ndarray:
    size, solid = max(digit.shape), np.pad(digit > 0.4 * digit.max(), 1)
    outline = np.diff(solid, axis=0).sum() + np.diff(solid, axis=1).sum()
    radius = round((_THINNEST_STROKE * size - 2.5 * solid.sum() / outline) / 2)
    return ndimage.grey_dilation(np.pad(digit, radius), 2 * radius + 1) if radius > 0 else digit


def _scaled(values: np.ndarray, longer: int) -> np.ndarray:
    height, width = (max(1, round(size * longer / max(values.shape))) for size in values.shape)
    image = Image.fromarray(values.astype(np.float32))
    return np.asarray(image.resize((width, height), Image.Resampling.HAMMING)).clip(0)
