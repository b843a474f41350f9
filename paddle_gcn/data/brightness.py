"""The value of white in pictures that are not bytes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..notices import note

_OVERSHOOT = 0.35  # Cubic resampling leaves values this far outside the range.
_DARKEST = 32  # Fractions that stay below this are not on a scale of 255.
_LEVELS = 130  # The powers of two that float32 holds.
_HOT_SHARE, _MOST_HOT_SHARE = 1e-4, 5e-3
_VALUES_AT_ONCE = 1 << 20


class Range(NamedTuple):
    """Of the values of some pictures. A pixel's level is the bit length of its brightest band."""

    low: float
    has_fractions: bool
    is_deep: bool  # Whether any is stored in another type than bytes.
    peaks: np.ndarray  # The highest value at each level.
    counts: np.ndarray  # The pixels at each level.
    pictures: int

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
            for some in np.array_split(pixels, 1 + pixels.size // _VALUES_AT_ONCE):
                brightest = some.max(axis=1).astype(float)
                levels = np.frexp(brightest)[1].clip(0, _LEVELS - 1) * (brightest > 1)
                np.maximum.at(peaks, levels, brightest)
                counts += np.bincount(levels, minlength=_LEVELS)
                has_fractions |= some.dtype.kind == "f" and bool((some != np.rint(some)).any())
        count = len(values) if values.ndim == 4 else 1
        return cls(
            float(values.min()), has_fractions, values.dtype != np.uint8, peaks, counts, count
        )

    def joined(self, other: "Range") -> "Range":
        return Range(
            float(np.minimum(self.low, other.low)),
            self.has_fractions or other.has_fractions,
            self.is_deep or other.is_deep,
            np.maximum(self.peaks, other.peaks),
            self.counts + other.counts,
            self.pictures + other.pictures,
        )

    @property
    def high(self) -> float:
        return float(self.peaks.max())

    @property
    def usual_high(self) -> float:
        """Without hot pixels: a few, or one in each picture, at twice any other value or more."""
        total = self.counts.sum()
        most_hot = max(1, _HOT_SHARE * total, min(self.pictures, _MOST_HOT_SHARE * total))
        above = total - np.cumsum(self.counts)
        lowest_level = 0 if self.has_fractions else 8  # Whole numbers up to 255 are all bytes.
        for level in range(lowest_level, _LEVELS - 1):
            high = self.peaks[: level + 1].max()
            if 0 < above[level] <= most_hot and not self.counts[level + 1] and high > 0:
                return float(high)
        return self.high


def white_of(source: object, found: Range, given: float | None, whites: Sequence[float]) -> float:
    """1, or the next 2ⁿ − 1 from 255 up, or else the first of `whites` that holds the values.

    One that is `given` holds for all values of its kind.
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
    if given is None or _is_other_scale(given, high, found.has_fractions and peak <= 1):
        is_standardized = -found.low > overshoot * high
        if is_standardized or (found.has_fractions and 1 < peak < _DARKEST):
            raise ValueError(f"{problem}, or pass white= with the value of white")
        white = 1.0 if peak <= 1 else _next_white(peak if peak <= 255 else high)
        if white > 255 or given is not None:
            note(f"{source}: {white:g} is taken as white")
    else:
        white = given
    if found.low < 0 or found.high > white:
        note(f"{source}: values below 0 or above {white:g} are clipped")
    return white


def _white_of_bytes(high: float, given: float | None) -> float:
    """Bytes of only 0 and 1 are a binary picture."""
    if given is None or given == 1:
        return 255 if high > 1 else 1
    return min(given, 255)


def _is_other_scale(white: float, high: float, is_unit_range: bool) -> bool:
    is_far_brighter = white in (1, 255) and high > max(3 * white, _DARKEST)
    return is_far_brighter or (is_unit_range and white > _DARKEST)


def _next_white(value: float) -> float:
    bits = max(8, math.ceil(math.log2(value + 1)))
    return 2.0 ** (16 if bits == 15 else bits) - 1
