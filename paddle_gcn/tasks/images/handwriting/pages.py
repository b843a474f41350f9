"""A page with several digits: find them, and draw the predictions on the page."""

import math
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from ..preparation import opened
from .clutter import EIGHT_CONNECTED
from .digits import BOX, as_in_mnist, marks_in, require_marks
from .marks import Mark, in_rows, speck_size

_WORKING_SIDE = 1400
_MOST_PIXELS = 36_000_000  # Of the finer pass for small digits. A4 at 600 dpi has fewer.
_LARGE_HEIGHT = 2 * BOX  # On a reduced page, a shorter mark may be a few digits in one.
_MOST_PIECES_AND_HOLES = 6
_COLOUR = "#D55E00"


class Digit(NamedTuple):
    row: int
    box: list[int]  # Left, top, right and bottom, in the pixels of the upright image.
    image: np.ndarray


def find_digits(picture: Any) -> list[Digit]:
    """In reading order. A large page is reduced only as far as its digits allow."""
    image, name, size = opened(picture, _WORKING_SIDE)
    marks = marks_in(image, name)
    if image.width < size[1] and not _are_resolved(marks):
        reduction = math.ceil(math.sqrt(math.prod(size) / _MOST_PIXELS))
        finer, _, _ = opened(picture, max(size) // reduction)
        finer_marks = marks_in(finer, name)
        # Large digits are better read reduced, where a grainy stroke stays in one piece.
        if not marks or _median_height(finer_marks) * image.width / finer.width < _LARGE_HEIGHT:
            image = finer
            marks = finer_marks
    if _are_near_specks(marks, image) and 4 * math.prod(image.size) <= _MOST_PIXELS:
        image = image.resize((2 * image.width, 2 * image.height), Image.Resampling.BICUBIC)
        marks = marks_in(image, name)
    # A pen's grainy line also falls into pieces, but it leaves most of its box empty.
    is_merged = _have_merged(marks) and np.mean(marks[0].ink > 0) > 0.3
    is_lost = math.prod(size) > _MOST_PIXELS and (not marks or is_merged)
    if is_lost or _are_near_specks(marks, image):
        raise ValueError(
            f"{name} has no digits that are large enough to find in its {size[1]:,} × {size[0]:,} "
            "pixels; crop it to the digits, or scan it in parts at a higher resolution"
        )
    require_marks(marks, name)
    scale = np.tile(np.divide(size[::-1], image.size), 2)
    digits = []
    for row, row_marks in enumerate(in_rows(marks)):
        for mark in row_marks:
            top, left, bottom, right = mark.box
            box = np.rint(scale * [left, top, right, bottom]).astype(int).tolist()
            digits.append(Digit(row=row, box=box, image=as_in_mnist(mark)))
    return digits


def _median_height(marks: list[Mark]) -> float:
    return float(np.median([mark.height for mark in marks])) if marks else 0.0


def _are_resolved(marks: list[Mark]) -> bool:
    return _median_height(marks) >= _LARGE_HEIGHT and not _have_merged(marks)


def _have_merged(marks: list[Mark]) -> bool:
    """Whether merged digits hold much of the ink. One ragged digit among many does not count."""
    merged_ink = sum(mark.ink.sum() for mark in marks if _is_merged_digits(mark))
    return bool(merged_ink > 0.2 * sum(mark.ink.sum() for mark in marks))


def _is_merged_digits(mark: Mark) -> bool:
    """Whether a mark is many small digits that ran together: a digit has few pieces and holes."""
    is_dark = mark.ink > 0.6
    _, pieces = ndimage.label(is_dark, EIGHT_CONNECTED)
    _, background_regions = ndimage.label(np.pad(~is_dark, 1, constant_values=True))
    holes = background_regions - 1
    return bool(pieces + holes > _MOST_PIECES_AND_HOLES)


def _are_near_specks(marks: list[Mark], image: Image.Image) -> bool:
    """Whether the marks are so small that shorter digits would have been dropped as specks."""
    return bool(marks) and _median_height(marks) < 1.4 * speck_size(min(image.size))


def annotated(picture: Any, boxes: list[list[int]], labels: list[str]) -> Image.Image:
    """The page with a box and a label on each digit."""
    image, _, size = opened(picture, _WORKING_SIDE)
    page = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    zoom = 400 // max(page.size)
    if zoom > 1:
        page = page.resize((zoom * page.width, zoom * page.height))
    draw = ImageDraw.Draw(page)
    for box, label in zip(boxes, labels, strict=True):
        left, top, right, bottom = np.multiply(box, page.width / size[1])
        height = max(12, round(0.4 * (bottom - top)))
        draw.rectangle((left, top, right, bottom), outline=_COLOUR, width=max(1, height // 14))
        font = ImageFont.load_default(height)
        position = left, max(0, top - 1.2 * height)
        draw.text(
            position, label, fill=_COLOUR, font=font, stroke_width=height // 12, stroke_fill="white"
        )
    return page
