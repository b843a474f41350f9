"""A picture with several digits: where they are, and the picture with the answers on it."""

import math
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from ..preparation import opened
from .clutter import TOUCHING
from .digits import BOX, as_in_mnist, marks_in, require_marks
from .marks import Mark, in_rows, speck_size

_WORKING_SIDE = 1400
_MOST_PIXELS = 36_000_000  # Of the closer look at small digits. A4 at 600 dpi has fewer.
_LARGE_HEIGHT = 2 * BOX  # On a reduced page, a shorter mark may be a few digits in one.
_MOST_PIECES_AND_HOLES = 6
_COLOUR = "#D55E00"


class Digit(NamedTuple):
    row: int
    box: list[int]  # Left, top, right and bottom, in the pixels of the upright picture.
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
        if not marks or _usual_height(finer_marks) * image.width / finer.width < _LARGE_HEIGHT:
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
    return [
        Digit(row, np.rint(mark.box[[1, 0, 3, 2]] * scale).astype(int).tolist(), as_in_mnist(mark))
        for row, in_row in enumerate(in_rows(marks))
        for mark in in_row
    ]


def _usual_height(marks: list[Mark]) -> float:
    return float(np.median([mark.height for mark in marks])) if marks else 0.0


def _are_resolved(marks: list[Mark]) -> bool:
    return _usual_height(marks) >= _LARGE_HEIGHT and not _have_merged(marks)


def _have_merged(marks: list[Mark]) -> bool:
    """Whether crowds hold much of the ink. One ragged digit among many does not count."""
    in_crowds = sum(mark.ink.sum() for mark in marks if _is_crowd(mark))
    return bool(in_crowds > 0.2 * sum(mark.ink.sum() for mark in marks))


def _is_crowd(mark: Mark) -> bool:
    """Whether a mark is many small digits that ran together: a digit has few pieces and holes."""
    is_dark = mark.ink > 0.6
    _, pieces = ndimage.label(is_dark, TOUCHING)
    _, gaps = ndimage.label(np.pad(~is_dark, 1, constant_values=True))
    return bool(pieces + gaps - 1 > _MOST_PIECES_AND_HOLES)


def _are_near_specks(marks: list[Mark], image: Image.Image) -> bool:
    """Whether the marks are so small that shorter digits would have been dropped as specks."""
    return bool(marks) and _usual_height(marks) < 1.4 * speck_size(min(image.size))


def annotated(picture: Any, boxes: list[list[int]], labels: list[str]) -> Image.Image:
    image, _, size = opened(picture, _WORKING_SIDE)
    page = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    if (zoom := 400 // max(page.size)) > 1:
        page = page.resize((zoom * page.width, zoom * page.height))
    draw = ImageDraw.Draw(page)
    for box, label in zip(boxes, labels, strict=True):
        left, top, right, bottom = np.multiply(box, page.width / size[1])
        height = max(12, round(0.4 * (bottom - top)))
        draw.rectangle((left, top, right, bottom), outline=_COLOUR, width=max(1, height // 14))
        font, place = ImageFont.load_default(height), (left, max(0, top - 1.2 * height))
        draw.text(place, label, _COLOUR, font, stroke_width=height // 12, stroke_fill="white")
    return page
