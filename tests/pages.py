"""Compose photos of paper from digits: ruled, squared, boxed, shaded and speckled."""

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage


def page(digits, rng, *, rows=1, paper="plain", shadow=False, speck=False, size=None):
    """The picture, and each digit's (left, top, right, bottom). Digits are light on black."""
    size = size or int(rng.integers(40, 90))
    columns, pitch, line = -(-len(digits) // rows), size * rng.uniform(1.25, 1.6), 1.7 * size
    pitch = line if paper == "boxed" else pitch
    height, width = int(line * rows + 1.2 * size), int(pitch * columns + 1.4 * size)
    ink, boxes, marks = np.zeros((height, width)), [], Image.new("F", (width, height))
    draw, thin = ImageDraw.Draw(marks), int(rng.integers(1, 2 + size // 30))
    for number, digit in enumerate(digits):
        used = np.argwhere(digit > 20)
        digit = digit[
            used[:, 0].min() : used[:, 0].max() + 1, used[:, 1].min() : used[:, 1].max() + 1
        ]
        shape = np.maximum(
            1, np.multiply(digit.shape, size * rng.uniform(0.85, 1.1) / max(digit.shape))
        )
        large = Image.fromarray(digit).resize(
            tuple(shape[::-1].astype(int)), Image.Resampling.BICUBIC
        )
        y, x = (
            line * (number // columns + 0.5) + 0.6 * size,
            pitch * (number % columns + 0.5) + 0.7 * size,
        )
        top, left = (np.array([y, x]) - shape / 2 + rng.uniform(-0.05, 0.05, 2) * size).astype(int)
        boxes.append((left, top, left + large.width, top + large.height))
        ink[top : top + large.height, left : left + large.width] += np.asarray(large) / 255
        if paper == "boxed":
            draw.rectangle(
                [x - 0.72 * size, y - 0.72 * size, x + 0.72 * size, y + 0.72 * size],
                None,
                1,
                thin + 1,
            )
    tilt, step = (
        rng.uniform(-0.02, 0.02),
        line if paper == "ruled" else size * rng.uniform(0.6, 1.1),
    )
    for y in np.arange(rng.uniform(0, step), height, step) if paper in ("ruled", "squared") else ():
        draw.line([0, y, width, y + tilt * width], 1, thin)
    for x in np.arange(rng.uniform(0, step), width, step) if paper == "squared" else ():
        draw.line([x, 0, x - tilt * height, height], 1, thin)
    marks = np.asarray(marks) * (0.75 if paper == "boxed" else rng.uniform(0.15, 0.6))
    if speck:
        for y, x in (
            (0.25 * size, rng.uniform(5, width - 9)),
            (rng.uniform(5, height - 9), 0.25 * size),
        ):
            marks[int(y) : int(y) + size // 14, int(x) : int(x) + size // 14] = 0.9
    light = np.linspace(*rng.uniform(0.8, 1, 2), height)[:, None] * np.linspace(
        *rng.uniform(0.8, 1, 2), width
    )
    if shadow:
        y, x = np.indices((height, width)) - rng.uniform(0.1, 0.9, (2, 1, 1)) * [
            [[height]],
            [[width]],
        ]
        angle, blur = rng.uniform(0, 2 * np.pi), rng.choice([1, 4, 15])
        light *= 1 - rng.uniform(0.25, 0.55) * ndimage.gaussian_filter(
            1.0 * (y * np.sin(angle) > x * np.cos(angle)), blur
        )
    grey = (
        245
        * light
        * (1 - rng.uniform(0.65, 0.9) * ink.clip(0, 1))
        * (1 - ndimage.gaussian_filter(marks, 0.6))
    )
    return Image.fromarray(np.uint8((grey + rng.normal(0, 2.5, grey.shape)).clip(0, 255))), boxes


def sheet(digits, shape, *, side=28, pitch=None, columns=10):
    """A white page with a lattice of digits of `side` pixels, and each one's centre (x, y)."""
    pitch = pitch or min(shape) // (columns + 1)
    grey = np.full(shape, 255, np.uint8)
    centres = []
    for number, digit in enumerate(digits):
        top, left = 100 + pitch * np.array(divmod(number, columns))
        resized = Image.fromarray(digit).resize((side, side), Image.Resampling.LANCZOS)
        grey[top : top + side, left : left + side] = 255 - np.asarray(resized)
        centres.append((left + side / 2, top + side / 2))
    return Image.fromarray(grey), np.array(centres)
