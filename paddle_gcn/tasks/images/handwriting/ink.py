"""Separate the ink from the paper, whatever their colours and the lighting."""

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage.filters import rank, threshold_otsu

FAINTEST = 0.06  # The least contrast of ink, from 0 to 1.
# Favours dark ink on a light sheet, whose corners look a little like light strokes.
_DARK_INK_WEIGHT = 2.5
_ICON_SIDE = 24  # An image this small holds one digit and nothing else.


def grey_of(picture: Image.Image) -> np.ndarray:
    """An RGBA image as `[H, W]` floats in 0..1."""
    grey, alpha = np.moveaxis(np.asarray(picture.convert("LA"), np.float32) / 255, 2, 0)
    if alpha.min() == alpha.max():
        is_visible = alpha.max() > 0
        return grey if is_visible else np.zeros_like(grey)
    solid = grey[alpha >= 0.95 * alpha.max()]
    if np.ptp(solid) < 0.25 or solid.size < 0.15 * grey.size:  # What is opaque is the ink.
        return alpha
    return alpha * grey + (1 - alpha) * np.median(solid)


def tight_ink(grey: np.ndarray) -> np.ndarray | None:
    """The ink of a tightly cropped digit, which has too little paper for `ink_of`; or None."""
    if np.ptp(grey) < 4 * FAINTEST or max(grey.shape) > 8 * min(grey.shape):
        return None
    small = scaled(grey, min(max(grey.shape), 128))
    is_light = small > threshold_otsu(small)
    corners = is_light[[0, 0, -1, -1], [0, -1, 0, -1]]
    is_paper_light = corners.mean() + _border(is_light).mean() > 1
    is_ink = is_light != is_paper_light
    if not 0 < is_ink.mean() < 0.9:
        return None
    offset = np.divide(ndimage.center_of_mass(is_ink), np.subtract(is_ink.shape, 1).clip(1)) - 0.5
    paper = np.median(small[~is_ink])
    pen = np.median(small[is_ink])
    if np.abs(offset).max() > 0.25 or abs(pen - paper) < 0.2:
        return None
    is_digit = max(grey.shape) <= _ICON_SIDE or _is_one_bold_mark(is_ink)
    if not is_digit:
        return None
    return ((grey - paper) / (pen - paper)).clip(0)


def _border(image: np.ndarray) -> np.ndarray:
    return np.r_[image[0], image[:, -1], image[-1, ::-1], image[::-1, 0]]


def _is_one_bold_mark(is_ink: np.ndarray) -> bool:
    """Whether a mask is one thick digit, not a grid, a row of digits, a shadow or a sheet."""
    component_sizes = np.bincount(ndimage.label(is_ink, np.ones((3, 3)))[0].ravel())[1:]
    rows = is_ink.any(axis=1)
    columns = is_ink.any(axis=0)
    stroke = stroke_width(is_ink)
    is_large = is_ink.mean() >= 0.15 and max(rows.mean(), columns.mean()) >= 0.8
    if (
        not is_large
        or component_sizes.max() < 0.75 * component_sizes.sum()
        or stroke < 0.06 * max(is_ink.shape)
    ):
        return False
    if columns.sum() < 0.45 * rows.sum() or max(is_ink.shape) <= 2 * _ICON_SIDE:
        return True
    filled = ndimage.binary_fill_holes(is_ink)
    border = _border(is_ink)
    is_solid = stroke_width(filled) > 0.4 * min(rows.sum(), columns.sum())
    is_sheet = is_solid and stroke_width(filled & ~is_ink) < 0.22 * stroke
    thickness = 2 * ndimage.distance_transform_edt(np.pad(is_ink, 1)).max()
    share = 0.27 if thickness > 0.35 * min(is_ink.shape) else 0.35
    is_shadow = ndimage.minimum_filter1d(border, int(share * len(border)), mode="wrap").any()
    return not (is_sheet or is_shadow)


def ink_of(grey: np.ndarray) -> tuple[np.ndarray, float]:
    """Each pixel's contrast with the paper around it, and the noise level of that contrast."""
    grey = ndimage.gaussian_filter(grey, min(min(grey.shape) / 250, 1))
    if _has_dark_ink(grey):
        paper = _paper(grey)
        ink = (paper - grey) / paper.clip(0.25)
    else:
        ink = grey + _paper(-grey)
    low, middle = np.percentile(ink[:: 1 + len(ink) // 400], [16, 50])
    return ink - middle, max(FAINTEST, 6 * float(middle - low))


def _paper(grey: np.ndarray) -> np.ndarray:
    """Estimate the background by a morphological closing, which keeps wide shadows."""
    window = max(min(grey.shape) // 6, 5) * 2 + 1
    closed = ndimage.grey_closing(np.pad(grey, window, "edge"), window)
    return closed[window:-window, window:-window]


def _has_dark_ink(grey: np.ndarray) -> bool:
    """Whether the ink is darker than the paper, by the skew of pixels about their local median.

    Strokes differ from that median, while the edge of a shadow does not.
    """
    tiny = scaled(grey, min(max(grey.shape), 64))
    may_be_sheet = stroke_width(tiny > (tiny.min() + tiny.max()) / 2) > 0.22 * min(tiny.shape)
    weight = _DARK_INK_WEIGHT if may_be_sheet else 1
    skew = 0.0
    for shorter, window in ((32, 13), (96, 11), (288, 9)):
        longer = min(max(grey.shape), shorter * min(max(grey.shape) // min(grey.shape), 6))
        small = np.uint8(255 * scaled(grey, longer).clip(0, 1))
        residual = small - rank.median(small, np.ones((window, window), bool)).astype(float)
        skew += (residual**3 * np.where(residual < 0, weight, 1)).sum() / window**2
        if longer == max(grey.shape):
            break
    return skew <= 0


def stroke_width(mask: np.ndarray) -> float:
    """An estimate from the ratio of a mask's area to its outline."""
    padded = np.pad(mask, 1)
    outline = np.diff(padded, axis=0).sum() + np.diff(padded, axis=1).sum()
    return float(2.5 * mask.sum() / max(outline, 1))


def scaled(values: np.ndarray, longer: int) -> np.ndarray:
    """Resize so that the longer side has that length."""
    height, width = (max(1, round(size * longer / max(values.shape))) for size in values.shape)
    image = Image.fromarray(values.astype(np.float32))
    method = Image.Resampling.HAMMING if longer <= max(values.shape) else Image.Resampling.BICUBIC
    return np.asarray(image.resize((width, height), method)).clip(0)
