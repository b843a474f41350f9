"""A picture with several digits: where they are, and the picture with the answers on it."""

from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..preparation import opened
from .digits import as_in_mnist, marks_of
from .marks import in_rows

_WORKING_SIDE = 1400
_COLOUR = "#D55E00"


class Digit(NamedTuple):
    row: int
    box: list[int]  # Left, top, right and bottom, in the pixels of the upright picture.
    image: np.ndarray


def find_digits(picture: Any) -> list[Digit]:
    """In reading order."""
    image, name, size = opened(picture, _WORKING_SIDE)
    scale = np.tile(np.divide(size[::-1], image.size), 2)
    return [
        Digit(row, np.rint(mark.box[[1, 0, 3, 2]] * scale).astype(int).tolist(), as_in_mnist(mark))
        for row, marks in enumerate(in_rows(marks_of(image, name)))
        for mark in marks
    ]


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
