"""Infers the white level, the pixel value that stands for white, of images that are not 8-bit."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..notices import note

_OVERSHOOT = 0.35  # Cubic resampling leaves values this far outside the range.
_DARKEST = 32  # Fractional values that all stay below this are not on a scale of 255.
_LEVELS = 130  # The powers of two that float32 holds.
_HOT_SHARE = 1e-4  # This fraction of the pixels may always be hot pixels.
_MOST_HOT_SHARE = 5e-3  # One hot pixel in each image is allowed up to this fraction.
_VALUES_AT_ONCE = 1 << 20


class Range(NamedTuple):
    """The value range of some images. A pixel's level is the bit length of its brightest band."""

    low: float
    has_fractions: bool
    is_deep: bool  # Whether any image has another type than uint8.
    peaks: np.ndarray  # The highest value at each level.
    counts: np.ndarray  # The pixels at each level.
    num_images: int

    @classmethod
    def of(cls, values: np.ndarray) -> "Range":
        """From `[H, W, C]` or `[n, H, W, C]`."""
        pixels = values.reshape(-1, values.shape[-1])
        peaks = np.full(_LEVELS, -np.inf)
        counts = np.zeros(_LEVELS, np.int64)
        has_fractions = False
        if values.dtype == np.uint8:
            peaks[0] = values.max()
        else:
            for chunk in np.array_split(pixels, 1 + pixels.size // _VALUES_AT_ONCE):
                brightest = chunk.max(axis=1).astype(float)
                _, exponents = np.frexp(brightest)
                levels = np.where(brightest > 1, exponents.clip(0, _LEVELS - 1), 0)
                np.maximum.at(peaks, levels, brightest)
                counts += np.bincount(levels, minlength=_LEVELS)
                has_fractions |= chunk.dtype.kind == "f" and bool((chunk != np.rint(chunk)).any())
        return cls(
            low=float(values.min()),
            has_fractions=has_fractions,
            is_deep=values.dtype != np.uint8,
            peaks=peaks,
            counts=counts,
            num_images=len(values) if values.ndim == 4 else 1,
        )

    def joined(self, other: "Range") -> "Range":
        return Range(
            low=float(np.minimum(self.low, other.low)),
            has_fractions=self.has_fractions or other.has_fractions,
            is_deep=self.is_deep or other.is_deep,
            peaks=np.maximum(self.peaks, other.peaks),
            counts=self.counts + other.counts,
            num_images=self.num_images + other.num_images,
        )

    @property
    def high(self) -> float:
        return float(self.peaks.max())

    @property
    def usual_high(self) -> float:
        """The highest value, without hot pixels.

        Those are a few pixels, or one in each image, that are at least twice as bright as the rest.
        """
        total = self.counts.sum()
        most_hot = max(1, _HOT_SHARE * total, min(self.num_images, _MOST_HOT_SHARE * total))
        above = total - np.cumsum(self.counts)
        lowest_level = 0 if self.has_fractions else 8  # Whole numbers up to 255 are all bytes.
        for level in range(lowest_level, _LEVELS - 1):
            high = self.peaks[: level + 1].max()
            if 0 < above[level] <= most_hot and not self.counts[level + 1] and high > 0:
                return float(high)
        return self.high


def white_of(source: object, found: Range, given: float | None, whites: Sequence[float]) -> float:
    """The white level for the range `found`: 1, or the next 2ⁿ − 1 from 255 up.

    With `whites`, it is the first of them that covers the values. A `given` level is kept, unless
    the values are clearly on another scale.
    """
    problem = f"{source} has pixels from {found.low:g} to {found.high:g}"
    problem += "; scale them to 0..1 or 0..255"
    if not np.isfinite([found.low, found.high]).all():
        raise ValueError(problem)
    if whites:
        return next((white for white in whites if found.high <= white), whites[-1])
    if not found.is_deep:
        return _white_of_bytes(found.high, given)
    high = found.usual_high
    overshoot = _OVERSHOOT if found.has_fractions else 0.0
    peak = high / (1 + overshoot)
    is_unit_range = found.has_fractions and peak <= 1
    if given is None or _is_other_scale(given, high, is_unit_range):
        is_standardized = -found.low > overshoot * high
        has_unclear_scale = found.has_fractions and 1 < peak < _DARKEST
        if is_standardized or has_unclear_scale:
            raise ValueError(f"{problem}, or pass white= with the value of white")
        if peak <= 1:
            white = 1.0
        elif peak <= 255:
            white = 255.0
        else:
            white = _next_white(high)
        if white > 255 or given is not None:
            note(f"{source}: {white:g} is taken as white")
    else:
        white = given
    if found.low < 0 or found.high > white:
        note(f"{source}: values below 0 or above {white:g} are clipped")
    return white


def _white_of_bytes(high: float, given: float | None) -> float:
    """Bytes of only 0 and 1 are a binary image."""
    if given is None or given == 1:
        return 255 if high > 1 else 1
    return min(given, 255)


def _is_other_scale(white: float, high: float, is_unit_range: bool) -> bool:
    is_far_brighter = white in (1, 255) and high > max(3 * white, _DARKEST)
    return is_far_brighter or (is_unit_range and white > _DARKEST)


def _next_white(value: float) -> float:
    bits = max(8, math.ceil(math.log2(value + 1)))
    if bits == 15:  # Such images are 16-bit ones that are dark.
        bits = 16
    return 2.0**bits - 1
